"""Find numbers that stand for a missing value, such as -99.99 among readings near 350."""

import re
from typing import NamedTuple

import numpy as np
import polars as pl

from stumpwork.reading.cells import to_text

_NINES = re.compile(r"-?(9{2,}(\.9+0?)?|9\.99+0?)")
_SAMPLE_ROWS = 1_000
_MIN_OTHERS = 4
# A number that is not all nines must repeat, and lie this many times the others' range from them.
_FAR, _MIN_DISTINCT = 20, 10
_FAR_AMONG_NEGATIVES = 3  # such as longitudes, or signal strengths


class Sentinels(NamedTuple):
    sure: list[str]  # negative nines, which no one measures
    suspect: str | None  # such as 999, which may be a price


def find_sentinels(values: pl.Series) -> Sentinels:
    numbers = values.drop_nulls().to_numpy() if values.has_nulls() else values.to_numpy()
    sure: list[str] = []
    if len(numbers) <= _MIN_OTHERS:
        return Sentinels(sure, None)
    # A file may have several codes, as -9999 for no reading and -999 for a bad one.
    others, lowest = numbers, []
    while len(others) and (low := others.min()) < 0 and _NINES.fullmatch(_as_text(low)):
        n_repeats, others = int((others == low).sum()), others[others != low]
        lowest.append(low)
        if len(others) >= _MIN_OTHERS and _is_out_of_place(float(low), others, n_repeats):
            sure, numbers = [*map(_as_text, lowest)], others
    for extreme in (numbers.min(), numbers.max()):
        # The sample spares most columns a pass over all their rows.
        sample = numbers[:: len(numbers) // _SAMPLE_ROWS + 1]
        if _is_outlier(extreme, sample, 0) and _is_outlier(extreme, numbers, 2):
            return Sentinels(sure, _as_text(extreme))
    return Sentinels(sure, None)


def _is_out_of_place(negative: float, others: np.ndarray, n_repeats: int) -> bool:
    """Whether a negative number lies far below the rest, or repeats among positive ones."""
    low, high = float(others.min()), float(others.max())
    is_far = low - negative > (high - low) * (_FAR_AMONG_NEGATIVES if high < 0 else 1)
    return not _is_refund(negative, others) and (is_far or (low >= 0 and n_repeats > 1))


def _is_refund(number: float, others: np.ndarray) -> bool:
    return not number.is_integer() and bool((others == -number).any())


def _is_outlier(extreme: float, numbers: np.ndarray, min_repeats: int) -> bool:
    others = numbers[numbers != extreme]
    if len(others) < _MIN_OTHERS or not extreme or not np.isfinite(extreme):
        return False
    low, high = float(others.min()), float(others.max())
    gap = max(low - float(extreme), float(extreme) - high)
    if _NINES.fullmatch(_as_text(extreme)):
        return gap > high - low or (extreme < 0 <= low and not _is_refund(float(extreme), others))
    return (
        gap > _FAR * (high - low)
        and len(numbers) - len(others) >= min_repeats
        and len(np.unique(others)) >= _MIN_DISTINCT
    )


def _as_text(number: float) -> str:
    return to_text(float(number))
