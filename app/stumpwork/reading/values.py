"""What a cell looks like on its own, which is all there is to go by in finding a table's edges."""

import re
from typing import Literal

from stumpwork.reading import dates, numbers
from stumpwork.reading.cells import BOOLEANS, is_missing
from stumpwork.reading.table import Spelling

Kind = Literal["number", "date", "boolean", "word"]
COMMENT_MARKS = ("#", "//", "```")
_YEAR = re.compile(r"(19|20)[0-9][0-9]")
_USUAL = Spelling()


def kind_of(text: str) -> Kind | None:
    """None for a missing value."""
    if numbers.is_float(text):
        return "number"
    bare = numbers.without_flag(text)
    if is_missing(text, _USUAL) or not bare:
        return None
    if _YEAR.fullmatch(bare):
        return "word"  # as in a header's "2026 (p)"
    if written := numbers.take_apart(bare):
        return "word" if written.unit_is_word else "number"
    if text.casefold() in BOOLEANS:
        return "boolean"
    return "date" if dates.readings(text) else "word"


def is_value(text: str) -> bool:
    """Whether a cell is a number, a date or a truth value, which names seldom are."""
    return kind_of(text) not in (None, "word")
