"""Tests the winner once, and writes the model, best.yaml and the result."""

import os
import shlex
import time
from typing import Any

import yaml

from sweeplab.config.schema import Config
from sweeplab.errors import WorkFailed
from sweeplab.inference.saved import save_model
from sweeplab.search.confirming import Confirmation, Finalist
from sweeplab.search.edges import edge_notes
from sweeplab.search.plan import Plan
from sweeplab.search.searching import Search
from sweeplab.storage import user_path, write_whole
from sweeplab.studies.leaderboard import ranked, trial_counts
from sweeplab.studies.study import Study
from sweeplab.terminal import say
from sweeplab.training.jobs import Assess, Baselines, Contender, Outcome
from sweeplab.workers.pool import Task, Workers

_TRIALS_FOR_IMPORTANCE = 15


class BaselineFit:
    """One task, slipped in among the trials, so that the hand-over stays short."""

    def __init__(self, plan: Plan) -> None:
        self.found: dict[str, Any] = {}
        self._task: Task | None = Task(Baselines(plan.config, plan.data, plan.goal), self._keep)

    def take(self) -> Task | None:
        task, self._task = self._task, None
        return task

    def _keep(self, outcome: Outcome) -> None:
        if outcome.state != "complete":
            say(f"The baselines could not be fitted: {outcome.reason}")
        self.found = outcome.value or {}


def hand_over(
    search: Search, confirmation: Confirmation, baselines: dict[str, Any]
) -> dict[str, Any]:
    plan, study, workers = search.plan, search.study, search.workers
    finalists, default = confirmation.run()
    winner = finalists[0]
    entrants = [winner] if default is None or winner.is_default else [winner, default]
    configs = [confirmation.config_of(finalist) for finalist in entrants]
    contenders = [
        Contender(config, plan.preparer.prepare(config), weights) if weights else None
        for config, weights in zip(configs, confirmation.weights(entrants), strict=True)
    ]
    if not (best := contenders[0]):
        raise WorkFailed(f"The winner could not be trained again:\n{study.trainings()[-1].reason}")
    study.journal.append("test")
    assessed = workers.call(Assess(best, [*contenders, None][1], baselines, plan.goal))
    assert winner.training
    metrics = winner.training.metrics | assessed["contenders"]["winner"]["metrics"]
    save_model(study.model, best.config.stored(), best.data, best.weights, metrics)
    enough = len(ranked(study)) >= _TRIALS_FOR_IMPORTANCE and len(plan.space.dimensions) > 1
    return assessed | {
        "time": time.time(),
        "asked": asked(plan.config),
        "ending": search.ending,
        "trials": trial_counts(study),
        "best": {
            "name": winner.name,
            "params": winner.params,
            "is_default": winner.is_default,
            "metrics": metrics,
            "layers": winner.training.layers,
        },
        "finalists": [_summary(finalist) for finalist in finalists if finalist.scores],
        "importances": search.proposer.importances() if enough else {},
        "edges": edge_notes(plan.space, winner.params),
        "command": _write_best(study, best.config, workers),
    }


def asked(config: Config) -> dict[str, Any]:
    """What a finished study is compared with, to see whether it has more to do."""
    return {"trials": config.sweep.trials, "confirm": config.sweep.confirm.model_dump()}


def _summary(finalist: Finalist) -> dict[str, Any]:
    name = (
        f"{finalist.name} (default)"
        if finalist.is_default and finalist.name != "default"
        else finalist.name
    )
    return {
        "name": name,
        "params": finalist.params,
        "scores": finalist.scores,
        "mean": finalist.mean,
        "spread": finalist.spread,
    }


def _write_best(study: Study, config: Config, workers: Workers) -> str:
    # The number of threads sets the order of sums, so it belongs to an exact repeat.
    stored: dict[str, Any] = config.stored() | {"threads": workers.threads}
    for section, key in (
        *(("data", k) for k in ("path", "val_path", "test_path")),
        ("embeddings", "source"),
    ):
        if (path := stored[section][key]) and user_path(path).exists():
            stored[section][key] = str(user_path(path).resolve())
    file = study.folder / "best.yaml"
    write_whole(
        file, "# @package _global_\n" + yaml.safe_dump(stored, allow_unicode=True, sort_keys=False)
    )
    return f"sweeplab train {shlex.quote(os.path.relpath(file))}"
