"""Find where a table starts among its first records, and what its columns are called."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field
from itertools import pairwise

from app.errors import Notice, counted, listing
from app.reading import dates, numbers
from app.reading.cells import BOOLEANS, clean, folded, is_missing
from app.reading.grid import Record, ambiguous, unreadable
from app.reading.options import ReadOptions
from app.reading.table import Spelling

_COMMENT_MARKS = ("#", "//", "```")
_COLUMNS_JUDGED = 200
_PLAIN = Spelling()


@dataclass
class Header:
    names: list[str]  # empty strings where the file has none
    skip_rows: int  # lines above the table
    first_line: int  # of data
    present: bool
    warnings: list[Notice] = field(default_factory=list)


def is_value(text: str) -> bool:
    """Whether a cell is a number, a date or a truth value, which names seldom are."""
    written = numbers.take_apart(text)
    if written:
        return not written.unit_is_word
    return text.casefold().lstrip("+-") in (*BOOLEANS, "inf", "infinity") or bool(
        dates.readings(text)
    )


def find_header(head: list[Record], options: ReadOptions, expected: Collection[str]) -> Header:
    """expected holds names that the file is likely to have, from a model or an earlier dataset."""
    below = [record for record in head if record.line > (options.skip_rows or 0)]
    rows = [
        Record(line, [*map(clean, cells)])
        for line, cells in below
        if not Record(line, cells).is_blank
    ]
    if not rows:
        raise unreadable("The file is empty. Send a header line and at least one row.")
    sample = _Sample(rows)
    blank_lines = [record.line for record in below if record.is_blank]
    start = sample.start(blank_lines, expected) if options.skip_rows is None else 0
    top, *rest = rows[start:]
    present = sample.is_header(start, expected) if options.header is None else options.header

    warnings = []
    if start:
        message = (
            f"Skipped {counted(start, 'line')} above the table, which starts at line {top.line}. "
            "Set skip_rows if that is wrong."
        )
        warnings.append(Notice(code="lines_skipped", message=message))
    if not present:
        if options.header is None:
            message = (
                f"Line {top.line} looks like data, so the columns are column_1, column_2 and so "
                "on. Set header=true if it holds their names."
            )
            warnings.append(Notice(code="no_header", message=message))
        width = max(len(top.cells), sample.width if options.ragged_rows else 0)
        return Header([""] * width, top.line - 1, top.line, False, warnings)

    names, last_line = top.cells, top.line
    if rest and options.second_row in ("names", "units"):
        last_line = rest[0].line
        if options.second_row == "names":
            names = _joined(names, rest[0].cells)
        else:
            warnings.append(
                Notice(code="units_skipped", message=f"Skipped line {last_line} as units.")
            )
    elif (
        len(rest) > 1
        and options.second_row is None
        and sample.is_second_header(start + 1, expected)
    ):
        raise ambiguous(
            f"Lines {top.line} and {rest[0].line} both hold words where the rows below hold values "
            f"({listing(filter(None, rest[0].cells), 4)}). Set second_row=units to skip line "
            f"{rest[0].line}, second_row=names to join the two, skip_rows={rest[0].line - 1} to "
            "use only the lower, or second_row=data.",
            rest[0].line,
        )
    return Header(names, top.line - 1, last_line + 1, True, warnings)


def _joined(groups: list[str], names: list[str]) -> list[str]:
    """A group's name stands over its first column only."""
    joined, group = [], ""
    for above, name in zip(groups + [""] * len(names), names, strict=False):
        group = above or (group if name else "")
        joined.append(f"{group} {name}".strip())
    return joined


def _n_filled(record: Record) -> int:
    return sum(map(bool, record.cells))


