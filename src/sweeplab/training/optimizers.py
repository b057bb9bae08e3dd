"""Optimizers, schedules, and updates that touch only the embedding rows of a batch."""

import inspect
import math
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim import Optimizer
from torch.optim.lr_scheduler import LambdaLR

from sweeplab.config.schema import Config, SchedulerConfig
from sweeplab.inference.networks import arguments, locate


def build_optimizer(config: Config, network: nn.Module) -> Optimizer:
    build, given = locate(config.optimizer["_target_"]), arguments(config.optimizer)
    offered = inspect.signature(build).parameters
    # A fused step undoes float16's loss scaling itself, which would be after clipping.
    scaled = str(config.trainer.get("precision")).startswith("16") and config.trainer.get(
        "gradient_clip_val"
    )
    if not {"fused", "foreach"} & given.keys():
        given |= {"fused": True} if "fused" in offered and not scaled else {}
    tables = {m.weight for m in network.modules() if isinstance(m, nn.Embedding) and m.sparse}
    weights = [weight for weight in network.parameters() if weight.requires_grad]
    groups = [[w for w in weights if (w in tables) == sparse] for sparse in (False, True)]
    optimizer = build([{"params": group} for group in groups if group], **given)
    if groups[1] and "betas" in optimizer.defaults:
        # Dense Adam moves a row for many steps after its token was seen. A row that moves only
        # when it is touched must go that whole way at once, or rare words learn ten times slower.
        optimizer.param_groups[-1]["betas"] = 0.0, optimizer.defaults["betas"][1]
    return optimizer


def build_schedule(config: SchedulerConfig, optimizer: Optimizer, steps: float) -> LambdaLR | None:
    """`cosine` falls from the learning rate to 0; `one_cycle` first rises to it."""
    if config.name == "constant" or not 0 < steps < math.inf:
        return None
    rising = config.warmup * steps if config.name == "one_cycle" else 0

    def factor(step: int) -> float:
        if step < rising:
            return min(1, (step + 1) / rising)
        return (1 + math.cos(math.pi * min(1, (step - rising) / (steps - rising)))) / 2

    return LambdaLR(optimizer, factor)


class TouchedRows:
    """Lets any optimizer update a table that has a sparse gradient.

    For one step, the table and its state are replaced by dense copies of the touched rows. So the
    optimizer's own fused code does the arithmetic, and gradient clipping sees plain tensors.
    """

    def __init__(self) -> None:
        self._swapped: list[tuple[list[Tensor], int, Tensor, Tensor]] = []

    def narrow(self, optimizer: Optimizer) -> None:
        for group in optimizer.param_groups:
            for place, table in enumerate(group["params"]):
                if table.grad is not None and table.grad.is_sparse:
                    rows, grad = _distinct(table.grad)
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


def _per_row(value: Any) -> bool:
    return isinstance(value, Tensor) and value.dim() == 2


def _put(table: Tensor, rows: Tensor, part: Tensor) -> None:
    if table.is_cpu and table.dtype == torch.float32:
        table.numpy()[rows.numpy()] = part.numpy()  # copies whole rows; torch goes by element
    else:
        table.index_copy_(0, rows, part)


def _distinct(grad: Tensor) -> tuple[Tensor, Tensor]:
    rows = grad._indices()[0]
    if (rows[1:] > rows[:-1]).all():  # as the packed path gives them; `coalesce` would sort anew
        return rows, grad._values()
    grad = grad.coalesce()
    return grad.indices()[0], grad.values()
