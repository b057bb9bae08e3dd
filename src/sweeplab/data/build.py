"""Reads, splits and encodes the data into a prepared folder."""

import shutil
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import feather

from sweeplab.config.schema import DataConfig, EmbeddingsConfig
from sweeplab.data.encoders.arrays import ArrayEncoder
from sweeplab.data.encoders.base import Encoder, load_encoder
from sweeplab.data.encoders.table import TableEncoder, column_types, parsed
from sweeplab.data.encoders.text import TextEncoder
from sweeplab.data.encoders.tokens import joined
from sweeplab.data.examples import image_side, load_examples
from sweeplab.data.prepared import ENCODER_FOLDER, META_FILE, STATE_FILE, TEXTS_FILE
from sweeplab.data.splits import Split, Splitter, fingerprints
from sweeplab.errors import listing
from sweeplab.spec import DataSpec
from sweeplab.storage import link_or_copy, write_json


class Builder:
    def __init__(
        self, config: DataConfig, embeddings: EmbeddingsConfig, contextual: bool, labelled: bool
    ) -> None:
        self.config, self.embeddings, self.contextual = config, embeddings, contextual
        self.examples = load_examples(config, labelled)
        self.inputs, self.notes = self.examples.inputs, self.examples.notes
        if config.kind == "table":
            known = self.inputs[self.examples.given == "train"]
            self.types = column_types(known, config.input != "auto", self.notes)
            # A file at a time, since each may spell numbers in its own way.
            files = self.inputs.groupby(self.examples.given, sort=False)
            self.inputs = pd.concat([parsed(rows, self.types, config) for _, rows in files])

    def write(self, folder: Path) -> None:
        groups = fingerprints(self.inputs)
        splitter = Splitter(groups, self.examples.targets, self.config)
        split = splitter.split(self.examples.given)
        self._note_on(split, groups)
        folds = splitter.folds(split, self.config.folds) if self.config.folds else []
        self._write_split(folder, split, self.notes, len(folds))
        if self.config.kind in ("text", "table"):  # for the TF-IDF baseline and the report
            shown = self.examples.inputs
            if self.config.kind == "table":
                shown = shown.iloc[:, :12].apply(
                    lambda cells: f"{cells.name}=" + cells.str.slice(0, 30)
                )
            table = pa.table({"text": joined(shown)})
            feather.write_feather(table, folder / TEXTS_FILE, "uncompressed")
        for number, fold in enumerate(folds):
            self._write_split(folder / f"fold-{number}", fold, [], 0, whole=folder)

    def _write_split(
        self, folder: Path, split: Split, notes: list[str], folds: int, whole: Path | None = None
    ) -> None:
        examples, home = self.examples, folder / ENCODER_FOLDER
        home.mkdir(parents=True)
        if whole and self.contextual:  # nothing in the token states is fitted, so folds share them
            shutil.copyfile(whole / ENCODER_FOLDER / STATE_FILE, home / STATE_FILE)
            for name in ("x.npy", "starts.npy"):
                link_or_copy(whole / name, folder / name)
            encoder = load_encoder(home)
        else:
            encoder = self._fit(split["train"], home, notes)
            self._encode(encoder, folder)
            write_json(home / STATE_FILE, encoder.state)
        for name, array in (split | {"y": examples.targets}).items():
            np.save(folder / f"{name}.npy", array)
        needed = list(self.inputs.columns)
        meta = {
            "source": examples.source,
            "spec": self._spec(encoder, examples.targets[split["train"]]).to_json(),
            "layout": asdict(examples.layout) | {"inputs": needed},
            "labels": asdict(examples.labels),
            "reading": {"kind": self.config.kind, "image_size": image_side(self.config)}
            | self.config.model_dump(include={"decimal", "day_first"}),
            "vectors": {key: encoder.state.get(key) for key in ("source", "revision", "coverage")},
            "rows": {name: len(rows) for name, rows in split.items()},
            "folds": folds,
            "notes": notes,
        }
        write_json(folder / META_FILE, meta)

    def _fit(self, rows: np.ndarray, folder: Path, notes: list[str]) -> Encoder:
        train = self.inputs.iloc[rows]
        if self.config.kind == "text":
            return TextEncoder.fit(
                train, self.config, self.embeddings, self.contextual, folder, notes
            )
        if self.config.kind == "table":
            return TableEncoder.fit(train, self.types, folder)
        return ArrayEncoder.fit(train, self.examples.pictures, self.config, folder)

    def _encode(self, encoder: Encoder, folder: Path) -> None:
        if isinstance(encoder, TextEncoder) and self.contextual:
            arrays = encoder.context.encode(*encoder.source_tokens(self.inputs), folder / "x.npy")
            del arrays["x"]  # written as it was computed
        else:
            arrays = encoder.encode(self.inputs, self.config)
        for name, array in arrays.items():
            np.save(folder / f"{name}.npy", array)

    def _spec(self, encoder: Encoder, targets: np.ndarray) -> DataSpec:
        labels, state = self.examples.labels, encoder.state
        sizes: dict[str, Any] = {
            key: state[key] for key in ("vocabulary", "trained_tokens", "width") if key in state
        }
        if labels.task == "regression":
            sizes |= {
                "target_mean": float(targets.mean()),
                "target_scale": float(targets.std()) or 1.0,
            }
        return DataSpec(
            self.config.kind, labels.task, tuple(state["shape"]), tuple(labels.names), **sizes
        )

    def _note_on(self, split: Split, groups: np.ndarray) -> None:
        for name in ("val", "test"):
            if repeats := np.isin(groups[split[name]], groups[split["train"]]).sum():
                self.notes.append(
                    f"{repeats:,} of the given {name} inputs are also training inputs"
                )
        names = self.examples.labels.names
        scored = set(self.examples.targets[split["val"]].tolist())
        if unscored := [name for index, name in enumerate(names) if index not in scored]:
            self.notes.append(
                f"classes with too few rows to appear in validation: {listing(unscored)}"
            )
