"""Notices a best value at the edge of its range, and words the override that widens it."""

import math
import shlex
from dataclasses import replace

from sweeplab.config.overrides import spelled
from sweeplab.search.ranges import Choice, Numbers, Range
from sweeplab.search.space import Params, Space

_MARGIN = 0.08  # of a continuous range


def edge_notes(space: Space, best: Params) -> list[dict[str, str]]:
    notes = []

    def look(key: str, branch: int, values: Range) -> object:
        if key in best and (wider := widened(values, best[key])):
            override = shlex.quote(f"{key}={str(wider).replace(' ', '')}")
            notes.append({"key": key, "value": spelled(best[key]), "override": override})
        return best.get(key)

    space.point(look)
    return notes


def widened(values: Range, best: object) -> Range | None:
    if type(best) not in (int, float):
        return None
    assert isinstance(best, int | float)
    if isinstance(values, Choice):
        if len(values.values) < 2 or not all(type(value) is int for value in values.values):
            return None
        ordered = sorted(values.values)
        beyond = {ordered[0]: 2 * best - ordered[1], ordered[-1]: 2 * best - ordered[-2]}.get(
            best, 0
        )
        return Choice(tuple(sorted([*ordered, beyond]))) if beyond > 0 else None
    scale = math.log if values.log else float
    if values.high == values.low:
        return None
    place = (scale(best) - scale(values.low)) / (scale(values.high) - scale(values.low))
    margin = 0 if values.step else _MARGIN
    if margin < place < 1 - margin:
        return None
    wider = _lowered(values) if place <= margin else _raised(values)
    return wider if wider != values else None


def _raised(values: Numbers) -> Numbers:
    if values.log:
        return replace(values, high=values.high * 4)
    high = values.high + (values.high - values.low) / 2
    high = min(high, (values.high + 1) / 2) if values.high < 1 else high  # likely a probability
    return replace(
        values,
        high=values.at(int((high - values.low) / values.step + 0.5))
        if values.step
        else round(high, 6),
    )


def _lowered(values: Numbers) -> Numbers:
    if values.log:
        return replace(values, low=max(1, int(values.low) // 4) if values.whole else values.low / 4)
    if not values.step:
        low = values.low - (values.high - values.low) / 2
        return replace(values, low=max(0.0, round(low, 6)) if values.low >= 0 else low)
    if (low := values.at(-1)) > 0:
        return replace(values, low=low)
    half = values.low // 2
    return (
        Numbers(half, values.high, half)
        if values.whole and half and not values.step % half
        else values
    )
