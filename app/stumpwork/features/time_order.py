"""Find the column that puts a table's rows in order of time, whether it holds dates or numbers."""

import re
from itertools import chain
from typing import NamedTuple

import numpy as np
import polars as pl

from stumpwork.engine.arrays import Array, Rows
from stumpwork.reading.table import Table

_MIN_DISTINCT_TIMES = 10
_MIN_SORTEDNESS = 0.9
_SAMPLED_ROWS = 1_000
_MIN_SORTEDNESS_AT_START = 0.5  # which rules out nearly every column, without a pass over it

_MOMENTS = {"date", "datetime", "timestamp", "ts", "epoch", "unix", "unixtime", "utc", "elapsed"}
_MOMENTS |= {"jd", "mjd", "julian", "datum", "zeitstempel", "fecha", "created", "updated"}
# These name a moment only by themselves: `day` and `week_number` do, `lead_time` does not.
_PERIODS = {"t", "time", "hour", "day", "week", "month", "quarter", "year", "period", "step", "dt"}
_PERIODS |= {"zeit", "tag", "woche", "monat", "jahr", "dia", "día", "mes", "año", "jour", "année"}
_COUNTERS = {"id", "idx", "index", "no", "num", "number", "key", "stamp", "s", "ms", "sec"}
_SPANS = {"to", "since", "until", "per"}  # as in spend_to_date
# Numbers with these names are not when a row came about, however much they look like times.
_OTHERS = {"id", "no", "number", "code", "postcode", "zip", "account", "phone", "birth", "built"}
_OTHERS |= {"price", "amount", "cost", "value", "revenue", "sales", "population", "size", "bytes"}

_YEARS = 1900, 2050
_SERIAL_DAYS = 29_000, 55_000  # as spreadsheets count them, from 1979 to 2050
_UNIX_SECONDS = 6e8, 2.6e9  # from 1989 to 2052
_YEAR_AND_PERIOD = r"^((?:19|20)\d\d)\W?[QWMqwm](\d\d?)$"
_NEW_YEAR = "00000101000000"


class Timeline(NamedTuple):
    column: str
    times: pl.Series  # by row, with gaps


def find_timeline(table: Table, rows: Rows, never: set[str | None]) -> Timeline | None:
    """The first column of times that the rows follow, up or down, a few strays aside."""
    columns = [each for each in table.columns if each.name not in never and each.n_distinct > 1]
    for column in sorted(columns, key=lambda each: each.type != "datetime"):
        series = table.series(column.name)
        start = _as_times(series.head(_SAMPLED_ROWS)).drop_nulls()
        is_other = column.type == "boolean" or (series.dtype == pl.String and start.is_empty())
        if is_other or not _is_monotonic(start, _MIN_SORTEDNESS_AT_START):
            continue
        times = _as_times(series.gather(rows))
        if not (
            _is_ordered(times) if series.dtype == pl.String else is_timeline(column.name, times)
        ):
            continue
        # A few years may be divided further by a column of months or weeks.
        periods = (c for c in columns if c.type == "number" and _words(c.name) & _PERIODS)
        finer = (1e3 * times + table.series(each.name).gather(rows) for each in periods)
        for each in chain([times], finer if column.type == "number" else ()):
            if each.drop_nulls().n_unique() >= _MIN_DISTINCT_TIMES and _is_ordered(each):
                return Timeline(column.name, each)
    return None


def is_timeline(name: str, series: pl.Series) -> bool:
    """Whether it is in order, and holds dates or numbers that stand for them."""
    start = series.head(_SAMPLED_ROWS).drop_nulls()
    if not _is_monotonic(start, _MIN_SORTEDNESS_AT_START) or not _is_ordered(series):
        return False
    return series.dtype.is_temporal() or _are_times(name, series)


def _are_times(name: str, series: pl.Series) -> bool:
    """Whether numbers stand for times, judged by the column's name or by their form."""
    words = _words(name)
    is_period = words & _PERIODS and words <= _PERIODS | _COUNTERS
    if is_period or (words & _MOMENTS and not words & _SPANS):
        return True
    numbers = series.gather_every(len(series) // _SAMPLED_ROWS + 1).drop_nulls()
    if numbers.is_empty() or words & _OTHERS:
        return False
    values = numbers.cast(pl.Float64).to_numpy()
    low, high = float(values.min()), float(values.max())

    def are_within(ends: tuple[float, float], unit: float) -> bool:
        return ends[0] * unit <= low and high < ends[1] * unit

    if are_within(_YEARS, 1) or any(are_within(_UNIX_SECONDS, 1e3**each) for each in range(4)):
        return True
    if are_within(_SERIAL_DAYS, 1):
        return bool(words & (_PERIODS | {"at", "on", "serial"}))
    n_digits = next((each for each in (2, 3, 4, 6, 8, 10) if are_within(_YEARS, 10**each)), 0)
    return bool(n_digits and (values == np.floor(values)).all() and _are_dates(values, n_digits))


def _words(name: str) -> set[str]:
    return {*re.findall(r"[^\W\d_]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", name).lower())}


def _as_times(series: pl.Series) -> pl.Series:
    """Text such as 2024-W07 or 2024Q1 becomes a number in time order, and other text null."""
    if series.dtype != pl.String:
        return series
    year, period = (series.str.extract(_YEAR_AND_PERIOD, each).cast(pl.Int64) for each in (1, 2))
    return year * 100 + period


def _is_ordered(times: pl.Series) -> bool:
    """Whether nearly every row has a time, and those times are nearly in order."""
    known = times.drop_nulls()
    return len(known) >= _MIN_SORTEDNESS * len(times) and _is_monotonic(known, _MIN_SORTEDNESS)


def _is_monotonic(times: pl.Series, share: float) -> bool:
    """Whether rises outnumber falls, or the reverse, by this share of all changes."""
    values = times.to_physical().to_numpy()
    later, earlier = values[1:], values[:-1]
    rises, falls = np.count_nonzero(later > earlier), np.count_nonzero(later < earlier)
    return bool(abs(rises - falls) >= share * (rises + falls))


def _are_dates(values: Array, n_digits: int) -> bool:
    """Whether the n_digits after each year are a valid week, day of the year, or month and day."""
    if n_digits < 4:
        period = values % 10**n_digits
        return bool(period.min() >= 1 and period.max() <= (53 if n_digits == 2 else 366))
    digits = pl.Series(values).cast(pl.Int64).cast(pl.String) + _NEW_YEAR[4 + n_digits :]
    return not digits.str.to_datetime("%Y%m%d%H%M%S", strict=False).has_nulls()
