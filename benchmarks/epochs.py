"""An epoch beside the baselines, and beside the floor that its arithmetic sets."""

import functools
import statistics
import time
from pathlib import Path

import pandas as pd
import torch

from benchmarks import inputs
from benchmarks.measure import BASELINE, Bench, Run, epoch_seconds, row
from sweeplab.models.matmul import product

PLAIN = [
    "scheduler=constant",
    "optimizer.lr=0.001",
    "patience=null",
    "loss.label_smoothing=0",
    "trainer.accelerator=cpu",
]
KIM = [
    "model.kernel_sizes=[3,4,5]",
    "model.channels=100",
    "model.dropout=0.5",
    "model.word_dropout=0",
]


def sentence_files(bench: Bench) -> tuple[Path, list[str]]:
    folder = inputs.sentences(bench.data, bench.scratch / "sentences")
    paths = [
        f"data.{key}={folder / name}.csv"
        for key, name in (("path", "train"), ("val_path", "val"), ("test_path", "test"))
    ]
    return folder, [*paths, "embeddings=none", "data.max_length=200"]


def textcnn(bench: Bench) -> None:
    folder, files = sentence_files(bench)
    words = pd.read_csv(folder / "train.csv").text.str.split()
    distinct = sum(words[n : n + 50].explode().nunique() for n in range(0, len(words), 50))
    # One product of each batch's distinct tokens with all 1,200 taps; the backward pass is sparse.
    _compare(
        bench, "textcnn", folder, [*files, *KIM], 2 * distinct * 300 * 1200, (3, 31), expert=True
    )


def dnn(bench: Bench) -> None:
    flops = 2 * 20_000 * (2 * 784 * 256 + 3 * (256 * 128 + 128 * 10))
    _images(bench, "dnn", [], flops, (6, 61))


def cnn(bench: Bench) -> None:
    flops = 2 * 20_000 * (2 * 784 * 9 * 32 + 3 * (196 * 288 * 64 + 3136 * 128 + 128 * 10))
    _images(bench, "cnn", ["model.batch_norm=false"], flops, (3, 8))


def _images(
    bench: Bench, model: str, extra: list[str], flops: float, epochs: tuple[int, int]
) -> None:
    folder = inputs.garments(bench.data, bench.scratch / "garments")
    files = [
        f"data.path={folder}/train.parquet",
        f"data.val_path={folder}/val.parquet",
        "data.test_fraction=0",
    ]
    _compare(
        bench,
        model,
        folder,
        [f"model={model}", *files, "data.batch_size=128", "model.dropout=0", *extra],
        flops,
        epochs,
    )


def _compare(
    bench: Bench,
    work: str,
    folder: Path,
    words: list[str],
    flops: float,
    epochs: tuple[int, int],
    expert: bool = False,
) -> None:
    """`epochs` is the long run's length for the baselines, and for sweeplab."""

    def ours(count: int, seed: int = 0) -> Run:
        return bench.sweeplab(
            "train", *words, *PLAIN, f"trainer.max_epochs={count}", f"seed={seed}"
        )

    scores = [
        ours(epochs[0], seed).accuracy for seed in range(3 if expert else 1)
    ]  # warms the cache too
    seconds, _ = epoch_seconds(ours, 1, epochs[1])
    floor = flops / product_rate()
    spread = f" ± {statistics.stdev(scores):.1%}" if expert else ""
    row(
        "sweeplab",
        f"{seconds:.2f} s an epoch",
        f"accuracy {statistics.fmean(scores):.1%}{spread}",
        f"floor {floor:.2f} s, {seconds / floor:.1f}x above it",
    )
    for flags in [[], ["--expert"]][: 1 + expert]:
        theirs, run = epoch_seconds(
            lambda n, flags=flags: bench.run([*BASELINE, work, folder, "--epochs", n, *flags]),
            1,
            epochs[0],
        )
        row(
            "expert" if flags else "usual",
            f"{theirs:.2f} s an epoch",
            f"accuracy {run.accuracy:.1%}",
            f"sweeplab is {theirs / seconds:.1f}x",
        )


@functools.cache
def product_rate() -> float:
    """Floating-point operations a second, in float32 on all cores."""
    x, times = torch.randn(1024, 1024), []
    for _ in range(30):
        began = time.perf_counter()
        product(x, x)
        times.append(time.perf_counter() - began)
    row("matrix products", f"{2 * 1024**3 / min(times) / 1e9:.0f} GFLOP/s")
    return 2 * 1024**3 / min(times)
