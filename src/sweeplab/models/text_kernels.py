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
    total[:] = 0
    for position in range(max(0, last - size + 1), min(len(text), last + 1)):
        term = terms[text[position], first_tap + size - 1 - last + position]
        for channel in range(len(total)):
            total[channel] += term[channel]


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
    total = np.empty(channels, terms.dtype)
    top, where = np.empty((k, channels), terms.dtype), np.empty((k, channels), np.int32)
    here = np.empty(channels, np.int32)
    for index in range(texts):
        text, first_tap = tokens[starts[index] : starts[index + 1]], 0
        for kernel, size in enumerate(sizes):
            top[:], where[:] = -np.inf, -1
            for last in range(len(text) + size - 1 if len(text) else 0):
                _sum_window(terms, text, last, size, first_tap, total)
                here[:] = last
                # Insertion into a ranked list, without branches, so that it vectorises.
                for rank in range(k - 1, -1, -1):
                    mine, at = top[rank], where[rank]
                    for c in range(channels):
                        wins = not total[c] <= mine[c]  # so a NaN gets through
                        mine[c] = total[c] if wins else mine[c]
                        at[c] = here[c] if wins else at[c]
                    if rank:
                        above, above_at = top[rank - 1], where[rank - 1]
                        for c in range(channels):
                            moves = total[c] > above[c]
                            mine[c] = above[c] if moves else mine[c]
                            at[c] = above_at[c] if moves else at[c]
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


@_compiled
def largest_backward(
    grad: Array,  # as `places`
    places: Array,
    tokens: Array,
    starts: Array,
    sizes: Array,
    rows: Array,  # (distinct tokens, width)
    weight: Array,  # (taps, channels, width)
    rows_learn: bool,
) -> tuple[Array, Array]:
    """Gradients of rows and weight, from the winning windows that have one."""
    texts, _, channels, k = grad.shape
    width = rows.shape[1]
    grad_rows, grad_weight = np.zeros_like(rows), np.zeros_like(weight)
    scales = np.empty(texts * k, grad.dtype)
    firsts, owners = np.empty(texts * k, np.int64), np.empty(texts * k, np.int64)
    first_tap = 0
    for kernel, size in enumerate(sizes):
        for c in range(channels):
            live = 0
            for index in range(texts):
                for slot in range(k):
                    last = places[index, kernel, c, slot]
                    scales[live], owners[live] = grad[index, kernel, c, slot], index
                    firsts[live] = starts[index] + last - size + 1
                    live += (scales[live] != 0) & (last >= 0)
            for tap in range(size):
                taps, grad_taps = weight[first_tap + tap, c], grad_weight[first_tap + tap, c]
                for n in range(live):
                    position, scale = firsts[n] + tap, scales[n]
                    if starts[owners[n]] <= position < starts[owners[n] + 1]:
                        row = rows[tokens[position]]
                        for d in range(width):
                            grad_taps[d] += scale * row[d]
                        if rows_learn:
                            grad_row = grad_rows[tokens[position]]
                            for d in range(width):
                                grad_row[d] += scale * taps[d]
        first_tap += size
    return grad_rows, grad_weight


@_compiled
def all_windows(terms: Array, tokens: Array, starts: Array, sizes: Array) -> Array:
    """Every sum: (windows, kernels, channels), with as many windows as the widest kernel has."""
    extra = sizes.max() - 1
    sums = np.empty(
        (len(tokens) + extra * (len(starts) - 1), len(sizes), terms.shape[2]), terms.dtype
    )
    for index in range(len(starts) - 1):
        text, first_tap = tokens[starts[index] : starts[index + 1]], 0
        for kernel, size in enumerate(sizes):
            for last in range(len(text) + extra):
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
