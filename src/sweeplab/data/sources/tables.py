"""One file of rows, read a part at a time.

Delimited text and spreadsheets give columns named by position (`POSITIONAL` and a number), with the
header, if there is one, as their first row. Every cell stays the text that was typed.
"""

import datetime
import itertools
import json
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa

from sweeplab.config.schema import DataConfig
from sweeplab.data.sources.decoding import open_text
from sweeplab.errors import UsageError, listing

POSITIONAL = "\x1fcolumn "
PART_ROWS = 16_384
MAX_COLUMNS, MAX_TITLE_LINES, MAX_LINE_BYTES = 20_000, 10, 16_000_000
SPREADSHEETS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
JSON_LINES = (".jsonl", ".ndjson")
TABLES = (".csv", ".tsv", ".parquet", ".json", *JSON_LINES, *SPREADSHEETS)
_SEPARATORS = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}


def read_parts(path: Path, config: DataConfig, notes: list[str]) -> Iterator[pa.Table]:
    suffix = path.suffix.lower()
    if not path.stat().st_size:
        raise UsageError(f"{path} is empty.")
    if suffix == ".parquet":
        return _parquet(path)
    if suffix in SPREADSHEETS:
        return _spreadsheet(path, config.name, notes)
    if suffix in (".json", *JSON_LINES):
        return _json(path, config)
    return _delimited(path, config, notes)


def read_lines(path: Path, config: DataConfig) -> Iterator[list[str]]:
    with open_text(path, config.encoding) as text:
        yield from _in_parts(line.rstrip("\n") for line in text)


def _in_parts(rows: Iterable[Any]) -> Iterator[list[Any]]:
    remaining = iter(rows)
    while part := list(itertools.islice(remaining, PART_ROWS)):
        yield part


def _delimited(path: Path, config: DataConfig, notes: list[str]) -> Iterator[pa.Table]:
    import duckdb

    # Under a given separator, bad lines are left to the reader, whose error names the line.
    given = "" if config.separator == "auto" else ", delim = $separator, ignore_errors = true"
    options = f"$file, header = false, all_varchar = true, comment = ''{given}"
    options += (
        f", sample_size = 100000, max_line_size = {MAX_LINE_BYTES}, buffer_size = {MAX_LINE_BYTES}"
    )
    settings: dict[str, Any] = {
        "autoinstall_known_extensions": False,
        "threads": 1,
        "memory_limit": "256MB",
    }
    with tempfile.TemporaryDirectory() as scratch, duckdb.connect(config=settings) as database:
        values = {"file": str(copy := Path(scratch, "rows.csv"))}
        if given:
            values["separator"] = _SEPARATORS.get(config.separator, config.separator)
        with (
            open_text(path, config.encoding) as text,
            copy.open("w", encoding="utf-8", newline="") as out,
        ):
            out.writelines(line if line.strip(" \n") else "\n" for line in text)
        try:
            query = f"select SkipRows, len(Columns), Prompt from sniff_csv({options})"
            skipped, width, dialect = database.execute(query, values).fetchall()[0]
            _check_shape(path, copy, skipped, width, notes)
            dialect = dialect.replace("ignore_errors=true", "ignore_errors=false")
            for batch in database.sql(dialect).to_arrow_reader(PART_ROWS):
                yield pa.table(batch.columns, [f"{POSITIONAL}{n}" for n in range(width)])
        except duckdb.Error as error:
            cause = " ".join(str(error).replace(str(copy), path.name).splitlines()[:3])[:400]
            raise UsageError(
                f"{path} cannot be read as delimited text. {cause}\n"
                "Mend that line, or name the separator with data.separator."
            ) from None


def _check_shape(path: Path, copy: Path, skipped: int, width: int, notes: list[str]) -> None:
    if width > MAX_COLUMNS:
        raise UsageError(f"{path} has {width:,} columns; the limit is {MAX_COLUMNS:,}.")
    if skipped > MAX_TITLE_LINES:
        raise UsageError(
            f"{path} has {width} columns from line {skipped + 1} on, and another number before it. "
            "Quote the cells that hold a separator, or name the separator with data.separator."
        )
    with copy.open(encoding="utf-8") as text:
        titles = [line.strip() for line in itertools.islice(text, skipped) if line.strip()]
    if titles:
        notes.append(f"{path.name}: passed over the title: {listing(titles)}")


