"""An epoch on every other path, from the times between the epochs of one grid."""

import statistics
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from benchmarks import inputs
from benchmarks.epochs import KIM, sentence_files
from benchmarks.measure import BASELINE, Bench, epoch_seconds, row


def _epochs(bench: Bench, *words: str, count: int = 3) -> Iterator[tuple[dict[str, Any], float]]:
    """Each point's start event, and its seconds an epoch on all cores."""
    length = [f"trainer.max_epochs={count}", "patience=null"]
    run = bench.sweeplab("train", "-m", *words, *length, "sweep.workers=1")
    for start in run.events("start"):
        times = [epoch["time"] for epoch in run.events("epoch") if epoch["id"] == start["id"]]
        yield start, statistics.fmean(b - a for a, b in pairwise(times))


def paths(bench: Bench) -> None:
    files = [*sentence_files(bench)[1], *KIM]
    images = f"data.path={inputs.garments(bench.data, bench.scratch / 'garments')}/train.parquet"
    modes = "model.embedding_mode=rand,static,non-static,multichannel,contextual"
    grids = [
        ("sentences", [*files, "embeddings=auto", modes]),
        ("sentences", [*files, "model.pooling=max,mean,k-max"]),
        ("sentences", [*files, "optimizer=adamw,sgd,adadelta"]),
        ("garments", [images, "model.pooling=max,mean,stochastic"]),
        ("garments", [images, "model=autoencoder"]),
    ]
    for name in (
        "basic_motions/basic_motions.npz",
        "modelnet10/modelnet10.npz",
        "bbc_news",
        "thucnews/dev.txt",
    ):
        grids.append((name, [f"data.path={bench.file(name)}"]))
    for name, words in grids:
        for start, seconds in _epochs(bench, *words):
            row(name, start["choices"]["model"], start["params"], f"{seconds:.2f} s an epoch")


def beside_expert(bench: Bench) -> None:
    """The corners of the shipped TextCNN space, and long documents."""
    sentences = sentence_files(bench)[0]
    documents = inputs.documents(sentences, bench.scratch / "documents")
    for folder, kernels, channels in (
        (sentences, "1,2", 50),
        (sentences, "2,5,8", 300),
        (documents, "3,4,5", 100),
    ):
        files = [f"data.path={folder}/train.csv", f"data.val_path={folder}/val.csv"]
        shape = [f"model.kernel_sizes=[{kernels}]", f"model.channels={channels}"]
        _, ours = next(
            _epochs(bench, *files, "data.test_fraction=0", "embeddings=none", *shape, count=6)
        )
        flags = ["--expert", "--kernels", *kernels.split(","), "--channels", channels]
        command = [*BASELINE, "textcnn", folder, *flags, "--epochs"]
        theirs, _ = epoch_seconds(lambda n, command=command: bench.run([*command, n]), 1, 3)
        row(folder.name, *shape, f"{ours:.2f} s", f"expert {theirs:.2f} s", f"{theirs / ours:.1f}x")
