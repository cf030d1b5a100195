"""Detect the delimiter, and split lines into cells."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator

from stumpwork.errors import StumpworkError
from stumpwork.reading.cell_kinds import is_value
from stumpwork.reading.grid import Record, unreadable
from stumpwork.reading.options import SPACES

# In order of preference: a comma is the likeliest of them to be part of a value.
_CANDIDATES = "\t;|,"
_DECLARED = re.compile(r'"?sep=(.)"?\s*', re.IGNORECASE)

# Limits on cells are checked by the reader, which can name the setting.
csv.field_size_limit(2**31 - 1)


def split(
    lines: Iterable[str], delimiter: str, first_line: int = 1, strict: bool = True
) -> Iterator[Record]:
    if delimiter == SPACES:
        lines = (line.strip(" \t\r\n") + "\n" for line in lines)
    else:
        # csv allows spaces before an opening quote, and not after a closing one.
        padding = re.compile(rf'(?<!")" +(?={re.escape(delimiter)}|\r?$)')
        lines = (padding.sub('"', line) if '" ' in line else line for line in lines)
    reader = csv.reader(
        lines,
        delimiter=" " if delimiter == SPACES else delimiter,
        skipinitialspace=True,
        strict=strict,
    )
    line = first_line
    try:
        for cells in reader:
            yield Record(line, cells)
            line = first_line + reader.line_num
    except csv.Error:
        raise unreadable(
            f"Line {line} has a quoted cell that does not end at a separator. Close the quote, and "
            'write a quote inside a quoted cell as "".',
            line,
        ) from None


def declared_delimiter(first_line: str) -> str | None:
    """Return the delimiter that Excel declares in a first line such as `sep=;`."""
    found = _DECLARED.fullmatch(first_line)
    return found[1] if found and found[1] not in '"\r\n' else None


def find_delimiter(lines: list[str]) -> str | None:
    """Find the delimiter that gives the most lines equal widths. None for a single column."""
    lines = [line for line in lines if not line.startswith(("#", "```"))] or lines
    best, most = None, 0
    for delimiter in _CANDIDATES:
        rows = _rows(lines, delimiter)
        widths = Counter(len(row) for row in rows if len(row) > 1)
        n_agreeing = max(widths.values(), default=0)
        # A header or a line or two of data can be short; a mark in a few cells is no separator.
        is_common = (
            2 * widths.total() > len(rows)
            or (rows and len(rows[0]) > 1 and len(rows) < 4)
            or (
                n_agreeing > 1
                and len(rows[-1]) > 1
                and not is_value(rows[-1][0] + delimiter + rows[-1][1])
            )
        )
        if is_common and n_agreeing > most and not _is_one_column(rows, delimiter):
            best, most = delimiter, n_agreeing
    if best in (None, ",") and _is_space_delimited(_rows(lines, SPACES), most):
        return SPACES
    return best


def check_delimiter(lines: list[str], given: str) -> None:
    """Raise if `given` splits no line, while another delimiter splits all of them evenly."""
    if any(len(row) > 1 for row in _rows(lines, given)):
        return
    found = find_delimiter(lines)
    rows = _rows(lines[:-1] if len(lines) > 2 else lines, found) if found else []
    if found != SPACES and len(rows) > 1 and len({*map(len, rows)}) == 1:
        raise unreadable(
            f"No line is split by the delimiter {given!r}, and all are by {found!r}. "
            "Leave delimiter out.",
            code="option_contradicted",
        )


def _rows(lines: list[str], delimiter: str) -> list[list[str]]:
    try:
        return [row.cells for row in split(lines, delimiter, strict=False) if not row.is_blank]
    except StumpworkError:
        return []


def _is_one_column(rows: list[list[str]], delimiter: str) -> bool:
    """Whether the rows are one name above numbers with decimal or thousands commas."""
    return (
        delimiter == ","
        and len(rows[0]) == 1
        and all(is_value(",".join(row).strip()) for row in rows[1:])
    )


def _is_space_delimited(rows: list[list[str]], to_beat: int) -> bool:
    """Whether spaces are the delimiter. Since prose has them too, the rows must be even."""
    if len(rows) < 2:
        return bool(rows) and not to_beat and len(rows[0]) > 1 and all(map(is_value, rows[0]))
    width = len(rows[-1])
    table = [row for row in rows if len(row) == width]
    above = rows[: rows.index(table[0])]
    has_names = not any(map(is_value, table[0]))
    if width < 2 or len(table) <= to_beat or len(table) < 0.9 * (len(rows) - len(above)):
        return False
    if above and not has_names:
        # R leaves the column of row names out of the header.
        return width > 3 and len(above[-1]) == width - 1 and not any(map(is_value, above[-1]))
    is_one_value = all(is_value(" ".join(row)) for row in table[1:]) and not has_names
    has_values = any(
        all(is_value(row[at]) for row in table[len(table) // 2 :][-5:])
        for at in range(min(width, 200))
    )
    return (
        len(table) > 1
        and (has_values or (width > 2 and not above and len(table) > 5))
        and not (is_one_value and width < 4)
    )
