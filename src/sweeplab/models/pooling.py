"""Pooling over regions that do not overlap, in one to three dimensions."""

import itertools
from typing import Any

import torch
from torch import Tensor, nn

from sweeplab.models.arguments import Pooling


class StochasticPool(nn.Module):
    """Zeiler and Fergus 2013.

    Training draws one activation of each region, in proportion to its value. Evaluation gives the
    expectation, sum(a²) / sum(a). A negative activation counts as 0, and a region of zeros gives 0.
    """

    def __init__(self, size: int) -> None:
        super().__init__()
        self.kernel_size = self.stride = size

    def forward(self, x: Tensor) -> Tensor:
        x, size = x.relu(), self.kernel_size
        # One strided view for each position in a region, shaped like the output.
        axes = [[slice(at, n // size * size, size) for at in range(size)] for n in x.shape[2:]]
        views: list[Any] = [(..., *corner) for corner in itertools.product(*axes)]
        values = x.detach() if self.training else x
        total = sum((values[view] for view in views[1:]), values[views[0]])
        if not self.training:
            squares = sum(values[view].square() for view in views)
            return squares / total.clamp(min=torch.finfo(x.dtype).tiny)
        left, drawn = torch.rand_like(total).mul_(total), torch.zeros_like(values)
        for view in views:
            drawn[view] = (left >= 0) & (left < values[view])
            left -= values[view]
        return pool("mean", size, x.dim() - 2)(x * drawn) * len(views)


def pool(pooling: Pooling, size: int, dimensions: int) -> nn.Module:
    if pooling == "stochastic":
        return StochasticPool(size)
    return getattr(nn, f"{'Max' if pooling == 'max' else 'Avg'}Pool{dimensions}d")(size)
