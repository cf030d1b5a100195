"""Read durations such as 26:30 as seconds."""

import re

import polars as pl

from stumpwork.reading.cells import UnreadableError

# A column of durations has one of these as its unit, which says what 26:30 means there.
HOURS, MINUTES, BOTH = UNITS = ("h:mm", "m:ss", "h:mm:ss")

_DURATION = r"^-?[0-9]{1,6}(:[0-5][0-9]){1,2}(\.[0-9]+)?$"
is_duration = re.compile(_DURATION).match


def unit_of(cells: pl.Series) -> str | None:
    """Return the cells' unit. None if they are not durations, or could all be times of day."""
    if not cells.str.contains(_DURATION).all():
        return None
    short = cells.filter(cells.str.count_matches(":") == 1)
    has_fractions = short.str.contains(".", literal=True).any()
    firsts, rests = (cells.str.extract(r"^(-?\d+):(\d+)", at).cast(pl.Int64) for at in (1, 2))
    are_ratios = (firsts + rests == 100).all()
    if are_ratios or (firsts.is_between(0, 24).all() and not has_fractions):
        return None
    if not len(short):
        return BOTH
    is_padded = short.str.contains("^[0-5][0-9]:").all() and (firsts < 10).any()
    return MINUTES if has_fractions or is_padded or len(short) < cells.count() else HOURS


def to_seconds(text: str, unit: str | None) -> float:
    parts = [*map(float, text.removeprefix("-").split(":"))]
    if len(parts) == 2 and "." not in text and unit != MINUTES:
        if unit != HOURS:
            raise UnreadableError("could be hours or minutes, and needs to be written as h:mm:ss")
        parts.append(0)
    seconds = sum(part * 60.0**power for power, part in enumerate(reversed(parts)))
    return -seconds if text.startswith("-") else seconds
