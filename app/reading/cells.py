"""What one cell means. Files, JSON and query strings are all read by these rules."""

import math
import re
import unicodedata
from datetime import UTC, datetime
from typing import TypeAlias

Label: TypeAlias = bool | int | float | str
Cell: TypeAlias = Label | None

# Only among numbers, booleans and dates: in a column of words, NA may be Namibia.
MISSING_MARKS = frozenset({"na", "n/a", "nan", "null", "none", "?", "#n/a"})
BOOLEANS = {"true": True, "false": False}
_MORE_BOOLEANS = BOOLEANS | {"yes": True, "no": False, "1": True, "0": False}
_NUMBER = re.compile(r"[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|infinity)", re.ASCII | re.IGNORECASE)
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")


def clean(text: str) -> str:
    return unicodedata.normalize("NFC", text).strip()


def is_missing_mark(text: str) -> bool:
    return not text or text.casefold() in MISSING_MARKS


def to_number(cell: Cell) -> float | None:
    """None for a missing value. Raises ValueError if the cell is not a number."""
    if isinstance(cell, str):
        text = cell.strip()
        if _NUMBER.fullmatch(text):
            return float(text)
        if is_missing_mark(text):
            return None
        raise ValueError("a number")
    if isinstance(cell, bool):
        raise ValueError("a number")
    if cell is None or cell != cell:
        return None
    try:
        return float(cell)
    except OverflowError:
        return math.inf if cell > 0 else -math.inf


def to_boolean(cell: Cell) -> bool | None:
    text = "" if cell is None else str(cell).strip().casefold().removesuffix(".0")
    if is_missing_mark(text):
        return None
    if text not in _MORE_BOOLEANS:
        raise ValueError("true or false")
    return _MORE_BOOLEANS[text]


def to_datetime(cell: Cell) -> datetime | None:
    """A time with a zone is moved to UTC; the result never has a zone."""
    text = "" if cell is None else str(cell).strip()
    if is_missing_mark(text):
        return None
    try:
        if not _ISO_DATE.match(text):
            raise ValueError
        moment = datetime.fromisoformat(text)
        return moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment
    except (ValueError, OverflowError):
        raise ValueError("a date such as 2027-01-31") from None
