"""Parse numbers as people write them, with separators, currencies, units and flags."""

import math
import re
import unicodedata
from typing import NamedTuple

import polars as pl

from stumpwork.reading import durations
from stumpwork.reading.cells import Cell, UnreadableError, clean, is_missing
from stumpwork.reading.table import Mark, Spelling

# 1,234 and 1.234 are each a thousand and more, or a little over one.
AMBIGUOUS = r"^[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}$"
AMBIGUOUS_WITH_UNIT = r"^[^0-9.,]*[1-9][0-9]{0,2}[.,][0-9]{3}([^0-9.,]|$)"
MAX_EXACT = 2**53
# What statistical agencies put after a number, or in place of one: Eurostat's letters, which come
# in this order, a colon or dots for a gap, and marks that point to a footnote. With no space, a
# letter must follow a fraction, since 1080p is a code.
_LETTERS = "b?c?d?e?f?n?p?r?s?u?z?"
FLAG = (
    rf"(^(:|\.\.+|…) ?[@A-Za-z]{{0,3}}| {_LETTERS}|(?P<fraction>[.,][0-9]+)[eprEPR]"
    r"| ?(\*+|[†‡]|\[([A-Za-z]{1,6}|([Nn]ote )?[0-9]{1,2})\]|\([A-Za-z]{1,2}\)))$"
)

_FLAG = re.compile(FLAG)
_PLAIN = re.compile(
    r"[+-]?((\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?|inf|infinity)", re.ASCII | re.IGNORECASE
)
is_float = _PLAIN.fullmatch
is_plain = re.compile(r"-?[0-9]+\.?[0-9]*").fullmatch
is_ambiguous = re.compile(AMBIGUOUS).match
_CURRENCY = r"(?:US|R|A|C|HK|NZ)?[$€£¥₹₩₽₺₪฿₫₴₦]|(?:USD|EUR|GBP|CHF|JPY|CAD|AUD|INR|CNY|SEK|PLN)"
_DECORATED = re.compile(
    rf"(?P<sign>[+-])? ?(?P<before>{_CURRENCY})? ?(?P<inner_sign>[+-])? ?"
    r"(?P<digits>[.,]?[0-9](?:[0-9.,' ]*[0-9])?)(?P<exponent>[eE][+-]?[0-9]+)?(?P<last_sign>-)?"
    rf"(?: ?(?P<after>%|{_CURRENCY}|°[CF]?)| (?P<word>[^\W\d_][\w/.]{{0,9}}))?"
)
# Accountants write zero as a dash. With no currency, it could as well be a gap.
_NOTHING = re.compile(rf"(?:{_CURRENCY}) *-|- *(?:{_CURRENCY})")
# Groups of three; or of two and then three, as in India.
_GROUPED = re.compile(
    r"[1-9]\d{0,2}(?P<by>[.,' ])(?:(?:\d{3}(?P=by))*|(?:\d\d,)+)\d{3}(?:(?P<mark>[.,])\d+)?"
)
_UNGROUPED = re.compile(r"\d*(?:(?P<mark>[.,])\d+)?")
_LOOKALIKES = str.maketrans("\u2212\u2013\u2019", "--'")
_LONGEST = 400


class AmbiguousNumberError(UnreadableError):
    """A comma could mark thousands or decimals."""


class NumberParts(NamedTuple):
    """The parts of a written number."""

    negative: bool
    digits: str  # with its marks
    exponent: str
    unit: str | None
    unit_is_word: bool
    decimal: Mark | None  # what the digits themselves show it to be
    grouped_by: str | None
    ambiguous: bool


