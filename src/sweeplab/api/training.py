"""`sweeplab.train`: one run, or every point of a grid."""

import itertools
import math
import time
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal, overload

from sweeplab.api.calling import Argument, as_folders, interruptible, read_arguments
from sweeplab.api.progress import Display, describe_data
from sweeplab.config.overrides import as_override
from sweeplab.data.prepare import Preparer
from sweeplab.errors import Interrupted, UsageError, WorkFailed
from sweeplab.inference.saved import save_model
from sweeplab.search.plan import Plan, read_overrides
from sweeplab.search.ranges import Choice, read_range
from sweeplab.search.tasks import Entry, recorded
from sweeplab.studies.journal import Training
from sweeplab.studies.study import OUTPUTS, Study, exclusive, open_study
from sweeplab.terminal import say
from sweeplab.tracking.mirror import Mirror, links_of
from sweeplab.tracking.store import connect
from sweeplab.training.jobs import Check, Fit, Outcome
from sweeplab.workers.placement import request_for
from sweeplab.workers.pool import Task, Workers
from sweeplab.workers.start import launched_seat, start_workers

MAX_GRID = 1000
Folders = str | Path | Sequence[str | Path] | None
Point = tuple[dict[str, Any], Plan]


@dataclass(frozen=True)
class TrainResult:
    run_id: str
    rows: dict[str, int]
    metrics: dict[str, float]
    model: Path | None  # None for a point of a grid that failed
    params: dict[str, Any]  # its point in a grid


@overload
def train(
    *arguments: Argument,
    config_dir: Folders = None,
    multirun: Literal[False] = False,
    **overrides: Any,
) -> TrainResult: ...
@overload
def train(
    *arguments: Argument, config_dir: Folders = None, multirun: Literal[True], **overrides: Any
) -> list[TrainResult]: ...
def train(
    *arguments: Argument, config_dir: Folders = None, multirun: bool = False, **overrides: Any
) -> TrainResult | list[TrainResult] | None:
    """Train one config: `train("model=cnn", {"optimizer.lr": 0.01})`. `multirun` trains a grid.

    Under torchrun or SLURM, ranks other than the first get None.
    """
    with interruptible():
        file, texts = read_arguments(arguments, overrides)
        points = (
            _grid(file, texts, as_folders(config_dir))
            if multirun
            else [({}, Plan(file, texts, as_folders(config_dir), False))]
        )
        results = _Runs(points, multirun).run()
    return results if multirun else next(iter(results), None)


def _grid(file: str | None, texts: list[str], config_dirs: list[Path]) -> list[Point]:
    ranges = {key: read_range(key, text) for key, text in read_overrides(texts)[1].items()}
    axes = {}
    for key, values in ranges.items():
        if not isinstance(values, Choice) and not values.step:
            raise UsageError(
                f"{key}={values} has no end of values. Use `sweeplab sweep`, or list some."
            )
        axes[key] = (
            values.values
            if isinstance(values, Choice)
            else list(map(values.at, range(min(values.count, MAX_GRID + 1))))
        )
    if math.prod(map(len, axes.values())) > MAX_GRID:
        raise UsageError(f"The grid has more than {MAX_GRID:,} points. Use `sweeplab sweep`.")
    preparer = Preparer()
    points = [dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values())]
    return [
        (
            point,
            Plan(
                file,
                [*texts, *map(as_override, point, point.values())],
                config_dirs,
                False,
                preparer,
            ),
        )
        for point in points
    ]


