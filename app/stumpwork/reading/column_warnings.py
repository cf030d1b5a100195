"""Warnings about how a column was read: the cause, the line, and the option that settles it."""

import re
from collections.abc import Callable
from datetime import UTC, datetime

import polars as pl

from stumpwork.errors import Notice, listing, quoted
from stumpwork.reading.cells import UnreadableError
from stumpwork.reading.dates import AmbiguousDateError, OtherOrderError
from stumpwork.reading.numbers import FLAG, AmbiguousNumberError
from stumpwork.reading.parsing import Parsed, has_short_year
from stumpwork.reading.sentinels import Sentinels
from stumpwork.reading.table import Table

_LONGEST_MARK = 80
_DATE_NAME = re.compile(r"date|day|time|when|_at$|_on$|datum|fecha", re.IGNORECASE)

# By warning, the option that answers it. A type for its column answers any.
SETTLED_BY = {
    "decimal_guessed": "decimal",
    "mixed_percentages": "percent",
    "letter_case": "letter_case",
    "century_guessed": "two_digit_year_max",
}

Place = Callable[[int], str]


def first_row(text: pl.Series, cell: str) -> int:
    return int((text == cell).arg_true()[0])


def remedy(name: str, cell: str, error: UnreadableError, may_retype: bool = True) -> str:
    retyping = f", or types={name}:category" if may_retype else ""
    if isinstance(error, AmbiguousDateError):
        return f"Set date_order=dmy or date_order=mdy{retyping}."
    if isinstance(error, OtherOrderError):
        return f"Write the column's dates in one order{retyping.replace('or ', 'or set ', 1)}."
    if isinstance(error, AmbiguousNumberError):
        return "Set decimal=. if the comma marks thousands, or else decimal=,"
    mark = f"={cell}" if len(cell) <= _LONGEST_MARK else " to it"
    return f"Correct it, or set missing_values{mark} if it means missing{retyping}."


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
    name: str, text: pl.Series, parsed: Parsed, delimiter: str | None, place: Place
) -> list[Notice]:
    """Warn of numbers that were read in the likelier of two ways."""
    values, spelling, notices = parsed.values, parsed.spelling, []

    def note(code: str, cells: pl.Series, remark: str) -> None:
        for row in cells.arg_true().head(1):
            message = f"In column {quoted(name)}, {quoted(text[row])} on {place(row)} {remark}"
            notices.append(Notice(code=code, message=message))

    looks_european = delimiter == ";" or spelling.unit in ("€", "EUR")
    if looks_european and values.dtype.is_float() and not spelling.decimal:
        remark = "was read with a decimal point. If the point marks thousands, set decimal=,"
        note("decimal_guessed", text.str.contains(r"[0-9]\.[0-9]{3}"), remark)
    if spelling.unit == "%" and not spelling.percent_as_fraction:
        remark = "is among percentages. 12% was read as 12; for 0.12, set percent=fraction."
        note("mixed_percentages", (values != 0) & ~text.str.contains("%"), remark)
    return notices


def about_fractions(table: Table) -> list[Notice]:
    """Warn of fractions in columns that had percent signs. The table needs its sources."""
    notices = []
    for column in table.columns:
        if column.spelling.unit != "%" or column.spelling.percent_as_fraction:
            continue
        sizes, source = table.series(column.name).abs(), table.source(column.name)
        are_fractions = (sizes <= 1).all() and sizes.is_between(0, 1, "none").any()
        if are_fractions and not source.cast(pl.String).str.contains("%").any():
            message = (
                f"Column {quoted(column.name)} had percent signs before, so 0.1 was read as 0.1%. "
                "If it means 10%, send a file that shows it as 10%."
            )
            notices.append(Notice(code="percent_format", message=message))
    return notices


def about_century(name: str, text: pl.Series, parsed: Parsed, place: Place) -> list[Notice]:
    """Warn of two-digit years that were put in the future, or before 1969."""
    years = parsed.values.dt.year()
    unusual = ~years.is_between(1969, datetime.now(UTC).year)
    if not unusual.any() or not len(rows := (unusual & has_short_year(text)).arg_true()):
        return []
    year = years[rows[0]]
    other = year + 100 if year < 1969 else year - 1
    message = (
        f"In column {quoted(name)}, {quoted(text[rows[0]])} on {place(rows[0])} was read as in "
        f"{year}. If the century is wrong, set two_digit_year_max={other} or another last year."
    )
    return [Notice(code="century_guessed", message=message)]


def about_codes(name: str, cell: str, kind: str) -> Notice:
    message = (
        f"Column {quoted(name)} was kept as text, since cells such as {quoted(cell)} look like "
        f"codes. If they are not, set types={name}:{kind}."
    )
    return Notice(code="codes_kept", message=message)


def about_equal_decimals(name: str, pair: list[str]) -> Notice:
    message = (
        f"In column {quoted(name)}, {' and '.join(map(quoted, pair))} were read as one number. "
        f"If they are different codes, set types={name}:category."
    )
    return Notice(code="spellings_merged", message=message)


def about_durations(name: str, unit: str) -> Notice:
    message = (
        f"Column {quoted(name)} was read as durations in {unit}, and holds their seconds. "
        f"If they are codes, set types={name}:category."
    )
    return Notice(code="durations_read", message=message)


def about_flags(name: str, text: pl.Series) -> Notice:
    examples = text.filter(text.str.contains(FLAG)).unique(maintain_order=True).head(3)
    message = (
        f"In column {quoted(name)}, flags were taken off cells such as {listing(examples)}, and "
        f"one with no number is missing. To keep them, set types={name}:category."
    )
    return Notice(code="flags_removed", message=message)


def about_sentinels(name: str, found: Sentinels) -> list[Notice]:
    messages = {
        "sentinel_missing": found.sure
        and f"In column {quoted(name)}, {' and '.join(found.sure)} stood apart from all else, and "
        f"was read as missing. If it is a real value, set types={name}:number.",
        "sentinel_suspected": found.suspect
        and f"In column {quoted(name)}, {found.suspect} stands apart from all else. If it "
        f"stands for a missing value, set missing_values={found.suspect}.",
    }
    return [Notice(code=code, message=message) for code, message in messages.items() if message]


def about_serial_dates(name: str, values: pl.Series) -> list[Notice]:
    if not (values.dtype.is_numeric() and _DATE_NAME.search(name) and values.count()):
        return []
    if not values.cast(pl.Float64).is_between(20_000, 59_999).all():
        return []
    message = (
        f"Column {quoted(name)} was read as numbers, and may be a spreadsheet's count of days. "
        f"If so, set types={name}:datetime."
    )
    return [Notice(code="serial_dates", message=message)]


def about_case(name: str, spellings: list[str], done: str | None) -> Notice:
    outcome = "were merged" if done == "merge" else "look like codes, and were kept apart"
    message = (
        f"In column {quoted(name)}, spellings such as {listing(spellings, 3)} {outcome}. "
        f"Set letter_case={'keep' if done == 'merge' else 'merge'} if that is wrong."
    )
    return Notice(code="letter_case", message=message)
