"""Shares `sweep.timeout` between the search, the confirmation and the hand-over."""

import math
import statistics
import time

from sweeplab.config.schema import SweepConfig
from sweeplab.studies.study import Study

_HAND_OVER_SECONDS = 7.0  # the test, the report and the logged model
_CONFIRM_SHARE = 0.45  # of the whole budget, at most


class Budget:
    def __init__(self, config: SweepConfig, started: float) -> None:
        self.config = config
        self.deadline = started + (config.timeout or math.inf)

    def left_to_train(self, study: Study) -> float:
        """Seconds. Scoring the test split costs about one epoch."""
        epoch = trial_seconds(study) / max([1, *(training.steps for training in study.trainings())])
        return self.deadline - time.monotonic() - _HAND_OVER_SECONDS - epoch

    def left_to_search(self, study: Study, workers: int) -> float:
        if not self.config.timeout:
            return math.inf
        return self.left_to_train(study) - min(
            self.confirm_seconds(study, workers), _CONFIRM_SHARE * self.config.timeout
        )

    def confirm_seconds(self, study: Study, workers: int) -> float:
        confirm = self.config.confirm
        runs = (confirm.top + 1) * confirm.seeds if confirm.top else 0
        return 1.2 * trial_seconds(study) * math.ceil(runs / workers)


def trial_seconds(study: Study) -> float:
    """Of a trial that runs to its end."""
    times = [training.seconds for training in study.trainings() if training.state == "complete"]
    return statistics.fmean(times) if times else 0.0


def as_limit(seconds: float) -> float | None:
    return None if math.isinf(seconds) else max(1.0, seconds)
