"""NumPy files."""

import re
import zipfile
from pathlib import Path

import numpy as np
import pyarrow as pa

from sweeplab.errors import UsageError, listing

_INPUTS = {"x", "data", "images", "inputs", "features"}
_TARGETS = {"y", "label", "labels", "target", "targets"}
SPLIT_NAMES = {"train": "train", "training": "train", "test": "test", "testing": "test"}
SPLIT_NAMES |= dict.fromkeys(("val", "valid", "validation", "dev"), "val")


def array_table(x: np.ndarray, y: np.ndarray | None) -> pa.Table:
    column = pa.array(x.astype(x.dtype.newbyteorder("="), copy=False).ravel())
    for size in reversed(x.shape[1:] or (1,)):
        column = pa.FixedSizeListArray.from_arrays(column, size)
    return pa.table({"x": column} | ({} if y is None else {"y": y.astype(str).tolist()}))


def read_arrays(path: Path) -> dict[str, pa.Table]:
    """By split, from keys such as x and y, or X_train and test_labels."""
    try:
        loaded = np.load(path)
        arrays = {"x": loaded} if isinstance(loaded, np.ndarray) else dict(loaded)
    except (ValueError, OSError, EOFError, zipfile.BadZipFile) as error:
        raise UsageError(f"{path} cannot be read as NumPy arrays: {error}") from None
    inputs, targets = {}, {}
    for key, array in arrays.items():
        words = set(re.split("[_ -]", key.lower()))
        split = next((SPLIT_NAMES[word] for word in words if word in SPLIT_NAMES), "train")
        if words & _TARGETS:
            targets[split] = _one_label_a_row(path, key, array)
        elif words & _INPUTS or len(arrays) == 1:
            inputs[split] = array
    if not inputs:
        raise UsageError(
            f"{path} holds {listing(arrays)}. Name its arrays x and y, or x_train, y_train, "
            "x_test and y_test."
        )
    for split, x in inputs.items():
        if x.dtype.kind not in "buif" or not x.ndim or not x.size:
            raise UsageError(f"{path}: the {split} inputs should be rows of numbers.")
        if len(targets.get(split, x)) != len(x):
            raise UsageError(
                f"{path} has {len(x)} {split} inputs and {len(targets[split])} labels."
            )
    return {split: array_table(x, targets.get(split)) for split, x in inputs.items()}


def _one_label_a_row(path: Path, key: str, y: np.ndarray) -> np.ndarray:
    if y.ndim and y.size == len(y):
        return y.ravel()
    if y.ndim == 2 and np.isin(y, (0, 1)).all() and (y.sum(1) == 1).all():
        return y.argmax(1)
    raise UsageError(f"{path}: {key} is {y.shape}; it should hold one label or number a row.")
