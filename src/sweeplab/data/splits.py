"""Stratified splits that keep identical inputs together."""

import numpy as np
import pandas as pd
import xxhash

from sweeplab.config.schema import DataConfig
from sweeplab.data.cells import is_text
from sweeplab.errors import UsageError

Split = dict[str, np.ndarray]  # row numbers of train, val and test


def fingerprints(inputs: pd.DataFrame) -> np.ndarray:
    """(rows,) uint64, equal where the network would see the same input."""
    columns = {}
    for name, cells in inputs.items():
        if is_text(cells):
            plain = cells.str.lower().str.replace(r"\s\s+|[\t\n\r]", " ", regex=True).str.strip()
            hashes = (xxhash.xxh3_64_intdigest(cell.encode()) for cell in plain)
        elif cells.dtype == object:
            hashes = (xxhash.xxh3_64_intdigest(cell.tobytes()) for cell in cells)
        else:
            columns[name] = cells.to_numpy()
            continue
        columns[name] = np.fromiter(hashes, np.uint64, len(cells))
    return pd.util.hash_pandas_object(pd.DataFrame(columns), index=False).to_numpy()


class Splitter:
    """Depends on the rows' content and the seed alone, not on their order in the file."""

    def __init__(self, groups: np.ndarray, targets: np.ndarray, config: DataConfig) -> None:
        self.config, self.targets = config, targets
        self.groups = pd.util.hash_array(
            groups ^ pd.util.hash_array(np.array([config.seed], np.uint64))
        )

    def split(self, given: np.ndarray) -> Split:
        split = {name: np.flatnonzero(given == name) for name in ("train", "val", "test")}
        total = len(split["train"])
        for name, fraction in (
            ("test", self.config.test_fraction),
            ("val", self.config.val_fraction),
        ):
            if fraction and not len(split[name]):
                split[name], split["train"] = self._hold_out(
                    split["train"], round(total * fraction)
                )
        return {
            name: self._shuffled(rows) if name == "train" else np.sort(rows)
            for name, rows in split.items()
        }

    def folds(self, split: Split, count: int) -> list[Split]:
        """Each fold's `test` is one part of the non-test rows; its `val` comes from the rest."""
        rows, ends, _ = self._stratified(np.concatenate([split["train"], split["val"]]))
        if len(ends) < 3 * count:
            raise UsageError(f"data.folds={count} needs more than {len(ends)} distinct rows.")
        cuts = ends[np.searchsorted(ends, np.arange(1, count) * len(rows) / count)]
        folds = []
        for part in np.split(rows, cuts):
            if not len(part):
                raise UsageError(
                    f"data.folds={count} leaves a fold empty: too many rows are alike."
                )
            rest = np.setdiff1d(rows, part)
            val, train = self._hold_out(rest, round(len(rest) * self.config.val_fraction))
            folds.append(
                {"train": self._shuffled(train), "val": np.sort(val), "test": np.sort(part)}
            )
        return folds

    def _shuffled(self, rows: np.ndarray) -> np.ndarray:
        return rows[np.lexsort((self.targets[rows], self.groups[rows]))]

    def _hold_out(self, rows: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        rows, ends, last_of_class = self._stratified(rows)
        sizes = np.diff(ends, prepend=0)
        # Training keeps a row of every class, and any input so common that it would fill the split.
        free = ~last_of_class & (sizes <= max(1, count // 2))
        free = free if free.any() else ~last_of_class
        taken = free & (np.cumsum(sizes * free) - sizes < max(1, count))
        held = np.repeat(taken, sizes)
        if not held.any():
            raise UsageError(
                f"{len(rows)} rows with {len(ends)} distinct inputs are too few to "
                "split. Add rows, "
                "or give data.val_path and data.test_fraction=0."
            )
        return rows[held], rows[~held]

    def _stratified(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The rows so ordered that any run of them has the classes in proportion.

        Also, for each group of identical inputs: where it ends, and whether it is its class's last.
        """
        strata = self.targets[rows]
        if strata.dtype.kind == "f":
            bands = np.linspace(0, 1, min(10, len(rows) // 10 + 1), endpoint=False)[1:]
            strata = np.searchsorted(np.quantile(strata, bands), strata)
        rarity = np.bincount(strata)[strata]
        frame = pd.DataFrame({"group": self.groups[rows], "stratum": strata, "rarity": rarity})
        frame = frame.sort_values(["rarity", "stratum"])  # a group of mixed labels joins its rarest
        groups = frame.groupby("group").agg(stratum=("stratum", "first"), size=("stratum", "size"))
        by_class = groups.groupby("stratum")["size"]
        so_far, total = by_class.cumsum(), by_class.transform("sum")
        groups = groups.assign(place=(so_far - groups["size"] / 2) / total, last=so_far == total)
        groups = groups.sort_values("place", kind="stable")
        order = np.argsort(groups.index.get_indexer(self.groups[rows]), kind="stable")
        return rows[order], groups["size"].cumsum().to_numpy(), groups["last"].to_numpy()
