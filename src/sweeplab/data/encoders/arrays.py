"""Images, signals and volumes as (rows, channels, *space), with each channel's mean and scale."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from sweeplab.config.schema import DataConfig
from sweeplab.data import images
from sweeplab.data.cells import is_text
from sweeplab.data.encoders.base import Arrays, Encoder
from sweeplab.data.encoders.table import parsed
from sweeplab.errors import UsageError

MAX_BYTES = 32 * 2**30
_FEW_CHANNELS = 16


class ArrayEncoder(Encoder):
    @classmethod
    def fit(
        cls, train: pd.DataFrame, pictures: bool, config: DataConfig, folder: Path
    ) -> "ArrayEncoder":
        state: dict[str, Any] = {"kind": "array", "pictures": pictures}
        if pictures:
            height, width, _ = (
                np.median([cell.shape for cell in train.iloc[:, 0]], 0).astype(int).tolist()
            )
            if config.image_size != "auto":
                height = width = config.image_size
            colour = any(cell.shape[2] == 3 and np.ptp(cell, 2).any() for cell in train.iloc[:, 0])
            state["shape"] = [3 if colour else 1, height, width]
            if len(train) * np.prod(state["shape"]) > MAX_BYTES:
                raise UsageError(
                    f"The images would take over {MAX_BYTES >> 30} GB. Lower data.image_size."
                )
        else:
            first = _stacked(train.head(1), config)
            axis = _channel_axis(first.shape[1:], config)
            state |= {
                "raw_shape": first.shape[1:],
                "raw_dtype": first.dtype.name,
                "channel_axis": axis,
            }
            state["shape"] = _channels_first(first, axis).shape[1:]
        encoder = cls(state, folder)
        step = max(1, len(train) * int(np.prod(state["shape"])) // 50_000_000)
        sample = encoder.encode(train.iloc[::step], config)["x"]
        # Flat rows may be unrelated features, so each position gets its own scale.
        axes = (0,) if len(state.get("raw_shape", "??")) == 1 else (0, *range(2, sample.ndim))
        mean = sample.mean(axes, np.float64, keepdims=True)
        scale = np.sqrt(
            np.square(sample - mean.astype(np.float32)).mean(axes, np.float64, keepdims=True)
        )
        state |= {
            "mean": mean[0].tolist(),
            "scale": np.where(scale > 1e-12, scale, 1.0)[0].tolist(),
        }
        return encoder

    def encode(self, inputs: pd.DataFrame, config: DataConfig) -> Arrays:
        if self.state["pictures"]:
            return {
                "x": np.stack(
                    [images.resized(cell, self.state["shape"]) for cell in inputs.iloc[:, 0]]
                )
            }
        x = _stacked(inputs, config)
        if x.shape[1:] != tuple(self.state["raw_shape"]):
            raise UsageError(
                f"Each input should be {tuple(self.state['raw_shape'])}, not {x.shape[1:]}."
            )
        if x.dtype.kind == "f" and not (finite := np.isfinite(x).reshape(len(x), -1).all(1)).all():
            raise UsageError(
                f"Row {inputs.index[finite.argmin()] + 1} holds a gap, NaN or infinity."
            )
        small = x.dtype.kind in "biu" and x.min() >= 0 and x.max() <= 255
        x = _channels_first(x, self.state["channel_axis"])
        return {"x": np.ascontiguousarray(x, np.uint8 if small else np.float32)}

    def decode(self, outputs: np.ndarray) -> np.ndarray:
        x = outputs * self.state["scale"] + self.state["mean"]
        if self.state["pictures"] or self.state["channel_axis"] == "last":
            x = np.moveaxis(x, 1, -1)
        return x if self.state["pictures"] else x.reshape(len(x), *self.state["raw_shape"])


def _stacked(inputs: pd.DataFrame, config: DataConfig) -> np.ndarray:
    cells = inputs.iloc[:, 0]
    if is_text(cells) or cells.dtype != object:  # one number a column
        return parsed(inputs, dict.fromkeys(inputs.columns, "number"), config).to_numpy()
    shapes = {cell.shape for cell in cells}
    if len(shapes) > 1 or cells.iloc[0].dtype.kind not in "buif":
        raise UsageError(
            f"The arrays of {cells.name} should hold numbers and share one shape: "
            f"{sorted(shapes)[:4]}."
        )
    return np.stack(list(cells))


def _channel_axis(shape: tuple[int, ...], config: DataConfig) -> str:
    if config.channel_axis != "auto":
        return config.channel_axis
    if len(shape) == 1 or (config.kind == "image" and len(shape) == 2):
        return "none"
    first, last = shape[0], shape[-1]
    if first != last and (min(first, last) <= _FEW_CHANNELS or len(shape) == 4):
        return "first" if first < last else "last"
    return "first" if len(shape) == 4 else "none"


def _channels_first(x: np.ndarray, axis: str) -> np.ndarray:
    return (
        x[:, None]
        if axis == "none" or x.ndim == 2
        else np.moveaxis(x, -1, 1)
        if axis == "last"
        else x
    )
