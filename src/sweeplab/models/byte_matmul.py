"""A matrix product in 8-bit integers: four times as fast as float32, and right to about 1%."""

import numpy as np
import torch
from torch import Tensor

from sweeplab.models.compiling import compiled
from sweeplab.models.matmul import whole_rows

_NATIVE = torch.backends.mkldnn.is_available() and torch.cpu._is_vnni_supported()
_WORTHWHILE = 20_000  # weights


def suits(weight: Tensor) -> bool:
    """Not by the batch's size, so that a text's result does not depend on its neighbours."""
    return _NATIVE and weight.dtype == torch.float32 and weight.numel() >= _WORTHWHILE


def byte_terms(rows: Tensor, weight: Tensor, sizes: np.ndarray) -> tuple[np.ndarray, ...]:
    """Rows (tokens, width) times weight (taps, channels, width), whose kernels have `sizes` taps.

    Gives int32 (tokens, taps, channels), and what 1 stands for in each token (tokens,) and each
    filter (kernels, channels). A filter's taps share a unit, so that their terms can be added.
    """
    count, (taps, channels, width) = len(rows), weight.shape
    left = np.empty((1, whole_rows(count), width), np.int8)
    right = np.empty(weight.shape, np.int8)
    token_units = _round(rows.detach().numpy()[None], np.ones(1, np.int64), left)[0]
    filter_units = _round(weight.detach().numpy(), sizes, right)
    terms = torch._int_mm(torch.from_numpy(left[0]), torch.from_numpy(right.reshape(-1, width)).T)
    return terms.numpy()[:count].reshape(count, taps, channels), token_units, filter_units


@compiled
def _round(x: np.ndarray, sizes: np.ndarray, out: np.ndarray) -> np.ndarray:
    """Fills `out` from x (parts, rows, width). A row has one unit in each run of `sizes` parts."""
    units, first = np.empty((len(sizes), x.shape[1]), np.float32), 0
    # Without the sign, floats rank as their bits do, NaN highest; and that maximum vectorises.
    bits = x.view(np.int32)
    for run, size in enumerate(sizes):
        for row in range(x.shape[1]):
            most = np.int32(0)
            for part in range(first, first + size):
                for value in range(x.shape[2]):
                    most = max(most, np.int32(bits[part, row, value] & np.int32(0x7FFFFFFF)))
            unit = units[run, row] = np.int32(most).view(np.float32) / np.float32(127)
            inverse = np.float32(1) / unit if unit > 0 else np.float32(0)
            for part in range(first, first + size):
                source, target = x[part, row], out[part, row]
                for value in range(len(source)):
                    target[value] = np.int32(np.rint(source[value] * inverse))
        first += size
    return units
