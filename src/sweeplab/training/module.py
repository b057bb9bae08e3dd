"""The LightningModule around a network."""

from collections import deque
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pytorch_lightning as pl
from torch import Tensor, nn
from torch.nn import functional as F
from torch.optim import Optimizer

from sweeplab.config.schema import Config, LossConfig
from sweeplab.data.prepared import Prepared
from sweeplab.inference.scores import to_score
from sweeplab.spec import DataSpec
from sweeplab.training.optimizers import TouchedRows, build_optimizer, build_schedule

_KEPT_VALUES = 20_000_000  # of an epoch's outputs, for its train/ metrics


class Learner(pl.LightningModule):
    def __init__(self, network: nn.Module, config: Config, data: DataSpec) -> None:
        super().__init__()
        self.network, self.config, self.data = network, config, data
        self.row_losses = _row_losses(config.loss, data)
        self.touched = TouchedRows()
        self.after_step = getattr(network, "after_step", None)
        batches = max(1, _KEPT_VALUES // (config.data.batch_size * data.outputs))
        self.seen: deque[tuple[Tensor, Tensor, Tensor]] = deque(maxlen=batches)

    def forward(self, x: Tensor) -> Tensor:
        return self.network(x)

    def training_step(self, batch: tuple[Tensor, Tensor, Tensor]) -> Tensor:
        x, y, shares = batch
        outputs = self.network(x)
        # Scored once an epoch: one `self.log` a step would cost as much as Lightning's own step.
        targets = shares if self.data.task == "reconstruction" else y
        self.seen.append((to_score(self.data, x, outputs), targets, shares))
        return (self.row_losses(outputs, y) * shares).sum()

    def validation_step(self, batch: tuple[Tensor, Tensor]) -> Tensor:
        return self.network(batch[0])

    def configure_optimizers(self) -> Any:
        optimizer = build_optimizer(self.config, self.network)
        steps = self.trainer.estimated_stepping_batches
        if schedule := build_schedule(self.config.scheduler, optimizer, steps):
            return [optimizer], [{"scheduler": schedule, "interval": "step"}]
        return optimizer

    def on_before_optimizer_step(self, optimizer: Optimizer) -> None:
        self.touched.narrow(optimizer)

    def optimizer_step(
        self, epoch: int, batch_idx: int, optimizer: Any, optimizer_closure: Any = None
    ) -> None:
        optimizer.step(closure=optimizer_closure)
        self.touched.widen(optimizer)
        if self.after_step:
            self.after_step()


def _row_losses(config: LossConfig, data: DataSpec) -> Callable[[Tensor, Tensor], Tensor]:
    if data.task == "classification":
        return partial(F.cross_entropy, reduction="none", label_smoothing=config.label_smoothing)
    others = {"mae": F.l1_loss, "huber": partial(F.huber_loss, delta=config.delta)}
    distance: Any = others.get(config.name, F.mse_loss)

    def losses(outputs: Tensor, y: Tensor) -> Tensor:
        y = (y.to(outputs.dtype) - data.target_mean) / data.target_scale
        return distance(outputs.reshape(y.shape), y, reduction="none").reshape(len(y), -1).mean(1)

    return losses


def row_weights(config: LossConfig, data: Prepared) -> np.ndarray:
    """(rows,) float32: each row's class weight."""
    targets = data.array("y")
    if config.class_weights is None:
        return np.ones(len(targets), np.float32)
    weights = np.array(config.class_weights)
    if config.class_weights == "balanced":
        weights = 1 / np.bincount(targets[data.array("train")], minlength=data.spec.outputs).clip(1)
    return weights[targets].astype(np.float32)
