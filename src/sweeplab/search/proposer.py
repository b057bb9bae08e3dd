"""Optuna's samplers over our space. No setting is proposed twice."""

import random
import warnings
from collections import deque
from collections.abc import Iterable
from typing import Any, Literal

import optuna
from optuna.trial import TrialState

from sweeplab.config.metrics import Goal
from sweeplab.config.overrides import spelled
from sweeplab.search.ranges import Choice, Range
from sweeplab.search.space import Params, Space
from sweeplab.storage import digest
from sweeplab.studies.journal import Training

STARTUP_TRIALS = 8
_ASKS, _DRAWS = 3, 200  # tries of the sampler, then of chance, to find a new setting

optuna.logging.set_verbosity(optuna.logging.ERROR)


def direction_of(goal: Goal) -> Literal["maximize", "minimize"]:
    return "maximize" if goal.maximize else "minimize"


class Proposer:
    """The Optuna study lives in memory, and is rebuilt from our journal on resuming."""

    def __init__(
        self,
        space: Space,
        sampler: str,
        goal: Goal,
        seed: int,
        earlier: Iterable[Training],
        skipped: Iterable[Params],
    ) -> None:
        self.space, self.goal, self.grid = space, goal, sampler == "grid"
        earlier = list(earlier)
        self._seen = {
            digest(params) for params in (*skipped, *(training.params for training in earlier))
        }
        seed = (
            seed + 7919 * len(self._seen)
        ) % 2**32  # the same seed would repeat its first proposals
        self._random = random.Random(seed)
        self._study = optuna.create_study(
            sampler=_sampler(sampler, seed), direction=direction_of(goal)
        )
        self._points = space.points() if space.is_finite() else iter(())
        self._open: dict[str, optuna.Trial] = {}
        self.waiting: deque[Params] = deque()  # whole or partial points that go first
        for training in earlier:
            self.tell(training.params, training)

    def propose(self) -> Params | None:
        """None when the space is used up."""
        while self.waiting:
            if (params := self._ask(self.waiting.popleft())) is not None:
                return params
        if not self.grid:
            for _ in range(_ASKS):
                if (params := self._ask({})) is not None:
                    return params
            for _ in range(_DRAWS):
                params = self.space.point(
                    lambda key, branch, values: _rounded(values, values.draw(self._random))
                )
                if digest(params) not in self._seen:
                    return self._ask(params)
        return next(
            (self._ask(params) for params in self._points if digest(params) not in self._seen), None
        )

    def tell(self, params: Params, training: Training | None) -> None:
        trial = self._open.pop(digest(params), None) or self._trial(params)[0]
        if (
            training is None
            or training.state not in ("complete", "pruned")
            or self.goal.key not in training.metrics
        ):
            self._study.tell(trial, state=TrialState.FAIL)
        else:
            # A pruned trial counts with its best score so far, which is low, as it should be.
            self._study.tell(trial, training.metrics[self.goal.key])

    def importances(self) -> dict[str, float]:
        """Of the dimensions that every scored trial had."""
        with warnings.catch_warnings(action="ignore"):
            evaluator = optuna.importance.PedAnovaImportanceEvaluator(target_quantile=0.3)
            found = optuna.importance.get_param_importances(self._study, evaluator=evaluator)
        return {name.rpartition("#")[0]: float(share) for name, share in found.items()}

    def _ask(self, fixed: Params) -> Params | None:
        trial, params = self._trial(fixed)
        if (key := digest(params)) in self._seen:
            self._study.tell(trial, state=TrialState.FAIL)
            return None
        self._seen.add(key)
        self._open[key] = trial
        return params

    def _trial(self, fixed: Params) -> tuple[optuna.Trial, Params]:
        if fixed:
            self._study.enqueue_trial(
                {
                    f"{key}#{number}": spelled(value)
                    if isinstance(branch.values, Choice)
                    else value
                    for key, value in fixed.items()
                    for number, branch in enumerate(self.space.dimensions[key])
                    if branch.values.holds(value)
                }
            )
        trial = self._study.ask()

        def pick(key: str, branch: int, values: Range) -> Any:
            name = f"{key}#{branch}"  # Optuna allows a name only one distribution
            if isinstance(values, Choice):
                # As text: lists cannot be stored, and 0 would collide with False.
                by_text = {spelled(value): value for value in values.values}
                return by_text[str(trial.suggest_categorical(name, list(by_text)))]
            if values.whole:
                return trial.suggest_int(
                    name,
                    int(values.low),
                    int(values.high),
                    step=int(values.step or 1),
                    log=values.log,
                )
            number = trial.suggest_float(
                name, values.low, values.high, step=values.step, log=values.log
            )
            return fixed[key] if values.holds(fixed.get(key)) else _rounded(values, number)

        with warnings.catch_warnings(action="ignore"):
            return trial, self.space.point(pick)


def _rounded(values: Range, value: Any) -> Any:
    """Four digits, so that what the leaderboard shows can be typed back."""
    if isinstance(values, Choice) or values.whole:
        return value
    return (
        round(value, 12)
        if values.step
        else min(max(float(f"{value:.4g}"), values.low), values.high)
    )


def _sampler(name: str, seed: int) -> optuna.samplers.BaseSampler:
    with warnings.catch_warnings(action="ignore"):
        if name == "tpe":
            return optuna.samplers.TPESampler(seed=seed, n_startup_trials=STARTUP_TRIALS)
        if name == "gp":
            return optuna.samplers.GPSampler(seed=seed, n_startup_trials=STARTUP_TRIALS)
    return optuna.samplers.RandomSampler(seed)
