"""Infer the range of a regression target, to which predictions are clipped."""

import re

import numpy as np

from stumpwork.engine.arrays import Floats
from stumpwork.engine.binning import LARGEST

_MIN_ROWS_AT_AN_END, _MIN_SHARE_AT_AN_END = 5, 0.02
_MAX_RATING = 10  # steps, as in a rating from 0 to 10
_SHARE_MAXIMA = (1.0, 100.0)
_SHARE_NAME = re.compile(r"%|pct|percent|share|proportion|fraction|probability", re.IGNORECASE)


def infer_target_range(name: str, target: Floats, extrapolates: bool) -> Floats:
    """The lower and upper bound, shape (2,). An open end is the largest float.

    A target keeps its sign, and stops at an end where its rows pile up. One that comes close to 1
    or 100 from below is taken for a share, unless the model is meant to go beyond its rows and the
    name does not say so.
    """
    least, greatest = float(target.min()), float(target.max())
    low, high = 0.0 if least >= 0 else -LARGEST, 0.0 if least < 0 and greatest <= 0 else LARGEST
    if not extrapolates or _SHARE_NAME.search(name):
        for full in _SHARE_MAXIMA:
            if 0.9 * full < greatest <= full and (least >= 0 or -full <= least < -0.9 * full):
                low, high = max(low, -full), full
    return np.array(
        [
            least if _is_point_mass(target, least, extrapolates) else low,
            greatest if _is_point_mass(target, greatest, extrapolates) else high,
        ]
    )


def _is_point_mass(target: Floats, end: float, extrapolates: bool) -> bool:
    """Whether many rows equal `end`, as at a cap or the end of a rating scale."""
    n_rows = len(rows := np.flatnonzero(target == end))
    if extrapolates and np.ptp(rows) < 2 * n_rows < len(target):  # a step on the way, in a trend
        return False
    if n_rows < max(_MIN_ROWS_AT_AN_END, _MIN_SHARE_AT_AN_END * len(target)):
        return False
    values, counts = np.unique(target, return_counts=True)
    is_scale = (np.diff(values) == 1).all() and values[0] in (0, 1) and end <= _MAX_RATING
    return bool(is_scale or n_rows > 3 * np.median(counts))
