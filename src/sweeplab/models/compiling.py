"""How Numba compiles our loops, and shares them among torch's threads."""

import functools
import sys
from collections.abc import Callable
from types import FunctionType
from typing import Any

import numba
import numpy as np
import torch

_SETTINGS: dict[str, Any] = {
    "cache": True,
    "nogil": True,
    "fastmath": {"contract"},
    "error_model": "numpy",
}
_MOST_THREADS = 8  # the loops take under a millisecond

compiled = numba.njit(**_SETTINGS)
inlined = numba.njit(inline="always")


def shared(loop: Any) -> Callable[..., None]:
    """Compiles `loop(parts, *arrays)`, which has a `prange`. `parts` is the number of threads."""
    twin = FunctionType(loop.__code__, loop.__globals__)
    twin.__qualname__ += "_on_threads"  # Numba's cache goes by name
    alone, together = compiled(loop), numba.njit(parallel=True, **_SETTINGS)(twin)

    def run(*arrays: Any) -> None:
        threads = min(torch.get_num_threads(), _MOST_THREADS, numba.config.NUMBA_NUM_THREADS)
        if threads > 1 and _uses_torchs_threads():
            numba.set_num_threads(min(torch.get_num_threads(), numba.config.NUMBA_NUM_THREADS))
            together(threads, *arrays)
        else:
            alone(1, *arrays)

    return run


@functools.cache
def _uses_torchs_threads() -> bool:
    """On Linux both reach one OpenMP runtime. Two pools that spin while they wait would be slow."""
    if sys.platform != "linux":
        return False
    threads = torch.get_num_threads()
    numba.get_num_threads()  # starts the pool, which resets torch's count
    torch.set_num_threads(threads)
    return numba.threading_layer() == "omp"


@compiled
def share_of(starts: np.ndarray, part: int, parts: int) -> tuple[int, int]:
    """A range of items, such that all parts get about equal work. `starts` is its running sum."""
    first = np.searchsorted(starts, starts[-1] * np.int64(part) // parts)
    end = np.searchsorted(starts, starts[-1] * (np.int64(part) + 1) // parts)
    return first, end if part + 1 < parts else len(starts) - 1
