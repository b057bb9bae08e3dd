"""The search: a free worker gets its next trial at once."""

import math
from collections import deque

from sweeplab.errors import UsageError, WorkFailed
from sweeplab.search.budget import Budget, as_limit
from sweeplab.search.plan import Plan
from sweeplab.search.proposer import Proposer
from sweeplab.search.pruning import PACE_KEYS, Pruning
from sweeplab.search.ranges import Choice
from sweeplab.search.space import Params, Space
from sweeplab.search.tasks import OUT_OF_TIME, Entry, recorded
from sweeplab.studies.journal import ENDED, Training
from sweeplab.studies.leaderboard import ranked
from sweeplab.studies.study import Study
from sweeplab.training.jobs import Epoch, Fit, Outcome
from sweeplab.workers.pool import Task, Workers

_FIRST_FAILURES = 5
_SKIPS_IN_A_ROW = 200


def candidates(study: Study) -> list[Training]:
    """The trials that could win, best first. One that the clock stopped only if none completed."""
    trials = ranked(study)
    return [t for t in trials if t.state == "complete"] or [
        t for t in trials if t.reason == OUT_OF_TIME
    ]


def openers(space: Space, sampler: str, tried: list[Params]) -> list[Params]:
    """The default config, then one trial of each mode, model and optimizer that it lacks."""
    found = [] if (default := space.default_point()) is None else [default]
    tried = [*found, *tried]
    for key in PACE_KEYS if sampler != "grid" else ():
        for branch in space.dimensions.get(key, []):
            values = branch.values.values if isinstance(branch.values, Choice) else ()
            found += [{key: value} for value in values if all(p.get(key) != value for p in tried)]
    return found


class Search:
    def __init__(self, plan: Plan, study: Study, workers: Workers, budget: Budget) -> None:
        self.plan, self.study, self.workers, self.budget = plan, study, workers, budget
        config, trials = plan.config, study.trainings("search")
        # A study in which nothing has worked gets its failures again: their cause may be mended.
        self._worked = any(training.state in ("complete", "pruned") for training in trials)
        ended = [training for training in trials if training.state in ENDED and self._worked]
        self._again = deque(training for training in trials if training not in ended)
        self._begun, self._failures, self._skips = len(ended), 0, 0
        self.ending = "trials"  # or exhausted, or timeout
        skipped = [entry["params"] for entry in study.journal.skipped]
        self.proposer = Proposer(
            plan.space,
            config.sweep.sampler,
            plan.goal,
            config.seed,
            ended,
            [*skipped, *(t.params for t in self._again)],
        )
        steps = config.data.folds or config.trainer.get("max_epochs") or 10
        self.pruning = Pruning(config.sweep.pruner, plan.goal, steps, ended)
        self.default = plan.space.default_point()
        self.proposer.waiting += openers(
            plan.space, config.sweep.sampler, [t.params for t in trials]
        )

    def next_task(self) -> Task | None:
        sweep = self.plan.config.sweep
        self.ending = "trials"
        if self._begun >= (sweep.trials or math.inf):
            return None
        seconds = self.budget.left_to_search(self.study, self.workers.size)
        if seconds < 1 and self._begun:
            self.ending = "timeout"
            return None
        if self._again:
            earlier = self._again.popleft()
            id, name, params = earlier.id, earlier.name, earlier.params
        elif self._skips < _SKIPS_IN_A_ROW and (proposed := self.proposer.propose()) is not None:
            id, params = self.study.new_id(), proposed
            name = f"trial-{id}"
        else:
            self.ending = "exhausted"
            return None
        self._begun += 1
        config, data = self.plan.at(params)
        folds = bool(config.data.folds)
        job = Fit(
            config,
            data,
            self.plan.goal,
            folds,
            not folds,
            keep_above=self._bar(params),
            seconds=as_limit(seconds),
        )

        def should_stop(epoch: Epoch) -> bool:
            hopeless = self.pruning.should_stop(
                id, params, epoch.number, epoch.metrics[self.plan.goal.key]
            )
            return hopeless and params != self.default

        entry = Entry(id, "search", name, params, self.plan.composer.choices(params))
        return recorded(
            self.study,
            entry,
            job,
            lambda training, outcome: self._ended(params, training, outcome),
            should_stop,
        )

    def check_outcome(self) -> None:
        if candidates(self.study):
            return
        if failed := [t for t in self.study.trainings("search") if t.state == "failed"]:
            raise WorkFailed(
                f"No trial worked: {len(failed)} failed. The cause of the "
                f"first:\n{failed[0].reason}"
            )
        if skipped := self.study.journal.skipped:
            raise UsageError(
                f"No setting that was tried can be trained. The first: {skipped[0]['reason']}"
            )
        raise WorkFailed("No trial was scored within sweep.timeout. Give it more time.")

    def _bar(self, params: Params) -> float | None:
        """Search weights are handed over only when there is no confirmation, or no time for it."""
        sweep, goal = self.plan.config.sweep, self.plan.goal
        if sweep.confirm.top and not sweep.timeout:
            return None
        best = candidates(self.study)[:1] if params != self.default else []
        return (
            goal.merit(best[0].metrics[goal.key])
            if best and best[0].state == "complete"
            else -math.inf
        )

    def _ended(self, params: Params, training: Training | None, outcome: Outcome) -> None:
        self.proposer.tell(params, training)
        if training is None:
            self._begun, self._skips = self._begun - 1, self._skips + 1
            self.study.journal.append("skip", params=params, reason=outcome.reason)
            return
        self.pruning.end(training)
        self._skips = 0
        self._worked |= training.state != "failed"
        self._failures += training.state == "failed"
        if self._failures >= _FIRST_FAILURES and not self._worked:
            self.check_outcome()
        if outcome.weights:
            best = candidates(self.study)[0]
            for other in self.study.trainings("search"):
                if other is not best and other.params != self.default:
                    self.study.weights_file(other.id).unlink(missing_ok=True)