def _parquet(path: Path) -> Iterator[pa.Table]:
    import pyarrow.parquet as pq

    try:
        for batch in pq.ParquetFile(path).iter_batches(PART_ROWS):
            yield pa.Table.from_batches([batch])
    except (pa.ArrowException, OSError) as error:
        raise UsageError(f"{path} cannot be read as Parquet: {error}") from None


def _spreadsheet(path: Path, wanted: str | None, notes: list[str]) -> Iterator[pa.Table]:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        book = CalamineWorkbook.from_path(str(path))
        sheets = {name: book.get_sheet_by_name(name) for name in book.sheet_names}
    except CalamineError as error:
        raise UsageError(f"{path} cannot be read as a spreadsheet: {error}") from None
    # A sheet of notes is far smaller than the data. Two of a size are a real choice.
    tallest = max(sheet.height for sheet in sheets.values())
    large = [name for name, sheet in sheets.items() if sheet.height > tallest / 10]
    if not large:
        raise UsageError(f"{path} is empty.")
    if (name := wanted or (large[0] if len(large) == 1 else "")) not in sheets:
        raise UsageError(f"{path} has the sheets {listing(sheets)}. Choose one with data.name.")
    if len(sheets) > 1:
        notes.append(f"{path.name}: read the sheet {name}")
    columns = zip(*sheets[name].to_python(), strict=True)
    yield pa.table(
        {f"{POSITIONAL}{n}": list(map(_typed, cells)) for n, cells in enumerate(columns)}
    )


def _typed(cell: Any) -> Any:
    """A cell as its author would spell it. Lists stay lists: they are arrays."""
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    if isinstance(cell, datetime.datetime):
        return cell.isoformat(" ")
    return cell if cell is None or isinstance(cell, list) else str(cell)


def _json(path: Path, config: DataConfig) -> Iterator[pa.Table]:
    with open_text(path, config.encoding) as text:
        for part in _in_parts(_records(path, text)):
            if not all(isinstance(record, dict) for record in part):
                raise UsageError(f'{path} should hold records such as {{"text": …, "label": …}}.')
            names = dict.fromkeys(name for record in part for name in record)
            try:
                yield pa.table({name: [_typed(row.get(name)) for row in part] for name in names})
            except pa.ArrowException as error:
                raise UsageError(f"{path} mixes kinds of value in one field: {error}") from None


def _records(path: Path, text: Any) -> Iterator[Any]:
    number = 0
    try:
        if path.suffix.lower() in JSON_LINES:
            for number, line in enumerate(text):  # noqa: B007
                if line.strip():
                    yield json.loads(line)
            return
        # Tools also save one record a line under .json, so a file may hold several documents.
        content, position, documents = text.read(), 0, []
        while (position := json.decoder.WHITESPACE.match(content, position).end()) < len(content):  # type: ignore[attr-defined]
            document, position = json.JSONDecoder().raw_decode(content, position)
            documents.append(document)
    except json.JSONDecodeError as error:
        raise UsageError(f"{path}, line {number + error.lineno}: bad JSON. {error.msg}.") from None
    yield from _unwrapped(documents[0]) if len(documents) == 1 else documents


def _unwrapped(document: Any) -> list[Any]:
    """A list of records, an object that wraps one, or an object of columns."""
    if not isinstance(document, dict):
        return document if isinstance(document, list) else [document]
    lists = [value for value in document.values() if isinstance(value, list)]
    if len(lists) == 1 and lists[0] and isinstance(lists[0][0], dict):
        return lists[0]
    columns = [list(v.values()) if isinstance(v, dict) else v for v in document.values()]
    if all(isinstance(cells, list) and len(cells) == len(columns[0]) for cells in columns):
        return [dict(zip(document, row, strict=True)) for row in zip(*columns, strict=True)]
    return [document]
