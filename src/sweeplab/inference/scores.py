"""Metrics. Training, the final comparison and `evaluate` all score through here."""

from collections.abc import Callable, Iterable

import torch
from torch import Tensor
from torch.nn import functional as F
from torchmetrics import functional as metrics
from torchmetrics.functional import classification

from sweeplab.spec import DataSpec

Metric = Callable[[Tensor, Tensor], Tensor]

_METRICS: dict[str, dict[str, Metric]] = {
    "classification": {
        "loss": F.cross_entropy,
        "accuracy": lambda p, y: classification.multiclass_accuracy(
            p.argmax(1), y, p.shape[1], "micro", validate_args=False
        ),
        "macro_f1": lambda p, y: classification.multiclass_f1_score(
            p.argmax(1), y, p.shape[1], "macro", validate_args=False
        ),
        "auroc": lambda p, y: classification.binary_auroc(
            p.softmax(1)[:, 1], y, validate_args=False
        ),
    },
    "regression": {
        "loss": metrics.mean_squared_error,
        "rmse": lambda p, y: metrics.mean_squared_error(p, y, squared=False),
        "mae": metrics.mean_absolute_error,
        "r2": lambda p, y: metrics.r2_score(p, y) if len(y) > 1 else torch.zeros(()),
        "mean_bias": lambda p, y: (p - y).mean(),
    },
    "reconstruction": {
        "loss": lambda errors, _: errors[:, 0].mean(),
        "rmse": lambda errors, _: errors[:, 0].mean().sqrt(),
        "mae": lambda errors, _: errors[:, 1].mean(),
    },
}


def to_score(data: DataSpec, x: Tensor, outputs: Tensor) -> Tensor:
    """What the metrics need: logits, values in the target's units, or two errors a row."""
    outputs = outputs.detach()
    if data.task == "regression":
        return outputs.flatten().cpu().double() * data.target_scale + data.target_mean
    if data.task == "reconstruction":
        errors = (outputs - x).flatten(1)
        return torch.stack([errors.square().mean(1), errors.abs().mean(1)], 1)
    return outputs


def score(
    data: DataSpec, predicted: Tensor, targets: Tensor, names: Iterable[str] = ()
) -> dict[str, float]:
    offered = _METRICS[data.task]
    predicted, targets = predicted.cpu().double(), targets.cpu()
    targets = targets.double() if data.task == "regression" else targets
    names = names or [name for name in offered if name != "auroc" or len(data.classes) == 2]
    # Seven digits: torchmetrics works in float32, and 0.8 should not read 0.800000012.
    return {name: float(f"{float(offered[name](predicted, targets)):.7g}") for name in names}


def has_metric(data: DataSpec, name: str) -> bool:
    return name in _METRICS[data.task]


def under(split: str, scores: dict[str, float]) -> dict[str, float]:
    return {f"{split}/{name}": value for name, value in scores.items()}
