"""Data that is ready to train on: a cache folder of flat arrays that all workers map."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from sweeplab.spec import DataSpec
from sweeplab.storage import cache_folder, read_json

if TYPE_CHECKING:
    from sweeplab.data.rows import Rows

GROUP = "prepared"
META_FILE, TEXTS_FILE = "meta.json", "texts.arrow"
ENCODER_FOLDER, STATE_FILE = "encoder", "encoder.json"


@dataclass(frozen=True)
class Prepared:
    """Named by its key alone, so that it means the same on a machine with another cache."""

    key: str

    @property
    def folder(self) -> Path:
        return cache_folder() / GROUP / self.key

    @property
    def encoder(self) -> Path:
        """All that a saved model needs from here."""
        return self.folder / ENCODER_FOLDER

    @property
    def meta(self) -> dict[str, Any]:
        return read_json(self.folder / META_FILE)

    @property
    def spec(self) -> DataSpec:
        return DataSpec.from_json(self.meta["spec"], self.encoder)

    @property
    def folds(self) -> list["Prepared"]:
        return [Prepared(f"{self.key}/fold-{number}") for number in range(self.meta["folds"])]

    def array(self, name: str) -> np.ndarray:
        """x, starts, y, or a split's row numbers."""
        return np.load(self.folder / f"{name}.npy", mmap_mode="c").view(np.ndarray)

    def rows(self) -> "Rows":
        from sweeplab.data.rows import Rows

        names = [name for name in ("x", "starts") if (self.folder / f"{name}.npy").exists()]
        return Rows(
            {name: self.array(name) for name in names}, read_json(self.encoder / STATE_FILE)
        )

    def texts(self, rows: np.ndarray) -> list[str]:
        from pyarrow import feather

        return (
            feather.read_table(self.folder / TEXTS_FILE, memory_map=True)[0].take(rows).to_pylist()
        )
