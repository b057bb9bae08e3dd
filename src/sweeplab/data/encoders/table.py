"""Tables: numbers scaled, gaps filled and flagged, categories one-hot."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from sweeplab.config.schema import DataConfig
from sweeplab.data import numbers
from sweeplab.data.cells import is_text
from sweeplab.data.encoders.base import Arrays, Encoder
from sweeplab.data.labels import class_keys
from sweeplab.errors import UsageError, listing

MAX_CATEGORIES = 100  # the commonest of a column; the rest are all zeros
CLIP = 10  # standard deviations
_ID_NAME = (
    r"(?:^|[\W_])(?i:id|index|uuid|key|no|number|unnamed)(?:$|[\W_])|[a-z](?:Id|ID)$|编号|序号"
)


def column_types(inputs: pd.DataFrame, chosen: bool, notes: list[str]) -> dict[str, str]:
    """number, date or category for each usable column. Columns `chosen` by name all stay."""
    types, identifiers = {}, []
    for name, cells in inputs.items():
        sample = cells.iloc[:: max(1, len(cells) // 20_000)]
        values = numbers.tidy(sample)
        values = values[values != ""]
        share = numbers.number_share(sample)
        kind = "number" if share >= 0.9 else "date" if numbers.is_dates(sample) else "category"
        if not chosen and _is_identifier(str(name), values, kind):
            identifiers.append(name)
        else:
            types[str(name)] = kind
    if identifiers:
        notes.append(f"left out as IDs or names: {listing(identifiers)} (data.input keeps them)")
    if not types:
        raise UsageError(
            f"Every input column looks like an ID: {listing(identifiers)}. For texts, "
            "use data=text."
        )
    return types


def _is_identifier(name: str, values: pd.Series, kind: str) -> bool:
    distinct = values.nunique()
    if kind == "category":
        return distinct > max(20, len(values) / 2)
    if kind == "date" or distinct < 10 or not values.str.fullmatch(r"\d{1,18}(?:\.0+)?").all():
        return False
    whole = values.astype("float64")
    counts_rows = distinct == len(values) and whole.diff().nunique() == 1
    named = bool(re.search(_ID_NAME, name)) and not re.search(r"(?i)(number|no)\W*of", name)
    return counts_rows or (named and distinct > len(values) / 3)


def parsed(inputs: pd.DataFrame, types: dict[str, str], config: DataConfig) -> pd.DataFrame:
    """Numbers and dates as floats, categories in one spelling. Parsed columns pass through."""
    text = [
        inputs[name] for name, kind in types.items() if kind == "number" and is_text(inputs[name])
    ]
    mark = numbers.decimal_mark(text, config)
    columns: dict[str, Any] = {}
    for name, kind in types.items():
        cells = inputs[name]
        if kind == "category":
            columns[name] = class_keys(cells).array
        elif not is_text(cells):
            columns[name] = cells.to_numpy(np.float64)
        elif kind == "date":
            columns[name] = numbers.to_days(cells, config.day_first)
        else:
            columns[name] = numbers.to_numbers(cells, mark)
    return pd.DataFrame(columns, inputs.index)


class TableEncoder(Encoder):
    @classmethod
    def fit(cls, train: pd.DataFrame, types: dict[str, str], folder: Path) -> "TableEncoder":
        """`train` is already parsed."""
        columns: dict[str, dict[str, Any]] = {}
        for name, kind in types.items():
            if kind == "category":
                counts = (
                    train[name]
                    .value_counts()
                    .sort_index()
                    .sort_values(ascending=False, kind="stable")
                )
                columns[name] = {"categories": list(counts.index[:MAX_CATEGORIES])}
                continue
            known = train[name].dropna().to_numpy() if train[name].notna().any() else np.zeros(1)
            columns[name] = {
                "median": float(np.median(known)),
                "mean": float(known.mean()),
                "scale": float(known.std()) or 1.0,
                "gaps": bool(train[name].isna().any()),
            }
        width = sum(
            len(c["categories"]) if "categories" in c else 1 + c["gaps"] for c in columns.values()
        )
        return cls({"kind": "table", "types": types, "columns": columns, "shape": [width]}, folder)

    def encode(self, inputs: pd.DataFrame, config: DataConfig) -> Arrays:
        values, features = parsed(inputs, self.state["types"], config), []
        for name, column in self.state["columns"].items():
            if "categories" in column:
                codes = pd.Index(column["categories"]).get_indexer(values[name])
                features.append(codes[:, None] == np.arange(len(column["categories"])))
                continue
            scaled = (values[name].fillna(column["median"]) - column["mean"]) / column["scale"]
            features.append(scaled.clip(-CLIP, CLIP).to_numpy()[:, None])
            if column["gaps"]:
                features.append(values[name].isna().to_numpy()[:, None])
        return {"x": np.concatenate(features, 1, dtype=np.float32)}