class _Sample:
    """The first rows that are not blank. The later half of them shows what data looks like."""

    def __init__(self, rows: list[Record]) -> None:
        self._rows = rows
        body = rows[len(rows) // 2 :]
        widths = Counter(len(row.cells) for row in body)
        self.width = max(widths, key=lambda width: (widths[width], width))
        # Trailing separators widen every row with nothing in it.
        self._used = max(
            at
            for row in body
            for at, cell in enumerate(row.cells[: self.width] or [""], 1)
            if cell or at == 1
        )
        self._valued = []
        for position in range(min(self.width, _COLUMNS_JUDGED)):
            cells = [row.cells[position] for row in body[-50:] if len(row.cells) > position]
            kinds = [is_value(cell) for cell in cells if not is_missing(cell, _PLAIN)]
            if kinds and sum(kinds) >= len(kinds) / 2:
                self._valued.append(position)

    def start(self, blank_lines: list[int], expected: Collection[str]) -> int:
        """The index of the table's first row, below any titles and comments."""
        rows = self._rows
        start = 0
        while (
            start < len(rows) - 2
            and self._is_title(start)
            and not _names_any(rows[start], expected)
        ):
            start += 1
        # Notes can be as wide as a narrow table. Then an empty row parts them from its header.
        for index in range(start + 1, min(start + 20, len(rows) - 1)):
            follows_gap = any(
                rows[index - 1].line < line < rows[index].line for line in blank_lines
            )
            n_words, n_values = self._evidence(index)
            if follows_gap and n_words and not n_values and _n_filled(rows[index]) >= self._used:
                return start if self._hold_data(start, index) else index
        return start

    def is_header(self, index: int, expected: Collection[str]) -> bool:
        row, below = self._rows[index], self._rows[index + 1 :]
        if _names_any(row, expected):
            return True
        n_words, n_values = self._evidence(index)
        if n_words or n_values:
            is_sequence = _counts_up(row) and bool(below) and not any(map(_counts_up, below))
            # One word among values is a slip in the data, unless they rise as names might.
            is_wordy = n_words >= n_values or (n_words > 0 and _rises(row))
            return is_sequence or (is_wordy and self._recurring(index) < 0.5)
        return self._recurring(index) < 0.5

    def is_second_header(self, index: int, expected: Collection[str]) -> bool:
        n_words, n_values = self._evidence(index)
        row = self._rows[index]
        words = [
            at
            for at in self._valued
            if at < len(row.cells) and not is_missing(row.cells[at], _PLAIN)
        ]
        # A word that comes again lower down, such as "unknown", is data.
        again = any(
            other.cells[at : at + 1] == [row.cells[at]]
            for at in words
            for other in self._rows[index + 1 :]
        )
        # Where the types are known, a lone word is better reported as a bad cell.
        return (
            n_words > bool(expected) and n_values == 0 and not again and self._recurring(index) == 0
        )

    def _hold_data(self, start: int, end: int) -> bool:
        """Whether some rows are the top of a table, and not notes such as "Date:, 2027-01-31"."""
        evidence = [
            self._evidence(at)
            for at in range(start, end)
            if not self._rows[at].cells[0].endswith(":")
        ]
        n_data_rows = sum(n_values > 0 and not n_words for n_words, n_values in evidence)
        has_header = self._evidence(start)[1] == 0 and _n_filled(self._rows[start]) >= self._used
        return n_data_rows > (0 if has_header else 3)

    def _is_title(self, index: int) -> bool:
        row, following = self._rows[index], self._rows[index + 1]
        n_words, n_values = self._evidence(index)
        if len(row.cells) == self.width and _n_filled(row) > self._used / 2:
            # "# x,y" may be the header itself.
            return (
                row.cells[0].startswith(_COMMENT_MARKS)
                and self._evidence(index + 1)[1] == 0
                and bool(n_words)
            )
        if row.cells[0].startswith(_COMMENT_MARKS):
            return True
        if self._used < 2 or (len(row.cells) >= self.width and n_values):
            return False
        if _n_filled(row) == 1:
            return bool(row.cells[0]) or self._used > 2
        # A header one short is a fault to report, unless a fuller header follows it.
        heads_data = len(following.cells) >= self._used and self._evidence(index + 1)[1] > 0
        return (
            len(row.cells) < self._used
            and not heads_data
            and (bool(self._valued) or len(row.cells) < self._used - 1)
        )

    def _evidence(self, index: int) -> tuple[int, int]:
        """How many words and values a row has, in the columns that hold values."""
        cells = self._rows[index].cells
        kinds = [
            is_value(cells[at])
            for at in self._valued
            if at < len(cells) and not is_missing(cells[at], _PLAIN)
        ]
        return len(kinds) - sum(kinds), sum(kinds)

    def _recurring(self, index: int) -> float:
        """The share of a row's words that come again lower down in their column."""
        cells, below = self._rows[index].cells[:_COLUMNS_JUDGED], self._rows[index + 1 :]
        again = [
            any(
                row.cells[at : at + 1] == [cell]
                for row in below
                if row.cells != self._rows[index].cells
            )
            for at, cell in enumerate(cells)
            if cell and at not in self._valued
        ]
        return sum(again) / len(again) if again else 0.0


def _names_any(row: Record, expected: Collection[str]) -> bool:
    known = set(map(folded, expected))
    return 2 * sum(folded(cell) in known for cell in row.cells) > max(
        _n_filled(row), len(known) / 2
    ) or (bool(known) and known <= set(map(folded, row.cells)))


def _rises(row: Record) -> bool:
    written = filter(None, map(numbers.take_apart, row.cells))
    sizes = [float(each.digits) for each in written if each.digits.replace(".", "", 1).isdigit()]
    return len(sizes) > 1 and all(a < b for a, b in pairwise(sizes))


def _counts_up(row: Record) -> bool:
    """Years, or 0, 1, 2 and so on, as names."""
    steps = [cell for cell in row.cells if cell and is_value(cell)]
    if len(steps) < 2 or not all(
        step.isascii() and step.isdigit() and len(step) <= 4 for step in steps
    ):
        return False
    values = [int(step) for step in steps]
    are_years = values[0] >= 1800 and values[-1] <= 2200 and all(a < b for a, b in pairwise(values))
    return are_years or (len(values) > 3 and values == list(range(len(values))))
