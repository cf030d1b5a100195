"""Say what was doubtful about a column: the cause, the line, and the option that settles it."""

import re
from collections.abc import Callable

import polars as pl

from app.errors import Notice, listing, quoted
from app.reading.cells import UnreadableError
from app.reading.dates import AmbiguousDateError
from app.reading.numbers import AmbiguousNumberError
from app.reading.typed import Attempt

_DATE_NAME = re.compile(r"date|day|time|when|_at$|_on$|datum|fecha", re.IGNORECASE)

Place = Callable[[int], str]


def first_row(text: pl.Series, cell: str) -> int:
    return int((text == cell).arg_true()[0])


def remedy(name: str, cell: str, error: UnreadableError, may_retype: bool = True) -> str:
    if isinstance(error, AmbiguousDateError):
        return "Set date_order=dmy or date_order=mdy."
    if isinstance(error, AmbiguousNumberError):
        return "Set decimal=. if the comma marks thousands, or else decimal=,"
    retyping = f", or types={name[:80]}:category" if may_retype else ""
    return f"Correct it, or set missing_values={cell[:40]} if it means missing{retyping}."


def kept_as_text(
    name: str, text: pl.Series, failures: dict[str, UnreadableError], place: Place
) -> Notice:
    cell, *others = failures
    more = f" Other such cells hold {listing(others, 4)}." if others else ""
    message = (
        f"Column {quoted(name)} was kept as text: {quoted(cell)} on {place(first_row(text, cell))} "
        f"{failures[cell]}.{more} {remedy(name, cell, failures[cell])}"
    )
    return Notice(code="ambiguous_column", message=message)


def about_numbers(
    name: str, text: pl.Series, attempt: Attempt, semicolons: bool, place: Place
) -> list[Notice]:
    """For numbers that were read in the likelier of two ways."""
    values, spelling, notices = attempt.values, attempt.spelling, []

    def note(code: str, cells: pl.Series, doubt: str) -> None:
        for row in cells.arg_true().head(1):
            message = f"In column {quoted(name)}, {quoted(text[row])} on {place(row)} {doubt}"
            notices.append(Notice(code=code, message=message))

    if (
        (semicolons or spelling.unit in ("€", "EUR"))
        and values.dtype.is_float()
        and not spelling.decimal
    ):
        doubt = "was read with a decimal point. If the point marks thousands, set decimal=,"
        note("decimal_guessed", text.str.contains(r"[0-9]\.[0-9]{3}"), doubt)
    if spelling.unit == "%" and not spelling.percent_as_fraction:
        doubt = "is among percentages. 12% was read as 12; for 0.12, set percent=fraction."
        note("mixed_percentages", (values != 0) & ~text.str.contains("%"), doubt)
    return notices


def about_serial_dates(name: str, values: pl.Series) -> list[Notice]:
    if not (values.dtype.is_numeric() and _DATE_NAME.search(name) and values.count()):
        return []
    if not values.cast(pl.Float64).is_between(20_000, 59_999).all():
        return []
    message = (
        f"Column {quoted(name)} was read as numbers, and may be a spreadsheet's count of days. "
        f"If so, set types={name[:80]}:datetime."
    )
    return [Notice(code="serial_dates", message=message)]


def about_case(name: str, spellings: list[str], done: str | None) -> Notice:
    outcome = "were merged" if done == "merge" else "look like codes, and were kept apart"
    message = (
        f"In column {quoted(name)}, spellings such as {listing(spellings, 3)} {outcome}. "
        f"Set letter_case={'keep' if done == 'merge' else 'merge'} if that is wrong."
    )
    return Notice(code="letter_case", message=message)
