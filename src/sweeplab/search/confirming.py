"""The top trials and the default config, trained again on the same fresh seeds."""

import math
import statistics
from dataclasses import dataclass, field

from sweeplab.config.schema import Config
from sweeplab.inference.saved import MANIFEST, WEIGHTS
from sweeplab.search.budget import Budget, as_limit, trial_seconds
from sweeplab.search.plan import Plan
from sweeplab.search.searching import candidates
from sweeplab.search.space import Params
from sweeplab.search.tasks import Entry, recorded
from sweeplab.storage import read_json
from sweeplab.studies.journal import Training
from sweeplab.studies.study import Study
from sweeplab.training.jobs import Fit
from sweeplab.workers.pool import Task, Workers


@dataclass(eq=False)
class Finalist:
    name: str
    params: Params
    is_default: bool
    training: Training | None  # whose weights it would hand over
    scores: list[float] = field(default_factory=list)  # one a fresh seed

    @property
    def mean(self) -> float:
        return statistics.fmean(self.scores)

    @property
    def spread(self) -> float:
        return statistics.stdev(self.scores) if len(self.scores) > 1 else 0.0


class Confirmation:
    def __init__(self, plan: Plan, study: Study, workers: Workers, budget: Budget) -> None:
        self.plan, self.study, self.workers, self.budget = plan, study, workers, budget
        self.seeds = [plan.config.seed + n + 1 for n in range(plan.config.sweep.confirm.seeds)]

    def run(self) -> tuple[list[Finalist], Finalist | None]:
        """The finalists, best first, and the default config. No scores means unconfirmed."""
        point, top = self.plan.space.default_point(), self.plan.config.sweep.confirm.top
        trials = [Finalist(t.name, t.params, t.params == point, t) for t in candidates(self.study)]
        default = next(
            (trial for trial in trials if trial.is_default),
            Finalist("default", point or {}, True, None),
        )
        if top:
            finalists = trials[:top] + ([] if default in trials[:top] else [default])
            # A seed at a time, so that running out of time leaves whole rounds.
            waiting = [
                (f, seed) for seed in self.seeds for f in finalists if not self._ended(f, seed)
            ]
            self.workers.run(
                lambda: self._task(*waiting.pop(0)) if waiting and self._has_time() else None
            )
            if confirmed := self._confirmed(finalists):
                return confirmed, default if default in confirmed else None
        return trials[:1], default if default.training else None

    def weights(self, finalists: list[Finalist]) -> list[bytes | None]:
        """Trains again those that have none: after folds, or in an extended study."""
        manifest = self.study.model / MANIFEST

        def kept(finalist: Finalist) -> bytes | None:
            runs = [finalist.training, self._find(f"{finalist.name}-refit")]
            files = [self.study.weights_file(run.id) for run in runs if run]
            if (
                manifest.exists()
                and read_json(manifest)["config"] == self.config_of(finalist).stored()
            ):
                files.append(self.study.model / WEIGHTS)  # it won before the study was extended
            return next((file.read_bytes() for file in files if file.exists()), None)

        waiting = [finalist for finalist in finalists if not kept(finalist)]
        self.workers.run(lambda: self._refit(waiting.pop(0)) if waiting else None)
        return [kept(finalist) for finalist in finalists]

    def config_of(self, finalist: Finalist, seed: int | None = None) -> Config:
        if seed is None:
            assert finalist.training
            seed = finalist.training.config["seed"]
        return self.plan.composer.config(finalist.params).model_copy(update={"seed": seed})

    def _find(self, name: str) -> Training | None:
        return next((t for t in self.study.trainings("confirm") if t.name == name), None)

    def _ended(self, finalist: Finalist, seed: int) -> Training | None:
        training = self._find(f"{finalist.name}-seed{seed}")
        return training if training and training.state in ("complete", "failed") else None

    def _has_time(self) -> bool:
        return self.budget.left_to_train(self.study) > max(1.0, trial_seconds(self.study))

    def _task(self, finalist: Finalist, seed: int) -> Task:
        config = self.config_of(finalist, seed)
        folds = bool(config.data.folds)
        job = Fit(
            config, self.plan.preparer.prepare(config), self.plan.goal, folds, not folds,
            keep_above=-math.inf if seed == self.seeds[0] else None,
            seconds=as_limit(self.budget.left_to_train(self.study)),
        )  # fmt: skip
        return self._recorded(f"{finalist.name}-seed{seed}", finalist, job)

    def _refit(self, finalist: Finalist) -> Task:
        config = self.config_of(finalist)
        job = Fit(config, self.plan.preparer.prepare(config), self.plan.goal, keep_above=-math.inf)
        return self._recorded(f"{finalist.name}-refit", finalist, job)

    def _recorded(self, name: str, finalist: Finalist, job: Fit) -> Task:
        id = earlier.id if (earlier := self._find(name)) else self.study.new_id()
        entry = Entry(
            id, "confirm", name, finalist.params, self.plan.composer.choices(finalist.params)
        )
        return recorded(self.study, entry, job)

    def _confirmed(self, finalists: list[Finalist]) -> list[Finalist]:
        """Those that never failed, compared on the seeds that all of them finished."""
        runs = {
            finalist: [self._ended(finalist, seed) for seed in self.seeds] for finalist in finalists
        }
        runs = {
            finalist: found
            for finalist, found in runs.items()
            if all(run.state == "complete" for run in found if run)
            and (found[0] or finalist.training)
        }
        rounds = min(([*found, None].index(None) for found in runs.values()), default=0)
        if not rounds:
            return []
        goal = self.plan.goal
        for finalist, found in runs.items():
            finalist.training = found[0]
            finalist.scores = [run.metrics[goal.key] for run in found[:rounds] if run]
        return sorted(runs, key=lambda finalist: -goal.merit(finalist.mean))
