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


def product(x: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """`x @ weight.T`, from int8 to int32."""
    return torch._int_mm(torch.from_numpy(x), torch.from_numpy(weight).T).numpy()


def rounded_rows(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """int8 rows, with spare ones below to suit `product`, and what 1 stands for in each of x."""
    out = np.zeros((1, whole_rows(len(x)), x.shape[1]), np.int8)
    return out[0], _round(x[None], np.ones(1, np.int64), out)[0]


def rounded(weight: np.ndarray, sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """int8 (taps, channels, width), and units (kernels, channels) for kernels of `sizes` taps.

    A filter's taps share a unit, so that their products can be added.
    """
    out = np.empty(weight.shape, np.int8)
    return out, _round(weight, sizes, out)


@compiled
def _round(x: np.ndarray, sizes: np.ndarray, out: np.ndarray) -> np.ndarray:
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
