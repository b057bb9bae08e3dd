"""The callback that scores each epoch, keeps the best one, and decides when to stop."""

import math
import time
from pathlib import Path
from typing import Any

import numpy as np
import pytorch_lightning as pl
import torch
from torch import Tensor, distributed, nn

from sweeplab.config.metrics import Goal
from sweeplab.data.datamodule import DataModule
from sweeplab.errors import UsageError
from sweeplab.inference.networks import snapshot
from sweeplab.inference.scores import score, to_score, under
from sweeplab.spec import DataSpec
from sweeplab.training.jobs import Emit, Epoch, Steps
from sweeplab.training.module import Learner

_STEP_NEWS_SECONDS = 0.2
_CHECKPOINT_SECONDS, _CHECKPOINT_SHARE = 5.0, 0.02  # at most this often, and this share of the time


class Supervisor(pl.Callback):
    """Every rank holds all the scores, so all reach the same decisions."""

    def __init__(
        self,
        network: nn.Module,
        data: DataSpec,
        batches: DataModule,
        goal: Goal,
        patience: int | None,
        seed: int,
        emit: Emit,
        checkpoint: Path | None,
    ) -> None:
        self.network, self.data, self.batches, self.goal = network, data, batches, goal
        self.patience, self.seed, self.emit, self.checkpoint = patience, seed, emit, checkpoint
        self.epochs = 0
        self.best: dict[str, float] = {}
        self.weights: dict[str, Tensor] = {}
        self.ending = ""  # "pruned", "patience", or why the training failed
        self._predicted: dict[int, Tensor] = {}  # by validation batch
        self._losses: list[Tensor] = []
        self._next_news = 0.0
        self._next_checkpoint = time.monotonic() + _CHECKPOINT_SECONDS

    def state_dict(self) -> dict[str, Any]:
        return {"epochs": self.epochs, "best": self.best, "weights": self.weights}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        vars(self).update(state_dict)

    def on_train_epoch_start(self, trainer: pl.Trainer, module: pl.LightningModule) -> None:
        # Seeded by epoch, so that a resumed run goes on exactly as it would have.
        seeds = np.random.SeedSequence([self.seed, trainer.current_epoch, trainer.global_rank])
        torch.manual_seed(int(seeds.generate_state(1)[0]))

    def on_train_batch_end(
        self, trainer: pl.Trainer, module: Any, outputs: Any, batch: Any, index: int
    ) -> None:
        if outputs and "loss" in outputs:
            self._losses.append(outputs["loss"].detach())
        if (now := time.monotonic()) > self._next_news and trainer.is_global_zero:
            self._next_news = now + _STEP_NEWS_SECONDS
            done = trainer.current_epoch * trainer.num_training_batches + index + 1
            total = trainer.estimated_stepping_batches * trainer.accumulate_grad_batches
            self.emit(Steps(int(min(done, total)), int(min(total, 1e9))))

    def on_validation_start(self, trainer: pl.Trainer, module: pl.LightningModule) -> None:
        self._numbers = self.batches.own_val_batches()
        if trainer.world_size > 1:  # all ranks score with the batch-norm statistics that are saved
            saved = self.network.state_dict()
            for name, buffer in self.network.named_buffers():
                if name in saved:
                    distributed.broadcast(buffer, 0)

    def on_validation_batch_end(
        self,
        trainer: pl.Trainer,
        module: Any,
        outputs: Any,
        batch: Any,
        index: int,
        dataloader_idx: int = 0,
    ) -> None:
        # A user's LightningModule is scored on its `forward`, which is what serving will call.
        outputs = outputs if isinstance(module, Learner) else module(batch[0])
        self._predicted[self._numbers[index]] = to_score(self.data, batch[0], outputs).cpu()

    def on_validation_epoch_end(self, trainer: pl.Trainer, module: pl.LightningModule) -> None:
        if not trainer.sanity_checking:
            self._scores = self._score(trainer, module)
            for name in self._scores.keys() - self._logged(trainer, module):
                module.log(name, self._scores[name], on_epoch=True, batch_size=1)

    def on_validation_end(self, trainer: pl.Trainer, module: pl.LightningModule) -> None:
        if trainer.sanity_checking:
            return
        logged = {} if isinstance(module, Learner) else trainer.callback_metrics
        metrics = {name: float(value) for name, value in logged.items()} | self._scores
        metrics = trainer.strategy.broadcast(metrics)
        if (watched := f"val/{self.goal.name}") not in metrics:
            raise UsageError(f"sweep.metric={watched} was not logged by the model's validation.")
        if bad := [
            k for k in ("train/loss", "val/loss", watched) if not math.isfinite(metrics.get(k, 0))
        ]:
            self.ending = (
                f"{bad[0]} is {metrics[bad[0]]} in epoch {self.epochs + 1}. Try a lower "
                "optimizer.lr."
            )
            trainer.should_stop = True
            return
        if not self.best or self._rank(metrics) > self._rank(self.best):
            self.best = metrics | {"model/best_epoch": self.epochs + 1}
            self.weights = snapshot(self.network)
        stop = trainer.is_global_zero and self.emit(Epoch(self.epochs, metrics))
        self.epochs += 1
        if trainer.strategy.broadcast(stop) and trainer.current_epoch + 1 != trainer.max_epochs:
            self.ending = "pruned"
        elif self.patience and self.epochs - self.best["model/best_epoch"] >= self.patience:
            self.ending = "patience"
        trainer.should_stop |= bool(self.ending)

    def on_train_epoch_end(self, trainer: pl.Trainer, module: pl.LightningModule) -> None:
        began = time.monotonic()
        going_on = not trainer.should_stop and trainer.current_epoch + 1 != trainer.max_epochs
        if (
            self.checkpoint
            and going_on
            and trainer.strategy.broadcast(began > self._next_checkpoint)
        ):
            draft = self.checkpoint.with_suffix(".draft")
            trainer.save_checkpoint(draft)
            if trainer.is_global_zero:
                draft.replace(self.checkpoint)
            wait = max(_CHECKPOINT_SECONDS, (time.monotonic() - began) / _CHECKPOINT_SHARE)
            self._next_checkpoint = began + wait

    def _rank(self, metrics: dict[str, float]) -> tuple[float, float]:
        return self.goal.merit(metrics[f"val/{self.goal.name}"]), -metrics["val/loss"]

    def _logged(self, trainer: pl.Trainer, module: pl.LightningModule) -> set[str]:
        """Lightning refuses a name that the model logs from another hook."""
        loops = trainer.fit_loop, trainer.fit_loop.epoch_loop.val_loop
        results = [result.meta for loop in loops for result in loop._results.values()]
        return {meta.name for meta in results if meta.fx != "on_validation_epoch_end"}

    def _score(self, trainer: pl.Trainer, module: pl.LightningModule) -> dict[str, float]:
        loss = torch.stack(self._losses).mean().item() if self._losses else 0.0
        seen = []
        if isinstance(module, Learner) and module.seen:
            predicted, targets, shares = (
                torch.cat(parts).cpu() for parts in zip(*module.seen, strict=True)
            )
            seen = [(predicted[shares > 0], targets[shares > 0])]
            module.seen.clear()
        shared: list[Any] = [(loss, seen, self._predicted)] * trainer.world_size
        if trainer.world_size > 1:
            distributed.all_gather_object(shared, shared[0])
        self._predicted, self._losses = {}, []
        scores = {"train/loss": float(np.mean([loss for loss, _, _ in shared]))}
        if (seen := [part for _, parts, _ in shared for part in parts]) and math.isfinite(
            scores["train/loss"]
        ):
            scores = under("train", score(self.data, *map(torch.cat, zip(*seen, strict=True))))
        # By batch number, so a batch that two ranks scored counts once.
        by_batch = {number: part for _, _, parts in shared for number, part in parts.items()}
        numbers = sorted(by_batch)
        rows = np.concatenate([self.batches.val_batches[number] for number in numbers])
        predicted = torch.cat([by_batch[number] for number in numbers])
        return scores | under(
            "val", score(self.data, predicted, torch.from_numpy(self.batches.targets[rows]))
        )
