"""Rules for reading one cell, shared by files, JSON and query strings."""

import unicodedata

import polars as pl

from stumpwork.errors import InvalidInputError, quoted
from stumpwork.reading.table import Spelling

Label = bool | int | float | str
Cell = Label | None
DEFAULT_SPELLING = Spelling()

# Spaces, control characters and invisible marks, which count for nothing at either end of a cell.
BLANKS = (
    "".join(chr(code) for code in range(0x3001) if chr(code).isspace() or code < 27)
    + "\x7f\u200b\u200e\u200f\u2060\ufeff"
)
_SHEET_ERRORS = ("#n/a", "#na", "#div/0!", "#value!", "#ref!", "#num!", "#null!", "#name?")
_NULLS = ("na", "n/a", "n.a.", "<na>", "nan", "-nan", "nat", "null", "none", "nil", "?", ".", "\\n")
# Only among numbers, booleans and dates: in a column of words, NA may be Namibia.
_MISSING_MARKS = frozenset(_NULLS + _SHEET_ERRORS)
# Spreadsheets write true and false in their user's language.
BOOLEANS = dict.fromkeys(("true", "wahr", "vrai", "verdadero", "vero"), True) | dict.fromkeys(
    ("false", "falsch", "faux", "falso"), False
)
# On their own these stay as they are, so that a label such as "Yes" comes back as it was sent.
ANSWERS = (
    BOOLEANS
    | dict.fromkeys(("t", "yes", "y", "1"), True)
    | dict.fromkeys(("f", "no", "n", "0"), False)
)


class UnreadableError(ValueError):
    """A cell cannot be read. The message completes a sentence, as in "is not a number"."""

    def refusal(
        self, row: int, column: str, cell: object, line: str = "", remedy: str = ""
    ) -> InvalidInputError:
        return InvalidInputError(
            "invalid_value",
            f"Row {row}{line and f' ({line})'}, column {quoted(column)}: {quoted(cell)} {self}. "
            f"{remedy or 'Correct it, or leave it empty if it is missing.'}",
            [{"row": row, "column": column}],
        )


def clean(text: str) -> str:
    return unicodedata.normalize("NFC", text).strip(BLANKS)


def cell_text(cell: object) -> str:
    return "" if cell is None else str(cell).strip(BLANKS)


def column_text[Cells: (pl.Series, pl.Expr)](cells: Cells) -> Cells:
    """Apply `cell_text` to a whole column."""
    return cells.cast(pl.String).str.strip_chars(BLANKS).fill_null("")


def folded(text: str) -> str:
    """Normalise letter case, Unicode form and spacing, to compare spellings."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def is_missing(text: str, spelling: Spelling = DEFAULT_SPELLING) -> bool:
    return not text or text.casefold() in _MISSING_MARKS or text in spelling.missing_values


def to_boolean(cell: Cell, spelling: Spelling) -> bool | None:
    text = "" if cell is None else clean(str(cell))
    if is_missing(text, spelling):
        return None
    answer = ANSWERS.get(text.casefold().removesuffix(".0"))
    if answer is None:
        raise UnreadableError("is not true or false")
    return answer


def to_text(cell: object) -> str:
    """Format a value from a typed file as text that cannot be misread."""
    if isinstance(cell, float):
        if cell.is_integer() and abs(cell) < 2**53:
            return str(int(cell))
        return unambiguous(repr(cell))
    return str(cell)


def unambiguous(number: str) -> str:
    """Add a zero after exactly three decimals, or the point could be taken to mark thousands."""
    return number + "0" if number[-4:-3] == "." and number[-3:].isdigit() else number
