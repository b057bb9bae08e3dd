"""Progress on stderr: a line for each ending, and on a terminal a live bar below them."""

import math
import statistics
import sys
import time
from types import TracebackType

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

from sweeplab.config.metrics import show_metric
from sweeplab.data.prepared import Prepared
from sweeplab.errors import listing
from sweeplab.studies.journal import Training
from sweeplab.studies.leaderboard import short, short_keys
from sweeplab.studies.study import Study
from sweeplab.terminal import say
from sweeplab.training.jobs import Steps


def describe_data(data: Prepared) -> list[str]:
    meta, spec = data.meta, data.spec
    layout = meta["layout"]
    inputs = f"input {listing(layout['inputs'], 12)}" + (
        f", target {layout['target']}" if layout["target"] else ""
    )
    classes = f", {len(spec.classes)} classes: {listing(spec.classes, 10)}" if spec.classes else ""
    shape = "" if spec.kind == "text" else f" of shape {'×'.join(map(str, spec.shape))}"
    rows = ", ".join(f"{count:,} {split}" for split, count in meta["rows"].items())
    lines = [
        f"{spec.kind}{shape}; {inputs}{'' if layout['headed'] else ' (no header row)'}",
        f"{spec.task}{classes}",
        f"rows: {rows}" + (f"; {meta['folds']} folds" if meta["folds"] else ""),
        *meta["notes"],
    ]
    return [f"data: {meta['source']}", *(f"  {' '.join(line.split())}" for line in lines)]


def duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    return (
        f"{minutes // 60}h{minutes % 60:02}m"
        if minutes >= 60
        else f"{minutes}m{rest:02}s"
        if minutes
        else f"{rest}s"
    )


class Display:
    def __init__(
        self, study: Study, trainings: float, workers: int, deadline: float = math.inf
    ) -> None:
        """`trainings` is how many the study is expected to hold in the end."""
        self.study, self.total, self.workers, self.deadline = study, trainings, workers, deadline
        self.single = study.header["kind"] == "train"
        self.best: Training | None = None
        self._seconds: list[float] = []
        self._began = time.monotonic()
        for training in study.trainings():
            self._count(training)
        self._live = Progress(
            BarColumn(), TextColumn("{task.description}", markup=False),
            console=Console(stderr=True), transient=True, refresh_per_second=4,
            redirect_stdout=False, disable=not sys.stderr.isatty(),
        )  # fmt: skip
        self._bar = self._live.add_task("starting", total=None)

    def __enter__(self) -> "Display":
        self.study.listeners.append(self._on_record)
        if not self._live.disable:
            self._live.start()
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self.study.listeners.remove(self._on_record)
        if not self._live.disable:
            self._live.stop()

    def steps(self, steps: Steps) -> None:
        if steps.done <= 1:
            self._began = time.monotonic()
        left = (time.monotonic() - self._began) / max(1, steps.done) * (steps.total - steps.done)
        text = f"step {steps.done:,} of {steps.total:,}, {duration(left)} left"
        self._live.update(self._bar, completed=steps.done, total=steps.total, description=text)

    def _on_record(self, event: str, training: Training) -> None:
        if event == "epoch" and self.single:
            number = next(reversed(training.epochs))
            metrics, name = training.epochs[number]["metrics"], self.study.goal.name
            shown = dict.fromkeys(("train/loss", "val/loss", f"val/{name}", f"cv/{name}"))
            scores = "  ".join(
                f"{key} {show_metric(key, metrics[key])}" for key in shown if key in metrics
            )
            step = (
                f"fold {number + 1}"
                if f"cv/{name}" in metrics
                else f"epoch {number + 1 - (training.config['data']['folds'] or 0)}"
            )
            say(f"{step}: {scores}")
        elif event == "end" and not self.single and training.state != "interrupted":
            self._count(training)
            status = self._status()
            say(f"{self._line(training)}{'' if not self._live.disable else f'  [{status}]'}")
            total = None if math.isinf(self.total) else self.total
            self._live.update(
                self._bar, completed=len(self._seconds), total=total, description=status
            )

    def _count(self, training: Training) -> None:
        goal = self.study.goal
        if training.state in ("complete", "pruned", "failed"):
            self._seconds.append(training.seconds)
        if training.stage == "search" and goal.key in training.metrics:
            merits = [goal.merit(t.metrics[goal.key]) for t in (training, self.best) if t]
            self.best = training if not self.best or merits[0] > merits[1] else self.best

    def _line(self, training: Training) -> str:
        goal, keys = self.study.goal, short_keys(list(training.params))
        value = goal.show(training.metrics[goal.key]) if goal.key in training.metrics else "-"
        settings = " ".join(
            f"{key}={short(v)}" for key, v in zip(keys, training.params.values(), strict=True)
        )
        settings = "" if training.stage == "confirm" else settings
        cause = f"\n  {training.reason.splitlines()[0][:300]}" if training.reason else ""
        return f"{training.name:<14} {training.state:<8} {value:>7}  {settings}".rstrip() + cause

    def _status(self) -> str:
        done, goal = len(self._seconds), self.study.goal
        left = (
            max(0, self.total - done)
            * max(1e-3, statistics.fmean(self._seconds[-50:]))
            / self.workers
        )
        left = max(0, min(left, self.deadline - time.monotonic()))
        count = f"{done}" if math.isinf(self.total) else f"{done}/{max(done, self.total):.0f}"
        best = f", best {goal.show(self.best.metrics[goal.key])}" if self.best else ""
        return f"{count}{best}, {duration(left)} left"
