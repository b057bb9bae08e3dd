"""Optimizers and schedules."""

import inspect
import math

from torch import nn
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
    tables = {m.weight: m for m in network.modules() if isinstance(m, nn.Embedding)}
    weights = [weight for weight in network.parameters() if weight.requires_grad]
    groups = [[w for w in weights if w not in tables], *([w] for w in weights if w in tables)]
    optimizer = build([{"params": group} for group in groups if group], **given)
    for group in optimizer.param_groups:
        if (table := tables.get(group["params"][0])) is None:
            continue
        group["lr"] *= getattr(table, "lr_share", 1)
        if table.sparse and "betas" in group:
            # Dense Adam moves a row for many steps after its token was seen. A row that moves only
            # when touched must go that whole way at once, or rare words learn ten times slower.
            group["betas"] = 0.0, group["betas"][1]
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
