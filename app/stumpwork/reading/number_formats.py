"""Write a workbook's cell as its CSV export would, but without the rounding.

A format code, such as `0.0%` or `[$€-407] #,##0.00`, is defined in ECMA-376, part 1, 18.8.31.
What changes a cell's meaning is applied: a percent sign, a currency or unit, the padding of a
code, and the clock. What only hides digits is not, so that distinct values stay distinct.
"""

import math
import operator
import re
from dataclasses import dataclass
from datetime import datetime, time, timedelta
from decimal import Decimal
from functools import lru_cache

from stumpwork.reading import durations
from stumpwork.reading.cells import to_text, unambiguous
from stumpwork.reading.numbers import split_number
from stumpwork.reading.table import Column

_LONGEST_CODE = 255  # as in Excel
_TOKEN = re.compile(r'"[^"]*"|[\\_*].|\[[^\]]*\]|general|am/pm|.', re.IGNORECASE)
_CONDITION = re.compile(r"\[([<>]=?|=|<>)(-?\d+\.?\d*)\]")
_COMPARISONS = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "=": operator.eq,
    "<>": operator.ne,
}
_DIGITS = ("0", "#", "?", "general")
_MIDNIGHT = datetime(1899, 12, 31)  # of the day that a time without a date is on


@dataclass(frozen=True)
class Section:
    """The part of a format code between semicolons."""

    condition: tuple[str, float] | None
    # Without quoted text, colours and padding, in lower case: "0.0%" or "[h]:mm".
    symbols: str
    literals: tuple[tuple[str, bool], ...]  # each text, and whether it stands for a digit
    before: str  # a currency or unit that the reader of numbers knows
    after: str
    n_decimals: int
    is_percent: bool
    is_scaled: bool  # shown in thousands or millions
    is_code: bool  # such as 00000 or 000-00-0000
    is_clock: bool

    @property
    def is_duration(self) -> bool:
        """Whether this shows elapsed time, as [h]:mm and mm:ss do, and not a time of day."""
        return self.is_clock and ("[" in self.symbols or "h" not in self.symbols)

    @property
    def unit(self) -> str | None:
        """The unit for the column, if a cell's text alone would not show it."""
        if not self.is_clock:
            written = split_number(f"1{self.after}")
            return written.unit if written and written.unit_is_word and not self.is_code else None
        if "h" not in self.symbols:
            return durations.MINUTES
        return durations.BOTH if "s" in self.symbols else durations.HOURS


def shown(value: object, code: str = "", like: Column | None = None) -> str:
    """Format a cell's value under its format code. A duration becomes its seconds.

    `like` is the model's or earlier dataset's column, whose spelling the text follows.
    """
    if isinstance(value, bool):
        return str(value).upper()
    if like and code and _wants_stored(value, sections(code), like):
        return to_text(value)
    if isinstance(value, timedelta):
        return to_text(value.total_seconds())
    if code and isinstance(value, float | int) and math.isfinite(value):
        return _number(value, sections(code))
    if code and isinstance(value, time | datetime) and sections(code)[0].is_clock:
        return _clock(value, sections(code)[0])
    return to_text(value)


def _wants_stored(value: object, parts: tuple[Section, ...], like: Column) -> bool:
    if like.type != "number":
        return like.type in ("category", "text") and not like.spelling.as_shown
    has_words = _is_boolean_format(parts) or any(each.is_code or each.unit for each in parts)
    return has_words and not like.spelling.unit and isinstance(value, float | int)


def changes_meaning(code: str) -> bool:
    """Whether a format changes a value's meaning, beyond rounding, grouping or spelling a date."""
    return _is_boolean_format(sections(code)) or any(
        each.before or each.after or each.is_scaled or each.is_code or each.is_clock
        for each in sections(code)
    )


@lru_cache(maxsize=2**12)
def sections(code: str) -> tuple[Section, ...]:
    parts: list[list[str]] = [[]]
    for token in _TOKEN.findall(code[:_LONGEST_CODE]):
        if token == ";":
            parts.append([])
        else:
            parts[-1].append(token)
    return tuple(map(_section, parts[:3]))  # a fourth is for text


