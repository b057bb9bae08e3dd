"""The LightningModule around a network."""

import time
from collections import deque
from collections.abc import Callable, Iterator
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
from sweeplab.training.jobs import Seat
from sweeplab.training.optimizers import build_optimizer, build_schedule
from sweeplab.training.touched_rows import TouchedRows

_KEPT_VALUES = 20_000_000  # of an epoch's outputs, for its train/ metrics
_BURST_SECONDS = 0.1
_BURST_KEYS = {"max_epochs", "accelerator", "devices", "num_nodes", "precision"}
# Others may need a closure, as L-BFGS does.
_BURST_OPTIMIZERS = {f"torch.optim.{name}" for name in ("Adam", "AdamW", "SGD", "Adadelta")}


class Learner(pl.LightningModule):
    def __init__(self, network: nn.Module, config: Config, data: DataSpec) -> None:
        super().__init__()
        self.network, self.config, self.data = network, config, data
        self.row_losses = _row_losses(config.loss, data)
        self.touched = TouchedRows(clipped=bool(config.trainer.get("gradient_clip_val")))
        self.after_step = getattr(network, "after_step", None)
        batches = max(1, _KEPT_VALUES // (config.data.batch_size * data.outputs))
        self.seen: deque[tuple[Tensor, Tensor, Tensor]] = deque(maxlen=batches)

    def forward(self, x: Tensor) -> Tensor:
        return self.network(x)

    def training_step(self, batch: tuple[Tensor, ...]) -> Tensor:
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
        self._finish_step(optimizer)

    def _finish_step(self, optimizer: Optimizer) -> None:
        self.touched.widen(optimizer)
        if self.after_step:
            self.after_step()


class BurstLearner(Learner):
    """Takes many steps in one of Lightning's, whose hooks cost as much as a small network does."""

    def __init__(self, network: nn.Module, config: Config, data: DataSpec) -> None:
        super().__init__(network, config, data)
        self.automatic_optimization = False

    def training_step(self, dataloader_iter: Iterator[Any]) -> Tensor:  # type: ignore[override]
        optimizer, until = self.trainer.optimizers[0], time.monotonic() + _BURST_SECONDS
        schedules = [entry.scheduler for entry in self.trainer.lr_scheduler_configs]
        for batch, _, _ in dataloader_iter:
            loss = super().training_step(tuple(part.to(self.device) for part in batch))
            for group in optimizer.param_groups:
                for weight in group["params"]:
                    weight.grad = None
            loss.backward()
            self.touched.narrow(optimizer)
            optimizer.step()
            self._finish_step(optimizer)
            for schedule in schedules:
                schedule.step()
            if time.monotonic() > until:
                break
        return loss


def learner_for(network: nn.Module, config: Config, data: DataSpec, seat: Seat) -> Learner:
    """Both give the same weights. Whatever acts on single steps needs Lightning to take them."""
    plain = config.trainer.keys() <= _BURST_KEYS and not config.callbacks and seat.ranks == 1
    unscaled = config.trainer.get("precision", "32-true") == "32-true"
    bursts = plain and unscaled and config.optimizer["_target_"] in _BURST_OPTIMIZERS
    return (BurstLearner if bursts else Learner)(network, config, data)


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
