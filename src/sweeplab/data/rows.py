"""Batches of network inputs, sliced from encoded arrays with no Python run once a row."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

EVALUATION_VALUES = 400_000  # input numbers in one evaluation batch


class Rows:
    def __init__(self, arrays: dict[str, np.ndarray], state: dict[str, Any]) -> None:
        """`state` is that of the encoder which made the arrays."""
        self.x = torch.from_numpy(
            arrays["x"] if arrays["x"].flags.writeable else arrays["x"].copy()
        )
        self.starts = arrays.get("starts")  # for texts, whose tokens lie end to end in x
        self.scaling = None
        if "mean" in state:
            scale = torch.tensor(state["scale"], dtype=torch.float32)
            self.scaling = torch.tensor(state["mean"], dtype=torch.float32), scale

    def __len__(self) -> int:
        return len(self.x) if self.starts is None else len(self.starts) - 1

    def keep_on(self, device: torch.device) -> None:
        """Move to a GPU if that leaves most of its free memory to the trials."""
        if device.type == "cuda" and self.x.nbytes < torch.cuda.mem_get_info(device)[0] / 8:
            self.x = self.x.to(device)
            if self.scaling:
                self.scaling = self.scaling[0].to(device), self.scaling[1].to(device)

    def take(self, rows: np.ndarray) -> Tensor:
        if self.starts is not None:
            return self._padded(self.starts[rows], self.starts[rows + 1])
        x = self.x.index_select(0, torch.from_numpy(rows).to(self.x.device)).float()
        return x.sub_(self.scaling[0]).div_(self.scaling[1]) if self.scaling else x

    def in_batches(self, rows: np.ndarray, packed: bool = False) -> list[np.ndarray]:
        """For evaluation: batches as large as is quick, whatever `data.batch_size` is.

        A `packed` network works once for each distinct token, so it gains from far larger ones.
        """
        if self.starts is None:
            size = EVALUATION_VALUES // 4 // self.x[0].numel()
        else:
            longest = int((self.starts[rows + 1] - self.starts[rows]).max(initial=1))
            size = EVALUATION_VALUES // (longest * (32 if self.x.dim() > 1 else 1 if packed else 8))
        size = min(max(size, 8), 4096)
        return [rows[start : start + size] for start in range(0, len(rows), size)]

    def _padded(self, starts: np.ndarray, ends: np.ndarray) -> Tensor:
        """Ids (texts, longest) or states (texts, longest, width), zero after each text's end."""
        places = starts[:, None] + np.arange(max(1, (ends - starts).max()))
        real = places < ends[:, None]
        if self.x.dim() == 1 and self.x.is_cpu and len(self.x):  # NumPy has less overhead
            return torch.from_numpy(self.x.numpy().take(places, mode="clip") * real).long()
        source, target = (
            torch.from_numpy(a).to(self.x.device) for a in (places[real], np.flatnonzero(real))
        )
        padded = self.x.new_zeros(real.size, *self.x.shape[1:])
        padded = padded.index_copy_(0, target, self.x.index_select(0, source)).unflatten(
            0, real.shape
        )
        return padded.long() if self.x.dim() == 1 else padded


def augmented(x: Tensor, flip: np.ndarray, shifts: np.ndarray) -> Tensor:
    """Mirror the last axis of the rows in `flip`, and move each by `shifts` (rows, axes)."""
    rows, space = len(x), x.shape[2:]
    margin = int(np.abs(shifts).max(initial=0))
    x = F.pad(x, (margin, margin) * len(space), "replicate") if margin else x
    places = np.zeros((rows, *[1] * len(space)), np.int64)  # into each row's flattened space
    for axis, size in enumerate(space):
        steps = np.tile(np.arange(size), (rows, 1))
        if axis == len(space) - 1:
            steps[flip] = steps[flip, ::-1]
        shape = [rows, *(size if other == axis else 1 for other in range(len(space)))]
        places = places * x.shape[2 + axis] + (steps + margin + shifts[:, axis, None]).reshape(
            shape
        )
    index = torch.from_numpy(places).to(x.device).view(rows, 1, -1).expand(-1, x.shape[1], -1)
    return x.flatten(2).gather(2, index).unflatten(2, space)
