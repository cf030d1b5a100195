"""Parse a column of text as numbers, dates or booleans, each distinct cell once."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial
from typing import Any

import polars as pl

from stumpwork.reading import dates, numbers
from stumpwork.reading.cells import UnreadableError, is_missing, to_boolean
from stumpwork.reading.table import DateOrder, Mark, Spelling

DATETIME = pl.Datetime("us")
_WHOLE = r"^[+-]?[0-9]+$"
_DECIMAL_COMMA = r"^[+-]?[0-9]+(,[0-9]+)?$"
_UNAMBIGUOUS = re.compile(r"-?(0|[1-9][0-9]{0,13})(\.[0-9]+)?")
_LONG_YEAR = r"^[^:]*[0-9]{4}"


@dataclass
class Parsed:
    """A column parsed as one type. Cells that failed are null, and listed in `failures`."""

    values: pl.Series
    spelling: Spelling
    failures: dict[str, UnreadableError] = field(default_factory=dict)


def _convert(
    text: pl.Series,
    distinct: Iterable[str],
    dtype: Any,
    spelling: Spelling,
    read: Callable[[str], Any],
) -> Parsed:
    values: dict[str, Any] = {}
    failures: dict[str, UnreadableError] = {}
    marks = []
    for cell in distinct:
        if is_missing(cell, spelling):
            marks.append(cell)
            continue
        try:
            values[cell] = read(cell)
        except UnreadableError as error:
            failures[cell] = error.with_traceback(None)
    old = pl.Series(list(values), dtype=pl.String)
    new = pl.Series(list(values.values()), dtype=dtype)
    converted = (
        text.replace_strict(old, new, default=None, return_dtype=dtype)
        if values
        else text.clear(len(text)).cast(dtype)
    )
    seen = list(dict.fromkeys([*spelling.missing_values, *marks]))
    return Parsed(converted, spelling.model_copy(update={"missing_values": seen}), failures)


def _distinct(text: pl.Series) -> list[str]:
    return text.drop_nulls().unique(maintain_order=True).to_list()


def read_booleans(text: pl.Series, spelling: Spelling) -> Parsed:
    read = partial(to_boolean, spelling=spelling)
    return _convert(text, _distinct(text), pl.Boolean, spelling, read)


def date_orders(cells: Iterable[str]) -> set[DateOrder]:
    """Return the orders of day and month that some of these dates require."""
    return _required_orders(map(dates.readings, set(cells)))


def _required_orders(readings: Iterable[dates.Readings]) -> set[DateOrder]:
    usual = ([order for order in each if order != "ymd"] for each in readings)
    return {orders[0] for orders in usual if len(orders) == 1 and orders[0]}


def read_dates(text: pl.Series, spelling: Spelling, given: DateOrder | None) -> Parsed:
    """Parse dates in the order given, else the one that the column shows, else `spelling`'s."""
    possible = {cell: dates.readings(cell, spelling.two_digit_year_max) for cell in _distinct(text)}
    shown = _required_orders(possible.values())
    order = given or (min(shown) if shown else spelling.date_order)
    if not any(each and None not in each for each in possible.values()):
        order = given

    spelling = spelling.model_copy(update={"date_order": order})
    return _convert(
        text, possible, DATETIME, spelling, lambda cell: dates.choose(possible[cell], order)
    )


def has_short_year(text: pl.Series) -> pl.Series:
    return ~text.str.contains(_LONG_YEAR)


def with_likely_century(text: pl.Series, parsed: Parsed) -> Parsed:
    """Choose the century of two-digit years, for these dates and any that a model gets later."""
    years = parsed.values.dt.year().drop_nulls().unique().to_list()
    year_max = dates.likely_year_max(years, datetime.now(UTC).year)
    spelling = parsed.spelling.model_copy(update={"two_digit_year_max": year_max})
    if all(year_max - 100 < year <= year_max for year in years) or not has_short_year(text).any():
        return Parsed(parsed.values, spelling, parsed.failures)
    return read_dates(text, spelling, spelling.date_order)


