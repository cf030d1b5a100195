"""Read a column as one type, under the options, and refuse an option that it contradicts."""

import polars as pl

from stumpwork.errors import InvalidInputError, quoted
from stumpwork.reading import dates, doubts, numbers, typed
from stumpwork.reading.context import Context
from stumpwork.reading.table import ColumnType, Spelling
from stumpwork.reading.typed import Attempt


def convert(
    name: str,
    kind: ColumnType,
    text: pl.Series,
    spelling: Spelling,
    context: Context,
    is_new: bool = True,
) -> Attempt:
    if kind == "boolean":
        return typed.read_booleans(text, spelling)
    if kind == "number":
        return _numbers(name, text, spelling, context)
    attempt = _dates(name, text, spelling, context)
    if is_new and not context.options.two_digit_year_max:
        return typed.in_likely_century(text, attempt)
    return attempt


def _dates(name: str, text: pl.Series, spelling: Spelling, context: Context) -> Attempt:
    given = context.options.date_order
    order = given or (spelling.date_order if context.same_cells else None)
    attempt = typed.read_dates(text, spelling, order)
    if attempt.failures and not attempt.spelling.date_order and len(context.date_orders) == 1:
        return typed.read_dates(text, spelling, min(context.date_orders))
    against = [cell for cell, why in attempt.failures.items() if type(why) is dates.OtherOrderError]
    if not given or not against:
        return attempt
    own = typed.read_dates(text, spelling, None)
    if own.failures.keys() & against or len(typed.date_orders(text.drop_nulls())) > 1:
        return attempt  # no one order would do
    if given in context.date_orders:
        return own  # the option is meant for another column
    raise _contradiction(name, text, against[0], "date_order", own.spelling.date_order, context)


def _numbers(name: str, text: pl.Series, spelling: Spelling, context: Context) -> Attempt:
    if spelling.flags:
        text = text.str.replace(numbers.FLAG, "${fraction}").replace("", None)
    decimal = given = context.options.decimal
    if given and (against := typed.against_decimal(text, given)):
        # Unless a cell such as 22.705 is at stake, the option may be meant for other columns.
        is_harmless = not text.str.contains(numbers.AT_STAKE).any()
        if not is_harmless or (context.delimiter and given not in context.possible_decimals):
            raise _contradiction(name, text, against, "decimal", numbers.other_mark(given), context)
        decimal = None
    elif not given and context.same_cells:
        decimal = spelling.decimal
    attempt = typed.read_numbers(text, spelling, decimal)
    if (
        not attempt.spelling.decimal
        and text.str.contains("[0-9][.,][0-9]{3}").any()
        and len(context.decimals) == 1
    ):
        attempt = typed.read_numbers(text, spelling, min(context.decimals))
    attempt.values = without_stand_ins(attempt.values, spelling)
    return attempt


def _contradiction(
    name: str, text: pl.Series, cell: str, option: str, shown: str | None, context: Context
) -> InvalidInputError:
    row = doubts.first_row(text, cell)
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
) -> Attempt | None:
    """The column as numbers, if they are all that is left once flags are taken off."""
    flagged = spelling.model_copy(update={"flags": True})
    attempt = _numbers(name, text, flagged, context)
    return None if attempt.failures or not attempt.values.count() else attempt


def without_stand_ins(values: pl.Series, spelling: Spelling) -> pl.Series:
    if not values.dtype.is_numeric() or not (stand_ins := numbers.stand_ins(spelling)):
        return values
    return values.set(values.cast(pl.Float64).is_in(stand_ins).fill_null(False), None)
