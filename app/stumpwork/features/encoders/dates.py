"""Dates and times, as seconds since 1970, with their month, weekday and hour."""

from collections.abc import Callable, Iterable, Sequence
from datetime import datetime, timedelta
from typing import Literal, get_args

import numpy as np
import polars as pl
from pydantic import Field

from stumpwork.engine.arrays import Array, Floats, Rows
from stumpwork.features.encoders.base import Encoder, rows_of
from stumpwork.features.encoders.numbers import FiniteRange, finite_range
from stumpwork.features.target import as_columns
from stumpwork.reading.cells import Cell
from stumpwork.reading.dates import to_datetime

_EPOCH, _DAY = datetime(1970, 1, 1), 86_400
_FIRST, _LAST = ((day - _EPOCH).total_seconds() for day in (datetime.min, datetime.max))

_Part = Literal["month", "weekday", "hour"]
_PARTS: dict[str, Callable[[Floats], Array]] = {
    "month": lambda seconds: seconds.astype("M8[s]").astype("M8[M]").astype(np.int64) % 12 + 1.0,
    "weekday": lambda seconds: (seconds // _DAY + 3) % 7 + 1,
    "hour": lambda seconds: seconds % _DAY / 3600,
}
_CYCLE_SECONDS = {"month": 365.25 * _DAY, "weekday": 7 * _DAY, "hour": _DAY}
_MAX_TREND_ROWS = 20_000
_SHORTEST_STRETCH = 1 / 24  # of a cycle
_MIN_CHANGE = 0.25  # in standard deviations of the target


class DateEncoder(Encoder):
    kind = "datetime"
    types = ("datetime",)

    seen_range: FiniteRange | None = None
    date_parts: list[_Part] = Field(default_factory=list)

    def fit(self, series: pl.Series, target: Floats, n_classes: int) -> None:
        """Keep the parts that vary and do not stand in for a trend."""
        seconds = self.encode(series)
        self.seen_range, is_dated = finite_range(seconds), ~np.isnan(seconds)
        sample = slice(None, None, len(seconds) // _MAX_TREND_ROWS + 1)
        times = seconds[sample][is_dated[sample]]
        outputs = as_columns(target[sample], n_classes)[is_dated[sample]]
        self.date_parts = [
            part
            for part in get_args(_Part)
            if len(np.unique(_PARTS[part](seconds[is_dated]))) > 1
            and not _is_trend(times, outputs, part)
        ]

    def encode_cell(self, cell: Cell) -> float:
        moment = to_datetime(cell, self.spelling)
        return np.nan if moment is None else (moment - _EPOCH).total_seconds()

    def encode(self, series: pl.Series, rows: Rows | None = None) -> Floats:
        if not series.dtype.is_temporal():
            return super().encode(series, rows)
        seconds: Floats = rows_of(series, rows).dt.epoch("us").to_numpy() / 1e6
        return seconds

    @property
    def parts(self) -> Sequence[str]:
        return self.date_parts

    def encode_part(self, part: str, values: Floats, cells: Iterable[Cell]) -> Floats:
        is_missing = np.isnan(values)
        return np.where(is_missing, np.nan, _PARTS[part](np.where(is_missing, 0.0, values)))

    @property
    def is_time(self) -> bool:
        return True

    def usual_range(self) -> tuple[float, float]:
        return self.seen_range or super().usual_range()

    def decode(self, value: float) -> str:
        return (_EPOCH + timedelta(seconds=value)).isoformat()

    def describe_split(self, threshold: float) -> str:
        return f"<= {self.decode(threshold)}"

    def can_describe(self, thresholds: Floats) -> bool:
        return bool(((thresholds >= _FIRST) & (thresholds < _LAST)).all())


def _is_trend(times: Floats, target: Floats, part: str) -> bool:
    """Whether the target moves more from one cycle to the next than it does within one.

    Such a part would stand in for a trend: after a year of rising sales, a tree that has split on
    the month takes next January for the last. target has shape (n_rows, n_outputs).
    """
    if len(np.unique(times)) < 2:
        return False
    season = np.unique(np.floor(_PARTS[part](times)), return_inverse=True)[1]
    cycle, times = _CYCLE_SECONDS[part], times - times.min()
    span = times.max()
    # The first and last stretches, a whole number of cycles apart where the dates allow.
    n_cycles = max(span // cycle - 1, 1)
    length = max(span - n_cycles * cycle, min(cycle, span) * _SHORTEST_STRETCH)
    first, last = target[times <= length], target[times >= span - length]
    change = last.mean(axis=0) - first.mean(axis=0)

    residuals = target - times[:, None] * change / (span - length)
    means = np.array([residuals[season == each].mean(axis=0) for each in range(season.max() + 1)])
    seasonal = means[season].var(axis=0).sum()
    by_chance = (residuals - means[season]).var(axis=0).sum() * (1 / len(first) + 1 / len(last))
    least = max(seasonal, _MIN_CHANGE**2 * target.var(axis=0).sum(), 9 * by_chance / n_cycles**2)
    return bool(((change / n_cycles) ** 2).sum() > least)
