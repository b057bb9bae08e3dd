"""Predictions written as CSV or JSON Lines."""

import codecs
import json
from collections.abc import Iterable
from typing import IO

import pandas as pd
import pyarrow as pa
from pyarrow import csv

from sweeplab.data.cells import is_text
from sweeplab.inference.model import Predictions

Parts = Iterable[tuple[pd.DataFrame, Predictions]]
_NUMBER = r"[+-]?[\d.,]+(?:[eE][+-]?\d+)?"


def write_csv(parts: Parts, file: IO[bytes], for_excel: bool = True) -> int:
    """The input's text columns, then the predictions. Returns the number of rows."""
    if for_excel:  # without this mark, Excel reads UTF-8 as the system's code page
        file.write(codecs.BOM_UTF8)
    count, kept = 0, None
    for rows, predictions in parts:
        if kept is None:
            kept = [name for name, cells in rows.items() if is_text(cells)]
        results = predictions.frame()
        own = rows.reindex(columns=kept, fill_value="").reset_index(drop=True)
        frame = own.rename(columns={name: f"{name} (input)" for name in results}).join(results)
        columns = [
            cells if cells.dtype.kind == "f" else _inert(cells) for _, cells in frame.items()
        ]
        table = pa.table(
            [pa.array(cells) for cells in columns], list(_inert(pd.Series(frame.columns)))
        )
        csv.write_csv(table, file, csv.WriteOptions(include_header=not count))
        count += len(frame)
    return count


def _inert(cells: pd.Series) -> pd.Series:
    """A leading apostrophe keeps a spreadsheet from running a cell as a formula."""
    cells = cells.astype("string[pyarrow]")
    risky = cells.str.contains(r"^(?:[\t\r]|\s*[=+\-@＝＋－＠])") & ~cells.str.fullmatch(_NUMBER)
    return cells.mask(risky, "'" + cells[risky])


def write_json_lines(parts: Parts, file: IO[bytes]) -> int:
    count = 0
    for _, predictions in parts:
        lines = [json.dumps(row, ensure_ascii=False) + "\n" for row in predictions.records()]
        file.write("".join(lines).encode())
        count += len(lines)
    return count
