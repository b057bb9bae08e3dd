"""Samplers and pruners, replayed over the recorded learning curves of one grid."""

import heapq
import json
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from benchmarks.measure import ROOT, Bench, row
from sweeplab.config.overrides import spelled
from sweeplab.search.plan import Plan
from sweeplab.search.proposer import Proposer
from sweeplab.search.pruning import Pruning
from sweeplab.search.searching import openers
from sweeplab.studies.journal import Training

CURVES = Path(__file__).with_name("curves")
SETS = {"mr": "mr/all.csv", "trec": "trec/train.csv", "banking77": "banking77/train.csv"}
GRID = {
    "model.embedding_mode": ["rand", "static", "non-static", "multichannel"],
    "model.kernel_sizes": [[1, 2, 3], [3, 4, 5]],
    "model.channels": [50, 200],
    "model.dropout": [0.15, 0.4],
    "optimizer.lr": [0.0007, 0.002, 0.005],
}
SPACE = [f"{key}={','.join(map(spelled, values))}" for key, values in GRID.items()]
TRIALS, WORKERS, SEEDS = 30, 2, 40
PLAIN = "random", "none"
PAIRINGS = [
    PLAIN,
    ("tpe", "none"),
    ("tpe", "median"),
    ("tpe", "hyperband"),
    ("random", "halving"),
    ("tpe", "halving"),
]


def _name(params: dict[str, Any]) -> str:
    return " ".join(spelled(params[key]) for key in GRID)


def curves(bench: Bench) -> None:
    """Records each point's seconds an epoch and validation accuracies in benchmarks/curves."""
    CURVES.mkdir(exist_ok=True)
    whole = ["sweep.sampler=grid", "sweep.pruner=none", "sweep.trials=1000", "sweep.confirm.top=0"]
    for name, file in SETS.items():
        run = bench.sweeplab("sweep", f"data.path={bench.file(file)}", *SPACE, *whole)
        epochs, lines = run.events("epoch"), []
        for start in run.events("start"):
            own = [epoch for epoch in epochs if epoch["id"] == start["id"]]
            seconds = round((own[-1]["time"] - start["started"]) / len(own), 2)
            curve = [round(epoch["metrics"]["val/accuracy"], 4) for epoch in own]
            lines.append(f'"{_name(start["params"])}": {json.dumps([seconds, curve])}')
        (CURVES / f"{name}.json").write_text("{\n" + ",\n".join(sorted(lines)) + "\n}\n")
        row(name, f"{len(lines)} curves in {run.seconds:.0f} s")


def replay(
    plan: Plan, recorded: dict[str, Any], sampler: str, pruner: str, seed: int
) -> list[tuple[float, float]]:
    """The product's own proposer and pruner on a clock: (seconds, best score) as trials end."""
    goal, default = plan.goal, plan.space.default_point()
    proposer = Proposer(plan.space, sampler, goal, seed, [], [])
    first = openers(plan.space, sampler, [])
    proposer.waiting += first[:1] if (sampler, pruner) == PLAIN else first
    pruning = Pruning(pruner, goal, plan.config.trainer["max_epochs"], [])
    due: list[tuple[float, int, int, dict[str, Any]]] = []  # an epoch's end: time, trial, step
    ids, progress = iter(range(TRIALS)), [(0.0, 0.0)]

    def begin(now: float) -> None:
        if (id := next(ids, None)) is not None and (params := proposer.propose()):
            heapq.heappush(due, (now + recorded[_name(params)][0], id, 0, params))

    for _ in range(WORKERS):
        begin(0.0)
    while due:
        now, id, step, params = heapq.heappop(due)
        seconds, curve = recorded[_name(params)]
        hopeless = pruning.should_stop(id, params, step, curve[step]) and params != default
        if step + 1 < len(curve) and not hopeless:
            heapq.heappush(due, (now + seconds, id, step + 1, params))
            continue
        state, score = "pruned" if step + 1 < len(curve) else "complete", max(curve[: step + 1])
        training = Training(id, "search", "", params, {}, {}, 0, [], state, {}, {goal.key: score})
        proposer.tell(params, training)
        pruning.end(training)
        progress.append((now, max(progress[-1][1], score * (state == "complete"))))
        begin(now)
    return progress


def samplers(bench: Bench) -> None:
    """Prints each pairing's time and score, and draws docs/samplers.png."""
    plan = Plan(None, ["sweep.space=null", *SPACE], [], searching=True)
    figure = Figure(figsize=(11, 3.6), layout="constrained")
    totals = defaultdict(list)
    for axes, name in zip(figure.subplots(1, len(SETS)), SETS, strict=True):
        recorded = json.loads((CURVES / f"{name}.json").read_text())
        for number, pairing in enumerate(PAIRINGS):
            runs = [np.array(replay(plan, recorded, *pairing, seed)) for seed in range(SEEDS)]
            seconds, score = np.mean([run[-1] for run in runs], 0)
            if pairing == PLAIN:
                whole, early = seconds, seconds / 3
            totals[pairing].append((seconds / whole, score, _best_by(runs, [early])[0]))
            scored = max(run[run[:, 1] > 0][0, 0] for run in runs)
            times = np.linspace(scored, seconds, 200)
            style = {"color": f"C{number - 1}" if number else "black", "markevery": [-1]}
            axes.plot(times, 100 * _best_by(runs, times), "-o", label=", ".join(pairing), **style)
        axes.set(title=name, xlabel=f"seconds on {WORKERS} workers")
        axes.spines[["top", "right"]].set_visible(False)
    figure.axes[0].set_ylabel("best validation accuracy, %")
    figure.axes[-1].legend(title="sampler, pruner", frameon=False, fontsize=9)
    figure.savefig(ROOT / "docs" / "samplers.png", dpi=110)
    for pairing, found in totals.items():
        share, score, sooner = np.mean(found, 0)
        row(
            *pairing,
            f"{share:.0%} of the time",
            f"{score:.2%} after {TRIALS} trials",
            f"{sooner:.2%} after a third of the time",
        )


def _best_by(runs: list[np.ndarray], times: Any) -> np.ndarray:
    return np.mean([run[np.searchsorted(run[:, 0], times, "right") - 1, 1] for run in runs], 0)
