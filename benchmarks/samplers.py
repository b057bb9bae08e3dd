"""Samplers and pruners, replayed over the recorded learning curves of one grid."""

import heapq
import json
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.measure import Bench, row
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
