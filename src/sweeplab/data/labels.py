"""Targets: which task they pose, and their classes."""

import re
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from sweeplab.config.schema import DataConfig
from sweeplab.data import numbers
from sweeplab.data.cells import normalised
from sweeplab.errors import UsageError, listing
from sweeplab.spec import Task

MAX_CLASSES = 5_000
FEW_VALUES = 20  # whole numbers with no more distinct values than this are classes


def spelling(cells: pd.Series) -> pd.Series:
    """`1.0` is spelled `1`, and `007` stays as typed."""
    return cells.str.strip().str.replace(r"^(-?\d+)[.,]0{1,2}$|^(-?\d+)\.0+$", r"\1\2", regex=True)


def class_keys(cells: pd.Series) -> pd.Series:
    """Equal for the labels of one class."""
    return spelling(normalised(cells, "NFKC")).str.lower()


def are_hidden(cells: pd.Series) -> bool:
    return bool(class_keys(cells).isin(["", "-1"]).all())


def task_of(cells: pd.Series, config: DataConfig) -> Task:
    if config.task != "auto":
        return config.task
    keys = class_keys(cells)
    values = pd.Series(keys[numbers.tidy(keys) != ""].unique(), dtype=cells.dtype)
    if len(values) <= 2 or numbers.number_share(values) < 0.9 or config.labels:
        return "classification"
    if not values.str.fullmatch(r"-?\d{1,15}").all():
        return "regression"
    whole = values.astype("int64")
    numbered = whole.max() - whole.min() + 1 == len(whole) and whole.min() in (0, 1)
    coded = values.str.match(r"0\d").any() or (numbered and config.kind != "table")
    repeated = len(cells) >= 2 * len(values)
    return "classification" if repeated and (len(values) <= FEW_VALUES or coded) else "regression"


@dataclass(frozen=True)
class Labels:
    """Turns a target column into class indices or numbers."""

    task: Task
    names: list[str] = field(default_factory=list)
    indices: dict[str, int] = field(default_factory=dict)  # by class key

    @classmethod
    def learn(cls, cells: pd.Series, config: DataConfig) -> "Labels":
        if task_of(cells, config) == "regression":
            return cls("regression")
        spelled = (
            spelling(cells).value_counts().sort_index().sort_values(ascending=False, kind="stable")
        )
        spelled = pd.Series(spelled.index[spelled.index != ""], dtype=cells.dtype)
        # Each class is shown in its commonest spelling.
        shown = dict(zip(class_keys(spelled)[::-1], spelled[::-1], strict=True))
        keys = sorted(
            shown, key=lambda key: (int(key) if re.fullmatch(r"-?\d+", key) else np.inf, key)
        )
        if not keys:
            raise UsageError(f"The target {cells.name} is empty in every row.")
        if len(keys) < 2:
            raise UsageError(
                f"The target {cells.name} has only the class {listing(shown.values())}; "
                "training needs two. Is data.target the right column?"
            )
        if len(keys) > MAX_CLASSES:
            raise UsageError(
                f"The target {cells.name} has {len(keys):,} classes; the limit is {MAX_CLASSES:,}. "
                "Check data.target, or set data.task=regression."
            )
        names = _named(keys, shown, config.labels)
        by_name = {name.lower(): index for index, name in enumerate(names)}
        return cls(
            "classification", names, by_name | {key: index for index, key in enumerate(keys)}
        )

    def present(self, cells: pd.Series) -> pd.Series:
        cells = numbers.tidy(cells) if self.task == "regression" else cells.str.strip()
        return (cells != "").astype(bool)

    def encode(self, cells: pd.Series, mark: str | None, source: str) -> np.ndarray:
        if self.task == "regression":
            return numbers.to_numbers(cells, mark)
        indices = class_keys(cells).map(self.indices)
        if (unseen := indices.isna()).any():
            raise UsageError(
                f"{source} has labels that training never saw: {listing(cells[unseen].unique())}.\n"
                f"Classes: {listing(self.names)}. Add training rows for them, or remove those rows."
            )
        return indices.to_numpy(np.int64)


def _named(
    keys: list[str], shown: dict[str, str], given: list[str] | dict[str, str] | None
) -> list[str]:
    if isinstance(given, dict):
        by_key = {value.strip().lower(): name for value, name in given.items()}
        names = (
            [by_key.get(key, shown[key]) for key in keys] if by_key.keys() <= shown.keys() else []
        )
    else:
        names = given or [shown[key] for key in keys]
    if len(set(names)) != len(keys) or len(names) != len(keys):
        raise UsageError(
            f"data.labels should give one distinct name to each of {len(keys)} classes: "
            f"{listing(keys)}."
        )
    return names
