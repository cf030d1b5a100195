"""Convert a column to one type under the options, and refuse an option that it contradicts."""

import polars as pl

from stumpwork.errors import InvalidInputError, quoted
from stumpwork.reading import column_warnings, dates, numbers, parsing
from stumpwork.reading.context import Context
from stumpwork.reading.parsing import Parsed
from stumpwork.reading.table import ColumnType, Spelling


def convert(
    name: str,
    kind: ColumnType,
    text: pl.Series,
    spelling: Spelling,
    context: Context,
    is_new: bool = True,
) -> Parsed:
    if kind == "boolean":
        return parsing.read_booleans(text, spelling)
    if kind == "number":
        return _numbers(name, text, spelling, context)
    parsed = _dates(name, text, spelling, context)
    if is_new and not context.options.two_digit_year_max:
        return parsing.with_likely_century(text, parsed)
    return parsed


def _dates(name: str, text: pl.Series, spelling: Spelling, context: Context) -> Parsed:
    given = context.options.date_order
    order = given or (spelling.date_order if context.same_cells else None)
    parsed = parsing.read_dates(text, spelling, order)
    if parsed.failures and not parsed.spelling.date_order and len(context.date_orders) == 1:
        return parsing.read_dates(text, spelling, min(context.date_orders))
    against = [cell for cell, why in parsed.failures.items() if type(why) is dates.OtherOrderError]
    if not given or not against:
        return parsed
    own = parsing.read_dates(text, spelling, None)
    if own.failures.keys() & against or len(parsing.date_orders(text.drop_nulls())) > 1:
        return parsed  # no one order would do
    if given in context.date_orders:
        return own  # the option is meant for another column
    raise _contradiction(name, text, against[0], "date_order", own.spelling.date_order, context)


def _numbers(name: str, text: pl.Series, spelling: Spelling, context: Context) -> Parsed:
    if spelling.flags:
        text = text.str.replace(numbers.FLAG, "${fraction}").replace("", None)
    decimal = given = context.options.decimal
    if given and (against := parsing.find_other_decimal(text, given)):
        # Unless a cell such as 22.705 depends on it, the option may be meant for other columns.
        is_harmless = not text.str.contains(numbers.AMBIGUOUS_WITH_UNIT).any()
        if not is_harmless or (context.delimiter and given not in context.possible_decimals):
            raise _contradiction(name, text, against, "decimal", numbers.other_mark(given), context)
        decimal = None
    elif not given and context.same_cells:
        decimal = spelling.decimal
    parsed = parsing.read_numbers(text, spelling, decimal)
    is_open = not parsed.spelling.decimal and text.str.contains("[0-9][.,][0-9]{3}").any()
    if is_open and len(context.decimals) == 1:
        parsed = parsing.read_numbers(text, spelling, min(context.decimals))
    parsed.values = mask_missing(parsed.values, spelling)
    return parsed


def _contradiction(
    name: str, text: pl.Series, cell: str, option: str, shown: str | None, context: Context
) -> InvalidInputError:
    row = column_warnings.first_row(text, cell)
    retyping = "" if context.to_predict else f", or set types={name}:category"
    return InvalidInputError(
        "option_contradicted",
        f"Column {quoted(name)} has {quoted(cell)} on {context.place(row)}, which shows that its "
        f"{option} is {shown!r} and not {getattr(context.options, option)!r}. "
        f"Leave {option} out{retyping}.",
        [{"row": context.first_row + row, "column": name}],
    )


def without_flags(
    name: str, text: pl.Series, spelling: Spelling, context: Context
) -> Parsed | None:
    """Parse a column as numbers with their flags removed. None if any cell still fails."""
    flagged = spelling.model_copy(update={"flags": True})
    parsed = _numbers(name, text, flagged, context)
    return None if parsed.failures or not parsed.values.count() else parsed


def mask_missing(values: pl.Series, spelling: Spelling) -> pl.Series:
    if not values.dtype.is_numeric() or not (missing := numbers.missing_numbers(spelling)):
        return values
    return values.set(values.cast(pl.Float64).is_in(missing).fill_null(False), None)
