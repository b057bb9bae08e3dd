"""The baselines' networks and their LightningModule."""

from collections.abc import Sequence

import pytorch_lightning as pl
import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torchmetrics.classification import MulticlassAccuracy

WIDTH = 300


class TextCNN(nn.Module):
    def __init__(
        self, words: int, kernels: Sequence[int], channels: int, dropout: float, expert: bool
    ) -> None:
        super().__init__()
        self.expert = expert
        self.embedding = nn.Embedding(words, WIDTH, padding_idx=0)
        nn.init.uniform_(self.embedding.weight[1:], -0.25, 0.25)
        self.convs = nn.ModuleList(
            nn.Conv1d(WIDTH, channels, size) if expert else nn.Conv2d(1, channels, (size, WIDTH))
            for size in kernels
        )
        self.head = nn.Sequential(nn.Dropout(dropout), nn.Linear(len(kernels) * channels, 2))

    def forward(self, ids: Tensor) -> Tensor:
        x = self.embedding(ids)  # (texts, length, WIDTH)
        x = x.transpose(1, 2) if self.expert else x.unsqueeze(1)
        pooled = [F.relu(conv(x)).flatten(2).max(2).values for conv in self.convs]
        return self.head(torch.cat(pooled, 1))


def image_network(name: str) -> nn.Module:
    if name == "dnn":
        hidden = [nn.Linear(784, 256), nn.ReLU(), nn.Linear(256, 128), nn.ReLU()]
        return nn.Sequential(nn.Flatten(), *hidden, nn.Linear(128, 10))
    return nn.Sequential(
        *(nn.Conv2d(1, 32, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Conv2d(32, 64, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Flatten(), nn.Linear(64 * 7 * 7, 128), nn.ReLU(), nn.Linear(128, 10)),
    )


class Classifier(pl.LightningModule):
    def __init__(self, network: nn.Module, classes: int, lr: float, expert: bool) -> None:
        super().__init__()
        self.network, self.lr, self.expert = network, lr, expert
        self.train_accuracy = MulticlassAccuracy(classes, average="micro")
        self.val_accuracy = MulticlassAccuracy(classes, average="micro")
        self.best = 0.0

    def training_step(self, batch: dict[str, Tensor]) -> Tensor:
        logits = self.network(batch["x"])
        loss = F.cross_entropy(logits, batch["y"])
        if not self.expert:
            self.log("train/loss", loss)
            self.log("train/accuracy", self.train_accuracy(logits, batch["y"]))
        return loss

    def validation_step(self, batch: dict[str, Tensor]) -> None:
        logits = self.network(batch["x"])
        self.val_accuracy.update(logits, batch["y"])
        if not self.expert:
            self.log("val/loss", F.cross_entropy(logits, batch["y"]))

    def on_validation_epoch_end(self) -> None:
        accuracy = float(self.val_accuracy.compute())
        self.val_accuracy.reset()
        self.log("val/accuracy", accuracy)
        self.best = max(self.best, accuracy)

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.Adam(self.parameters(), self.lr, fused=self.expert or None)
