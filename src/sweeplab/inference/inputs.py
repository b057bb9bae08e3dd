"""Raw input for a saved model, from Python values or from a file, as frames of its columns."""

import itertools
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from sweeplab.config.schema import DataConfig
from sweeplab.data.cells import TEXT, below_titles, fold, is_positional, to_frame
from sweeplab.data.columns import Layout
from sweeplab.data.labels import Labels, class_keys
from sweeplab.data.sources.folders import IMAGES
from sweeplab.data.sources.identity import unreadable
from sweeplab.data.sources.locate import ARRAYS, read_source
from sweeplab.data.sources.tables import read_lines, read_parts
from sweeplab.errors import UsageError


def from_values(values: Any, layout: Layout, state: dict[str, Any]) -> pd.DataFrame:
    """`state` is the encoder's."""
    if isinstance(values, Mapping):
        values = values if all(np.ndim(value) for value in values.values()) else [values]
    if isinstance(values, Mapping) or (
        isinstance(values, list) and values and isinstance(values[0], Mapping)
    ):
        values = pd.DataFrame(values)
    if not isinstance(values, pd.DataFrame):
        values = _columns(values, layout, state)
    if values.shape[1] == len(layout.inputs) and (
        values.shape[1] == 1 or isinstance(values.columns, pd.RangeIndex)
    ):
        values = values.set_axis(layout.inputs, axis=1)
    frame = layout.match(
        values.rename(columns=str).reset_index(drop=True), "The input", "auto", None
    )
    if state["kind"] == "array" and len(layout.inputs) == 1:
        return frame
    return frame.astype(object).where(frame.notna(), "").astype(str).astype(TEXT)


def _columns(values: Any, layout: Layout, state: dict[str, Any]) -> pd.DataFrame:
    if state["kind"] == "text":
        texts = [values] if isinstance(values, str) else list(values)
        return pd.DataFrame(dict.fromkeys(layout.inputs, "") | {layout.inputs[0]: texts})
    if state.get("pictures"):
        several = isinstance(values, list | tuple | np.ndarray | pd.Series)
        return pd.DataFrame(
            {"image": pd.Series(list(values) if several else [values], dtype=object)}
        )
    try:
        array = np.asarray(values)
    except ValueError:
        raise UsageError("The inputs should all have the same shape.") from None
    if len(layout.inputs) > 1 or state["kind"] == "table":
        return pd.DataFrame(np.atleast_2d(array))
    array = array[None] if array.shape == tuple(state["raw_shape"]) else array
    return pd.DataFrame({"x": pd.Series(list(np.atleast_1d(array)), dtype=object)})


def from_file(
    path: Path, layout: Layout, labels: Labels, config: DataConfig, notes: list[str]
) -> Iterator[pd.DataFrame]:
    """A part at a time, in the file's order. Rows are indexed by their place in the file."""
    if not path.exists():
        raise unreadable("", path, FileNotFoundError())
    names, done = None, 0
    for part in _parts(path, layout, labels, config, notes):
        frame = to_frame(part).set_axis(range(done, done + len(part)))
        done += len(part)
        if names is None or not is_positional(frame):
            frame = frame if names else below_titles(frame, path.name, notes)
            frame = layout.match(frame, path.name, config.header, labels)
            names = list(frame.columns)
        yield frame.set_axis(names, axis=1) if is_positional(frame) else frame


def _parts(
    path: Path, layout: Layout, labels: Labels, config: DataConfig, notes: list[str]
) -> Iterator[pa.Table]:
    if path.is_dir() or path.suffix.lower() in (*ARRAYS, *IMAGES):
        splits = read_source(str(path), config, notes)
        if "test" in splits:
            notes.append(f"{path.name}: using its test split")
        return (splits.get("test") or splits["train"]).with_format("arrow").iter(2048)
    if (
        config.kind == "text"
        and path.suffix.lower() == ".txt"
        and _is_plain(path, layout, labels, config)
    ):
        empty = layout.inputs[1:]
        return (
            pa.table({layout.inputs[0]: lines} | {name: [""] * len(lines) for name in empty})
            for lines in read_lines(path, config)
        )
    return read_parts(path, config, notes)


def _is_plain(path: Path, layout: Layout, labels: Labels, config: DataConfig) -> bool:
    """A .txt file has one text a line, unless it shows the training file's header or labels."""
    try:
        parts = list(itertools.islice(read_parts(path, config, []), 1))
    except UsageError:
        return True
    frame = to_frame(parts[0]).head(50)
    if layout.headed and {fold(name) for name in layout.inputs} <= set(map(fold, frame.iloc[0])):
        return False
    if frame.shape[1] != len(layout.columns) or layout.target is None:
        return True
    targets = frame.iloc[:, layout.columns.index(layout.target)]
    if labels.task == "regression":
        return bool(pd.to_numeric(targets, errors="coerce").isna().mean() > 0.5)
    return bool(class_keys(targets).isin(list(labels.indices)).mean() < 0.5)
