"""Read a column of text as numbers, dates or truth values, each distinct cell once."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

import polars as pl

from stumpwork.reading import dates, numbers
from stumpwork.reading.cells import UnreadableError, is_missing, to_boolean
from stumpwork.reading.table import DateOrder, Mark, Spelling

_WHOLE = r"^[+-]?[0-9]+$"
_DECIMAL_COMMA = r"^[+-]?[0-9]+(,[0-9]+)?$"
_BEYOND_DOUBT = re.compile(r"-?(0|[1-9][0-9]{0,13})(\.[0-9]+)?")
_LONG_YEAR = r"^[^:]*[0-9]{4}"


@dataclass
class Attempt:
    """A column read as one type. Cells that could not be are null, and listed."""

    values: pl.Series
    spelling: Spelling
    failures: dict[str, UnreadableError] = field(default_factory=dict)


def _convert(
    text: pl.Series,
    distinct: Iterable[str],
    dtype: Any,
    spelling: Spelling,
    read: Callable[[str], Any],
) -> Attempt:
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
    old, new = (
        pl.Series(list(values), dtype=pl.String),
        pl.Series(list(values.values()), dtype=dtype),
    )
    converted = (
        text.replace_strict(old, new, default=None, return_dtype=dtype)
        if values
        else text.clear(len(text)).cast(dtype)
    )
    seen = list(dict.fromkeys([*spelling.missing_values, *marks]))
    return Attempt(converted, spelling.model_copy(update={"missing_values": seen}), failures)


def _distinct(text: pl.Series) -> list[str]:
    return text.drop_nulls().unique(maintain_order=True).to_list()


def read_booleans(text: pl.Series, spelling: Spelling) -> Attempt:
    return _convert(
        text, _distinct(text), pl.Boolean, spelling, lambda cell: to_boolean(cell, spelling)
    )


def date_orders(cells: Iterable[str]) -> set[DateOrder]:
    """The orders that a column's dates insist on."""
    return _insisted(map(dates.readings, set(cells)))


def _insisted(readings: Iterable[dates.Readings]) -> set[DateOrder]:
    usual = ([order for order in each if order != "ymd"] for each in readings)
    return {orders[0] for orders in usual if len(orders) == 1 and orders[0]}


def read_dates(text: pl.Series, spelling: Spelling, given: DateOrder | None) -> Attempt:
    """The order is the one given, else the one that the column shows, else that of `spelling`."""
    possible = {cell: dates.readings(cell, spelling.two_digit_year_max) for cell in _distinct(text)}
    shown = _insisted(possible.values())
    order = given or (min(shown) if shown else spelling.date_order)
    if not any(each and None not in each for each in possible.values()):
        order = given

    spelling = spelling.model_copy(update={"date_order": order})
    return _convert(
        text,
        possible,
        pl.Datetime("us"),
        spelling,
        lambda cell: dates.choose(possible[cell], order),
    )


def has_short_year(text: pl.Series) -> pl.Series:
    return ~text.str.contains(_LONG_YEAR)


def in_likely_century(text: pl.Series, attempt: Attempt) -> Attempt:
    """Settle what two-digit years mean, in these dates and in any that a model is sent later."""
    years = attempt.values.dt.year().drop_nulls().unique().to_list()
    year_max = dates.likely_year_max(years, datetime.now(UTC).year)
    spelling = attempt.spelling.model_copy(update={"two_digit_year_max": year_max})
    if all(year_max - 100 < year <= year_max for year in years) or not has_short_year(text).any():
        return Attempt(attempt.values, spelling, attempt.failures)
    return read_dates(text, spelling, spelling.date_order)


def read_plain(cells: list[str | None]) -> Attempt | None:
    """A short column of numbers that leave no doubt, and None for any other.

    This only saves time: a call to polars costs as much as reading a hundred cells here.
    """
    distinct = {cell for cell in cells if cell is not None}
    if not distinct or not all(map(_BEYOND_DOUBT.fullmatch, distinct)):
        return None
    fractions = [cell for cell in distinct if "." in cell]
    if not fractions:
        return Attempt(
            pl.Series([cell and int(cell) for cell in cells], dtype=pl.Int64), Spelling()
        )
    if all(map(numbers.is_either_way, fractions)) or len({*map(float, distinct)}) < len(distinct):
        return None
    values = pl.Series([cell and float(cell) for cell in cells], dtype=pl.Float64)
    return Attempt(values, Spelling(decimal="."))


def decimal_marks(cells: Iterable[str]) -> set[Mark]:
    """The decimal marks that a column's numbers show beyond doubt."""
    written = map(numbers.take_apart, set(cells))
    return {each.decimal for each in written if each and each.decimal}


def against_decimal(text: pl.Series, given: Mark) -> str | None:
    """A cell that can only be read with the other decimal mark."""
    other = numbers.other_mark(given)
    # One mark before three digits settles nothing, and most cells with both end in the given one.
    suspects = text.filter(text.str.contains(f"[{other}][0-9]+[^0-9.,]*$|[{given}].*[{given}]"))
    for cell in _distinct(suspects.filter(~suspects.str.contains(numbers.EITHER_WAY))):
        if (written := numbers.take_apart(cell)) and written.decimal == other:
            return cell
    return None


def read_numbers(text: pl.Series, spelling: Spelling, given: Mark | None) -> Attempt:
    """The decimal mark is the one given, else the one the column shows, else `spelling`'s."""
    plain = text.cast(pl.Float64, strict=False)
    odd = text.filter(plain.is_null()).drop_nulls()
    shows_point = _shows(text.filter(plain.is_not_null()), ".")
    if len(odd) and given != "." and text.str.contains(_DECIMAL_COMMA).all() and _shows(odd, ","):
        values = text.str.replace(",", ".", literal=True).cast(pl.Float64)
        return Attempt(values, spelling.model_copy(update={"decimal": ",", "thousands": None}))

    written = {cell: numbers.take_apart(cell) for cell in _distinct(odd)}
    parts = [each for each in written.values() if each]
    shown: set[Mark] = {each.decimal for each in parts if each.decimal} | (
        {"."} if shows_point else set()
    )
    decimal = given or (spelling.decimal if not shown else shown.pop() if len(shown) == 1 else None)
    thousands = numbers.other_mark(decimal)
    in_doubt = text.str.contains(numbers.EITHER_WAY).fill_null(False) if thousands == "." else None
    if in_doubt is not None:
        written |= {cell: numbers.take_apart(cell) for cell in _distinct(text.filter(in_doubt))}
        plain = plain.set(in_doubt, None)
    is_grouped = any(
        each.grouped_by == thousands or (each.either_way and each.digits[-4] == thousands)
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

    attempt = _convert(text, written, pl.Float64, spelling, read)
    values = plain.fill_nan(None).fill_null(attempt.values) if written else plain.fill_nan(None)
    has_fractions = any(each.decimal and each.decimal in each.digits for each in parts)
    is_whole = not has_fractions and text.filter(plain.is_not_nan()).str.contains(_WHOLE).all()
    if (
        is_whole
        and (values == values.floor()).all()
        and not (values.abs() > numbers.MOST_EXACT).any()
    ):
        values = values.cast(pl.Int64)
    attempt.values = values
    return attempt


def _shows(text: pl.Series, mark: Mark) -> bool:
    with_mark = text.filter(text.str.contains(mark, literal=True))
    return not with_mark.str.contains(numbers.EITHER_WAY).all()
