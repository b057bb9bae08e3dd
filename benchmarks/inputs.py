"""The rows that every contender of a speed benchmark gets."""

from pathlib import Path

import datasets
import pandas as pd

SPLITS = {"train": slice(0, 8530), "val": slice(8530, 9596), "test": slice(9596, None)}


def sentences(data: Path | None, out: Path) -> Path:
    """Pang and Lee's 10,662 movie-review sentences as train.csv, val.csv and test.csv."""
    if (out / "test.csv").exists():
        return out
    if data:
        rows = pd.read_csv(data / "mr" / "all.csv")
    else:
        splits = datasets.load_dataset("cornell-movie-review-data/rotten_tomatoes")
        rows = pd.concat(split.to_pandas() for split in splits.values())
    rows = rows.sample(frac=1, random_state=0)
    out.mkdir(parents=True, exist_ok=True)
    for name, part in SPLITS.items():
        rows[part].to_csv(out / f"{name}.csv", index=False)
    return out


def documents(sentences: Path, out: Path) -> Path:
    """Twenty sentences of one class at a time: about 1,280 texts of 420 words."""
    out.mkdir(parents=True, exist_ok=True)
    for name, rounds in (("train", 3), ("val", 1)):
        rows = pd.read_csv(sentences / f"{name}.csv")
        rows = pd.concat(
            [rows.sample(frac=1, random_state=n) for n in range(rounds)], ignore_index=True
        )
        joined = rows.groupby([rows.groupby("label").cumcount() // 20, "label"]).text.agg(" ".join)
        joined.reset_index("label").to_csv(out / f"{name}.csv", index=False)
    return out


def garments(data: Path | None, out: Path) -> Path:
    """Fashion-MNIST images: 20,000 as train.parquet and 2,000 as val.parquet."""
    source = str(data / "fashion_mnist") if data else "zalando-datasets/fashion_mnist"
    rows = datasets.load_dataset(source, split="train")
    out.mkdir(parents=True, exist_ok=True)
    rows.select(range(20_000)).to_parquet(out / "train.parquet")
    rows.select(range(20_000, 22_000)).to_parquet(out / "val.parquet")
    return out
