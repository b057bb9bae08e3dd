"""Sweeps killed at random moments must each end complete, with nothing repeated."""

import random
import sqlite3
import subprocess
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psutil

from benchmarks.measure import SWEEPLAB, Bench, row
from tests.processes import gone, wait_for

KILLS, TRIALS = 30, 10
WORDS = [
    "sweep",
    "dnn",
    f"sweep.trials={TRIALS}",
    "sweep.workers=1",
    "threads=1",
    "trainer.max_epochs=20",
    "sweep.confirm.top=1",
    "sweep.confirm.seeds=2",
]


def kills(bench: Bench) -> None:
    with ThreadPoolExecutor(2) as pool:
        whole = max(run.seconds for run in pool.map(lambda _: bench.sweeplab(*WORDS), range(2)))
        moments = [random.Random(n).uniform(0, whole) for n in range(KILLS)]
        stages = Counter(pool.map(lambda moment: _kill_and_finish(bench, moment), moments))
    row(f"{KILLS} kills, each followed by a complete sweep of {TRIALS} trials", dict(stages))


def _kill_and_finish(bench: Bench, moment: float) -> str:
    folder = bench.folder()
    process = psutil.Popen(
        [*SWEEPLAB, *WORDS], cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    time.sleep(moment)
    if process.poll() is not None:  # too late to count as a kill
        return _kill_and_finish(bench, random.Random(moment).uniform(0, moment))
    workers = process.children(recursive=True)
    process.kill()
    process.wait()
    wait_for(lambda: gone(workers), 5)
    marks = {
        "outputs/*/result.json": "hand-over",
        "outputs/*/journal.jsonl": "training",
        "mlflow.db": "start-up",
        "*": "before the database",
    }
    stage = next((name for mark, name in marks.items() if list(folder.glob(mark))), marks["*"])
    run = bench.sweeplab(*WORDS, folder=folder)
    ends = Counter(event["id"] for event in run.events("end") if event["state"] != "interrupted")
    with closing(sqlite3.connect(folder / "mlflow.db")) as database:
        statuses = Counter(status for (status,) in database.execute("select status from runs"))
    if (
        sum(run.result["trials"].values()) != TRIALS
        or set(ends.values()) != {1}
        or statuses != {"FINISHED": len(ends) + 1}
    ):
        raise RuntimeError(
            f"After a kill at {moment:.2f} s: {run.result['trials']}, {ends}, {statuses}"
        )
    return stage
