"""What a network needs to know about its data."""

from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, Literal

import numpy as np

Task = Literal["classification", "regression", "reconstruction"]

PADDING, UNKNOWN = 0, 1  # token ids
VECTORS_FILE = "vectors.npy"


@dataclass(frozen=True)
class DataSpec:
    kind: str  # text, table, image or array
    task: Task
    shape: tuple[int, ...]  # one input: (max tokens,), (features,) or (channels, *space)
    classes: tuple[str, ...] = ()
    target_mean: float = 0.0  # a network predicts (target - mean) / scale
    target_scale: float = 1.0
    vocabulary: int = 0  # every token id is below this
    trained_tokens: int = 0  # ids below this occur in the training texts
    width: int = 0  # of a token's vector
    vectors: np.ndarray | None = field(
        default=None, compare=False, repr=False
    )  # (vocabulary, width)

    @property
    def outputs(self) -> int:
        """One logit a class, or one number."""
        return len(self.classes) or 1

    def to_json(self) -> dict[str, Any]:
        return {f.name: getattr(self, f.name) for f in fields(self) if f.name != "vectors"}

    @classmethod
    def from_json(cls, state: dict[str, Any], folder: Path) -> "DataSpec":
        file = folder / VECTORS_FILE
        # Copy-on-write: all workers share the pages, and torch accepts the array as writable.
        vectors = np.load(file, mmap_mode="c") if file.exists() else None
        state = state | {"shape": tuple(state["shape"]), "classes": tuple(state["classes"])}
        return cls(**state, vectors=vectors)
