"""Arithmetic for kernels. The C library's exp and log would keep a loop from being vectorised."""

import math

import numpy as np

from stumpwork.engine.arrays import Floats
from stumpwork.engine.compiling import routine, step

_LN2 = math.log(2)
_LN2_HEAD = round(_LN2 * 2**32) / 2**32  # short, so that its multiples are exact
_LN2_TAIL = -4.2009150726810846e-11
# Adding this rounds a float to a whole number, and leaves that number in its lowest bits.
_ROUNDER = 1.5 * 2**52
_ROUNDER_BITS = int(np.float64(_ROUNDER).view(np.int64))
_ROOT_HALF_BITS = int(np.float64(0.5**0.5).view(np.int64))
_HIGH_BITS = int(np.float64(2**84 + 2**63).view(np.int64))
_LOW_BITS = int(np.float64(2**52).view(np.int64))
_BOTH_HIGH_PARTS = float(2**84 + 2**63 + 2**52)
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


@step
def softmax_rows(logits: Floats, shares: Floats, at: slice, spare: Floats) -> None:
    """For some rows of arrays of shape (n_classes, n_rows), which may be one and the same."""
    n_rows = len(logits[0, at])
    highest, totals = spare[0, :n_rows], spare[1, :n_rows]
    for i in range(n_rows):
        highest[i], totals[i] = -np.inf, 0.0
    for k in range(len(logits)):
        of_class = logits[k, at]
        for i in range(n_rows):
            highest[i] = max(highest[i], of_class[i])
    for k in range(len(logits)):
        of_class, odds = logits[k, at], shares[k, at]
        for i in range(n_rows):
            odds[i] = of_class[i]
        for i in range(n_rows):
            odds[i] = exp(odds[i] - highest[i])
        for i in range(n_rows):
            totals[i] += odds[i]
    for k in range(len(logits)):
        odds = shares[k, at]
        for i in range(n_rows):
            odds[i] /= totals[i]


@step
def to_float(whole: int) -> float:
    """The same as float(whole), which most processors have no vector instruction for.

    Each half goes into the low bits of a float, whose known high part is then taken off.
    """
    bits = np.uint64(whole)
    high = np.uint64((bits >> np.uint64(32)) ^ np.uint64(_HIGH_BITS)).view(np.float64)
    low = np.uint64((bits & np.uint64(2**32 - 1)) | np.uint64(_LOW_BITS)).view(np.float64)
    return float((high - _BOTH_HIGH_PARTS) + low)


@routine
def weighted_quantile(values: Floats, weights: Floats, wanted: float, buckets: Floats) -> float:
    """The lowest value with a weight of `wanted` at or below it. Overwrites all three arrays.

    Each pass weighs the values in equal ranges, and keeps those in the range with the answer.
    """
    n_values = len(values)
    while True:
        low = high = values[0]
        for value in values[:n_values]:
            low, high = min(low, value), max(high, value)
        if not 1e-300 < high - low < np.inf:
            return float(low)
        n_buckets = min(len(buckets), n_values)
        scale = (n_buckets - 0.5) / (high - low)
        for bucket in range(n_buckets):
            buckets[bucket] = 0
        for i in range(n_values):
            buckets[np.uint32((values[i] - low) * scale)] += weights[i]
        chosen = 0
        while chosen < n_buckets - 1 and buckets[chosen] < wanted:
            wanted -= buckets[chosen]
            chosen += 1
        n_kept = np.uint64(0)
        for i in range(n_values):
            value, weight = values[i], weights[i]
            values[n_kept], weights[n_kept] = value, weight
            n_kept += np.uint64(np.uint32((value - low) * scale) == chosen)
        n_values = int(np.int64(n_kept))
