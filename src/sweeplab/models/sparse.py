"""Compiled work on a sparse matrix in CSR form: row offsets, columns and values."""

import numpy as np
from numba import prange

from sweeplab.models.compiling import compiled, share_of, shared
from sweeplab.models.lanes import LANES, add_scaled, load, repeated, store

Array = np.ndarray
Sparse = tuple[Array, Array, Array]


@compiled
def transposed(matrix: Sparse, width: int) -> Sparse:
    """By a counting sort."""
    offsets, columns, scales = matrix
    ends = np.zeros(width + 2, np.uint32)
    for column in columns:
        ends[column + 2] += 1
    for column in range(width):
        ends[column + 2] += ends[column + 1]
    rows, moved, places = np.empty_like(columns), np.empty_like(scales), ends[1:]
    for row in range(len(offsets) - 1):
        for entry in range(offsets[row], offsets[row + 1]):
            place = places[columns[entry]]
            places[columns[entry]] = place + 1
            rows[place], moved[place] = row, scales[entry]
    return ends[:-1], rows, moved


def times(matrix: Sparse, dense: Array, units: Array) -> Array:
    """The product with a dense matrix, each of whose rows counts in its own one of `units`."""
    out = np.empty((len(matrix[0]) - 1, dense.shape[1]), units.dtype)
    _times(*matrix, dense, units, out)
    return out


@shared
def _times(
    parts: int,
    offsets: Array,
    columns: Array,
    scales: Array,
    dense: Array,
    units: Array,
    out: Array,
) -> None:
    width = dense.shape[1]
    for part in prange(parts):
        for row in range(*share_of(offsets, part, parts)):
            for block in range(0, width, LANES):
                total = repeated(units.dtype.type(0))
                for entry in range(offsets[row], offsets[row + 1]):
                    column = columns[entry]
                    values = load(dense, column * width + block)
                    total = add_scaled(total, values, scales[entry] * units[column])
                store(out, row * width + block, total, width - block)
