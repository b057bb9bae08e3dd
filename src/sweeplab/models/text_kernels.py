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

from sweeplab.models.compiling import LANES, compiled, inlined

Array = np.ndarray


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


@compiled
def largest_windows(
    terms: Array, units: Array, tokens: Array, starts: Array, sizes: Array, k: int
) -> tuple[Array, Array]:
    """The k largest sums of each filter in their text's order, and their last positions.

    A token's terms count in its own one of `units` (distinct tokens,). Both results are (texts,
    kernels, channels, k). The earliest window wins a tie. A text with fewer than k windows gets 0
    at position -1 for the rest.
    """
    texts, (distinct, taps, channels) = len(starts) - 1, terms.shape
    flat = terms.reshape(distinct, taps * channels)
    values = np.zeros((texts, len(sizes), channels, k), units.dtype)
    places = np.full(values.shape, -1, np.int32)
    # Whole vectors, so that the ranking has no scalar remainder.
    lanes = -(-channels // LANES) * LANES
    top, where = np.empty((k, lanes), units.dtype), np.empty((k, lanes), np.int32)
    # Block j holds the sum of the open window that has taken j taps. Each token moves all of them
    # on by one block, so its terms are read once and in order.
    old = np.zeros((sizes.max() + 1) * channels + lanes, units.dtype)
    new = old.copy()
    for index in range(texts):
        text, first = tokens[starts[index] : starts[index + 1]], 0
        for kernel, size in enumerate(sizes):
            span = size * channels
            top.fill(-np.inf)
            where.fill(-1)
            old.fill(0)
            for last, token in enumerate(text):
                term, unit, moved = flat[token, first : first + span], units[token], new[channels:]
                for c in range(span):
                    moved[c] = old[c] + units.dtype.type(term[c]) * unit
                old, new = new, old
                _rank(old[span : span + lanes], np.int32(last), top, where)
            for past in range(1, size if len(text) else 0):  # windows that overhang the end
                total = old[span - past * channels :][:lanes]
                _rank(total, np.int32(len(text) - 1 + past), top, where)
            for rank in range(k):
                for c in range(channels):
                    if where[rank, c] >= 0:
                        slot = 0
                        for other in range(k if k > 1 else 0):
                            slot += 0 <= where[other, c] < where[rank, c]
                        values[index, kernel, c, slot] = top[rank, c]
                        places[index, kernel, c, slot] = where[rank, c]
            first += span
    return values, places


@inlined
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


@compiled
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
    # One kernel's windows that have a gradient, by channel: last position, text, gradient.
    live = np.empty((channels * texts * k + 1, 3), np.int32)
    live_grad, ends = np.empty(len(live), grad.dtype), np.zeros(channels + 1, np.int64)
    count, row = 0, 0
    for kernel, size in enumerate(sizes):
        found = 0
        for c in range(channels):
            for index in range(texts):
                for slot in range(k):
                    last, scale = places[index, kernel, c, slot], grad[index, kernel, c, slot]
                    live[found, 0], live_grad[found] = starts[index] + last, scale
                    live[found, 1], live[found, 2] = starts[index], starts[index + 1]
                    found += (scale != 0) & (last >= 0)
            ends[c + 1] = found
        for back in range(size - 1, -1, -1):
            for c in range(channels):
                offsets[row], row = count, row + 1
                for window in range(ends[c], ends[c + 1]):
                    position = live[window, 0] - back
                    inside = (live[window, 1] <= position) & (position < live[window, 2])
                    columns[count], scales[count] = tokens[position * inside], live_grad[window]
                    count += inside
    offsets[row] = count
    return offsets, columns[:count], scales[:count]


@compiled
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
