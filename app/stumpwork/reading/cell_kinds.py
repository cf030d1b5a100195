"""Classify a single cell as a number, date, boolean or word, to find a table's edges."""

import re
from typing import Literal

from stumpwork.reading import dates, numbers
from stumpwork.reading.cells import BOOLEANS, is_missing

Kind = Literal["number", "date", "boolean", "word"]
COMMENT_MARKS = ("#", "//", "```")
_YEAR = re.compile(r"(19|20)[0-9][0-9]")


def kind_of(text: str) -> Kind | None:
    """Classify a cell. None means that it is missing."""
    if numbers.is_float(text):
        return "number"
    bare = numbers.without_flag(text)
    if is_missing(text) or not bare:
        return None
    if _YEAR.fullmatch(bare):
        return "word"  # as in a header's "2026 (p)"
    if written := numbers.split_number(bare):
        return "word" if written.unit_is_word else "number"
    if text.casefold() in BOOLEANS:
        return "boolean"
    return "date" if dates.readings(text) else "word"


def is_value(text: str) -> bool:
    """Whether a cell is a number, a date or a boolean, which column names seldom are."""
    return kind_of(text) not in (None, "word")
