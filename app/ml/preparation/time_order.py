"""Find the column that puts a table's rows in order of time, whether it holds dates or numbers."""

import re

import numpy as np
import polars as pl

from app.ml.arrays import Array, Rows
from app.reading.table import Column, Table

_MIN_DISTINCT_TIMES = 10
_ORDERLINESS = 0.9
_SAMPLED_ROWS = 1_000

_MOMENTS = {"date", "datetime", "timestamp", "ts", "epoch", "unix", "unixtime", "utc", "mjd"}
_MOMENTS |= {"datum", "zeitstempel", "fecha", "horodatage", "created", "updated"}
# These name a moment only by themselves: `day` and `week_number` do, `lead_time` does not.
_PERIODS = {"t", "time", "hour", "day", "week", "month", "quarter", "year", "period", "step", "dt"}
_PERIODS |= {"zeit", "tag", "woche", "monat", "jahr", "dia", "día", "mes", "año", "jour", "année"}
_COUNTERS = {"id", "idx", "index", "no", "num", "number", "key", "stamp", "elapsed", "s", "ms"}

_YEARS = 1900, 2100
_UNIX_SECONDS = 6e8, 2.6e9  # from 1989 to 2052
_NEW_YEAR = "00000101000000"


def time_column(table: Table, rows: Rows, never: set[str | None]) -> str | None:
    """The first column of times that the rows follow, up or down, a few strays aside."""
    for column in sorted(table.columns, key=lambda each: each.type != "datetime"):
        may_be = column.type in ("datetime", "number") and column.name not in never
        if may_be and column.n_distinct >= _MIN_DISTINCT_TIMES:
            series = table.series(column.name)
            # The start of a long column is enough to rule out nearly all of them.
            if not _is_in_order(series.head(_SAMPLED_ROWS).drop_nulls(), 0.5):
                continue
            times = series.gather(rows).drop_nulls()
            if (
                len(times) >= _ORDERLINESS * len(rows)
                and _is_in_order(times, _ORDERLINESS)
                and is_time(column, times)
                and times.n_unique() >= _MIN_DISTINCT_TIMES
            ):
                return column.name
    return None


def is_time(column: Column, series: pl.Series) -> bool:
    """Whether it holds dates, or numbers that are times by their name or by their form."""
    if column.type != "number":
        return column.type == "datetime"
    words = set(re.findall(r"[^\W\d_]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", column.name).lower()))
    if words & _MOMENTS or (words & _PERIODS and words <= _PERIODS | _COUNTERS):
        return True
    numbers = series.gather_every(len(series) // _SAMPLED_ROWS + 1).drop_nulls()
    if numbers.is_empty() or ("id" in words and not words & _PERIODS):
        return False
    values = numbers.cast(pl.Float64).to_numpy()
    is_whole = bool((values == np.floor(values)).all())
    if _are_within(values, *_YEARS):
        return is_whole or bool(words & _PERIODS)
    in_seconds = (values / per_second for per_second in (1, 1e3, 1e6, 1e9))
    return any(_are_within(each, *_UNIX_SECONDS) for each in in_seconds) or (
        is_whole and _are_dates_in_digits(values)
    )


def _is_in_order(times: pl.Series, share: float) -> bool:
    values = times.to_physical().to_numpy()
    later, earlier = values[1:], values[:-1]
    rises, falls = np.count_nonzero(later > earlier), np.count_nonzero(later < earlier)
    return bool(abs(rises - falls) >= share * (rises + falls))


def _are_within(values: Array, low: float, high: float) -> bool:
    return bool(((values >= low) & (values < high)).all())


def _are_dates_in_digits(values: Array) -> bool:
    """Such as 202401 or 20240131."""
    for n_digits in (6, 8, 10, 12, 14):
        if _are_within(values / 10 ** (n_digits - 4), *_YEARS):
            digits = pl.Series(values).cast(pl.Int64).cast(pl.String)
            filled = digits + _NEW_YEAR[n_digits:]
            return not filled.str.to_datetime("%Y%m%d%H%M%S", strict=False).has_nulls()
    return False
