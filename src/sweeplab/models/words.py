"""Token vectors in the five embedding modes."""

from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor, nn

from sweeplab.errors import UsageError
from sweeplab.models.arguments import EmbeddingMode
from sweeplab.spec import PADDING, UNKNOWN, DataSpec

RANDOM_RANGE = 0.25  # Kim's


class Packed(NamedTuple):
    """A batch's tokens end to end."""

    rows: Tensor  # (distinct tokens, width)
    tokens: np.ndarray  # (tokens,), indices into rows
    starts: np.ndarray  # (texts + 1,), indices into tokens


class Table(nn.Embedding):
    lr_share = 1.0  # of the optimizer's learning rate


class Words(nn.Module):
    """Takes padded ids (texts, length) or, when contextual, states (texts, length, width)."""

    frozen: Tensor

    def __init__(
        self, data: DataSpec, mode: EmbeddingMode, dropout: float = 0.0, vector_lr: float = 1.0
    ) -> None:
        super().__init__()
        self.mode, self.dropout, self.trained = mode, dropout, data.trained_tokens
        self.table: Table | None = None
        if mode == "contextual":
            return
        if mode == "rand":
            start = torch.empty(self.trained, data.width).uniform_(-RANDOM_RANGE, RANDOM_RANGE)
            start[: UNKNOWN + 1] = 0
        elif data.vectors is None:
            raise UsageError(f"model.embedding_mode={mode} needs vectors: use embeddings=auto.")
        else:
            self.register_buffer("frozen", torch.from_numpy(data.vectors), persistent=False)
            if mode == "static":
                return
            start = self.frozen[: self.trained].to(torch.float32, copy=True)
        self.table = Table(len(start), data.width, sparse=True, _weight=start)
        if mode != "rand":  # at the full rate, pretrained vectors soon memorise the training texts
            self.table.lr_share = vector_lr

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        super()._apply(fn, recurse)
        if self.table is not None:  # NCCL cannot reduce sparse gradients
            self.table.sparse = self.table.weight.is_cpu
        return self

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """Vectors (texts, length, width), zero at the padding, and each text's length."""
        real = self._real(x)
        x = self._drop(x)
        vectors = x.float() if self.mode == "contextual" else self._look_up(x)
        return vectors * real[..., None], real.sum(1)

    def pack(self, x: Tensor) -> Packed:
        real = self._real(x).numpy()
        starts = np.concatenate(([0], real.sum(1).cumsum()))
        if self.mode == "contextual":
            rows = x.flatten(0, 1).index_select(0, torch.from_numpy(np.flatnonzero(real)))
            return Packed(self._drop(rows.float()), np.arange(len(rows)), starts)
        ids = self._drop(x).numpy()[real]
        distinct, tokens = np.unique(ids, return_inverse=True)
        return Packed(self._look_up(torch.from_numpy(distinct)), tokens, starts)

    def _real(self, x: Tensor) -> Tensor:
        # No real state starts with eight exact zeros.
        return x[..., :8].ne(0).any(-1) if self.mode == "contextual" else x != PADDING

    def _drop(self, x: Tensor) -> Tensor:
        if not (self.training and self.dropout):
            return x
        if self.mode == "contextual":
            return x * (torch.rand(*x.shape[:-1], 1, device=x.device) >= self.dropout)
        return x.masked_fill(torch.rand(x.shape, device=x.device) < self.dropout, UNKNOWN)

    def _look_up(self, ids: Tensor) -> Tensor:
        if self.table is None:
            return self._frozen(ids)
        if ids.is_cpu and ids.numpy().max(initial=0) < self.trained:  # the usual training batch
            tuned = self.table(ids)
        else:
            unseen = ids >= self.trained
            tuned = self.table(ids.masked_fill(unseen, UNKNOWN))
            if self.mode != "rand":
                tuned = torch.where(unseen[..., None], self._frozen(ids), tuned)
        # Channels that share their filters can be added before the convolution.
        return tuned + self._frozen(ids) if self.mode == "multichannel" else tuned

    def _frozen(self, ids: Tensor) -> Tensor:
        return nn.functional.embedding(ids, self.frozen).float()
