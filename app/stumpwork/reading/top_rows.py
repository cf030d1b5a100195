"""Tell titles, headers and data apart among a file's first rows."""

import re
from collections import Counter
from collections.abc import Collection
from itertools import pairwise
from typing import Literal, NamedTuple

from stumpwork.reading import numbers
from stumpwork.reading.cell_kinds import COMMENT_MARKS, Kind, is_value, kind_of
from stumpwork.reading.cells import folded
from stumpwork.reading.grid import Record

_COLUMNS_JUDGED = 200
_MAX_HEADER_ROWS, _MAX_ROWS_ABOVE = 12, 100
_RULE = re.compile(r"[:=-]{3,}")  # under the names, in Markdown and from SQL shells
_NEW_WORD_CHANCE = 0.07  # the chance of a new word, in a column of categories


class _Counts(NamedTuple):
    words: int
    values: int


def _n_filled(record: Record) -> int:
    return sum(map(bool, record.cells))


def count_leading(record: Record) -> int:
    """Count the filled cells if they all come before the empty ones, and otherwise return 0."""
    n_filled = _n_filled(record)
    return n_filled if all(record.cells[:n_filled]) and n_filled < len(record.cells) else 0


def _body(rows: list[Record]) -> list[Record]:
    """Return the later half of the rows, without comments and rows as narrow as a note."""
    narrow = min(2, max(map(_n_filled, rows)) // 3)
    wide = [
        row
        for row in rows
        if _n_filled(row) > narrow and not row.cells[0].startswith(COMMENT_MARKS)
    ]
    rows = wide if len(wide) > 2 else rows
    return rows[len(rows) // 2 :]


class TopRows:
    """The first rows that are not blank. The later half of them shows what data looks like."""

    def __init__(self, rows: list[Record]) -> None:
        self._rows = rows
        self._body = body = _body(rows)
        widths = Counter(len(row.cells) for row in body)
        self.width = max(widths, key=lambda width: (widths[width], width))
        # The width without the empty cells that trailing separators add.
        self._used = max(
            at
            for row in body
            for at, cell in enumerate(row.cells[: self.width] or [""], 1)
            if cell or at == 1
        )
        self._value_kinds: dict[int, set[Kind]] = {}
        for position in range(min(self.width, _COLUMNS_JUDGED)):
            cells = [row.cells[position] for row in body[-50:] if len(row.cells) > position]
            kinds = [*filter(None, map(kind_of, cells))]
            if kinds and kinds.count("word") <= len(kinds) / 2:
                self._value_kinds[position] = set(kinds) - {"word"}

    def start(self, blank_lines: list[int], expected: Collection[str]) -> int:
        """Return the index of the table's first row, below any titles, comments and metadata."""
        rows = self._rows
        start = 0
        while (
            start < len(rows) - 2
            and self._is_title(start)
            and not _has_expected_names(rows[start], expected)
        ):
            start += 1
        # Notes can be as wide as a narrow table. Then an empty or short line separates them.
        for index in range(start + 1, min(start + _MAX_ROWS_ABOVE, len(rows) - 1)):
            above = rows[index - 1]
            is_separated = any(above.line < line < rows[index].line for line in blank_lines) or (
                len(above.cells) < self._used and self._counts(index + 1).values > 0
            )
            if is_separated and self._is_name_row(index) and _n_filled(rows[index]) >= self._used:
                if self._include_data(start, index):
                    break
                start = index
        return start

    def is_header(self, index: int, expected: Collection[str]) -> bool:
        row, below = self._rows[index], self._rows[index + 1 :]
        if _has_expected_names(row, expected):
            return True
        n_words, n_values = self._counts(index)
        if n_words or n_values:
            is_sequence = _is_sequence(row) and bool(below) and not any(map(_is_sequence, below))
            # One word among values is a slip in the data, unless they rise as names might.
            is_wordy = n_words >= n_values or (n_words > 0 and _is_increasing(row))
            # A name can come again as a value, as `fraud` does.
            are_names = n_words > 1 and not n_values and len({*row.cells}) == len(row.cells)
            return is_sequence or are_names or (is_wordy and self._recurring_share(index) < 0.5)
        return self._recurring_share(index) < 0.5

    def is_data(self, index: int) -> bool:
        """Whether a row is clearly data. A row that numbers the columns is not."""
        if index >= len(self._rows) or _is_increasing(self._rows[index]):
            return False
        n_words, n_values = self._counts(index)
        return n_values > 0 and not n_words

    def more_header_rows(
        self, start: int, expected: Collection[str]
    ) -> tuple[list[Record], Literal["names", "units"] | None]:
        """Return the header's further rows, and whether they are names or units, if clear."""
        rows, top = self._rows, self._rows[start]
        last = min(start + _MAX_HEADER_ROWS, len(rows) - 2)
        if start < last + 1 and all(map(_RULE.fullmatch, filter(None, rows[start + 1].cells))):
            return [rows[start + 1]], "units"
        has_subheadings = start < last and self._has_subheadings(start)
        end = start + 1 + has_subheadings
        for index in range(end, last + 1):
            # Among lines of metadata, some have no value, as "Notes," has none.
            is_bare = self._is_bare(index)
            if self._is_more_header(index) or (is_bare and end > start + 3):
                end = index + 1
            elif not is_bare and not self._counts(index).words:
                break
        names = top.cells[: self._used]
        has_groups = not all(names) or len(set(names)) < len(names)
        if has_groups and (index_row := self._index_row(start, min(end + 1, last))):
            return rows[start + 1 : index_row + 1], "names"
        more = rows[start + 1 : end]
        if not more:
            return [], None
        if has_subheadings or not (top.cells[0] or more[0].cells[0]):
            return more, "names"
        # Codes above the questions or labels that they stand for.
        are_described = (
            self._used > 2
            and all(_n_filled(row) >= self._used for row in more)
            and (not self._value_kinds or all(map(self._is_name_row, range(start + 1, end))))
            and _length(more[-1]) > 1.5 * _length(top)
            and self._counts(start + 1).words + self._count_new_words(start + 1) > 1
        )
        is_metadata = len(more) > 2 and _n_filled(more[-1]) < self._used
        if not has_groups and (are_described or is_metadata):
            return more, "units"
        # Where the types are known, a lone word is better reported as a bad cell.
        is_lone_word = len(more) == 1 and self._counts(start + 1).words == 1
        return [] if expected and is_lone_word else more, None

    def _has_subheadings(self, start: int) -> bool:
        """Whether the second row starts empty, and holds subheadings of the row above it."""
        top, second = self._rows[start].cells, self._rows[start + 1].cells
        pairs = list(zip(top, second, strict=False))
        first = next((at for at, (above, _) in enumerate(pairs) if above), len(pairs))
        has_spans = any(below and not above for above, below in pairs[first:])
        return (
            not any(second[: first + 1])
            and all(any(row.cells[first : first + 1]) for row in self._body)
            and (not self._counts(start + 1).values or _is_sequence(self._rows[start + 1]))
            and (has_spans or (first in self._value_kinds and self._count_new_words(start + 1) > 0))
        )

    def _index_row(self, start: int, last: int) -> int | None:
        """Find the row of index names that pandas writes below its levels of column names."""
        top = self._rows[start]
        has_repeats = len({*filter(None, top.cells)}) < _n_filled(top)
        for index in range(start + 2, last + 1):
            is_level = self._is_name_row(index - 1) or not top.cells[0]
            has_corner = not self._rows[index - 1].cells[0]
            if is_level and (has_repeats or has_corner) and self._is_bare(index):
                return index
        return None

    def _is_bare(self, index: int) -> bool:
        """Whether a row has only words, in fewer leading cells than any row of data fills."""
        row = self._rows[index]
        n_leading = count_leading(row)
        return (
            0 < n_leading < self._used
            and not any(map(is_value, row.cells))
            and all(_n_filled(other) > n_leading for other in self._body if other is not row)
        )

    def _is_name_row(self, index: int) -> bool:
        """Whether a row has words, or a sequence such as years, where the data has values."""
        n_words, n_values = self._counts(index)
        below = self._rows[index + 1 :]
        return (n_words > 0 and not n_values) or (
            _is_sequence(self._rows[index]) and not any(map(_is_sequence, below))
        )

    def _is_more_header(self, index: int) -> bool:
        if not self._value_kinds:
            return self._count_new_words(index) > 1
        n_words, n_values = self._counts(index)
        if n_values or not n_words:
            return False
        row = self._rows[index]
        words = [at for at in self._value_kinds if at < len(row.cells) and kind_of(row.cells[at])]
        # A word that comes again among the data, such as "unknown", is data.
        again = any(
            other.cells[at : at + 1] == [row.cells[at]]
            for other in self._rows[index + 1 :]
            for at in words
        )
        return not again and self._recurring_share(index) == 0

    def _count_new_words(self, index: int) -> int:
        """Count a row's words above columns of categories. 0 if any of them recurs below."""
        below, n_new = self._rows[index + 1 :], 0
        for at, cell in enumerate(self._rows[index].cells[:_COLUMNS_JUDGED]):
            if kind_of(cell) == "word" and at not in self._value_kinds:
                counts = Counter(word for row in below for word in row.cells[at : at + 1] if word)
                if cell in counts:
                    return 0
                n_single = [*counts.values()].count(1)
                n_new += (n_single + 1) / (counts.total() + 1) < _NEW_WORD_CHANCE
        return n_new

    def _include_data(self, start: int, end: int) -> bool:
        """Whether these rows include data, and are not only notes such as "Date:, 2027-01-31"."""
        counts = [
            self._counts(at)
            for at in range(start, end)
            if not self._rows[at].cells[0].endswith(":")
            and self._used <= len(self._rows[at].cells) <= self.width
            and _n_filled(self._rows[at]) > min(2, self._used // 3)
        ]
        n_data_rows = sum(n_values > 0 and not n_words for n_words, n_values in counts)
        has_header = self._counts(start).values == 0 and _n_filled(self._rows[start]) >= self._used
        return n_data_rows > (0 if has_header else 3)

    def _is_title(self, index: int) -> bool:
        row, following = self._rows[index], self._rows[index + 1]
        n_words, n_values = self._counts(index)
        # A key and its value, with or without the separators that pad it, above a wider table.
        is_pair = _n_filled(row) == 2 and all(row.cells[:2]) and self._used > 2
        if is_pair and not is_value(row.cells[0]) and self._has_wider_header(index):
            return True
        if len(row.cells) == self.width and _n_filled(row) > self._used / 2:
            # "# x,y" may be the header itself, and so may be the upper of two such lines.
            is_upper = (
                len(following.cells) == self.width
                and following.cells[0].startswith(COMMENT_MARKS)
                and self._counts(index + 2).values > 0
            )
            return (
                row.cells[0].startswith(COMMENT_MARKS)
                and not is_upper
                and self._counts(index + 1).values == 0
                and bool(n_words)
            )
        if row.cells[0].startswith(COMMENT_MARKS):
            return True
        # A logger's line about itself can be wider than the header rows below it.
        if _n_filled(row) > self.width == _n_filled(following) and self._is_name_row(index + 1):
            return not self.is_data(index + 2)
        if self._used < 2 or (len(row.cells) >= self.width and n_values):
            return False
        if _n_filled(row) == 1:
            return bool(row.cells[0]) or (self._used > 2 and not self._is_top_level(index))
        # A header one short is a fault to report, unless a fuller header follows it.
        heads_data = len(following.cells) >= self._used and self._counts(index + 1).values > 0
        return (
            len(row.cells) < self._used
            and not heads_data
            and (bool(self._value_kinds) or len(row.cells) < self._used - 1)
        )

    def _is_top_level(self, index: int) -> bool:
        """Whether a lone heading spans the columns of a pandas MultiIndex."""
        row, following = self._rows[index : index + 2]
        at = next(at for at, cell in enumerate(row.cells) if cell)
        is_flush = not any(following.cells[:at]) and any(following.cells[at : at + 1])
        last = min(index + _MAX_HEADER_ROWS, len(self._rows) - 2)
        return is_flush and self._index_row(index, last) is not None

    def _has_wider_header(self, index: int) -> bool:
        """Whether the first wide row below a narrow one is a header, and not data."""
        rows = self._rows
        wide = next((at for at in range(index, len(rows)) if _n_filled(rows[at]) > 2), None)
        if wide is None or self._used < 5:
            return wide is not None and self._is_name_row(wide)
        return self.is_header(wide, ())

    def _counts(self, index: int) -> _Counts:
        """Count a row's words and values, in the columns whose data are values."""
        cells = self._rows[index].cells
        # A date above a column of numbers is its name.
        are_values = [
            kind != "word" and (kind != "date" or kind in usual)
            for at, usual in self._value_kinds.items()
            if at < len(cells) and (kind := kind_of(cells[at]))
        ]
        return _Counts(len(are_values) - sum(are_values), sum(are_values))

    def _recurring_share(self, index: int) -> float:
        """Return the share of a row's words that recur lower down in their column."""
        cells = self._rows[index].cells
        below = [row.cells for row in self._rows[index + 1 :] if row.cells != cells]
        again = [
            any(row[at : at + 1] == [cell] for row in below)
            for at, cell in enumerate(cells[:_COLUMNS_JUDGED])
            if cell and at not in self._value_kinds
        ]
        return sum(again) / len(again) if again else 0.0


def _length(row: Record) -> int:
    return sum(map(len, row.cells))


def _has_expected_names(row: Record, expected: Collection[str]) -> bool:
    """Whether a row consists mostly of expected names, or includes them all."""
    known = set(map(folded, expected))
    names = [*map(folded, row.cells)]
    mostly_known = 2 * sum(name in known for name in names) > max(_n_filled(row), len(known) / 2)
    return mostly_known or (bool(known) and known <= set(names))


def _is_increasing(row: Record) -> bool:
    written = filter(None, map(numbers.split_number, row.cells))
    sizes = [float(each.digits) for each in written if each.digits.replace(".", "", 1).isdigit()]
    return len(sizes) > 1 and all(a < b for a, b in pairwise(sizes))


def _is_sequence(row: Record) -> bool:
    """Whether a row's numbers are a sequence that could name columns: years, or 0, 1, 2, 3."""
    steps = [cell for cell in row.cells if cell and is_value(cell)]
    if len(steps) < 2 or not all(re.fullmatch("[0-9]{1,4}", step) for step in steps):
        return False
    values = [int(step) for step in steps]
    gaps = [b - a for a, b in pairwise(values)]
    is_ordered = min(gaps) > 0 or set(gaps) == {-1}
    are_years = min(values) >= 1800 and max(values) <= 2200 and is_ordered
    return are_years or (len(values) > 3 and values == list(range(len(values))))
