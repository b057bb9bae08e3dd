"""Numbers and dates as people spell them."""

import re

import numpy as np
import pandas as pd

from sweeplab.config.schema import DataConfig
from sweeplab.data.cells import normalised
from sweeplab.errors import UsageError

GAPS = ["", "na", "n/a", "n.a.", "nan", "null", "none", "?", "-", "--", "—", ".", "#n/a", "missing"]
_EXPONENT = r"(?:e[+-]?\d+)?"
_SPELLINGS = {
    "point": rf"[+-]?(?:(?:\d+|[1-9]\d{{0,2}}(?:,\d{{3}})+)(?:\.\d*)?|\.\d+){_EXPONENT}",
    "comma": rf"[+-]?(?:(?:\d+|[1-9]\d{{0,2}}(?:\.\d{{3}})+)(?:,\d+)?|,\d+){_EXPONENT}",
}
# Units around a number, and spaces or apostrophes between its thousands.
_DECORATION = "[\\s\u00a0\u202f'’$€£¥￥%]"
_DATE = r"^(\d{1,4})[-/.年](\d{1,2})[-/.月](\d{1,4})日?(?:[ t](\d{1,2}):(\d{2}).*)?$"
_MONTH = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
_WORDED_DATE = (
    rf"(?:\d{{1,2}}[ -](?:{_MONTH})[a-z]*|(?:{_MONTH})[a-z]*\.? \d{{1,2}}),?[ -]\d{{2,4}}"
)


def tidy(cells: pd.Series) -> pd.Series:
    """Trimmed and in lower case, with every marker of a gap as ""."""
    cells = normalised(cells, "NFKC").str.strip().str.lower()
    return cells.mask(cells.isin(GAPS), "")


def _bare(cells: pd.Series) -> pd.Series:
    cells = tidy(cells).str.replace(_DECORATION, "", regex=True).str.replace("−", "-")
    filled = cells[cells != ""]
    unit = re.fullmatch(r"[-+\d.,]*\d([^\W\d]{1,8})", filled.iloc[0]) if len(filled) else None
    if unit and filled.str.endswith(unit[1]).all():  # such as 40.6 mm, in every cell
        cells = cells.str.removesuffix(unit[1])
    return cells.str.replace(r"^\((.+)\)$", r"-\1", regex=True)  # an accountant's minus


def _fits(bare: pd.Series, mark: str) -> pd.Series:
    return bare.str.fullmatch(f"(?:{_SPELLINGS[mark]})?").astype(bool)


def number_share(cells: pd.Series) -> float:
    """The share of the filled cells that read as numbers."""
    bare = _bare(cells)
    bare = bare[bare != ""]
    return float((_fits(bare, "point") | _fits(bare, "comma")).mean()) if len(bare) else 0.0


def decimal_mark(columns: list[pd.Series], config: DataConfig) -> str | None:
    """The mark that some cell proves a file to use, such as the comma of 7,25; or "both"."""
    if config.decimal != "auto":
        return config.decimal
    proved = set()
    for cells in columns:
        bare = _bare(cells.head(5000))
        point, comma = _fits(bare, "point").all(), _fits(bare, "comma").all()
        if point != comma:
            proved.add("point" if point else "comma")
    return "both" if len(proved) == 2 else next(iter(proved), None)


def to_numbers(cells: pd.Series, mark: str | None) -> np.ndarray:
    """float64, NaN in the gaps. `mark` settles a column that reads both ways, such as 1,250."""
    bare = _bare(cells)
    fitting = [name for name in _SPELLINGS if _fits(bare, name).all()]
    if not fitting:
        good = max((_fits(bare, name) for name in _SPELLINGS), key=sum)
        raise UsageError(
            f"The number column {cells.name} holds {cells[~good].iloc[0][:60]!r} in row "
            f"{good.idxmin() + 1}. Mend or empty that cell, or leave the column out of data.input."
        )
    unclear = bare[bare.str.contains("[.,]" if mark == "both" else ",")]
    if len(fitting) == 2 and mark not in _SPELLINGS and len(unclear):
        raise UsageError(
            f"In the column {cells.name}, {unclear.iloc[0]} has a decimal mark or a thousands "
            "separator. Say which with data.decimal=comma or data.decimal=point."
        )
    if (fitting[0] if len(fitting) == 1 else mark) == "comma":
        bare = bare.str.replace(".", "", regex=False).str.replace(",", ".")
    bare = bare.str.replace(",", "").mask(bare == "", "nan")
    values = bare.astype("float64[pyarrow]").to_numpy(np.float64, na_value=np.nan)
    return np.where(np.isfinite(values), values, np.nan)


def is_dates(cells: pd.Series) -> bool:
    cells = tidy(cells)
    dates = cells[cells != ""].str.fullmatch(f"{_DATE[1:-1]}|{_WORDED_DATE}")
    return len(dates) > 0 and bool(dates.all())


def to_days(cells: pd.Series, day_first: bool | str) -> np.ndarray:
    """Days since 1970, NaN in the gaps."""
    cells = tidy(cells)
    parts = cells.str.extract(_DATE).astype("float64")
    first, second, third = parts[0], parts[1], parts[2]
    year_last = first <= 31
    if (first[year_last] > 12).any() or (second[year_last] > 12).any():
        day_first = bool((first[year_last] > 12).any())
    elif day_first == "auto" and (unclear := year_last & (first != second)).any():
        raise UsageError(
            f"In the column {cells.name}, the date {cells[unclear].iloc[0]} could have its day or "
            "its month first. Say which with data.day_first=true or data.day_first=false."
        )
    day, month = (first, second) if day_first else (second, first)
    year = third.mask(third < 100, third + np.where(third < 69, 2000, 1900))
    fields = {"year": year.where(year_last, first), "month": month.where(year_last, second)}
    fields |= {
        "day": day.where(year_last, third),
        "hour": parts[3].fillna(0),
        "minute": parts[4].fillna(0),
    }
    dates = pd.to_datetime(pd.DataFrame(fields), errors="coerce")
    worded = cells.where(cells.str.fullmatch(_WORDED_DATE))
    dates = dates.fillna(pd.to_datetime(worded, format="mixed", errors="coerce"))
    if (bad := dates.isna() & (cells != "")).any():
        raise UsageError(
            f"The date column {cells.name} holds {cells[bad].iloc[0]!r} in row {bad.idxmax() + 1}."
        )
    return ((dates - pd.Timestamp(0)) / pd.Timedelta(days=1)).to_numpy(np.float64)
