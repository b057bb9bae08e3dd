"""Compiled loops of the packed convolution.

Shared shapes:
    terms   (distinct tokens, taps, channels)  each token times each tap of each kernel
    tokens  (tokens,)                          indices into terms, all texts end to end
    starts  (texts + 1,)                       indices into tokens
    sizes   (kernels,)                         their taps lie one kernel after another

A window is named by its last position. Convolutions are wide: every window that overlaps its text
counts, and positions outside the text add nothing.
"""

from typing import Any

import numpy as np
from numba import prange

from sweeplab.models.compiling import compiled, inlined, share_of, shared
from sweeplab.models.lanes import LANES, add_scaled, if_above, load, repeated, store

Array = np.ndarray
_CACHED_BYTES = 16 << 20


@inlined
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


def largest_windows(
    terms: Array, units: Array, tokens: Array, starts: Array, sizes: Array, k: int
) -> tuple[Array, Array]:
    """The k largest sums of each filter in their text's order, and their last positions.

    A token's terms count in its own one of `units` (distinct tokens,). Both results are (texts,
    kernels, channels, k). The earliest window wins a tie. A text with fewer than k windows gets 0
    at position -1 for the rest.
    """
    values = np.zeros((len(starts) - 1, len(sizes), terms.shape[2], k), units.dtype)
    places = np.full(values.shape, -1, np.int32)
    _rank_all(terms, units, tokens, starts, sizes, values, places)
    return values, places


@shared
def _rank_all(
    parts: int,
    terms: Array,
    units: Array,
    tokens: Array,
    starts: Array,
    sizes: Array,
    values: Array,
    places: Array,
) -> None:
    for part in prange(parts):
        first, end = share_of(starts, part, parts)
        _rank(terms, units, tokens, starts[first : end + 1], sizes, values[first:], places[first:])


@compiled
def _rank(
    terms: Array,
    units: Array,
    tokens: Array,
    starts: Array,
    sizes: Array,
    values: Array,
    places: Array,
) -> None:
    texts, (_, taps, channels), k = len(starts) - 1, terms.shape, values.shape[3]
    top, where = np.empty((k, LANES), units.dtype), np.empty((k, LANES), np.int32)
    zeros, lowest = repeated(units.dtype.type(0)), repeated(units.dtype.type(-np.inf))
    if terms.nbytes < _CACHED_BYTES:  # reading them in order is the quick way to fetch them
        top[0, 0] = terms.reshape(-1)[::16].sum()
    for index in range(texts):
        begin, end, first_tap = starts[index], starts[index + 1], 0
        for kernel, size in enumerate(sizes):
            for block in range(0, channels if end > begin else 0, LANES):
                best, best_at = lowest, repeated(np.int32(-1))  # rank 0 stays in registers
                for rank in range(k):
                    store(top, rank * LANES, best, LANES)
                    store(where, rank * LANES, best_at, LANES)
                for last in range(begin, end + size - 1):
                    total, shift = zeros, first_tap + size - 1 - last
                    for position in range(max(begin, last - size + 1), min(end, last + 1)):
                        token = np.uint32(tokens[np.uint64(position)])  # unsigned: no wrap-around
                        term = load(terms, (token * taps + shift + position) * channels + block)
                        total = add_scaled(total, term, units[token])
                    at = repeated(np.int32(last - begin))
                    best_at = if_above(total, best, at, best_at)
                    best = if_above(total, best, total, best)
                    if k > 1:
                        _insert(total, at, top, where)
                store(top, 0, best, LANES)
                store(where, 0, best_at, LANES)
                _in_order(top, where, values[index, kernel, block:], places[index, kernel, block:])
            first_tap += size


@inlined
def _insert(total: Any, at: Any, top: Array, where: Array) -> None:
    """Into each lane's ranked list. A sum that loses its place moves down."""
    moving, moving_at = total, at
    for start in range(0, top.size, LANES):
        mine, mine_at = load(top, start), load(where, start)
        store(top, start, if_above(total, mine, moving, mine), LANES)
        store(where, start, if_above(total, mine, moving_at, mine_at), LANES)
        moving = if_above(total, mine, mine, moving)
        moving_at = if_above(total, mine, mine_at, moving_at)


@inlined
def _in_order(top: Array, where: Array, values: Array, places: Array) -> None:
    """From ranked lists (k, LANES) to (channels, k) in the text's order."""
    k, count = len(top), min(LANES, len(values))
    if k == 1:
        flat_values, flat_places = values.reshape(-1), places.reshape(-1)
        for c in range(count):
            flat_values[c], flat_places[c] = top[0, c], where[0, c]
    for rank in range(k if k > 1 else 0):
        for c in range(count):
            if where[rank, c] >= 0:
                slot = 0
                for other in range(k):
                    slot += 0 <= where[other, c] < where[rank, c]
                values[c, slot], places[c, slot] = top[rank, c], where[rank, c]


@compiled
def winning_terms(
    grad: Array, places: Array, tokens: Array, starts: Array, sizes: Array
) -> tuple[Array, Array, Array]:
    """The gradient of terms as a sparse matrix (taps * channels, distinct tokens), in CSR form.

    Only winning windows have entries, and ReLU and dropout remove many of those.
    """
    texts, _, channels, k = grad.shape
    offsets = np.empty(sizes.sum() * channels + 1, np.uint32)
    columns = np.empty((len(offsets) - 1) * texts * k + 1, np.uint32)
    scales = np.empty(len(columns), grad.dtype)
    # One kernel's windows that have a gradient, by channel: last position, text, gradient.
    live = np.empty((channels * texts * k + 1, 3), np.int32)
    live_grad, ends = np.empty(len(live), grad.dtype), np.zeros(channels + 1, np.uint64)
    count, row = np.uint64(0), 0
    for kernel, size in enumerate(sizes):
        found = np.uint64(0)
        for c in range(channels):
            for index in range(texts):
                for slot in range(k):
                    last, scale = places[index, kernel, c, slot], grad[index, kernel, c, slot]
                    live[found, 0], live_grad[found] = starts[index] + last, scale
                    live[found, 1], live[found, 2] = starts[index], starts[index + 1]
                    found += np.uint64((scale != 0) & (last >= 0))
            ends[c + 1] = found
        for back in range(size - 1, -1, -1):
            for c in range(channels):
                offsets[row], row = count, row + 1
                for window in range(ends[c], ends[c + 1]):
                    position = live[window, 0] - back
                    inside = (live[window, 1] <= position) & (position < live[window, 2])
                    columns[count], scales[count] = (
                        tokens[np.uint64(position * inside)],
                        live_grad[window],
                    )
                    count += np.uint64(inside)
    offsets[row] = count
    return offsets, columns[:count], scales[:count]


@compiled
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


@compiled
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
