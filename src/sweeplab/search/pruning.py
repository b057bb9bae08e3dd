"""Optuna's pruners, applied among trials that learn at a like pace.

Random vectors start slowly and frozen ones start fast. Judged together, the first would always be
pruned, so each embedding mode, model, optimizer and schedule competes only with itself.
"""

import warnings
from collections.abc import Iterable
from typing import Any

import optuna
from optuna.trial import TrialState

from sweeplab.config.metrics import Goal
from sweeplab.search.proposer import direction_of
from sweeplab.storage import digest
from sweeplab.studies.journal import Training

PACE_KEYS = ("model", "model.embedding_mode", "optimizer", "scheduler", "trainer.max_epochs")


class Pruning:
    def __init__(
        self, name: str | None, goal: Goal, steps: int, earlier: Iterable[Training]
    ) -> None:
        """`steps` is the most epochs, or folds, that a trial reports."""
        self.name, self.goal, self.steps = name, goal, steps
        self._studies: dict[str, optuna.Study] = {}
        self._open: dict[int, tuple[optuna.Study, optuna.Trial]] = {}
        for training in earlier:
            for step, value in enumerate(training.curve(goal.key)):
                self.should_stop(training.id, training.params, step, value)
            self.end(training)

    def should_stop(self, id: int, params: dict[str, Any], step: int, value: float) -> bool:
        trial = self._trial(id, params)
        with warnings.catch_warnings(
            action="ignore"
        ):  # a trial that was lost reports its steps again
            trial.report(value, step + 1)
        return trial.should_prune()

    def end(self, training: Training) -> None:
        if training.id in self._open:
            study, trial = self._open.pop(training.id)
            if training.state == "complete":
                study.tell(trial, training.metrics[self.goal.key])
            else:
                study.tell(
                    trial,
                    state=TrialState.PRUNED if training.state == "pruned" else TrialState.FAIL,
                )

    def _trial(self, id: int, params: dict[str, Any]) -> optuna.Trial:
        if id not in self._open:
            peers = digest([params.get(key) for key in PACE_KEYS])
            if peers not in self._studies:
                # Hyperband draws its brackets from the study's name, so that must not vary.
                self._studies[peers] = optuna.create_study(
                    study_name="peers", pruner=self._pruner(), direction=direction_of(self.goal)
                )
            self._open[id] = self._studies[peers], self._studies[peers].ask()
        return self._open[id][1]

    def _pruner(self) -> optuna.pruners.BasePruner:
        fifth = max(1, self.steps // 5)
        if self.name == "halving":
            return optuna.pruners.SuccessiveHalvingPruner(fifth, reduction_factor=3)
        if self.name == "median":
            return optuna.pruners.MedianPruner(n_startup_trials=2, n_warmup_steps=fifth + 1)
        if self.name == "hyperband":
            return optuna.pruners.HyperbandPruner(1, max(2, self.steps))
        return optuna.pruners.NopPruner()
