"""Test accuracy: Kim's table, the default sweep, and the shipped experiments."""

import statistics

from benchmarks.baselines.fasttext import autotuned_accuracy
from benchmarks.measure import Bench, row
from sweeplab.search.plan import Plan

MODES = ["rand", "static", "non-static", "multichannel", "contextual"]
# Kim 2014, table 2, in percent, in the order of the first four modes.
KIM = {
    "mr": (76.1, 81.0, 81.5, 81.1),
    "sst2": (82.7, 86.8, 87.2, 88.1),
    "subj": (89.6, 93.0, 93.4, 93.2),
    "trec": (91.2, 92.8, 93.6, 92.2),
}
FILES = {
    "mr": {"path": "mr/all.csv"},
    "subj": {"path": "subj/all.csv"},
    "sst2": {"path": "sst2/train.csv", "val_path": "sst2/val.csv", "test_path": "sst2/test.csv"},
    "trec": {"path": "trec/train.csv", "test_path": "trec/test.csv"},
    "banking77": {"path": "banking77/train.csv", "test_path": "banking77/test.csv"},
    "thucnews": {"path": "thucnews/dev.txt", "test_path": "thucnews/test.txt"},
}
FIVE_SETS = ("mr", "sst2", "trec", "banking77", "thucnews")
EXPERIMENTS = {
    "fashion_dnn": "fashion_mnist.npz",
    "fashion_cnn": "fashion_mnist.npz",
    "modelnet10": "modelnet10/modelnet10.npz",
    "basic_motions": "basic_motions/basic_motions.npz",
    "california_housing": "california_housing/housing.csv",
}


def _paths(bench: Bench, name: str) -> list[str]:
    return [f"data.{key}={bench.file(file)}" for key, file in FILES[name].items()]


def kim(bench: Bench) -> None:
    """His architecture and protocol, with sweeplab's default vectors and training recipe."""
    classic, contextual = [], []
    for name, published in KIM.items():
        folds = [] if "test_path" in FILES[name] else ["data.folds=10", "data.test_fraction=0"]
        words = [
            "+experiment=kim",
            *_paths(bench, name),
            *folds,
            f"model.embedding_mode={','.join(reversed(MODES))}",
        ]
        runs = bench.sweeplab("train", "-m", *words).result["runs"][::-1]
        ours = [100 * run["metrics"]["cv/accuracy" if folds else "test/accuracy"] for run in runs]
        row(
            name,
            *(
                f"{mode} {a:.1f} (Kim {b})"
                for mode, a, b in zip(MODES, ours, published, strict=False)
            ),
            f"contextual {ours[-1]:.1f}",
        )
        classic.append(statistics.fmean(ours[:4]) - statistics.fmean(published))
        contextual.append(ours[-1] - max(published))
    row(
        f"classic modes {statistics.fmean(classic):+.1f} points from Kim",
        f"contextual {statistics.fmean(contextual):+.1f} from his best",
    )


def default_sweeps(bench: Bench) -> None:
    roles, scores = {"winner": "winner", "default": "default config", "linear": "TF-IDF"}, []
    for name in FIVE_SETS:
        run = bench.sweeplab("sweep", *_paths(bench, name))
        found = run.result["contenders"]  # has no "default" where that is the winner
        scores.append([found.get(r, found["winner"])["metrics"]["test/accuracy"] for r in roles])
        shown = (
            f"{role} {score:.1%}" for role, score in zip(roles.values(), scores[-1], strict=True)
        )
        row(name, *shown, f"{run.seconds:.0f} s", run.result["best"]["params"])
    row("mean", *(f"{statistics.fmean(column):.2%}" for column in zip(*scores, strict=True)))


def fasttext(bench: Bench) -> None:
    """On the splits that `default_sweeps` gets."""
    scores = []
    for name in FIVE_SETS:
        data = Plan(None, [*_paths(bench, name), "embeddings=none"], [], searching=False).data
        scores.append(autotuned_accuracy(data, bench.folder()))
        row(name, f"{scores[-1]:.1%}")
    row("mean", f"{statistics.fmean(scores):.2%}")


def experiments(bench: Bench) -> None:
    for name, file in EXPERIMENTS.items():
        run = bench.sweeplab("train", f"+experiment={name}", f"data.path={bench.file(file)}")
        scores = {
            key: value
            for key, value in run.result["metrics"].items()
            if key.endswith(("accuracy", "rmse"))
        }
        row(name, f"{run.seconds:.0f} s", *(f"{key} {value:.5g}" for key, value in scores.items()))
