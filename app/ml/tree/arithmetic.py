"""Arithmetic for kernels. The C library's exp and log would keep a loop from being vectorised."""

import math

import numpy as np

from app.ml.arrays import Floats
from app.ml.tree.compiling import routine, step

_LN2 = math.log(2)
_LN2_HEAD = round(_LN2 * 2**32) / 2**32  # short, so that its multiples are exact
_LN2_TAIL = -4.2009150726810846e-11
# Adding this rounds a float to a whole number, and leaves that number in its lowest bits.
_ROUNDER = 1.5 * 2**52
_ROUNDER_BITS = int(np.float64(_ROUNDER).view(np.int64))
_ROOT_HALF_BITS = int(np.float64(0.5**0.5).view(np.int64))
_EXP_SERIES = tuple(1 / math.factorial(power) for power in range(12, -1, -1))
_LOG_SERIES = tuple(2 / power for power in range(17, 0, -2))


@step
def exp(x: float) -> float:
    """To 15 digits, with x held between -600 and 600."""
    x = min(max(x, -600.0), 600.0)
    rounded = x / _LN2 + _ROUNDER
    power = rounded - _ROUNDER
    rest, series = x - power * _LN2_HEAD - power * _LN2_TAIL, 0.0
    for coefficient in _EXP_SERIES:
        series = series * rest + coefficient
    exponent = np.float64(rounded).view(np.int64) - _ROUNDER_BITS + 1023
    return series * np.int64(exponent << 52).view(np.float64)


@step
def log(x: float) -> float:
    """To 14 digits, for a positive x that is neither subnormal nor infinite."""
    bits = np.float64(x).view(np.int64)
    power = (bits - _ROOT_HALF_BITS) >> 52
    near_one = np.int64(bits - (power << 52)).view(np.float64)
    ratio, series = (near_one - 1) / (near_one + 1), 0.0
    for coefficient in _LOG_SERIES:
        series = series * (ratio * ratio) + coefficient
    return (np.int64(power + _ROUNDER_BITS).view(np.float64) - _ROUNDER) * _LN2 + series * ratio


@routine
def weighted_quantile(values: Floats, weights: Floats, wanted: float) -> float:
    """The lowest value with a weight of `wanted` at or below it. Reorders both arrays."""
    start, end = 0, len(values)
    while end - start > 1:
        first, middle, last = values[start], values[(start + end) // 2], values[end - 1]
        pivot = max(min(first, middle), min(max(first, middle), last))
        n_below, below = _move_to_front(values[start:end], weights[start:end], pivot, False)
        if n_below and below >= wanted:
            end = start + n_below
            continue
        start += n_below
        n_equal, equal = _move_to_front(values[start:end], weights[start:end], pivot, True)
        start, wanted = start + n_equal, wanted - below - equal
        if wanted <= 0 or start == end or not n_equal:
            return float(pivot)
    return float(values[start])


@step
def _move_to_front(
    values: Floats, weights: Floats, pivot: float, or_equal: bool
) -> tuple[int, float]:
    """Of the values below the pivot: how many they are, and their weight."""
    n_moved, moved = np.uint64(0), 0.0
    for i in range(len(values)):
        value, weight = values[i], weights[i]
        moves = value <= pivot if or_equal else value < pivot
        values[i], weights[i] = values[n_moved], weights[n_moved]
        values[n_moved], weights[n_moved] = value, weight
        n_moved += np.uint64(moves)
        moved += weight * moves
    return int(np.int64(n_moved)), moved
