"""Parallel convolutions over time with their pooling: a packed path and a dense one."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from sweeplab.models import byte_matmul, sparse, text_kernels
from sweeplab.models.arguments import ACTIVATIONS, Activation
from sweeplab.models.matmul import Product, product
from sweeplab.models.words import Packed

Layout = tuple[np.ndarray, np.ndarray, np.ndarray]  # tokens, starts and sizes


class _Largest(torch.autograd.Function):
    """Only the winning windows have a gradient, so the backward pass visits those alone."""

    @staticmethod
    def forward(
        ctx: Any, rows: Tensor, weight: Tensor, layout: Layout, k: int, int8: bool
    ) -> tuple[Tensor, Tensor]:
        ctx.set_materialize_grads(False)
        sizes, (taps, channels, _) = layout[2], weight.shape
        if int8:
            left, token_units = byte_matmul.rounded_rows(rows.detach().numpy())
            right, filter_units = byte_matmul.rounded(weight.detach().numpy(), sizes)
            right = right.reshape(taps * channels, -1)
            terms = byte_matmul.product(left, right)[: len(rows)]
        else:
            terms = product(rows, weight.flatten(0, 1)).numpy()
            left, right = rows.detach().numpy(), weight.detach().flatten(0, 1).numpy()
            token_units = np.ones(len(rows), terms.dtype)
            filter_units = np.ones((len(sizes), channels), terms.dtype)
        values, places = text_kernels.largest_windows(
            terms.reshape(-1, taps, channels), token_units, *layout, k
        )
        values *= filter_units[..., None]
        ctx.kept = places, layout, left, token_units, right, filter_units
        return torch.from_numpy(values), torch.from_numpy(places)

    @staticmethod
    def backward(ctx: Any, grad: Tensor, _: Tensor) -> tuple[Tensor | None, ...]:
        places, layout, rows, token_units, weight, filter_units = ctx.kept
        by_tap = text_kernels.winning_terms(grad.contiguous().numpy(), places, *layout)
        tap_units, grad_rows = filter_units.repeat(layout[2], 0), None
        if ctx.needs_input_grad[0]:
            by_token = sparse.transposed(by_tap, len(token_units))
            grad_rows = torch.from_numpy(sparse.times(by_token, weight, tap_units.ravel()))
        grad_weight = sparse.times(by_tap, rows, token_units).reshape(*tap_units.shape, -1)
        return grad_rows, torch.from_numpy(grad_weight), None, None, None


class _Windows(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, terms: Tensor, layout: Layout) -> Tensor:
        ctx.layout, ctx.distinct = layout, len(terms)
        return torch.from_numpy(text_kernels.all_windows(terms.detach().numpy(), *layout))

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None]:
        grad_terms = text_kernels.all_windows_backward(
            grad.contiguous().numpy(), *ctx.layout, ctx.distinct
        )
        return torch.from_numpy(grad_terms), None


class TextConvolution(nn.Module):
    """Gives (texts, kernels * channels * k).

    With `k` set, the k largest sums are taken and then activated; that equals the other order for
    every activation but GELU. With `k=None` the activations are averaged.
    `int8` allows the packed path an 8-bit product while it trains.
    """

    def __init__(
        self,
        width: int,
        sizes: Sequence[int],
        channels: int,
        activation: Activation,
        k: int | None,
        int8: bool,
    ) -> None:
        super().__init__()
        self.sizes, self.k, self.int8 = np.array(sizes, np.int64), k, int8
        self.kernel_size = (max(sizes),)  # for the layer table's receptive field
        self.activation = ACTIVATIONS[activation]()
        self.weight = nn.Parameter(torch.empty(sum(sizes), channels, width))
        self.bias = nn.Parameter(torch.zeros(len(sizes), channels))
        for size, taps in zip(sizes, self.weight.data.split(list(sizes)), strict=True):
            taps.uniform_(-1, 1).mul_((size * width) ** -0.5)  # as Conv1d

    def forward(self, x: Packed | tuple[Tensor, Tensor]) -> Tensor:
        return (self._packed(x) if isinstance(x, Packed) else self._dense(*x)).flatten(1)

    def largest(self, x: Packed, k: int) -> tuple[Tensor, Tensor]:
        """Activations and their windows' last positions, both (texts, kernels, channels, k)."""
        rows = x.rows.to(self.weight.dtype)
        int8 = self.int8 and self.training and byte_matmul.suits(self.weight)
        layout = x.tokens, x.starts, self.sizes
        values, places = _Largest.apply(rows, self.weight, layout, k, int8)
        return self.activation(values + self.bias[..., None]), places

    def _packed(self, x: Packed) -> Tensor:
        if self.k:
            return self.largest(x, self.k)[0]
        terms = Product.apply(x.rows.to(self.weight.dtype), self.weight.flatten(0, 1), None)
        sums = _Windows.apply(
            terms.unflatten(1, self.weight.shape[:2]), (x.tokens, x.starts, self.sizes)
        )
        lengths = np.diff(x.starts)
        spans = lengths + self.sizes.max() - 1  # windows that each text has in `sums`
        owner = np.repeat(np.arange(len(lengths)), spans)
        last = np.arange(len(owner)) - (spans.cumsum() - spans)[owner]
        counts = np.where(lengths[:, None] > 0, lengths[:, None] + self.sizes - 1, 0)[owner]
        shares = torch.from_numpy((last[:, None] < counts) / counts.clip(1)).to(sums.dtype)
        parts = self.activation(sums + self.bias) * shares[..., None]
        means = parts.new_zeros(len(lengths), *parts.shape[1:])
        return means.index_add(0, torch.from_numpy(owner), parts)

    def _dense(self, vectors: Tensor, lengths: Tensor) -> Tensor:
        x = F.pad(vectors.to(self.weight.dtype).transpose(1, 2), (0, self.k or 1))
        pooled = []
        for taps, bias in zip(self.weight.split(self.sizes.tolist()), self.bias, strict=True):
            sums = F.conv1d(x, taps.permute(1, 2, 0), padding=len(taps) - 1)
            counts = torch.where(lengths > 0, lengths + len(taps) - 1, 0)[:, None, None]
            real = torch.arange(sums.shape[2], device=x.device) < counts
            if not self.k:
                parts = self.activation(sums + bias[:, None]) * real
                pooled.append(parts.sum(2, keepdim=True) / counts.clamp(min=1))
                continue
            ranked = sums.detach().masked_fill(~real, -torch.inf)
            if self.k == 1:
                places = ranked.argmax(2, keepdim=True)
            else:
                places = ranked.argsort(dim=2, descending=True, stable=True)[..., : self.k]
                places = places.sort(2).values
            pooled.append(self.activation(sums.gather(2, places) + bias[:, None]))
        return torch.stack(pooled, 1)