def read_plain(cells: list[str | None]) -> Parsed | None:
    """Parse a short column of unambiguous numbers. Return None for any other column.

    This only saves time: a call to polars costs as much as reading a hundred cells here.
    """
    distinct = {cell for cell in cells if cell is not None}
    if not distinct or not all(map(_UNAMBIGUOUS.fullmatch, distinct)):
        return None
    fractions = [cell for cell in distinct if "." in cell]
    if not fractions:
        return Parsed(pl.Series([cell and int(cell) for cell in cells], dtype=pl.Int64), Spelling())
    if all(map(numbers.is_ambiguous, fractions)) or len({*map(float, distinct)}) < len(distinct):
        return None
    values = pl.Series([cell and float(cell) for cell in cells], dtype=pl.Float64)
    return Parsed(values, Spelling(decimal="."))


def decimal_marks(cells: Iterable[str]) -> set[Mark]:
    """Return the decimal marks that some of these numbers require."""
    written = map(numbers.split_number, set(cells))
    return {each.decimal for each in written if each and each.decimal}


def find_other_decimal(text: pl.Series, given: Mark) -> str | None:
    """Find a cell that can only be read with the other decimal mark."""
    other = numbers.other_mark(given)
    # One mark before three digits settles nothing, and most cells with both end in the given one.
    suspects = text.filter(text.str.contains(f"[{other}][0-9]+[^0-9.,]*$|[{given}].*[{given}]"))
    for cell in _distinct(suspects.filter(~suspects.str.contains(numbers.AMBIGUOUS))):
        if (written := numbers.split_number(cell)) and written.decimal == other:
            return cell
    return None


def read_numbers(text: pl.Series, spelling: Spelling, given: Mark | None) -> Parsed:
    """Parse numbers with the mark given, else the one that the column shows, else `spelling`'s."""
    plain = text.cast(pl.Float64, strict=False)
    odd = text.filter(plain.is_null()).drop_nulls()
    shows_point = _shows(text.filter(plain.is_not_null()), ".")
    if len(odd) and given != "." and text.str.contains(_DECIMAL_COMMA).all() and _shows(odd, ","):
        values = text.str.replace(",", ".", literal=True).cast(pl.Float64)
        return Parsed(values, spelling.model_copy(update={"decimal": ",", "thousands": None}))

    written = {cell: numbers.split_number(cell) for cell in _distinct(odd)}
    parts = [each for each in written.values() if each]
    shown: set[Mark] = {each.decimal for each in parts if each.decimal}
    if shows_point:
        shown.add(".")
    decimal = given or (spelling.decimal if not shown else shown.pop() if len(shown) == 1 else None)
    thousands = numbers.other_mark(decimal)
    ambiguous = text.str.contains(numbers.AMBIGUOUS).fill_null(False) if thousands == "." else None
    if ambiguous is not None:
        written |= {cell: numbers.split_number(cell) for cell in _distinct(text.filter(ambiguous))}
        plain = plain.set(ambiguous, None)
    is_grouped = any(
        each.grouped_by == thousands or (each.ambiguous and each.digits[-4] == thousands)
        for each in written.values()
        if each
    )
    units = [each.unit for each in parts if each.unit]
    # A word is only a unit if every number has it.
    is_unit = bool(units) and (
        not any(each.unit_is_word for each in parts)
        or (len(units) == len(parts) and not plain.count())
    )
    update = {
        "decimal": decimal,
        "thousands": thousands if is_grouped else None,
        "unit": spelling.unit or (units[0] if is_unit else None),
    }
    spelling = spelling.model_copy(update=update)

    def read(cell: str) -> float:
        parts = written[cell]
        return numbers.value_of(parts, spelling) if parts else numbers.to_seconds(cell, spelling)

    parsed = _convert(text, written, pl.Float64, spelling, read)
    values = plain.fill_nan(None).fill_null(parsed.values) if written else plain.fill_nan(None)
    has_fractions = any(each.decimal and each.decimal in each.digits for each in parts)
    is_whole = not has_fractions and text.filter(plain.is_not_nan()).str.contains(_WHOLE).all()
    parsed.values = values.cast(pl.Int64) if is_whole and numbers.are_integers(values) else values
    return parsed


def _shows(text: pl.Series, mark: Mark) -> bool:
    with_mark = text.filter(text.str.contains(mark, literal=True))
    return not with_mark.str.contains(numbers.AMBIGUOUS).all()
