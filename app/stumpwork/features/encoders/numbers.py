"""Numbers, as they are."""

import math

import numpy as np
import polars as pl
from pydantic import FiniteFloat

from stumpwork.engine.arrays import Floats, Rows, at_rows
from stumpwork.features.encoders.base import Encoder
from stumpwork.features.time_order import is_timeline
from stumpwork.reading.cells import Cell
from stumpwork.reading.numbers import takes_plain, to_number

_RANGE_BITS = 3  # a usual range is known to between a quarter and an eighth of the training range

FiniteRange = tuple[FiniteFloat, FiniteFloat]


class NumberEncoder(Encoder):
    kind = "number"
    types = ("number",)

    seen_range: FiniteRange | None = None
    counts_time: bool = False  # whether they are times, such as Unix times or 20240131

    def fit(self, series: pl.Series, target: Floats, n_classes: int) -> None:
        self.seen_range = finite_range(self.encode(series))
        self.counts_time = is_timeline(self.name, series)

    def encode_cell(self, cell: Cell) -> float:
        value = to_number(cell, self.spelling)
        return math.nan if value is None else value

    def encode(self, series: pl.Series, rows: Rows | None = None) -> Floats:
        if not series.dtype.is_numeric():
            return super().encode(series, rows)
        numbers = series.to_numpy().astype(np.float64, copy=False)
        return numbers if rows is None else at_rows(numbers, rows)

    @property
    def takes_plain_numbers(self) -> bool:
        return takes_plain(self.spelling)

    @property
    def is_time(self) -> bool:
        return self.counts_time

    def usual_range(self) -> tuple[float, float]:
        """For times, the training range. For other numbers, as much again on each side."""
        low, high = self.seen_range or super().usual_range()
        if self.is_time:
            return low, high
        margin = high - low or abs(high) or 1.0
        # Rounded outward, or trying values until the warning starts would give away the exact ends.
        step = 2.0 ** (math.frexp(margin)[1] - _RANGE_BITS) or margin
        with np.errstate(over="ignore"):
            ends = np.array([low - margin, high + margin]) / step
            return float(np.floor(ends[0]) * step), float(np.ceil(ends[1]) * step)


def finite_range(values: Floats) -> FiniteRange | None:
    """The least and greatest finite value, if there is one."""
    ends = float(values.min()), float(values.max())
    if all(map(math.isfinite, ends)):
        return ends
    finite = values[np.isfinite(values)]
    return finite_range(finite) if len(finite) else None
