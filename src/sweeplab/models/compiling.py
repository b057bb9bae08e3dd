"""How Numba compiles our loops."""

from numba import njit

LANES = 64  # numbers in one turn of a vectorised loop

compiled = njit(cache=True, nogil=True, fastmath={"contract"}, error_model="numpy")
inlined = njit(inline="always")
