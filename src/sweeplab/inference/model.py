"""A saved model, loaded."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from sweeplab.config.schema import DataConfig
from sweeplab.data import images
from sweeplab.data.columns import Layout
from sweeplab.data.encoders.base import load_encoder
from sweeplab.data.examples import check_lengths, image_side, usable_rows
from sweeplab.data.labels import Labels, are_hidden
from sweeplab.data.prepared import ENCODER_FOLDER
from sweeplab.data.rows import Rows
from sweeplab.errors import UsageError
from sweeplab.inference import inputs as raw
from sweeplab.inference.networks import is_bundled, restore_network, run_network
from sweeplab.inference.own_code import make_importable
from sweeplab.inference.saved import CODE, WEIGHTS, damaged, read_manifest
from sweeplab.spec import DataSpec
from sweeplab.storage import user_path
from sweeplab.terminal import say

_CONTEXTUAL_ROWS = 1024  # token states take 768 bytes a token or more


@dataclass(frozen=True)
class Predictions:
    """For some rows. A reconstruction is in the input's own units and shape."""

    classes: tuple[str, ...]
    values: np.ndarray  # probabilities (rows, classes), numbers (rows,), or reconstructions
    errors: np.ndarray | None = None  # (rows,): a reconstruction's mean squared error

    def records(self) -> list[dict[str, Any]]:
        if self.errors is not None:
            pairs = zip(self.values.tolist(), self.errors.tolist(), strict=True)
            return [{"prediction": x, "probabilities": None, "error": error} for x, error in pairs]
        if not self.classes:
            return [{"prediction": value, "probabilities": None} for value in self.values.tolist()]
        return [
            {
                "prediction": self.classes[best],
                "probabilities": dict(zip(self.classes, row, strict=True)),
            }
            for best, row in zip(self.values.argmax(1).tolist(), self.values.tolist(), strict=True)
        ]

    def frame(self) -> pd.DataFrame:
        if self.errors is not None:
            return pd.DataFrame({"error": self.errors})
        if not self.classes:
            return pd.DataFrame({"prediction": self.values})
        frame = pd.DataFrame(self.values, columns=[f"probability_{name}" for name in self.classes])
        frame.insert(0, "prediction", np.array(self.classes, object)[self.values.argmax(1)])
        return frame


class Model:
    def __init__(self, folder: Path, allow_code: bool = False) -> None:
        manifest = read_manifest(folder)
        try:
            section = manifest["config"]["model"]
            if not is_bundled(section):
                if not allow_code:
                    raise UsageError(
                        f"The model in {folder} needs the class {section['_target_']}, and loading "
                        "it runs that code. If you trust it, pass --allow-code (allow_code=True)."
                    )
                make_importable(folder / CODE)
            self.folder, self.metrics = folder, manifest["metrics"]
            self.spec = DataSpec.from_json(manifest["spec"], folder / ENCODER_FOLDER)
            self.layout, self.labels = Layout(**manifest["layout"]), Labels(**manifest["labels"])
            self.reading = DataConfig(**manifest["reading"])
            self.encoder = load_encoder(folder / ENCODER_FOLDER)
            self.network = restore_network(section, self.spec, (folder / WEIGHTS).read_bytes())
        except UsageError:
            raise
        except (KeyError, TypeError, ValueError, RuntimeError, OSError) as error:
            raise damaged(folder, f"{type(error).__name__}: {error}") from None

    def predict(self, inputs: Any) -> list[dict[str, Any]]:
        """`{prediction, probabilities}` for each text, row, array or image, or row of a `Path`."""
        if isinstance(inputs, Path) and not self.encoder.state.get("pictures"):
            return [row for _, part in self.predict_file(inputs) for row in part.records()]
        return self.predict_values(inputs).records() if _any(inputs) else []

    def predict_values(self, inputs: Any) -> Predictions:
        frame = raw.from_values(inputs, self.layout, self.encoder.state)
        return self._predict(frame, self.reading, "The input")

    def predict_file(
        self, path: Path, **reading: Any
    ) -> Iterator[tuple[pd.DataFrame, Predictions]]:
        """The file's rows and their predictions, a part at a time."""
        config, notes = self._reading(reading), list[str]()
        for frame in raw.from_file(path, self.layout, self.labels, config, notes):
            if len(frame):
                yield frame, self._predict(frame, config, path.name)
        for note in notes:
            say(note)

    def evaluate(self, path: str | Path, **reading: Any) -> dict[str, Any]:
        """`{rows, metrics}` for a labelled file."""
        from sweeplab.inference.scores import score, to_score

        path, config, notes = user_path(path), self._reading(reading), list[str]()
        predicted, targets, target = [], list[np.ndarray](), self.layout.target
        for frame in raw.from_file(path, self.layout, self.labels, config, notes):
            if target and (target not in frame or (not targets and are_hidden(frame[target]))):
                raise UsageError(
                    f"{path} has no labels in a column {target}. Use `sweeplab predict`."
                )
            rows, y = usable_rows(frame, path.name, self.layout, self.labels, config, notes)
            predicted += [to_score(self.spec, *batch) for batch in self._run(rows, config)]
            targets.append(y)
        for note in notes:
            say(note)
        truth = torch.from_numpy(np.concatenate(targets))
        return {"rows": len(truth), "metrics": score(self.spec, torch.cat(predicted), truth)}

    def _reading(self, given: dict[str, Any]) -> DataConfig:
        return DataConfig(**self.reading.model_dump() | given)

    def _predict(self, frame: pd.DataFrame, config: DataConfig, source: str) -> Predictions:
        frame = frame[self.layout.inputs]
        check_lengths(frame, source)
        if self.encoder.state.get("pictures"):
            frame = frame.map(lambda cell: images.decode(cell, image_side(config)))
        batches = list(self._run(frame, config))
        outputs = torch.cat([outputs for _, outputs in batches]).double()
        if self.spec.task == "classification":
            return Predictions(self.spec.classes, outputs.softmax(1).numpy().round(7))
        if self.spec.task == "regression":
            return Predictions(
                (), outputs.flatten().numpy() * self.spec.target_scale + self.spec.target_mean
            )
        errors = (outputs - torch.cat([x for x, _ in batches])).square().flatten(1).mean(1)
        return Predictions((), self.encoder.decode(outputs.numpy()), errors.numpy())

    def _run(self, frame: pd.DataFrame, config: DataConfig) -> Iterator[tuple[Tensor, Tensor]]:
        step = _CONTEXTUAL_ROWS if self.encoder.state.get("contextual") else len(frame)
        for start in range(0, len(frame), step):
            rows = Rows(
                self.encoder.encode(frame.iloc[start : start + step], config), self.encoder.state
            )
            yield from run_network(self.network, rows, np.arange(len(rows)))


def _any(inputs: Any) -> bool:
    return isinstance(inputs, str) or not hasattr(inputs, "__len__") or len(inputs) > 0