class _Runs:
    def __init__(self, points: list[Point], grid: bool) -> None:
        self.points, self.grid, self.first = points, grid, points[0][1]
        self.identity = {str(n): plan.identity for n, (_, plan) in enumerate(points)}
        # The same command goes on with a run that was cut off, and otherwise starts another.
        name = f"{'grid' if grid else 'run'}-{self.first.folder_name(self.identity)}"
        folders = (OUTPUTS / (f"{name}-{n}" if n > 1 else name) for n in itertools.count(1))
        self.folder = next(folder for folder in folders if not links_of(folder).get("level"))

    def run(self) -> list[TrainResult]:
        plans = [plan for _, plan in self.points]
        seat = launched_seat(self.first.config)
        if seat and self.grid:
            raise UsageError("train -m starts its own workers: run it without torchrun or srun.")
        if seat and seat.rank:  # the first rank keeps the records
            Workers(seat).call(self._job(0))
            return []
        for lines in dict.fromkeys("\n".join(describe_data(plan.data)) for plan in plans):
            say(lines)
        request = request_for(self.first.config, self.first.data.spec, len(plans))
        sources = {name: content for plan in plans for name, content in plan.sources.items()}
        pool: AbstractContextManager[Workers] = (
            nullcontext(Workers(seat))
            if seat
            else start_workers(self.first.config, request, sources, here=not self.grid)
        )
        with exclusive(self.folder), pool as workers:
            workers.call(
                Check([plan.config for plan in plans], [] if self.grid else [self.first.data])
            )
            store = connect(self.first.config.tracking)
            header = {
                "identity": self.identity,
                "space": dict.fromkeys(self.points[0][0], ""),
                "parameters": {},
            }
            study = open_study(
                self.folder, self.first.header("grid" if self.grid else "train") | header
            )
            with Mirror(store, study) as mirror:
                self._train(study, workers)
                study.finish(
                    {
                        "time": time.time(),
                        "runs": [self._save(study, id) for id in range(len(plans))],
                    }
                )
        runs = links_of(study.folder)["runs"]
        return [
            self._result(study, id, runs.get(str(id), mirror.run_id)) for id in range(len(plans))
        ]

    def _job(self, id: int) -> Fit:
        plan = self.points[id][1]
        job = Fit(
            plan.config,
            plan.data,
            plan.goal,
            bool(plan.config.data.folds),
            test=True,
            keep_above=-math.inf,
        )
        if self.grid or plan.config.sweep.cluster:
            return job
        return replace(job, checkpoint=self.folder.resolve() / "last.ckpt", show_steps=True)

    def _train(self, study: Study, workers: Workers) -> None:
        done = {training.id for training in study.trainings() if training.state == "complete"}
        waiting = [id for id in range(len(self.points)) if id not in done]
        if (self.folder / "last.ckpt").exists() and waiting:
            say(f"Going on from the last checkpoint of {study.name}.")

        def task(id: int) -> Task:
            params, plan = self.points[id]
            entry = Entry(id, "train", f"run-{id}", params, plan.composer.choices())
            return recorded(study, entry, self._job(id), ended, on_steps=display.steps)

        def ended(training: Training | None, outcome: Outcome) -> None:
            if training is None:
                say(f"Skipped a point: {outcome.reason}")

        try:
            with Display(study, len(self.points), workers.size) as display:
                workers.run(lambda: task(waiting.pop(0)) if waiting else None)
        except Interrupted:
            say(f"Stopped. Run the same command again to resume {study.name}.")
            raise
        if not any(training.state == "complete" for training in study.trainings()):
            if not study.trainings():
                raise UsageError("No point of the grid can be trained.")
            raise WorkFailed(f"The training failed: {study.trainings()[0].reason}")
        (self.folder / "last.ckpt").unlink(missing_ok=True)

    def _save(self, study: Study, id: int) -> dict[str, Any]:
        training, plan = study.journal.trainings.get(id), self.points[id][1]
        if not training or training.state != "complete":
            return {"id": id, "model": None}
        name = f"{training.name}/model" if self.grid else "model"
        if (weights := study.weights_file(id)).exists():
            save_model(
                study.folder / name,
                training.config,
                plan.data,
                weights.read_bytes(),
                training.metrics,
            )
        return {"id": id, "model": name}

    def _result(self, study: Study, id: int, run_id: str) -> TrainResult:
        (params, plan), training = self.points[id], study.journal.trainings.get(id)
        model = (study.result or {})["runs"][id]["model"]
        metrics = training.metrics if training else {}
        return TrainResult(
            run_id, plan.data.meta["rows"], metrics, study.folder / model if model else None, params
        )
