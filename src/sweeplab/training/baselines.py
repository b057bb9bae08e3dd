"""What a network has to beat: a constant guess and a linear model, on the same rows."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from sweeplab.data.prepared import Prepared
from sweeplab.inference.scores import has_metric, score, to_score
from sweeplab.training.jobs import Baselines

MAX_ROWS, MAX_VALUES, MAX_CHARACTERS = 50_000, 60_000_000, 4000
_SCORED = ("val", "test")

Predicted = dict[str, np.ndarray]  # by split, in the form that `score` takes


def fit_baselines(job: Baselines) -> dict[str, Any]:
    """For `trivial` and `linear`: a name and predictions. No test label is read."""
    data, spec = job.data, job.data.spec
    everything = data.array("train")  # in an order fixed by the split's seed
    most = (
        MAX_ROWS if spec.kind == "text" else min(MAX_ROWS, MAX_VALUES // int(np.prod(spec.shape)))
    )
    rows = {"train": everything[:most]} | {
        split: data.array(split) for split in _SCORED if len(data.array(split))
    }
    features = _tfidf(data, rows) if spec.kind == "text" else _flat(data, rows)
    y = data.array("y")
    if spec.task == "reconstruction":
        name, linear = _pca(job, features)
        mean = features["train"].mean(0)
        trivial = _reconstructed(job, features, lambda x: np.tile(mean, (len(x), 1)))
    else:
        name, linear = _linear(job, features, y[rows["train"]])
        guess: Any = y[everything].mean()
        if spec.classes:
            guess = np.log(
                np.bincount(y[everything], minlength=spec.outputs).clip(1e-9) / len(everything)
            )
        trivial = {split: np.full((len(rows[split]), *np.shape(guess)), guess) for split in linear}
    name = f"TF-IDF + {name}" if spec.kind == "text" else name
    name += f" (on {most:,} rows)" if most < len(everything) else ""
    return {
        "trivial": {"name": "majority class" if spec.classes else "the mean", "predicted": trivial},
        "linear": {"name": name, "predicted": linear},
    }


def _flat(data: Prepared, rows: dict[str, np.ndarray]) -> dict[str, Any]:
    inputs = data.rows()
    return {split: inputs.take(numbers).flatten(1).numpy() for split, numbers in rows.items()}


def _tfidf(data: Prepared, rows: dict[str, np.ndarray]) -> dict[str, Any]:
    """Character n-grams and, where the script has spaces, word 1- and 2-grams."""
    from scipy import sparse
    from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer

    texts = {split: [text[:MAX_CHARACTERS] for text in data.texts(n)] for split, n in rows.items()}
    runs = [len(word) for text in texts["train"][:500] for word in text.encode().split()]
    unspaced = np.mean(runs or [0]) > 14  # bytes between spaces
    letters = CountVectorizer(analyzer="char_wb", ngram_range=(1, 2) if unspaced else (2, 5))
    # Character n-grams stay inside a spaced word, so each distinct word is analysed once.
    chunks = CountVectorizer(token_pattern=r"\S+")
    first = chunks.fit_transform(texts["train"])
    first = first @ letters.fit_transform(chunks.get_feature_names_out())
    counts = {s: [first if s == "train" else letters.transform(t)] for s, t in texts.items()}
    if not unspaced:  # there a "word" is a whole clause, which only lets the model memorise
        words = CountVectorizer(ngram_range=(1, 2), token_pattern=r"\w+|[^\w\s]")
        for split, part in texts.items():
            counts[split].append(
                (words.fit_transform if split == "train" else words.transform)(part)
            )
    scalers = [TfidfTransformer(sublinear_tf=True).fit(block) for block in counts["train"]]
    return {
        split: sparse.hstack([s.transform(b) for s, b in zip(scalers, blocks, strict=True)], "csr")
        for split, blocks in counts.items()
    }


def _linear(job: Baselines, features: dict[str, Any], y: np.ndarray) -> tuple[str, Predicted]:
    """The regularisation is chosen on validation, as the network's settings were."""
    from sklearn.linear_model import LogisticRegression, Ridge
    from sklearn.svm import LinearSVC

    spec, goal = job.data.spec, job.goal
    if spec.task == "regression":
        name, candidates = "ridge regression", [Ridge(alpha) for alpha in (0.3, 3, 30)]
    elif spec.kind == "text" and goal.name != "loss":
        name, candidates = (
            "linear SVM",
            [LinearSVC(C=c, tol=1e-2, random_state=0) for c in (0.15, 0.6, 2.5)],
        )
    else:
        strengths = (1, 10) if spec.kind == "text" else (0.03, 1)
        name, candidates = (
            "logistic regression",
            [LogisticRegression(C=c, max_iter=150) for c in strengths],
        )

    def predict(model: Any, split: str) -> np.ndarray:
        if spec.task == "regression":
            return model.predict(features[split])
        margins = model.decision_function(features[split])
        logits = np.full((len(margins), spec.outputs), -30.0)
        logits[:, model.classes_] = margins if margins.ndim == 2 else np.outer(margins, (-0.5, 0.5))
        return logits

    truth = torch.from_numpy(job.data.array("y")[job.data.array("val")])

    def merit(model: Any) -> float:
        scores = score(
            spec, torch.from_numpy(predict(model.fit(features["train"], y), "val")), truth
        )
        return goal.merit(scores[goal.name]) if has_metric(spec, goal.name) else -scores["loss"]

    best = max(candidates, key=merit)
    return name, {split: predict(best, split) for split in _SCORED if split in features}


def _pca(job: Baselines, features: dict[str, Any]) -> tuple[str, Predicted]:
    from sklearn.decomposition import PCA

    size = min(job.config.model.get("bottleneck", 16), *features["train"].shape)
    pca = PCA(size, random_state=0).fit(features["train"])
    name = f"PCA with {size} components"
    return name, _reconstructed(job, features, lambda x: pca.inverse_transform(pca.transform(x)))


def _reconstructed(
    job: Baselines, features: dict[str, Any], rebuild: Callable[[Any], Any]
) -> Predicted:
    spec = job.data.spec
    return {
        split: to_score(spec, torch.from_numpy(x), torch.from_numpy(rebuild(x))).numpy()
        for split, x in features.items()
        if split in _SCORED
    }
