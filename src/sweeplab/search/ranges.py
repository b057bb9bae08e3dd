"""The values of one dimension, read from Hydra's sweep grammar."""

import math
import random
from dataclasses import dataclass
from typing import Any

from hydra.core.override_parser.types import ChoiceSweep, IntervalSweep, RangeSweep

from sweeplab.config.overrides import parse, plain, spelled
from sweeplab.errors import UsageError


@dataclass(frozen=True)
class Choice:
    values: tuple[Any, ...]

    def __str__(self) -> str:
        return f"choice({', '.join(map(spelled, self.values))})"

    def holds(self, value: Any) -> bool:
        return spelled(value) in map(spelled, self.values)  # as text, since 0 == False

    def probes(self) -> tuple[Any, ...]:
        return self.values

    def draw(self, source: random.Random) -> Any:
        return source.choice(self.values)


@dataclass(frozen=True)
class Numbers:
    """Both ends are included. Without a step, any number between them."""

    low: float
    high: float
    step: float | None = None
    log: bool = False

    def __str__(self) -> str:
        if self.step and not self.log:
            stop = self.high + 1 if self.whole else round(self.high + self.step / 2, 12)
            return f"range({self.low}, {stop}, {self.step})"
        text = f"interval({self.low:.12g}, {self.high:.12g})"
        text = f"int({text})" if self.whole else text
        return f"tag(log, {text})" if self.log else text

    @property
    def whole(self) -> bool:
        return isinstance(self.step, int)

    @property
    def count(self) -> int:
        return round((self.high - self.low) / self.step) + 1 if self.step else 0

    def at(self, index: int) -> float:
        return round(self.low + index * (self.step or 0), 12)

    def holds(self, value: Any) -> bool:
        if type(value) not in (int, float) or not self.low <= value <= self.high:
            return False
        return not self.step or math.isclose(self.at(round((value - self.low) / self.step)), value)

    def probes(self) -> tuple[Any, ...]:
        return self.low, self.high

    def draw(self, source: random.Random) -> float:
        if self.step:
            return self.at(source.randrange(self.count))
        if self.log:
            return math.exp(source.uniform(math.log(self.low), math.log(self.high)))
        return source.uniform(self.low, self.high)


Range = Choice | Numbers


def read_range(key: str, text: Any) -> Range:
    if not isinstance(text, str):  # a YAML list is its choices
        values = text if isinstance(text, list) else [text]
        text = f"choice({','.join(map(spelled, values))})"
    try:
        return _from_sweep(parse(f"{key}={text}")._value)
    except UsageError:
        raise
    except ValueError as error:
        raise UsageError(f"{key}={text}: {error}.") from None


def _from_sweep(sweep: Any) -> Range:
    tags: set[str] = getattr(sweep, "tags", set())
    if tags - {"log"}:
        raise ValueError(f"the only tag is log, not {', '.join(tags - {'log'})}")
    log = "log" in tags
    if isinstance(sweep, IntervalSweep):
        assert sweep.start is not None and sweep.end is not None
        found = Numbers(sweep.start, sweep.end, 1 if isinstance(sweep.start, int) else None, log)
        if not found.low < found.high:
            raise ValueError("the range is reversed or empty; write its low end first")
    elif isinstance(sweep, RangeSweep):
        start, stop, step = (sweep.start, sweep.stop, sweep.step)
        assert start is not None and stop is not None
        if step <= 0 or stop <= start:
            raise ValueError(
                "the range is reversed or empty; write its low end first, with a step above 0"
            )
        if not all(isinstance(number, int) for number in (start, stop, step)):
            start, step = float(start), float(step)
        if log and step != 1:
            raise ValueError("a log range takes no step")
        # Optuna includes the upper bound and Hydra does not.
        high = round(start + (math.ceil(round((stop - start) / step, 9)) - 1) * step, 12)
        found = Numbers(start, high, step, log)
    elif log or type(sweep).__name__ == "Glob":
        raise ValueError("write choice(…), range(…), interval(…) or tag(log, interval(…))")
    else:
        values = plain(sweep.list) if isinstance(sweep, ChoiceSweep) else [plain(sweep)]
        return Choice(tuple({spelled(value): value for value in values}.values()))
    if log and found.low <= 0:
        raise ValueError("a log range should start above 0")
    return found
