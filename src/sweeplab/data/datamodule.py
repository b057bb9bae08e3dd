"""The LightningDataModule. Batches are global: several ranks each take a share of one."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pytorch_lightning as pl
import torch
from torch import Tensor

from sweeplab.data.prepared import Prepared
from sweeplab.data.rows import augmented

Batch = tuple[Tensor, ...]


class Batches:
    def __init__(self, count: int, iterate: Callable[[], Iterator[Batch]]) -> None:
        self.count, self.iterate = count, iterate

    def __len__(self) -> int:
        return self.count

    def __iter__(self) -> Iterator[Batch]:
        return self.iterate()


class DataModule(pl.LightningDataModule):
    """Gives (inputs, targets). With `row_weights`, a training batch has a third tensor.

    That holds each row's share of the loss, such that DDP's mean over the ranks is the weighted
    mean over the global batch, however unevenly it was shared out.
    """

    def __init__(
        self,
        data: Prepared,
        batch_size: int,
        seed: int,
        row_weights: np.ndarray | None = None,
        flip: bool = False,
        shift: int = 0,
    ) -> None:
        super().__init__()
        self.batch_size, self.seed, self.flip, self.shift = batch_size, seed, flip, shift
        self.rows, self.row_weights = data.rows(), row_weights
        self.targets, self.train = data.array("y"), data.array("train")
        self.reconstructs = data.spec.task == "reconstruction"
        self.val_batches = self.rows.in_batches(data.array("val"))
        # A last batch of one row joins the one before it: batch norm needs two.
        lone = len(self.train) % batch_size == 1 and len(self.train) > batch_size
        self.steps = -(-len(self.train) // batch_size) - lone

    @property
    def _place(self) -> tuple[int, int]:
        return (self.trainer.global_rank, self.trainer.world_size) if self.trainer else (0, 1)

    def setup(self, stage: str) -> None:
        if self.trainer:
            self.rows.keep_on(self.trainer.strategy.root_device)

    def train_dataloader(self) -> Any:
        return Batches(self.steps, self._train_batches)

    def val_dataloader(self) -> Any:
        numbers = self.own_val_batches()
        return Batches(len(numbers), lambda: (self.batch(self.val_batches[n]) for n in numbers))

    def own_val_batches(self) -> list[int]:
        """Whole batches go to each rank. One left without repeats the first, to stay in step."""
        rank, ranks = self._place
        return list(range(rank, len(self.val_batches), ranks)) or [0]

    def batch(self, rows: np.ndarray, x: Tensor | None = None) -> Batch:
        x = self.rows.take(rows) if x is None else x
        y = torch.from_numpy(self.targets[rows])
        return x, x if self.reconstructs else y.float() if y.is_floating_point() else y

    def _train_batches(self) -> Iterator[Batch]:
        rank, ranks = self._place
        random = np.random.default_rng(
            [self.seed, self.trainer.current_epoch if self.trainer else 0]
        )
        order = random.permutation(self.train)
        for rows in np.split(order, np.arange(1, self.steps) * self.batch_size):
            share = np.arange(rank, len(rows), ranks)
            # A rank short of two rows borrows some, which count for nothing.
            spare = max(0, min(2, len(rows)) - len(share))
            own = np.append(share, np.setdiff1d([0, 1], share)[:spare]) if spare else share
            x = self.rows.take(rows[own])
            if self.flip or self.shift:
                flips = (random.random(len(rows)) < 0.5) & self.flip
                shifts = random.integers(-self.shift, self.shift + 1, (len(rows), x.dim() - 2))
                x = augmented(x, flips[own], shifts[own])
            if self.row_weights is None:
                yield self.batch(rows[own], x)
                continue
            weights = self.row_weights[rows[own]] * (ranks / self.row_weights[rows].sum())
            weights[len(share) :] = 0
            yield *self.batch(rows[own], x), torch.from_numpy(weights)
