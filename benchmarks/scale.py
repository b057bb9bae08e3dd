"""Time and memory as the input grows."""

import subprocess
import sys
import timeit
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.epochs import sentence_files
from benchmarks.measure import SWEEPLAB, Bench, row
from tests.servers import model_server


def _texts(bench: Bench, count: int) -> Path:
    """Halves of two movie-review sentences of one class, joined: real words, few repeats."""
    file, random = bench.scratch / f"texts-{count}.csv", np.random.default_rng(0)
    if not file.exists():
        rows = pd.read_csv(sentence_files(bench)[0] / "train.csv").sort_values(
            "label", ignore_index=True
        )
        words = rows.text.str.split()
        heads, tails = (
            words.map(lambda w, a=a: " ".join(np.array_split(w, 2)[a])).to_numpy(object)
            for a in (0, 1)
        )
        first = random.integers(len(rows), size=count)
        labels, edge = rows.label.to_numpy()[first], int((rows.label == 0).sum())
        second = random.integers(np.where(labels, edge, 0), np.where(labels, len(rows), edge))
        pd.DataFrame({"text": heads[first] + " " + tails[second], "label": labels}).to_csv(
            file, index=False
        )
    return file


def predict(bench: Bench) -> None:
    trained = bench.sweeplab("train", *sentence_files(bench)[1][:3], "trainer.max_epochs=1")
    command = [*SWEEPLAB, "predict", trained.result["model"], "--output", "out.csv"]
    counts = (100, 200_000, 1_000_000)
    start, *runs = (bench.run([*command, _texts(bench, n)], memory=True) for n in counts)
    row("start-up", f"{start.seconds:.1f} s", f"{start.megabytes:.0f} MB")
    for count, run in zip(counts[1:], runs, strict=True):
        row(
            f"{count:,} sentences",
            f"{count / (run.seconds - start.seconds):,.0f} a second",
            f"{run.megabytes:.0f} MB",
        )


def served(bench: Bench) -> None:
    trained = bench.sweeplab("train", *sentence_files(bench)[1][:3], "trainer.max_epochs=1")
    logged = next(trained.folder.glob("mlruns/*/artifacts/model"))
    texts = list(pd.read_csv(_texts(bench, 10_000)).text)
    with model_server(logged, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as ask:
        for count in (1, 1000):
            times = timeit.repeat(partial(ask, {"inputs": texts[:count]}), number=1, repeat=30)
            row(f"{count} sentences a request", f"median {1000 * np.median(times):.0f} ms")


def scale(bench: Bench) -> None:
    for count in (10_000, 100_000, 1_000_000):
        path = f"data.path={_texts(bench, count)}"
        cold, warm = (bench.sweeplab("sweep", path, "--dry-run", memory=True) for _ in range(2))
        run = bench.sweeplab("train", path, "trainer.max_epochs=1", memory=True)
        epoch = run.events("epoch")[0]["time"] - run.events("start")[0]["started"]
        row(
            f"{count:,} texts",
            f"prepared in {cold.seconds - warm.seconds:.1f} s and {cold.megabytes:.0f} MB",
            f"an epoch in {epoch:.1f} s and {run.megabytes:.0f} MB",
        )


def sharing(bench: Bench) -> None:
    """What one more worker adds should not grow with the data."""
    short = [
        "model.embedding_mode=static",
        "trainer.max_epochs=1",
        "data.batch_size=500",
        "model.channels=16",
        "threads=1",
        "seed=0,1,2",
    ]
    for count in (10_000, 1_000_000):
        words = [f"data.path={_texts(bench, count)}", *short]
        bench.sweeplab("sweep", words[0], "--dry-run")
        two, three = (
            bench.sweeplab("train", "-m", *words, f"sweep.workers={n}", memory=True).megabytes
            for n in (2, 3)
        )
        row(f"{count:,} texts", f"2 workers {two:.0f} MB", f"3 workers {three:.0f} MB")


_READ_VECTORS = r"""
import json, re, sys, time
from pathlib import Path
import pyarrow as pa
from sweeplab.data.vectors.files import FileVectors
def peak():
    return int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1000
texts = pa.array(Path(sys.argv[2]).read_text("utf-8").splitlines())
before, began = peak(), time.perf_counter()
source = FileVectors(Path(sys.argv[1]))
opened = time.perf_counter() - began
tokenizer = source.tokenizer(texts)
source.vectors(tokenizer, source.commonest(tokenizer, []))
print(json.dumps([opened, time.perf_counter() - began, peak() - before]))
"""


def vectors(bench: Bench) -> None:
    command = [
        sys.executable,
        "-c",
        _READ_VECTORS,
        bench.file("vectors-300d.bin"),
        sentence_files(bench)[0] / "train.csv",
    ]
    for turn in ("first", "second"):
        opened, whole, megabytes = bench.run(command).result
        row(
            f"{turn} time",
            f"read in {opened:.2f} s",
            f"{whole:.2f} s with the vocabulary built",
            f"{megabytes:.0f} MB extra",
        )
