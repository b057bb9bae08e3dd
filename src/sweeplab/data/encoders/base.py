"""What all encoders share."""

from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from sweeplab.config.schema import DataConfig
from sweeplab.data.prepared import STATE_FILE
from sweeplab.storage import read_json

Arrays = dict[str, np.ndarray]


class Encoder(ABC):
    """`state` is plain JSON. Larger things are files in `folder`."""

    def __init__(self, state: dict[str, Any], folder: Path) -> None:
        self.state, self.folder = state, folder

    @abstractmethod
    def encode(self, inputs: pd.DataFrame, config: DataConfig) -> Arrays:
        """The arrays that `Rows` slices. `config` says how this file spells numbers and dates."""

    def decode(self, outputs: np.ndarray) -> np.ndarray:
        """A network's reconstructions in the inputs' own units and shape, where that is defined."""
        return outputs


def load_encoder(folder: Path) -> Encoder:
    state = read_json(folder / STATE_FILE)
    if state["kind"] == "text":
        from sweeplab.data.encoders.text import TextEncoder

        return TextEncoder(state, folder)
    from sweeplab.data.encoders.arrays import ArrayEncoder
    from sweeplab.data.encoders.table import TableEncoder

    return {"table": TableEncoder, "array": ArrayEncoder}[state["kind"]](state, folder)
