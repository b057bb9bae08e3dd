"""Arrow tables as DataFrames of text, images and arrays."""

import json
import re

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import compute

from sweeplab.data.sources.tables import MAX_TITLE_LINES, POSITIONAL
from sweeplab.errors import UsageError, listing

TEXT = pd.StringDtype("pyarrow")


def to_frame(table: pa.Table) -> pd.DataFrame:
    """Images are {bytes, path} and arrays are ndarrays. All else is text, "" where empty."""
    metadata = json.loads((table.schema.metadata or {}).get(b"huggingface", b"{}"))
    features = metadata.get("info", {}).get("features", {})
    columns = {}
    for name, chunks in zip(table.column_names, table.columns, strict=True):
        if name.startswith("__index_level_"):  # pandas' row numbers
            continue
        kind = getattr(chunks.type, "storage_type", chunks.type)
        if pa.types.is_struct(kind):
            columns[name] = _images(chunks)
        elif pa.types.is_binary(kind) or pa.types.is_large_binary(kind):
            columns[name] = pd.Series(
                [{"bytes": blob, "path": None} for blob in chunks.to_pylist()]
            )
        elif pa.types.is_nested(kind):
            columns[name] = _arrays(name, chunks.cast(kind).combine_chunks())
        else:
            feature = features.get(name)
            if isinstance(feature, dict) and feature.get("names") and pa.types.is_integer(kind):
                chunks = pa.array([*feature["names"], "-1"]).take(
                    compute.if_else(compute.less(chunks, 0), len(feature["names"]), chunks)
                )
            columns[name] = _text(chunks)
    return pd.DataFrame(columns)


def _text(chunks: pa.ChunkedArray) -> pd.Series:
    return normalised(pd.Series(chunks.cast(pa.large_string()).fill_null(""), dtype=TEXT), "NFC")


def normalised(cells: pd.Series, form: str) -> pd.Series:
    """NFC joins accents that macOS saves apart. NFKC also makes full-width `１` a plain `1`."""
    other = ~np.asarray(compute.string_is_ascii(pa.array(cells, pa.large_string())))
    return cells.mask(other, cells[other].str.normalize(form)) if other.any() else cells


def _images(chunks: pa.ChunkedArray) -> pd.Series:
    cells = chunks.to_pylist()
    if "bytes" in getattr(chunks.type, "storage_type", chunks.type).names:
        return pd.Series(cells, dtype=object)
    return pd.Series([json.dumps(cell, default=str) for cell in cells], dtype=TEXT)


def _arrays(name: str, column: pa.Array) -> pd.Series:
    values, shape = column, [len(column)]
    while pa.types.is_nested(values.type) and hasattr(values, "value_lengths"):
        sizes = compute.min_max(values.value_lengths()).as_py()
        shape.append(sizes["max"] if sizes["min"] == sizes["max"] and not values.null_count else -1)
        values = values.flatten()
    if not (
        pa.types.is_integer(values.type)
        or pa.types.is_floating(values.type)
        or values.type == pa.bool_()
    ):
        return pd.Series(
            [" ".join(map(str, cell or [])) for cell in column.to_pylist()], dtype=TEXT
        )
    if -1 in shape:
        return pd.Series(
            [np.array(cell or [], object) for cell in column.to_pylist()], dtype=object
        )
    return pd.Series(list(values.to_numpy(zero_copy_only=False).reshape(shape)), dtype=object)


def is_text(column: pd.Series) -> bool:
    return column.dtype == TEXT


def is_positional(frame: pd.DataFrame) -> bool:
    return str(frame.columns[0]).startswith(POSITIONAL)


def filled(frame: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame(
        {
            name: cells.str.strip().ne("") if is_text(cells) else cells.notna()
            for name, cells in frame.items()
        }
    ).astype(bool)


def below_titles(frame: pd.DataFrame, source: str, notes: list[str]) -> pd.DataFrame:
    """Without the blank rows and one-cell titles that a spreadsheet keeps above a header."""
    if not is_positional(frame):
        return frame
    cells = filled(frame.head(200))
    used = np.flatnonzero(cells.mean() > 0.3)
    start = 0
    for row in cells.head(MAX_TITLE_LINES).to_numpy():
        if row.any() and (len(used) < 2 or row[used[0] + 1 :].any()):
            break
        start += 1
    if titles := [cell for cell in frame.head(start).to_numpy().ravel() if cell.strip()]:
        notes.append(f"{source}: passed over the title: {listing(titles)}")
    if start == len(frame):
        raise UsageError(f"{source} has no rows.")
    return frame.iloc[start:]


def fold(name: str) -> str:
    """Column names match whatever their letter case and spacing."""
    return re.sub(r"[\s_]+", " ", name).strip().casefold()
