"""A source's rows as inputs and targets, with what was dropped and why."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from sweeplab.config.schema import DataConfig
from sweeplab.data import images, numbers
from sweeplab.data.cells import below_titles, filled, is_text, to_frame
from sweeplab.data.columns import Layout, lay_out
from sweeplab.data.labels import Labels, are_hidden
from sweeplab.data.sources.embedded import read_embedded
from sweeplab.data.sources.folders import FILE_COLUMN
from sweeplab.data.sources.locate import as_dataset, read_source
from sweeplab.errors import UsageError, listing

MAX_CHARACTERS = 2_000_000


@dataclass(frozen=True)
class Examples:
    source: str
    inputs: pd.DataFrame  # the input columns of all rows; images are decoded
    targets: np.ndarray  # (rows,): class indices, numbers, or zeros where there is no target
    given: np.ndarray  # (rows,): the split that each row came in: train, val or test
    layout: Layout
    labels: Labels
    pictures: bool  # the inputs were image files
    notes: list[str]


def read_frames(config: DataConfig, notes: list[str]) -> dict[str, tuple[str, pd.DataFrame]]:
    """By split: the source's name and its rows."""
    if config.path:
        name = Path(config.path).name or config.path
        found = {s: (name, rows) for s, rows in read_source(config.path, config, notes).items()}
    else:
        name, table = read_embedded(config)
        found = {"train": (name, as_dataset([table]))}
    for split, path in (("val", config.val_path), ("test", config.test_path)):
        if path:
            splits = read_source(path, config, notes)
            found[split] = Path(path).name, splits.get(split) or splits["train"]
    frames = {}
    for split, (name, rows) in found.items():
        if not len(rows):
            raise UsageError(f"{name} has no {split} rows.")
        frames[split] = name, below_titles(to_frame(rows.with_format("arrow")[:]), name, notes)
    return frames


def load_examples(config: DataConfig, labelled: bool) -> Examples:
    notes: list[str] = []
    frames = read_frames(config, notes)
    source, frame = frames.pop("train")
    layout, body = lay_out(frame, source, config, labelled)
    if labelled and layout.target:
        labels = Labels.learn(body[layout.target][~_repeats_header(body, layout)], config)
    else:
        layout, labels = replace(layout, target=None), Labels("reconstruction")
    if unused := [
        name for name in layout.columns if name not in (*layout.inputs, layout.target, FILE_COLUMN)
    ]:
        notes.append(f"columns not used: {listing(unused)}")
    pictures = any(isinstance(cell, dict) for cell in body[layout.inputs[0]].head(100))
    parts = {"train": usable_rows(body, source, layout, labels, config, notes)}
    for split, (name, frame) in frames.items():
        body = layout.match(frame, name, config.header, labels)
        if layout.target and (layout.target not in body or are_hidden(body[layout.target])):
            notes.append(
                f"{name}: its {len(body):,} {split} rows have no labels and are not scored; "
                f"the {split} split comes from the training rows"
            )
        else:
            parts[split] = usable_rows(body, name, layout, labels, config, notes)
    return Examples(
        source,
        pd.concat([inputs for inputs, _ in parts.values()]),
        np.concatenate([targets for _, targets in parts.values()]),
        np.repeat(list(parts), [len(targets) for _, targets in parts.values()]),
        layout,
        labels,
        pictures,
        notes,
    )


def usable_rows(
    body: pd.DataFrame,
    source: str,
    layout: Layout,
    labels: Labels,
    config: DataConfig,
    notes: list[str],
) -> tuple[pd.DataFrame, np.ndarray]:
    """The inputs and targets of the rows that have both."""

    def keep(good: pd.Series, reason: str) -> pd.DataFrame:
        if dropped := [row + 1 for row in good.index[~good]]:
            notes.append(
                f"{source}: dropped {len(dropped):,} rows {reason}: row {listing(dropped, 5)}"
            )
        if not good.any():
            raise UsageError(f"{source} has only rows {reason}.")
        return body[good]

    body = keep(filled(body).any(axis=1), "that are blank")
    body = keep(~_repeats_header(body, layout), "that repeat the header")
    if layout.target:
        body = keep(labels.present(body[layout.target]), "with no target")
    body = keep(filled(body[layout.inputs]).any(axis=1), "with no input")
    column = layout.inputs[0]
    if isinstance(body[column].iloc[0], dict):
        decoded, broken = _decode_all(body[column], config)
        body = body.assign(**{column: decoded})
        body = keep(decoded.notna(), f"with a broken image ({listing(broken, 3)})")
    check_lengths(body[layout.inputs], source)
    if not layout.target:
        return body[layout.inputs], np.zeros(len(body), np.int64)
    mark = None
    if labels.task == "regression":
        mark = numbers.decimal_mark([cells for _, cells in body.items() if is_text(cells)], config)
    return body[layout.inputs], labels.encode(body[layout.target], mark, source)


def _repeats_header(body: pd.DataFrame, layout: Layout) -> pd.Series:
    """Files joined with `cat` have one header each."""
    if not (layout.headed and layout.target):
        return pd.Series(False, body.index)
    names = [name for name in (layout.target, *layout.inputs[:3]) if is_text(body[name])]
    return body[names].eq(names).all(axis=1).astype(bool)


def check_lengths(inputs: pd.DataFrame, source: str) -> None:
    for name, cells in inputs.items():
        if is_text(cells) and len(cells) and (lengths := cells.str.len()).max() > MAX_CHARACTERS:
            raise UsageError(
                f"{source}: {name} has {lengths.max():,} characters in row {lengths.idxmax() + 1}; "
                f"the limit is {MAX_CHARACTERS:,}."
            )


def image_side(config: DataConfig) -> int:
    return images.DEFAULT_SIDE if config.image_size == "auto" else config.image_size


def _decode_all(cells: pd.Series, config: DataConfig) -> tuple[pd.Series, list[str]]:
    decoded: list[np.ndarray | None] = []
    broken = []
    for cell in cells:
        try:
            decoded.append(images.decode(cell, image_side(config)))
        except UsageError:
            decoded.append(None)
            broken.append(Path(cell["path"] or "in the file").name)
    return pd.Series(decoded, cells.index, object), broken
