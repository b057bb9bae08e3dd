"""Updates that reach only the embedding rows of a batch."""

from typing import Any

import numpy as np
import torch
from numba import prange
from torch import Tensor
from torch.optim import Adam, AdamW, Optimizer

from sweeplab.models.compiling import shared


class TouchedRows:
    """Lets any optimizer update a table that has a sparse gradient.

    For one step, the table and its state are replaced by dense copies of the touched rows. So the
    optimizer's own fused code does the arithmetic, and gradient clipping sees plain tensors. The
    copying costs a fifth of a step, so plain Adam without clipping updates the rows where they lie.
    """

    def __init__(self, clipped: bool = False) -> None:
        self.clipped = clipped
        self._swapped: list[tuple[list[Tensor], int, Tensor, Tensor]] = []

    def narrow(self, optimizer: Optimizer) -> None:
        for group in optimizer.param_groups:
            for place, table in enumerate(group["params"]):
                if table.grad is None or not table.grad.is_sparse:
                    continue
                rows, grad = _distinct(table.grad)
                if not self.clipped and _is_plain_adam(optimizer, group):
                    _step_in_place(table, optimizer.state[table], group, rows, grad)
                    continue
                part = table.detach().index_select(0, rows)
                part.grad = grad
                optimizer.state[part] = {
                    name: value.index_select(0, rows) if _per_row(value) else value
                    for name, value in optimizer.state[table].items()
                }
                group["params"][place] = part
                self._swapped.append((group["params"], place, table, rows))

    def widen(self, optimizer: Optimizer) -> None:
        while self._swapped:
            parameters, place, table, rows = self._swapped.pop()
            part, parameters[place] = parameters[place], table
            _put(table.detach(), rows, part)
            state = optimizer.state[table]
            for name, value in optimizer.state.pop(part).items():
                if not _per_row(value):
                    state[name] = value
                    continue
                if name not in state:
                    state[name] = torch.zeros_like(table)
                _put(state[name], rows, value)


def _is_plain_adam(optimizer: Optimizer, group: dict[str, Any]) -> bool:
    return (
        type(optimizer) in (Adam, AdamW)
        and not (
            group["betas"][0] or group["weight_decay"] or group["amsgrad"] or group["maximize"]
        )
        and group["params"][0].dtype == torch.float32
    )


def _step_in_place(
    table: Tensor, state: dict[str, Tensor], group: dict[str, Any], rows: Tensor, grad: Tensor
) -> None:
    if not state:
        state |= {"step": torch.zeros(()), "exp_avg_sq": torch.zeros_like(table)}
    step, decay = state["step"].numpy(), group["betas"][1]
    step += 1
    arrays = (t.numpy() for t in (table.detach(), state["exp_avg_sq"], rows, grad.contiguous()))
    settings = group["lr"], decay, 1 - decay, (1 - decay ** float(step)) ** -0.5, group["eps"]
    _adam(*arrays, np.array(settings, np.float32))
    table.grad = None  # so the optimizer passes over it


@shared
def _adam(
    parts: int,
    table: np.ndarray,
    squares: np.ndarray,
    rows: np.ndarray,
    grad: np.ndarray,
    settings: np.ndarray,
) -> None:
    lr, kept, added, correction, eps = (
        settings[0],
        settings[1],
        settings[2],
        settings[3],
        settings[4],
    )
    for index in prange(len(rows)):
        weights, square, slope = table[rows[index]], squares[rows[index]], grad[index]
        for d in range(len(slope)):
            square[d] = kept * square[d] + added * slope[d] * slope[d]
            weights[d] -= lr * slope[d] / (np.sqrt(square[d]) * correction + eps)


def _per_row(value: Any) -> bool:
    return isinstance(value, Tensor) and value.dim() == 2


def _put(table: Tensor, rows: Tensor, part: Tensor) -> None:
    if table.is_cpu and table.dtype == torch.float32:
        table.numpy()[rows.numpy()] = part.numpy()  # copies whole rows; torch goes by element
    else:
        table.index_copy_(0, rows, part)


def _distinct(grad: Tensor) -> tuple[Tensor, Tensor]:
    rows = grad._indices()[0]
    numbers = rows.numpy(force=True)
    if (numbers[1:] > numbers[:-1]).all():  # as the packed path gives them; `coalesce` would sort
        return rows, grad._values()
    grad = grad.coalesce()
    return grad.indices()[0], grad.values()
