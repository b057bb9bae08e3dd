"""Compiled loops of the packed convolution.

Shared shapes:
    terms   (distinct tokens, taps, channels)  each token times each tap of each kernel
    tokens  (tokens,)                          indices into terms, all texts end to end
    starts  (texts + 1,)                       indices into tokens
    sizes   (kernels,)                         their taps lie one kernel after another

A window is named by its last position. Convolutions are wide: every window that overlaps its text
counts, and positions outside the text add nothing.
"""

import numpy as np
from numba import njit

Array = np.ndarray
_compiled = njit(cache=True, nogil=True, fastmath={"contract"}, error_model="numpy")
_inlined = njit(inline="always")


@_inlined
def _sum_window(
    terms: Array, text: Array, last: int, size: int, first_tap: int, total: Array
) -> None:
    """The window must overlap the text."""
    first, shift = max(0, last - size + 1), first_tap + size - 1 - last
    term = terms[text[first], shift + first]
    for c in range(len(total)):
        total[c] = term[c]
    for position in range(first + 1, min(len(text), last + 1)):
        term = terms[text[position], shift + position]
        for c in range(len(total)):
            total[c] += term[c]


@_compiled
def largest_windows(
    terms: Array, tokens: Array, starts: Array, sizes: Array, k: int
) -> tuple[Array, Array]:
    """The k largest sums of each filter in their text's order, and their last positions.

    Both are (texts, kernels, channels, k). The earliest window wins a tie. A text with fewer than
    k windows gets 0 at position -1 for the rest.
    """
    texts, channels = len(starts) - 1, terms.shape[2]
    values = np.zeros((texts, len(sizes), channels, k), terms.dtype)
    places = np.full(values.shape, -1, np.int32)
    # Whole vectors, so that the ranking has no scalar remainder.
    lanes = -(-channels // 64) * 64
    total = np.zeros(lanes, terms.dtype)
    top, where = np.empty((k, lanes), terms.dtype), np.empty((k, lanes), np.int32)
    for index in range(texts):
        text, first_tap = tokens[starts[index] : starts[index + 1]], 0
        for kernel, size in enumerate(sizes):
            top.fill(-np.inf)
            where.fill(-1)
            for last in range(len(text) + size - 1 if len(text) else 0):
                _sum_window(terms, text, last, size, first_tap, total[:channels])
                _rank(total, np.int32(last), top, where)
            for rank in range(k):
                for c in range(channels):
                    if where[rank, c] >= 0:
                        slot = 0
                        for other in range(k):
                            slot += 0 <= where[other, c] < where[rank, c]
                        values[index, kernel, c, slot] = top[rank, c]
                        places[index, kernel, c, slot] = where[rank, c]
            first_tap += size
    return values, places


@_inlined
def _rank(total: Array, last: int, top: Array, where: Array) -> None:
    """Insertion into each channel's ranked list, without branches, so that it vectorises."""
    for rank in range(len(top) - 1, -1, -1):
        mine, at = top[rank], where[rank]
        for c in range(len(total)):
            wins = not total[c] <= mine[c]  # so a NaN gets through
            mine[c], at[c] = (total[c], last) if wins else (mine[c], at[c])
        if rank:
            above, above_at = top[rank - 1], where[rank - 1]
            for c in range(len(total)):
                old, new = (mine[c], at[c]), (above[c], above_at[c])
                mine[c], at[c] = new if total[c] > new[0] else old


@_compiled
def winning_terms(
    grad: Array, places: Array, tokens: Array, starts: Array, sizes: Array
) -> tuple[Array, Array, Array]:
    """The gradient of terms as a sparse matrix (taps * channels, distinct tokens), in CSR form.

    Only winning windows have entries, and ReLU and dropout remove many of those.
    """
    texts, _, channels, k = grad.shape
    offsets = np.empty(sizes.sum() * channels + 1, np.int32)
    columns = np.empty((len(offsets) - 1) * texts * k + 1, np.int32)
    scales = np.empty(len(columns), grad.dtype)
    count, row = 0, 0
    for kernel, size in enumerate(sizes):
        for tap in range(size):
            for c in range(channels):
                offsets[row], row = count, row + 1
                for index in range(texts if len(tokens) else 0):
                    for slot in range(k):
                        last, scale = places[index, kernel, c, slot], grad[index, kernel, c, slot]
                        position = starts[index] + last - size + 1 + tap
                        inside = (starts[index] <= position) & (position < starts[index + 1])
                        columns[count], scales[count] = tokens[position * inside], scale
                        count += inside & (scale != 0)
    offsets[row] = count
    return offsets, columns[:count], scales[:count]


@_compiled
def transposed(
    offsets: Array, columns: Array, scales: Array, width: int
) -> tuple[Array, Array, Array]:
    """Of a CSR matrix, by a counting sort."""
    ends = np.zeros(width + 2, np.int32)
    for column in columns:
        ends[column + 2] += 1
    for column in range(width):
        ends[column + 2] += ends[column + 1]
    rows, moved = np.empty_like(columns), np.empty_like(scales)
    for row in range(len(offsets) - 1):
        for entry in range(offsets[row], offsets[row + 1]):
            place = ends[columns[entry] + 1]
            rows[place], moved[place] = row, scales[entry]
            ends[columns[entry] + 1] = place + 1
    return ends[:-1], rows, moved


@_compiled
def all_windows(terms: Array, tokens: Array, starts: Array, sizes: Array) -> Array:
    """Every sum: (windows, kernels, channels), with as many windows as the widest kernel has."""
    extra = sizes.max() - 1
    sums = np.zeros(
        (len(tokens) + extra * (len(starts) - 1), len(sizes), terms.shape[2]), terms.dtype
    )
    for index in range(len(starts) - 1):
        text, first_tap = tokens[starts[index] : starts[index + 1]], 0
        for kernel, size in enumerate(sizes):
            for last in range(len(text) + size - 1 if len(text) else 0):
                total = sums[starts[index] + index * extra + last, kernel]
                _sum_window(terms, text, last, size, first_tap, total)
            first_tap += size
    return sums


@_compiled
def all_windows_backward(
    grad: Array, tokens: Array, starts: Array, sizes: Array, distinct: int
) -> Array:
    """The gradient of terms."""
    extra = sizes.max() - 1
    grad_terms = np.zeros((distinct, sizes.sum(), grad.shape[2]), grad.dtype)
    for index in range(len(starts) - 1):
        for position in range(starts[index], starts[index + 1]):
            tap = 0
            for kernel, size in enumerate(sizes):
                for ahead in range(size - 1, -1, -1):
                    source = grad[position + index * extra + ahead, kernel]
                    target = grad_terms[tokens[position], tap]
                    for c in range(len(source)):
                        target[c] += source[c]
                    tap += 1
    return grad_terms
