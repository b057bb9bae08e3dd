"""Finds what a path holds and reads it as one `Dataset` a split."""

import re
import tempfile
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

import pyarrow as pa

from sweeplab.config.schema import DataConfig
from sweeplab.data.sources import hub
from sweeplab.data.sources.arrays import SPLIT_NAMES, read_arrays
from sweeplab.data.sources.folders import IMAGES, read_folder
from sweeplab.data.sources.tables import POSITIONAL, TABLES, read_parts
from sweeplab.errors import UsageError, listing
from sweeplab.storage import files_in, user_path

if TYPE_CHECKING:
    from datasets import Dataset

ARRAYS = (".npz", ".npy")


def read_source(path: str, config: DataConfig, notes: list[str]) -> dict[str, "Dataset"]:
    """Keys are among train, val and test."""
    import datasets

    datasets.disable_progress_bars()
    local = user_path(path)
    if not local.exists():
        found = hub.read_hub(path, config.name, config.revision)
    elif local.is_dir():
        found = _read_directory(local, config, notes)
    elif local.suffix.lower() in ARRAYS:
        found = {split: as_dataset([table]) for split, table in read_arrays(local).items()}
    elif local.suffix.lower() in IMAGES:
        found = {"train": as_dataset([pa.table({"image": [{"bytes": None, "path": str(local)}]})])}
    else:
        found = {"train": _read_files([local], config, notes)}
    if len(found) == 1:
        return {"train": next(iter(found.values()))}
    splits = {SPLIT_NAMES[name]: rows for name, rows in found.items() if name in SPLIT_NAMES}
    if others := [name for name in found if name not in SPLIT_NAMES]:
        notes.append(f"{path}: passed over the splits {listing(others)}")
    if "train" not in splits:
        raise UsageError(f"{path} has no training split, only: {listing(found)}.")
    return splits


def as_dataset(tables: Iterable[pa.Table]) -> "Dataset":
    import datasets

    # A fingerprint is given so that `datasets` does not hash the rows: our cache has its own key.
    table = pa.concat_tables(tables, promote_options="permissive")
    return datasets.Dataset(table, fingerprint="sweeplab")


def _read_files(files: list[Path], config: DataConfig, notes: list[str]) -> "Dataset":
    parts = [part for file in files for part in read_parts(file, config, notes)]
    if not parts:
        raise UsageError(f"{files[0]} has no rows.")
    if len(files) > 1 and parts[0].column_names[0].startswith(POSITIONAL):
        raise UsageError(
            f"Several files could be meant: {listing(files)}. Name one with data.path."
        )
    return as_dataset(parts)


def _read_directory(folder: Path, config: DataConfig, notes: list[str]) -> dict[str, "Dataset"]:
    import datasets

    if (folder / "state.json").exists() or (folder / "dataset_dict.json").exists():
        saved = datasets.load_from_disk(str(folder))
        return dict(saved) if isinstance(saved, dict) else {"train": saved}
    files = files_in(folder)
    tables = [file for file in files if file.suffix.lower() in TABLES]
    if (
        tables
        and all(file.suffix == ".parquet" for file in tables)
        and (folder / "README.md").exists()
    ):
        # The card names the configurations. A fresh cache, since `datasets` goes by file times.
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as cache:
            return hub.load(str(folder), config.name, cache_dir=cache, keep_in_memory=True)
    by_split: dict[str, list[Path]] = defaultdict(list)
    split_texts = [
        f for f in files if f.parent == folder and f.suffix == ".txt" and f.stem in SPLIT_NAMES
    ]
    for file in tables or split_texts:
        by_split[_split_of(file.relative_to(folder))].append(file)
    items = [
        f for f in files if f.suffix.lower() in IMAGES or (f.parent != folder and f not in tables)
    ]
    if not by_split or len(items) > len(tables or split_texts):
        return {
            split: as_dataset([rows]) for split, rows in read_folder(folder, config, notes).items()
        }
    if "train" in by_split:
        by_split.pop("", None)
    return {split: _read_files(found, config, notes) for split, found in by_split.items()}


def _split_of(file: Path) -> str:
    words = re.split(r"[^a-z]+", f"{file.stem} {file.parent.name}".lower())
    return next((SPLIT_NAMES[word] for word in words if word in SPLIT_NAMES), "")
