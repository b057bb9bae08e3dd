"""The report's plots, as inline SVG. Text stays text, so the browser's fonts draw any script."""

import io
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib
import numpy as np
from markupsafe import Markup
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullFormatter

from sweeplab.config.metrics import Goal
from sweeplab.studies.journal import Training
from sweeplab.studies.leaderboard import short

BLUE, GREY, ORANGE = "#2563a8", "#b4bcc6", "#d9730d"
_STYLE: Any = {
    "svg.fonttype": "none",
    "text.parse_math": False,  # a label may hold a $
    "font.size": 9.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "legend.frameon": False,
}
_MOST_CURVES = 60


@contextmanager
def style() -> Iterator[None]:
    with (
        matplotlib.rc_context(_STYLE),
        warnings.catch_warnings(action="ignore"),
    ):  # of missing glyphs
        yield


def _axes(label: str, height: float = 2.9, width: float = 4.9) -> Any:
    axes = Figure(figsize=(width, height)).add_axes(
        (0.75 / width, 0.5 / height, 1 - 0.9 / width, 1 - 0.6 / height)
    )
    axes.set_xlabel(label)
    return axes


def _scored(label: str, goal: Goal) -> Any:
    axes = _axes(label)
    axes.set_ylabel(goal.key)
    axes.yaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    percent = goal.show(0).endswith("%")
    axes.yaxis.set_major_formatter(
        FuncFormatter(lambda value, _: f"{100 * value:.4g}%" if percent else _brief(value))
    )
    return axes


def _brief(value: float) -> str:
    return f"{value / 1000:.4g}k" if abs(value) >= 10_000 else f"{value:.4g}"


def _svg(axes: Any) -> Markup:
    text = io.StringIO()
    axes.figure.savefig(
        text, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type"))
    )
    return Markup("<svg" + text.getvalue().partition("<svg")[2])  # matplotlib escapes its text


def _dots(axes: Any, xs: Any, trials: list[Training], goal: Goal) -> None:
    scores = np.array([trial.metrics[goal.key] for trial in trials])
    complete = np.array([trial.state == "complete" for trial in trials])
    for chosen, label, colour in ((~complete, "pruned", GREY), (complete, "complete", BLUE)):
        if chosen.any():
            axes.plot(
                np.asarray(xs)[chosen], scores[chosen], "o", ms=4.5, color=colour, label=label
            )


def progress(trials: list[Training], goal: Goal) -> Markup:
    trials = sorted(trials, key=lambda trial: trial.ended)
    # The time between one command and the next, in a resumed study, is left out.
    clock, times, last = 0.0, [], min(trial.started for trial in trials)
    for trial in trials:
        clock, last = clock + min(trial.ended - last, trial.seconds), trial.ended
        times.append(clock)
    axes = _scored("seconds of search", goal)
    _dots(axes, times, trials, goal)
    best = (np.maximum if goal.maximize else np.minimum).accumulate(
        [t.metrics[goal.key] for t in trials]
    )
    axes.step(times, best, where="post", color=ORANGE, label="best so far")
    axes.legend(loc="best", fontsize=8.5)
    return _svg(axes)


def by_setting(key: str, trials: list[Training], goal: Goal, log: bool) -> Markup:
    trials = [trial for trial in trials if key in trial.params]
    values, axes = [trial.params[key] for trial in trials], _scored(key, goal)
    if all(type(value) in (int, float) for value in values):
        _dots(axes, values, trials, goal)
        if log:
            axes.set_xscale("log")
            axes.set_xticks(np.geomspace(min(values), max(values), 4))
            axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:.2g}"))
            axes.xaxis.set_minor_formatter(NullFormatter())
        elif len(set(values)) <= 8 and all(type(value) is int for value in values):
            axes.set_xticks(sorted(set(values)))
        return _svg(axes)
    order = sorted(values, key=lambda value: re.sub(r"\d+", lambda n: n[0].zfill(9), short(value)))
    names = list(dict.fromkeys(map(short, order)))
    jitter = np.random.default_rng(0).uniform(-0.15, 0.15, len(values))
    _dots(axes, [names.index(short(value)) for value in values] + jitter, trials, goal)
    crowded = max(map(len, names)) * len(names) > 56
    axes.set_xticks(range(len(names)), [name[-24:] for name in names], fontsize=7 if crowded else 9)
    axes.set_xlim(-0.5, len(names) - 0.5)
    return _svg(axes)


def curves(trials: list[Training], winner: str, goal: Goal) -> Markup:
    axes = _scored("fold" if goal.split == "cv" else "epoch", goal)
    for trial in trials[:_MOST_CURVES]:
        values, won = trial.curve(goal.key), trial.name == winner
        colour = ORANGE if won else BLUE if trial.state == "complete" else GREY
        axes.plot(
            range(1, len(values) + 1),
            values,
            marker="." if len(values) == 1 else "",  # one epoch makes no line
            color=colour,
            lw=2.2 if won else 0.8,
            alpha=1 if won else 0.6,
            zorder=2 + won,
            label=winner if won else None,
        )
    axes.xaxis.set_major_locator(MaxNLocator(8, integer=True))
    axes.legend(loc="lower right" if goal.maximize else "upper right", fontsize=8.5)
    return _svg(axes)


def residuals(true: list[float], predicted: list[float]) -> list[Markup]:
    errors = np.subtract(predicted, true)
    scatter, histogram = _axes("predicted"), _axes("predicted minus true")
    scatter.plot(predicted, errors, ".", ms=3, alpha=0.5, color=BLUE)
    scatter.axhline(0, color=ORANGE, lw=1)
    scatter.set_ylabel("predicted minus true")
    histogram.hist(errors, min(40, len(errors)), color=BLUE)
    histogram.axvline(0, color=ORANGE, lw=1)
    histogram.set_ylabel("rows")
    for axis in (scatter.xaxis, scatter.yaxis, histogram.xaxis):
        axis.set_major_formatter(FuncFormatter(lambda value, _: _brief(value)))
    return [_svg(scatter), _svg(histogram)]
