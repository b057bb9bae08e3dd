"""One folder a class, of images or of texts, with or without split folders above."""

from collections import defaultdict
from pathlib import Path

import pyarrow as pa

from sweeplab.config.schema import DataConfig
from sweeplab.data.sources.arrays import SPLIT_NAMES
from sweeplab.data.sources.decoding import open_text
from sweeplab.errors import UsageError, listing
from sweeplab.storage import files_in

IMAGES = (".png", ".jpg", ".jpeg", ".bmp", ".gif", ".webp", ".tif", ".tiff", ".ppm", ".pgm")
TEXTS = (".txt", ".md", ".text", "")
FILE_COLUMN = "file"


def read_folder(folder: Path, config: DataConfig, notes: list[str]) -> dict[str, pa.Table]:
    everything = files_in(folder)
    images = [file for file in everything if file.suffix.lower() in IMAGES]
    texts = [file for file in everything if file.suffix.lower() in TEXTS]
    files = max(images, texts, key=len)
    if not files:
        raise UsageError(f"{folder} holds no images, texts or data files.")
    paths = [file.relative_to(folder).parts for file in files]
    tops = {parts[0].lower() for parts in paths if len(parts) > 1}
    # A class may be called "test": split folders need a training folder among them.
    has_splits = any(SPLIT_NAMES.get(top) == "train" for top in tops) and (
        tops <= SPLIT_NAMES.keys() or any(len(parts) > 2 for parts in paths)
    )
    splits: dict[str, list[tuple[Path, tuple[str, ...]]]] = defaultdict(list)
    for file, parts in zip(files, paths, strict=True):
        if not has_splits:
            splits["train"].append((file, parts))
        elif parts[0].lower() in SPLIT_NAMES:
            splits[SPLIT_NAMES[parts[0].lower()]].append((file, parts[1:]))
    tables, used = {}, set()
    for split, found in splits.items():
        in_classes = [(file, parts[0]) for file, parts in found if len(parts) > 1]
        chosen = [file for file, _ in in_classes or found]
        used.update(chosen)
        labels = {"label": [label for _, label in in_classes]} if in_classes else {}
        tables[split] = pa.table(_contents(folder, chosen, files is images, config) | labels)
    if stray := [file.relative_to(folder) for file in everything if file not in used]:
        notes.append(f"{folder.name}: passed over {len(stray):,} stray files: {listing(stray, 3)}")
    return tables


def _contents(folder: Path, files: list[Path], images: bool, config: DataConfig) -> dict[str, list]:
    names = [file.relative_to(folder).as_posix() for file in files]
    if images:
        cells = [{"bytes": None, "path": str(file)} for file in files]
        return {"image": cells, FILE_COLUMN: names}
    texts = []
    for file in files:
        with open_text(file, config.encoding) as text:
            texts.append(text.read())
    return {"text": texts, FILE_COLUMN: names}
