"""The baselines' DataLoaders, over the files that `benchmarks.inputs` writes."""

from pathlib import Path
from typing import Any

import datasets
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F
from torch.nn.utils.rnn import pad_sequence
from torch.utils.data import DataLoader

Loaders = list[DataLoader[Any]]  # training, validation
WIDEST_KERNEL = 8


def text_loaders(folder: Path, expert: bool) -> tuple[Loaders, int]:
    """The loaders and the size of the vocabulary."""
    files = {split: str(folder / f"{split}.csv") for split in ("train", "val")}
    splits = datasets.load_dataset("csv", data_files=files)
    words = sorted({word for text in splits["train"]["text"] for word in text.split()})
    vocabulary = {word: index + 2 for index, word in enumerate(words)}  # 0 pads, 1 is unknown
    longest = max(len(text.split()) for split in splits.values() for text in split["text"])

    def encode(row: dict[str, Any]) -> dict[str, Any]:
        ids = [vocabulary.get(word, 1) for word in row["text"].split()]
        return {"x": ids if expert else ids + [0] * (longest - len(ids)), "y": row["label"]}

    loaders: Loaders = []
    for name, split in splits.map(encode, remove_columns=["text", "label"]).items():
        rows: Any = split.with_format("torch")
        collate = _pad_batch if expert else None
        rows = list(rows) if expert else rows
        loaders.append(DataLoader(rows, 50, shuffle=name == "train", collate_fn=collate))
    return loaders, len(vocabulary) + 2


def _pad_batch(rows: list[dict[str, Tensor]]) -> dict[str, Tensor]:
    x = pad_sequence([row["x"] for row in rows], batch_first=True)
    x = F.pad(x, (0, max(0, WIDEST_KERNEL - x.shape[1])))
    return {"x": x, "y": torch.stack([row["y"] for row in rows])}


def image_loaders(folder: Path) -> Loaders:
    def to_tensors(rows: dict[str, Any]) -> dict[str, Any]:
        images = [torch.from_numpy(np.array(image)) for image in rows["image"]]
        return {"x": [(image[None] / 255 - 0.286) / 0.353 for image in images], "y": rows["label"]}

    files = {split: str(folder / f"{split}.parquet") for split in ("train", "val")}
    splits = datasets.load_dataset("parquet", data_files=files).with_transform(to_tensors)
    return [DataLoader(rows, 128, shuffle=name == "train") for name, rows in splits.items()]
