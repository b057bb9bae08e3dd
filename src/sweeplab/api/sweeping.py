"""`sweeplab.sweep`: search, confirm, test once, hand over."""

import importlib
import math
import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sweeplab.api.calling import Argument, as_folders, interruptible, read_arguments
from sweeplab.api.progress import Display, describe_data
from sweeplab.config.overrides import spelled
from sweeplab.errors import Interrupted
from sweeplab.search.budget import Budget
from sweeplab.search.confirming import Confirmation
from sweeplab.search.handover import BaselineFit, asked, hand_over
from sweeplab.search.plan import Plan
from sweeplab.search.searching import Search
from sweeplab.studies.leaderboard import ranked, trial_counts
from sweeplab.studies.study import HEADER, OUTPUTS, Study, check_identity, exclusive, open_study
from sweeplab.terminal import say
from sweeplab.tracking.fields import parameters
from sweeplab.tracking.mirror import Mirror
from sweeplab.tracking.store import connect
from sweeplab.training.jobs import Check
from sweeplab.workers.placement import Request, request_for
from sweeplab.workers.pool import Workers
from sweeplab.workers.start import start_workers

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Best:
    params: dict[str, Any]
    metrics: dict[str, float]  # of the model handed over


@dataclass(frozen=True)
class SweepResult:
    study: str
    run_id: str
    rows: dict[str, int]
    best: Best
    model: Path
    report: Path
    folder: Path = field(repr=False)

    @property
    def trials(self) -> "pd.DataFrame":
        """One row for each search trial: its state, its settings and its best epoch's metrics."""
        import pandas as pd

        rows = [
            {"trial": t.name, "state": t.state, **t.params, **t.metrics, "seconds": t.seconds}
            for t in Study(self.folder).trainings("search")
        ]
        return pd.DataFrame(rows)


def sweep(
    *arguments: Argument,
    config_dir: str | Path | Sequence[str | Path] | None = None,
    **overrides: Any,
) -> SweepResult:
    """Run or resume a sweep: `sweep("textcnn", "sweep.trials=10", {"data.path": "a.csv"})`."""
    return run_sweep(arguments, overrides, as_folders(config_dir), time.monotonic())


def run_sweep(
    arguments: Sequence[Argument],
    overrides: dict[str, Any],
    config_dirs: list[Path],
    started: float,
) -> SweepResult:
    with interruptible():
        plan = Plan(*read_arguments(arguments, overrides), config_dirs, searching=True)
        folder = folder_of(plan)
        say("\n".join(describe_data(plan.data)))
        with exclusive(folder):
            check_identity(folder, plan.identity)
            if (folder / HEADER).exists() and _is_finished(study := Study(folder), plan):
                say(f"{study.name} is finished. A larger sweep.trials extends it.")
                study.drop_weights()
                with Mirror(connect(plan.config.tracking), study, running=False) as mirror:
                    return _result(study, mirror)
            with start_workers(plan.config, workers_wanted(plan), plan.sources) as workers:
                return _run(plan, folder, workers, Budget(plan.config.sweep, started))


def folder_of(plan: Plan) -> Path:
    identity = plan.identity  # first: it checks the whole plan, and reports all mistakes together
    return OUTPUTS / (plan.config.sweep.name or plan.folder_name(identity))


def workers_wanted(plan: Plan) -> Request:
    sweep = plan.config.sweep
    return request_for(
        plan.config, plan.data.spec, sweep.trials and max(sweep.trials + 1, _confirmations(plan))
    )


def _confirmations(plan: Plan) -> int:
    confirm = plan.config.sweep.confirm
    return (confirm.top + 1) * confirm.seeds if confirm.top else 0


def _is_finished(study: Study, plan: Plan) -> bool:
    result, now = study.result, asked(plan.config)
    if (
        not result
        or result["asked"]["confirm"] != now["confirm"]
        or result["trials"] != trial_counts(study)
    ):
        return False
    return result["ending"] == "exhausted" or sum(result["trials"].values()) >= (
        now["trials"] or math.inf
    )


def _run(plan: Plan, folder: Path, workers: Workers, budget: Budget) -> SweepResult:
    store = connect(plan.config.tracking)  # while the workers load torch
    workers.call(Check(plan.variants))
    space = plan.space.describe()
    fixed = parameters(plan.config.stored(), plan.composer.choices())
    shown = {
        key: value for key, value in fixed.items() if key.partition("/")[0] not in space
    } | space
    study = open_study(folder, plan.header("sweep") | {"parameters": shown})
    done = sum(trial_counts(study).values())
    say(f"study: {study.name}" + (f", resuming after {done} trials" if done else ""))
    with Mirror(store, study) as mirror:
        try:
            expected = (plan.config.sweep.trials or math.inf) + _confirmations(plan)
            with Display(study, expected, workers.size, budget.deadline):
                result = _search_and_confirm(plan, study, workers, budget)
        except Interrupted:
            _say_how_to_resume(study)
            raise
        finally:
            workers.close()
        from sweeplab.report.page import write_report

        study.result = result
        write_report(study)
        study.finish(result)
        return _result(study, mirror)


def _search_and_confirm(
    plan: Plan, study: Study, workers: Workers, budget: Budget
) -> dict[str, Any]:
    search, baselines = Search(plan, study, workers, budget), BaselineFit(plan)
    # The baselines go to the first worker that the search leaves idle. Under a time limit they
    # follow the first trial, so that the limit covers them.
    early = [search.next_task, baselines.take] if plan.config.sweep.timeout else []
    workers.run(lambda: (early and early.pop(0)()) or search.next_task() or baselines.take())
    search.check_outcome()
    # The plotting library loads while the workers confirm and test.
    threading.Thread(target=importlib.import_module, args=("sweeplab.report.page",)).start()
    return hand_over(search, Confirmation(plan, study, workers, budget), baselines.found)


def _say_how_to_resume(study: Study) -> None:
    for best in ranked(study)[:1]:
        settings = " ".join(f"{key}={spelled(value)}" for key, value in best.params.items())
        say(
            f"Best so far: {best.name}, {study.goal.key} "
            f"{study.goal.show(best.metrics[study.goal.key])}, {settings}"
        )
    say(f"Stopped. Run the same command again to resume {study.name}.")


def _result(study: Study, mirror: Mirror) -> SweepResult:
    assert study.result
    best = Best(study.result["best"]["params"], study.result["best"]["metrics"])
    return SweepResult(
        study.name,
        mirror.run_id,
        study.header["data"]["rows"],
        best,
        study.model,
        study.report,
        study.folder,
    )
