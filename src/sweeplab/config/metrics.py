"""Which metrics a task has, and which way is better."""

from dataclasses import dataclass

from sweeplab.config.schema import Config
from sweeplab.errors import UsageError, listing, suggestion
from sweeplab.spec import DataSpec

_OFFERED = {  # the first is the default
    "classification": ("accuracy", "macro_f1", "auroc", "loss"),
    "regression": ("rmse", "mae", "r2", "loss"),
    "reconstruction": ("loss", "rmse", "mae"),
}
_FRACTIONS = {"accuracy", "macro_f1", "auroc"}


@dataclass(frozen=True)
class Goal:
    """The metric that picks the best epoch and the best trial."""

    name: str  # without its split: "accuracy"
    maximize: bool
    split: str = "val"  # or "cv"

    @property
    def key(self) -> str:
        return f"{self.split}/{self.name}"

    def merit(self, value: float) -> float:
        """Higher is better."""
        return value if self.maximize else -value

    def show(self, value: float, signed: bool = False) -> str:
        return show_metric(self.name, value, signed)


def show_metric(name: str, value: float, signed: bool = False) -> str:
    sign = "+" if signed else ""
    if name.removesuffix("_std").rpartition("/")[2] in _FRACTIONS:
        return f"{value:{sign}.2%}"
    return f"{value:{sign},.0f}" if abs(value) >= 1000 else f"{value:{sign}.4g}"


def goal_of(config: Config, data: DataSpec) -> Goal:
    offered = [name for name in _OFFERED[data.task] if name != "auroc" or len(data.classes) == 2]
    split = "cv" if config.data.folds else "val"
    metric, direction = config.sweep.metric, config.sweep.direction
    asked, _, name = metric.rpartition("/")
    name = offered[0] if metric == "auto" else name
    if asked == "test":
        raise UsageError(f"sweep.metric={metric}: no choice may look at the test split.")
    if asked == "cv" and split != "cv":
        raise UsageError(f"sweep.metric={metric} needs data.folds, such as data.folds=5.")
    own = not config.model["_target_"].startswith("sweeplab.") and direction != "auto"
    if asked not in ("", "val", "cv") or not (name in offered or own):
        keys = [f"{split}/{name}" for name in offered]
        raise UsageError(
            f"sweep.metric={metric} is not a metric of this {data.task} task. "
            f"Metrics: {listing(keys)}.{suggestion(metric, keys)}"
        )
    maximize = name in _FRACTIONS | {"r2"} if direction == "auto" else direction == "maximize"
    return Goal(name, maximize, split)
