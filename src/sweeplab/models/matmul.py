"""Matrix products through oneDNN, which is twice as fast as MKL on AMD processors."""

import platform
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

_ONEDNN = torch.backends.mkldnn.is_available() and platform.machine() in ("x86_64", "AMD64")
_WORTHWHILE = 8_000_000  # multiply-adds; below this the call costs more than it saves


def whole_rows(count: int) -> int:
    """oneDNN compiles a kernel for each shape that it meets, so row counts are rounded up."""
    return -(-count // 32) * 32


def _suits(x: Tensor, weight: Tensor) -> bool:
    plain = x.is_cpu and x.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")
    return _ONEDNN and plain and x.numel() * len(weight) >= _WORTHWHILE


def product(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`x @ weight.T + bias` for a 2-D x, outside autograd."""
    if not _suits(x, weight):
        return F.linear(x, weight, bias).to(weight.dtype)
    padded = F.pad(x, (0, 0, 0, spare)) if (spare := whole_rows(len(x)) - len(x)) else x
    return torch.ops.mkldnn._linear_pointwise(padded, weight, bias, "none", [], "")[: len(x)]


class Product(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.save_for_backward(x, weight)
        return product(x, weight, bias)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, Tensor, Tensor | None]:
        x, weight = ctx.saved_tensors
        return (
            product(grad, weight.T) if ctx.needs_input_grad[0] else None,
            product(grad.T, x.T),
            grad.sum(0) if ctx.needs_input_grad[2] else None,
        )


class Linear(nn.Linear):
    def forward(self, input: Tensor) -> Tensor:
        if not _suits(input, self.weight):
            return super().forward(input)
        flat = Product.apply(input.flatten(0, -2), self.weight, self.bias)
        return flat.unflatten(0, input.shape[:-1])