def split_number(text: str) -> NumberParts | None:
    """Split text into a number's sign, digits and unit. None if it is not a number."""
    if len(text) > _LONGEST:
        return None
    text = unicodedata.normalize("NFKC", text).translate(_LOOKALIKES)
    if _NOTHING.fullmatch(text):
        text = re.sub(" *- *", "0", text)
    # Accountants put negative amounts in brackets.
    unbracketed = re.sub(r"^([^\d(]*)\((.*)\)$", r"\1\2", text)
    parts = _DECORATED.fullmatch(unbracketed)
    if not parts:
        return None
    signs = "".join(parts[name] or "" for name in ("sign", "inner_sign", "last_sign"))
    signs += "-" * (unbracketed != text)
    digits = parts["digits"]
    grouped = _GROUPED.fullmatch(digits)
    shape = grouped or _UNGROUPED.fullmatch(digits)
    if len(signs) > 1 or not shape or (grouped and grouped["mark"] == grouped["by"]):
        return None
    ambiguous = bool(is_ambiguous(digits))
    grouped_by = grouped["by"] if grouped and not ambiguous else None
    decimal = as_mark(shape["mark"]) or other_mark(as_mark(grouped_by))
    if ambiguous and parts["exponent"]:
        decimal, ambiguous = as_mark(digits[-4]), False
    unit = parts["before"] or parts["after"] or parts["word"]
    if ambiguous and digits[-4] == "," and parts["before"] in ("$", "£", "¥", "₹"):
        decimal, grouped_by, ambiguous = ".", ",", False
    exponent = parts["exponent"] or ""
    return NumberParts(
        signs == "-", digits, exponent, unit, bool(parts["word"]), decimal, grouped_by, ambiguous
    )


def without_flag(text: str) -> str:
    return _FLAG.sub(r"\g<fraction>", text) if len(text) <= _LONGEST else text


def value_of(written: NumberParts, spelling: Spelling) -> float:
    if written.unit_is_word and written.unit != spelling.unit:
        raise UnreadableError("is not a number")
    if written.unit and spelling.unit and written.unit != spelling.unit:
        raise UnreadableError(f"is in {written.unit}, and the column is in {spelling.unit}")
    decimal = written.decimal
    if written.ambiguous:
        mark = written.digits[-4]
        if mark == spelling.thousands or (mark == "," and spelling.decimal == "."):
            decimal = None
        elif mark == "." or spelling.decimal == ",":
            decimal = as_mark(mark)
        else:
            raise AmbiguousNumberError("could be thousands or have a decimal comma")
    whole, _, fraction = written.digits.partition(decimal or "no mark")
    value = float(f"0{re.sub('[^0-9]', '', whole)}.{fraction}{written.exponent}")
    if written.unit == "%" and spelling.percent_as_fraction:
        value = float(f"{value!r}e-2") if "e" not in repr(value) else value / 100
    return -value if written.negative else value


def to_number(cell: Cell, spelling: Spelling) -> float | None:
    """Read one cell as a number. None means that it is missing."""
    number = _to_number(cell, spelling)
    return None if spelling.missing_values and number in missing_numbers(spelling) else number


def takes_plain(spelling: Spelling) -> bool:
    """Whether floats, and text that `is_plain`, can skip `to_number`."""
    return spelling.thousands != "." and not missing_numbers(spelling)


def missing_numbers(spelling: Spelling) -> list[float]:
    """Return the numbers that mean missing, such as -999."""
    return [float(mark) for mark in spelling.missing_values if is_float(mark)]


def _to_number(cell: Cell, spelling: Spelling) -> float | None:
    if isinstance(cell, str):
        text = clean(cell)
        if spelling.flags and not is_missing(text, spelling):
            text = without_flag(text)
        if is_missing(text, spelling):
            return None
        if is_float(text) and not (spelling.thousands == "." and is_ambiguous(text)):
            return float(text)
        if written := split_number(text):
            return value_of(written, spelling)
        return to_seconds(text, spelling)
    if cell is None or cell != cell:
        return None
    if not isinstance(cell, bool):
        try:
            return float(cell)
        except OverflowError:
            return math.inf if cell > 0 else -math.inf
    raise UnreadableError("is not a number")


def to_seconds(text: str, spelling: Spelling) -> float:
    """Read a duration as seconds, if the column holds durations. Otherwise raise."""
    if spelling.unit in durations.UNITS and durations.is_duration(text):
        return durations.to_seconds(text, spelling.unit)
    raise UnreadableError("is not a number")


def are_integers(values: pl.Series) -> bool:
    """Whether floats are all whole, and small enough to be exact."""
    return (values == values.floor()).all() and not (values.abs() > MAX_EXACT).any()


def as_mark(text: str | None) -> Mark | None:
    return "." if text == "." else "," if text == "," else None


def other_mark(mark: Mark | None) -> Mark | None:
    return None if mark is None else "," if mark == "." else "."
