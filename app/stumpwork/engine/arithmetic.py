"""Maths that loops can vectorise. Calls to the C library's exp and log would prevent that."""

import math

import numpy as np

from stumpwork.engine.arrays import Floats
from stumpwork.engine.compiling import step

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
    """e**x to 15 digits, with x clipped to [-600, 600]."""
    x = min(max(x, -600.0), 600.0)
    rounded = x / _LN2 + _ROUNDER
    power = rounded - _ROUNDER
    remainder, series = x - power * _LN2_HEAD - power * _LN2_TAIL, 0.0
    for coefficient in _EXP_SERIES:
        series = series * remainder + coefficient
    exponent = np.float64(rounded).view(np.int64) - _ROUNDER_BITS + 1023
    return series * np.int64(exponent << 52).view(np.float64)


@step
def log(x: float) -> float:
    """The natural log to 14 digits, for a positive x that is neither subnormal nor infinite."""
    bits = np.float64(x).view(np.int64)
    power = (bits - _ROOT_HALF_BITS) >> 52
    mantissa = np.int64(bits - (power << 52)).view(np.float64)
    ratio, series = (mantissa - 1) / (mantissa + 1), 0.0
    for coefficient in _LOG_SERIES:
        series = series * (ratio * ratio) + coefficient
    return (np.int64(power + _ROUNDER_BITS).view(np.float64) - _ROUNDER) * _LN2 + series * ratio


@step
def softmax_rows(logits: Floats, probabilities: Floats, at: slice, scratch: Floats) -> None:
    """Write the softmax of logits[:, at] to probabilities[:, at].

    Both are (n_classes, n_rows), and may be the same array. scratch is (2, at least the rows in
    `at`).
    """
    n_rows = len(logits[0, at])
    highest, totals = scratch[0, :n_rows], scratch[1, :n_rows]
    for i in range(n_rows):
        highest[i], totals[i] = -np.inf, 0.0
    for k in range(len(logits)):
        of_class = logits[k, at]
        for i in range(n_rows):
            highest[i] = max(highest[i], of_class[i])
    for k in range(len(logits)):
        of_class, exps = logits[k, at], probabilities[k, at]
        for i in range(n_rows):
            exps[i] = of_class[i]
        for i in range(n_rows):
            exps[i] = exp(exps[i] - highest[i])
        for i in range(n_rows):
            totals[i] += exps[i]
    for k in range(len(logits)):
        exps = probabilities[k, at]
        for i in range(n_rows):
            exps[i] /= totals[i]


@step
def to_float(integer: int) -> float:
    """The same as float(integer), which most processors have no vector instruction for.

    Each half goes into the low bits of a float, whose known high part is then taken off.
    """
    bits = np.uint64(integer)
    high = np.uint64((bits >> np.uint64(32)) ^ np.uint64(_HIGH_BITS)).view(np.float64)
    low = np.uint64((bits & np.uint64(2**32 - 1)) | np.uint64(_LOW_BITS)).view(np.float64)
    return float((high - _BOTH_HIGH_PARTS) + low)