def _section(tokens: list[str]) -> Section:
    conditions = [(found[1], float(found[2])) for found in map(_CONDITION.match, tokens) if found]
    symbols = "".join(
        token.lower()
        for token in tokens
        if token[0] not in '"\\_*[' or re.fullmatch(r"\[[hms]+\]", token.lower())
    )
    literals = tuple((_literal(token), token.lower() in _DIGITS) for token in tokens)
    digits = [at for at, (_, is_digit) in enumerate(literals) if is_digit]
    first, last = (digits[0], digits[-1]) if digits else (0, len(literals))
    before, inside, after = (
        "".join(text for text, is_digit in part if not is_digit)
        for part in (literals[:first], literals[first:last], literals[last:])
    )
    # As Q1 and ID-7 are, where a currency is marked as one or stands apart.
    is_prefixed = (
        bool(re.search(r"^\w.*(?<! )$", before)) and not after and "[$" not in "".join(tokens)
    )
    before, after = before.strip(" +-(."), after.rstrip(" )-.").lstrip(".)")
    is_percent, is_scaled = "%" in symbols, bool(re.search(r"[0#?],+(?![,0#?])", symbols))
    is_unit = bool(digits) and not is_scaled and split_number(f"{before}1{after}") is not None
    is_code = bool(re.fullmatch(r"[^.,/%a-z]*[0#][^.,/%a-z]*", symbols)) and (
        symbols.count("0") > 1 or bool(inside.strip(" '\u2019")) or (is_prefixed and not is_unit)
    )
    if not is_unit:
        before, after = "", "%" * is_percent
    decimals = re.search(r"\.(0*)", symbols)
    return Section(
        condition=conditions[0] if conditions else None,
        symbols=symbols,
        literals=literals,
        before=before,
        after=after,
        n_decimals=len(decimals[1]) if decimals else 0,
        is_percent=is_percent,
        is_scaled=is_scaled,
        is_code=is_code,
        is_clock=bool(re.search("[hs]", symbols)) and not re.search("[dy]", symbols),
    )


def _literal(token: str) -> str:
    """Return what a token prints. `[$€-407]` is a currency with a locale, and `_)` is padding."""
    if token.startswith("[$"):
        return token[2:-1].partition("-")[0]
    if token[0] in "_*[":
        return ""
    return token.strip('"').removeprefix("\\").replace("\xa0", " ")


def _is_boolean_format(parts: tuple[Section, ...]) -> bool:
    """Whether a format shows one word for 1 and another for 0, as `"Yes";;"No"` does."""
    return len(parts) == 3 and all(_words(each) and not each.symbols for each in parts[::2])


def _words(section: Section) -> str:
    return "".join(text for text, _ in section.literals).strip()


def _number(value: float, parts: tuple[Section, ...]) -> str:
    if value in (0, 1) and _is_boolean_format(parts):
        return _words(parts[0 if value else 2])
    # Sections for negative numbers and zero only restyle them, with brackets or a dash.
    section = next((each for each in parts if _applies(each, value)), parts[0])
    if section.is_code and value == int(value) and 0 <= value < 2**53:
        return _code(int(value), section)
    if not section.before and not section.after:
        return to_text(value)
    # In decimal, since 0.07 * 100 is 7.000000000000001 in binary.
    size = Decimal(repr(abs(value))).scaleb(2 * section.is_percent).normalize()
    n_decimals = max(section.n_decimals, -int(size.as_tuple().exponent))
    digits = unambiguous(f"{size:.{n_decimals}f}")
    return f"{'-' * (value < 0)}{section.before}{digits}{section.after}"


def _applies(section: Section, value: float) -> bool:
    if section.condition is None:
        return True
    comparison, bound = section.condition
    return bool(_COMPARISONS[comparison](value, bound))


def _code(value: int, section: Section) -> str:
    """Format a code such as 000-00, from the right. The first place takes any digits left over."""
    digits, written = str(value).lstrip("0"), []
    n_places = sum(is_digit for _, is_digit in section.literals)
    for text, is_digit in reversed(section.literals):
        if is_digit:
            n_places -= 1
            digits, taken = (digits[:-1], digits[-1:]) if n_places else ("", digits)
            text = taken or "0" * (text == "0")
        written.append(text)
    return "".join(reversed(written))


def _clock(value: time | datetime, section: Section) -> str:
    moment = value if isinstance(value, datetime) else datetime.combine(_MIDNIGHT, value)
    if moment.year > 1900:  # a date that the format hides
        return to_text(value)
    elapsed = moment - _MIDNIGHT
    return shown(elapsed) if section.is_duration else _clock_face(elapsed, section.symbols)


def duration_as_shown(seconds: float, code: str) -> str:
    return _clock_face(timedelta(seconds=seconds), sections(code)[0].symbols)


def _clock_face(elapsed: timedelta, symbols: str) -> str:
    minutes, rest = divmod(elapsed, timedelta(minutes=1))
    text, half = f"{minutes:02}", ""
    if "h" in symbols:
        hour = minutes // 60
        if "am/pm" in symbols and hour < 24:
            hour, half = (hour - 1) % 12 + 1, " PM" if hour >= 12 else " AM"
        text = f"{hour:0{1 + ('hh' in symbols)}}:{minutes % 60:02}"
    if "s" in symbols or rest:
        text += f":{rest.seconds:02}" + f".{rest.microseconds:06}".rstrip("0").rstrip(".")
    return text + half
