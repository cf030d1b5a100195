"""Tell codes from the numbers and dates that they look like."""

import re

import polars as pl

from stumpwork.reading.numbers import MAX_EXACT

# After the point comes a count, as in 1.9, 1.10 and 1.11, and not a fraction such as .05 or .75.
VERSION = r"^[0-9]+\.[1-4]?[0-9]$"
# Programs write an exponent with a sign or after a point, and people write 1e5.
_LETTER_E = r"^[0-9]+E[0-9]+$|^[0-9]{2,}e[0-9]+$|^[0-9]e[0-9]{3,}$"
_ISO_DAY = r"^[0-9]{4}-[0-9]{2}-[0-9]{2}"
_FIRST_YEAR, _LAST_YEAR, _NO_END = 1600, 2200, 9999
_NANOSECONDS = 6e17, 2.6e18  # from 1989 to 2052
_TIME = re.compile(r"(time|stamp|(\b|_)(ts|ns|at|date|epoch))$", re.IGNORECASE)


def would_lose_digits(name: str, text: pl.Series) -> bool:
    """Whether making numbers of the cells would lose a leading zero or a last digit."""
    is_padded = text.str.contains(r"^0[0-9]").any()
    if is_padded and not text.str.contains(r"^0[0-9]+[.,][0-9]{3,}$").any():
        return True
    long = text.filter(text.str.len_bytes() > 15)
    whole = long.str.extract(r"^([+-]?[0-9]+)(?:\.0+)?$").drop_nulls()
    sizes = [abs(int(cell[:100])) for cell in whole.unique()]
    return max(sizes, default=0) > MAX_EXACT and not _are_nanoseconds(name, sizes)


def _are_nanoseconds(name: str, sizes: list[int]) -> bool:
    """Whether long integers are Unix times and not ids, going by their name or round ends."""
    first, last = _NANOSECONDS
    are_round = len(sizes) > 1 and not any(size % 1_000 for size in sizes)
    return first < min(sizes) and max(sizes) < last and (are_round or bool(_TIME.search(name)))


def number_like(text: pl.Series, pair: list[str]) -> str | None:
    """Find a cell that shows numbers to be codes: 1E5, a phone number, or 1.10 beside 1.1."""
    if pair and text.str.contains(VERSION).all():
        return pair[-1]
    if not text.str.contains("[+eE]").any():
        return None
    if text.str.contains(r"^\+[0-9]{9,}$").all():
        return str(text.drop_nulls()[0])
    lettered = text.filter(text.str.contains(_LETTER_E))
    return lettered[0] if len(lettered) and not text.str.contains("[0-9][.,]|[+-]").any() else None


def equal_decimals(text: pl.Series) -> list[str]:
    """Find two spellings of one decimal, such as 1.1 and 1.10, if there are any."""
    padded = text.filter(text.str.ends_with("0")).unique(maintain_order=True)
    padded = padded.filter(padded.str.contains(r"^[0-9]+\.[0-9]+0$"))
    if not len(padded):
        return []
    shorter = padded.str.head(-1)
    found = shorter.is_in(text.drop_nulls().implode()).arg_true()
    return [shorter[found[0]], padded[found[0]]] if len(found) else []


def date_like(text: pl.Series, moments: pl.Series) -> str | None:
    """Find a cell that shows dates to be codes: 4010-02, or a season such as 2010-11."""
    firsts = text.filter(moments.is_not_null()).arg_unique()
    cells = text.filter(moments.is_not_null()).gather(firsts)
    dated = moments.drop_nulls().gather(firsts)
    years = dated.dt.year()
    if len(cells) > 1 and cells.str.contains(r"^[0-9]{4}[-/][0-9]{2}$").all():
        following_years = (years + 1) % 100
        if (following_years == dated.dt.month()).all():
            return str(cells[0])
    too_early = (years < _FIRST_YEAR) & ~cells.str.contains(_ISO_DAY)
    unlikely = cells.filter(too_early | years.is_between(_LAST_YEAR, _NO_END, "none"))
    # A few may be typos, or stand for "no end".
    return unlikely[0] if len(unlikely) > max(len(cells) / 10, len(cells) > 3) else None
