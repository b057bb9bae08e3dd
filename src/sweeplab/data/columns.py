"""Which columns are the input and the target, and whether the first row names them."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from sweeplab.config.schema import DataConfig
from sweeplab.data import numbers
from sweeplab.data.cells import filled, fold, is_positional, is_text
from sweeplab.data.labels import FEW_VALUES, Labels, class_keys
from sweeplab.data.sources.folders import FILE_COLUMN
from sweeplab.errors import UsageError, listing, suggestion

_TARGET_NAMES = ("label", "labels", "target", "class", "y", "标签", "类别", "分类")
_TEXT_NAMES = (
    "text",
    "sentence",
    "review",
    "content",
    "comment",
    "message",
    "文本",
    "内容",
    "评论",
)
_SAMPLE = 5000
# A word, or one character of a script that is written without spaces.
_WORD = "[\u0e00-\u0eff\u3040-\u9fff]|[^\\s\u0e00-\u0eff\u3040-\u9fff]+"


@dataclass(frozen=True)
class Layout:
    """How the training file was read; other files are matched against it."""

    columns: list[str]  # "0", "1", … without a header
    inputs: list[str]
    target: str | None
    headed: bool

    def match(
        self, frame: pd.DataFrame, source: str, header: bool | str, labels: Labels | None
    ) -> pd.DataFrame:
        """Another file's rows under the training file's column names."""
        own = _first_row(frame) if is_positional(frame) else list(frame.columns)
        ours = {fold(name): name for name in self.columns}
        renamed = [ours.get(fold(name), name) for name in own]
        positional = is_positional(frame)
        unsplit = re.split("[,;\t|]", own[0]) if positional and len(own) == 1 else []
        if (
            len(unsplit) > 1
            and self.headed
            and set(map(fold, self.inputs)) <= set(map(fold, unsplit))
        ):
            raise _one_column(source)
        if (
            set(self.inputs) <= set(renamed)
            and (self.headed or not positional)
            and header is not False
        ):
            return _named(frame, renamed, positional)
        if not positional and len(self.inputs) == 1 and len(blobs := _blobs(frame)) == 1:
            renamed = [self.inputs[0] if name == blobs[0] else name for name in renamed]
            others = [name for name in renamed if fold(name) in _TARGET_NAMES]
            return _named(frame, [self.target or n if [n] == others else n for n in renamed], False)
        unlabelled = [name for name in self.columns if name != self.target]
        fitting = [
            names for names in (self.columns, unlabelled, self.inputs) if len(names) == len(own)
        ]
        shares_names = self.headed and header is not False and set(renamed) & set(self.columns)
        if positional and fitting and not shares_names:
            if header == "auto":
                header = self._starts_with_names(dict(zip(fitting[0], own, strict=True)), labels)
            return _named(frame, fitting[0], bool(header))
        texts = [name for name in renamed if fold(name) in _TEXT_NAMES]
        if len(self.inputs) == 1 and len(texts) == 1:
            return _named(frame, [self.inputs[0] if n in texts else n for n in renamed], positional)
        missing = [name for name in self.inputs if name not in renamed]
        raise UsageError(f"{source} lacks the columns {listing(missing)}. It has: {listing(own)}.")

    def _starts_with_names(self, row: dict[str, str], labels: Labels | None) -> bool:
        if self.target in row and labels:
            cell = pd.Series([row[self.target]], dtype="string")
            known = class_keys(cell)[0] in labels.indices or numbers.number_share(cell) == 1
            return bool(cell[0].strip()) and not known
        return any(fold(cell) in _TEXT_NAMES for cell in row.values())


def lay_out(
    frame: pd.DataFrame, source: str, config: DataConfig, labelled: bool
) -> tuple[Layout, pd.DataFrame]:
    """The layout, and the rows under its column names."""
    positional = is_positional(frame)
    headed = not positional or config.header is not False
    names = _first_row(frame) if positional else list(frame.columns)
    if len(frame) <= positional:
        raise UsageError(f"{source} has no rows below its first.")
    numbered = [str(position) for position in range(len(names))]
    body = _named(frame, names if headed else numbered, positional and headed)
    sample = _sample(body)
    target = _target(sample, source, config, labelled)
    if positional and config.header == "auto" and _first_row_is_data(frame, body, target):
        target = None if target is None else numbered[list(body.columns).index(target)]
        headed, body = False, _named(frame, numbered, False)
        sample = _sample(body)
    return Layout(list(body.columns), _inputs(sample, source, config, target), target, headed), body


def kind_of(frame: pd.DataFrame, source: str, config: DataConfig) -> str:
    if blobs := _blobs(frame):
        return "image" if isinstance(frame[blobs[0]].dropna().iloc[0], dict) else "array"
    sample = _sample(_named(frame, _first_row(frame), True) if is_positional(frame) else frame)
    if config.input != "auto":
        sample = sample[_named_inputs(sample, source, config)]
    used = [name for name, share in filled(sample).mean().items() if share > 0.5]
    words = [
        _words(sample[name])
        for name in used
        if _is_prose(sample[name]) or fold(name) in _TEXT_NAMES
    ]
    return "text" if words and (len(used) <= 4 or max(words) >= 6) else "table"


def _first_row(frame: pd.DataFrame) -> list[str]:
    return [cell.strip() for cell in frame.iloc[0]]


def _named(frame: pd.DataFrame, names: list[str], drop_first: bool) -> pd.DataFrame:
    distinct: dict[str, None] = {}
    for position, name in enumerate(names):
        distinct[f"{name} ({position})".strip() if not name or name in distinct else name] = None
    return frame.iloc[int(drop_first) :].set_axis(list(distinct), axis=1)


def _sample(frame: pd.DataFrame) -> pd.DataFrame:
    """Evenly spaced, since files are often sorted by label."""
    return frame.iloc[:: max(1, len(frame) // _SAMPLE)]


def _blobs(frame: pd.DataFrame) -> list[str]:
    return [str(name) for name, cells in frame.items() if not is_text(cells)]


def _words(cells: pd.Series) -> float:
    return float(cells.head(500).str.slice(0, 200).str.count(_WORD).mean())


def _is_prose(cells: pd.Series) -> bool:
    return _words(cells) >= 2.5 and cells.nunique() > len(cells) / 2 and not numbers.is_dates(cells)


def _find(name: str, sample: pd.DataFrame, source: str, key: str) -> str:
    columns = list(sample.columns)
    # Position first: until the header is settled, a "name" may be a label such as 0.
    if re.fullmatch(r"-?(0|[1-9]\d*)", name) and -len(columns) <= int(name) < len(columns):
        return columns[int(name)]
    if found := [c for c in columns if c == name] or [c for c in columns if fold(c) == fold(name)]:
        return found[0]
    raise UsageError(
        f"data.{key}={name} is not a column of {source}.\n"
        f"Columns: {listing(columns)}.{suggestion(name, columns, f'data.{key}=')}"
    )


def _named_inputs(sample: pd.DataFrame, source: str, config: DataConfig) -> list[str]:
    names = config.input
    if isinstance(names, str):
        names = [names] if names in sample.columns else names.split(",")
    return [_find(name, sample, source, "input") for name in names]


def _target(sample: pd.DataFrame, source: str, config: DataConfig, labelled: bool) -> str | None:
    if config.target != "auto":
        target = _find(config.target, sample, source, "target")
        if not is_text(sample[target]):
            raise UsageError(f"data.target={target} should hold one label or number a row.")
        return target
    taken = _named_inputs(sample, source, config) if config.input != "auto" else []
    shares = filled(sample).mean()
    free = [n for n in sample.columns if is_text(sample[n]) and shares[n] > 0 and n not in taken]
    candidates = [n for n in sample.columns if fold(n) in _TARGET_NAMES and n not in taken]
    candidates = [name for name in candidates if is_text(sample[name])]
    if not labelled:
        return candidates[0] if candidates else None
    if not candidates and config.kind != "table":
        if config.kind == "text" and not taken and free:
            free.remove(_likeliest_text(sample, free))
        free = [
            n for n in free if shares[n] > 0.5 and n != FILE_COLUMN and not _is_prose(sample[n])
        ]
        few = [name for name in free if 1 < sample[name].nunique() <= len(sample) / 2]
        candidates = few or free
    if len(candidates) == 1:
        return candidates[0]
    if sample.shape[1] == 1:
        raise _one_column(source)
    options = candidates or free
    hint = (
        f"Name the target, such as data.target={_position_or_name(sample, options[-1])}."
        if options
        else "Name the target with data.target."
    )
    raise UsageError(
        f"It is not clear which column of {source} to predict.\n"
        f"Columns: {listing(sample.columns)}. {hint}"
    )


def _one_column(source: str) -> UsageError:
    return UsageError(
        f"{source} reads as a single column. If it has more, some line has too many or too few "
        "separators, as when a text holds an unquoted comma.\n"
        "Name the separator, such as data.separator=comma, to see which line."
    )


def _position_or_name(sample: pd.DataFrame, name: str) -> str:
    worded = re.fullmatch(r"[^\W\d][\w.-]{0,40}", name)
    return name if worded else str(list(sample.columns).index(name))


def _likeliest_text(sample: pd.DataFrame, names: list[str]) -> str:
    return max(
        names, key=lambda n: (fold(n) in _TEXT_NAMES, _words(sample[n]), sample[n].nunique())
    )


def _first_row_is_data(frame: pd.DataFrame, body: pd.DataFrame, target: str | None) -> bool:
    if target is None:
        return numbers.number_share(frame.iloc[0].astype("string")) == 1
    first = frame.iloc[:1, list(body.columns).index(target)]
    repeats = body.eq(frame.iloc[0].to_numpy()).all(axis=1)  # as a header is, in joined files
    keys = class_keys(body[target][~repeats])
    if keys.nunique() > FEW_VALUES and numbers.number_share(first) == 1:
        return True  # a regression target has no classes to be among
    return bool(class_keys(first).isin(keys[keys != ""]).all())


def _inputs(sample: pd.DataFrame, source: str, config: DataConfig, target: str | None) -> list[str]:
    free = [name for name in sample.columns if name != target]
    blobs = _blobs(sample)
    if config.input != "auto":
        inputs = _named_inputs(sample, source, config)
    elif config.kind in ("image", "array") and blobs:
        inputs = blobs[:1]
    elif config.kind == "text":
        inputs = _text_inputs(sample, source, [n for n in free if n not in blobs])
    else:
        inputs = [
            name for name in free if name not in blobs and filled(sample[[name]]).any(axis=None)
        ]
    if not filled(sample[free]).any(axis=None):
        raise UsageError(f"{source} has nothing to learn from beside its target {target}.")
    if target in inputs:
        raise UsageError(f"The target {target} cannot also be in data.input.")
    wants_blobs = config.kind == "image" or (config.kind == "array" and bool(blobs))
    if not inputs or not np.all([(name in blobs) == wants_blobs for name in inputs]):
        raise UsageError(
            f"{source} has no {config.kind} input among its columns: {listing(sample.columns)}. "
            "Choose another data= or data.input."
        )
    return inputs


def _text_inputs(sample: pd.DataFrame, source: str, free: list[str]) -> list[str]:
    free = [name for name in free if numbers.number_share(sample[name]) < 0.9]
    if not free:
        return []
    best = _likeliest_text(sample, free)
    prose = [name for name in free if _is_prose(sample[name])]
    if len(prose) > 1 and fold(best) not in _TEXT_NAMES:
        joined = ",".join(_position_or_name(sample, name) for name in prose)
        raise UsageError(
            f"Several columns of {source} hold text: {listing(prose)}.\n"
            f"Name one with data.input, or join them: 'data.input=[{joined}]'."
        )
    return [best]
