"""Parse dates and times as people write them. A time with a zone is converted to UTC."""

import re
from collections.abc import Collection
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from stumpwork.reading.cells import Cell, UnreadableError, clean, is_missing
from stumpwork.reading.table import DateOrder, Spelling

_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {"sept": 9} | {
    name: number for number, month in enumerate(_MONTHS.split(), 1) for name in (month, month[:3])
}
# Hours from UTC. Names that several regions use, such as IST and CST, are left out.
_ZONES = {"z": 0, "utc": 0, "gmt": 0, "bst": 1, "cet": 1, "cest": 2, "eet": 2, "eest": 3, "jst": 9}
_ZONES |= {"est": -5, "edt": -4, "cdt": -5, "mst": -7, "mdt": -6, "pst": -8, "pdt": -7}
_MOMENT = re.compile(
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?(?P<date>.+?)"
    r"(?:(?:t|,? (?:at )?)(?P<hour>\d\d?):(?P<minute>\d\d)"
    r"(?::(?P<second>\d\d)(?:[.,](?P<fraction>\d+))?)?"
    r" ?(?P<half>am|pm)? ?(?P<zone>[a-z]{1,4})?"
    r" ?(?:(?P<sign>[+-])(?P<hours>\d\d?):?(?P<minutes>\d\d)?)?)?",
    re.ASCII,
)
_YEAR_FIRST = re.compile(r"(\d{4})([-/.]?)(\d\d?)\2(\d\d?)|(\d{4})[-/](0[1-9]|1[0-2])", re.ASCII)
# A short year after points needs padded numbers, or 1.2.10 would be a date.
_NUMERIC = re.compile(r"(?=\d\d\.\d\d|.*\d{4}|[^.]*$)(\d\d?)([-/.])(\d\d?)\2(\d{4}|\d\d)", re.ASCII)
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th|\.)?"
_MONTH = r"(?P<month>[a-z]+)\.?"
_YEAR = r"(?P<year>\d{4}|\d\d)"
_NAMED = [
    re.compile(pattern, re.ASCII)
    for pattern in (f"{_DAY}[-/ ]?{_MONTH},?[-/ ]?{_YEAR}", f"{_MONTH} {_DAY},? {_YEAR}")
]
_ISO = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d:\d\d)?)?", re.ASCII)
# A spreadsheet's count of days, from 1927 to 2064.
_SERIAL = re.compile(r"[1-5]\d{4}(\.\d+)?", re.ASCII)
_SERIAL_START = datetime(1899, 12, 30)
_POSIX_YEAR_MAX = 2068
# The last two-digit year may be up to _REACH from now, to keep _MARGIN clear of a column's years.
_REACH, _MARGIN = 20, 10
_LONGEST = 60

Readings = dict[DateOrder | None, datetime]


class AmbiguousDateError(UnreadableError):
    """A date could have the day or the month first."""


class OtherOrderError(UnreadableError):
    """A date does not fit its column's order of day and month."""


def readings(text: str, year_max: int = _POSIX_YEAR_MAX) -> Readings:
    """Return a text's possible times by date order, under None if the order does not matter."""
    try:
        if _ISO.fullmatch(text):
            moment = datetime.fromisoformat(text)
            return {None: moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment}
        if _SERIAL.fullmatch(text):
            return {None: _SERIAL_START + timedelta(seconds=round(float(text) * 86_400))}
        parts = len(text) <= _LONGEST and _MOMENT.fullmatch(" ".join(text.casefold().split()))
        if not parts:
            return {}
        time = _time_of_day(parts)
        return {order: day + time for order, day in _days(parts["date"], year_max).items()}
    except ValueError, KeyError, OverflowError:
        return {}


def choose(possible: Readings, order: DateOrder | None) -> datetime:
    if order in possible:
        return possible[order]
    # Year first with a short year is rare enough to need asking for.
    usual = {moment for its_order, moment in possible.items() if its_order != "ymd"}
    if not usual:
        raise UnreadableError("is not a date such as 2027-01-31")
    if order and None not in possible:
        raise OtherOrderError(f"does not fit the order {order}")
    if len(usual) > 1:
        raise AmbiguousDateError("could have the day or the month first")
    return usual.pop()


def to_datetime(cell: Cell, spelling: Spelling) -> datetime | None:
    text = "" if cell is None else clean(str(cell))
    if is_missing(text, spelling):
        return None
    return choose(readings(text, spelling.two_digit_year_max), spelling.date_order)


def likely_year_max(years: Collection[int], this_year: int) -> int:
    """Choose the last year that two digits can mean: this one, unless it splits `years`."""

    def clearance(last: int) -> int:
        distances = (min((last - year) % 100, (year - last - 1) % 100) for year in years)
        return min([_MARGIN, *distances])

    later, earlier = range(this_year, this_year + _REACH + 1), range(this_year - _REACH, this_year)
    return max([*later, *reversed(earlier)], key=clearance)


def _time_of_day(parts: re.Match[str]) -> timedelta:
    hour, minute, second = (int(parts[name] or 0) for name in ("hour", "minute", "second"))
    if hour > (12 if parts["half"] else 23) or minute > 59 or second > 59:
        raise ValueError
    if parts["half"]:
        hour = hour % 12 + 12 * (parts["half"] == "pm")
    offset = timedelta(hours=_ZONES[parts["zone"] or "utc"] if not parts["sign"] else 0)
    if parts["sign"]:
        offset = timedelta(hours=int(parts["hours"]), minutes=int(parts["minutes"] or 0))
        offset *= -1 if parts["sign"] == "-" else 1
    microseconds = int((parts["fraction"] or "")[:6].ljust(6, "0"))
    return timedelta(hours=hour, minutes=minute, seconds=second, microseconds=microseconds) - offset


def _days(text: str, year_max: int) -> Readings:
    def date(year: str, month: int, day: str) -> datetime:
        full = int(year) if len(year) == 4 else year_max - (year_max - int(year)) % 100
        return datetime(full, month, int(day))

    if (found := _YEAR_FIRST.fullmatch(text)) and (found[2] != "" or len(text) == 8):
        return {None: date(found[1] or found[5], int(found[3] or found[6]), found[4] or "1")}
    for pattern in _NAMED:
        if found := pattern.fullmatch(text):
            return {None: date(found["year"], _MONTH_NUMBERS[found["month"]], found["day"])}
    days: Readings = {}
    if found := _NUMERIC.fullmatch(text):
        first, _, second, last = found.groups()
        orders: dict[DateOrder, tuple[str, str, str]] = {"dmy": (last, second, first)}
        if found[2] != ".":  # no country writes the month first with points
            orders["mdy"] = last, first, second
        if len(first) == len(last):
            orders["ymd"] = first, second, last
        for order, (year, month, day) in orders.items():
            with suppress(ValueError):
                days[order] = date(year, int(month), day)
    return days
