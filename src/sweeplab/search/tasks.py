"""A training as a task whose every event is written to the study."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from sweeplab.errors import UsageError
from sweeplab.studies.journal import Training
from sweeplab.studies.study import Study
from sweeplab.terminal import without_credentials
from sweeplab.training.jobs import Began, Epoch, Event, Fit, Outcome, Steps
from sweeplab.workers.pool import Task

OUT_OF_TIME = "stopped at sweep.timeout"


@dataclass(frozen=True)
class Entry:
    id: int
    stage: str
    name: str
    params: dict[str, Any]
    choices: dict[str, str]


def recorded(
    study: Study,
    entry: Entry,
    job: Fit,
    on_end: Callable[[Training | None, Outcome], None] = lambda training, outcome: None,
    should_stop: Callable[[Epoch], bool] = lambda epoch: False,
    on_steps: Callable[[Steps], None] = lambda steps: None,
) -> Task:
    """`on_end` gets no training if the network did not fit: nothing is recorded for that."""
    sent, began = time.time(), False

    def start(layers: list[dict[str, Any]]) -> None:
        nonlocal began
        began = True
        study.record(
            "start", **vars(entry), config=job.config.stored(), started=sent, layers=layers
        )

    def on_event(event: Event) -> bool:
        if isinstance(event, Began):
            start(event.layers)
        elif isinstance(event, Steps):
            on_steps(event)
        else:
            study.record(
                "epoch", entry.id, number=event.number, time=time.time(), metrics=event.metrics
            )
            return should_stop(event)
        return False

    def on_done(outcome: Outcome) -> None:
        if began or outcome.state == "failed":
            if not began:
                start([])
            if outcome.weights:  # first, so that a complete training never lacks them
                study.keep_weights(entry.id, outcome.weights)
            state, reason = outcome.state, without_credentials(outcome.reason)
            if state == "out_of_time":
                state, reason = "pruned" if entry.stage == "search" else "interrupted", OUT_OF_TIME
            state = "failed" if state in ("refused", "skipped") else state
            study.record(
                "end",
                entry.id,
                state=state,
                metrics=outcome.metrics,
                reason=reason,
                ended=time.time(),
            )
        if outcome.state == "refused":
            raise UsageError(outcome.reason)
        on_end(
            study.journal.trainings[entry.id] if began or outcome.state == "failed" else None,
            outcome,
        )

    return Task(job, on_done, on_event)
