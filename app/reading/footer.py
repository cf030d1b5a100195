"""Keep what stands below or beside a table out of it."""

import re
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import chain

import numpy as np
import polars as pl

from app.errors import counted, quoted
from app.reading.cells import STRAY, UnreadableError
from app.reading.grid import Grid, Record, ambiguous
from app.reading.numbers import to_number
from app.reading.options import ReadOptions
from app.reading.table import Spelling

_TOTAL = re.compile(
    r"((grand|sub|overall)[ -]?)?(totals?|sum|summe|gesamt|totale|totaal|average|mean)"
    r"\b.{0,20}|合计|合計|итого",
    re.IGNORECASE,
)
_INDEX_NAMES = ("", "Unnamed: 0", "__index_level_0__")
_REMEDY = "Set skip_footer=1 to leave it out, or skip_footer=0 to keep it."


def without_footer(records: Iterable[Record], n_rows: int) -> Iterator[Record]:
    """Hold back the last n_rows that are not blank, and blank lines or a code fence at the end."""
    held: deque[Record] = deque()
    n_blank_lines = n_counted = 0
    for record in records:
        if not record.cells or record.cells == ["```"]:
            n_blank_lines += 1
            continue
        blank_lines = (Record(line, []) for line in range(record.line - n_blank_lines, record.line))
        n_blank_lines = 0
        for each in chain(blank_lines, [record]):
            held.append(each)
            n_counted += n_rows > 0 and not each.is_blank
            while held and (n_counted > n_rows or not n_counted):
                oldest = held.popleft()
                n_counted -= n_rows > 0 and not oldest.is_blank
                yield oldest


def trim(grid: Grid, has_header: bool, options: ReadOptions) -> None:
    """Drop what only the way of saving added, and ask about a last row that may not be data."""
    while len(grid.names) > 1 and not grid.names[-1] and _is_empty(grid.columns[-1]):
        del grid.names[-1], grid.columns[-1]
    while len(grid.names) > 1 and not grid.names[0] and _is_empty(grid.columns[0]):
        del grid.names[0], grid.columns[0]
    if has_header:
        _drop_repeated_headers(grid)
    if options.skip_footer:
        grid.warn("footer_skipped", f"Left {counted(options.skip_footer, 'row')} off the end.")
    elif options.skip_footer is None and len(grid.columns[0]) > 2 and len(grid.columns) > 1:
        _check_last_row(grid)
    if has_header:
        drop_index(grid, options)


def drop_index(grid: Grid, options: ReadOptions) -> None:
    if len(grid.names) < 2 or grid.names[0] not in _INDEX_NAMES or options.index_column == "keep":
        return
    first = grid.columns[0]
    numbers = first.cast(pl.String).str.strip_chars(STRAY).cast(pl.Int64, strict=False)
    if options.index_column == "drop" or numbers.drop_nulls().n_unique() == len(first):
        del grid.names[0], grid.columns[0]
        grid.reading["index_column"] = "drop"
        grid.warn(
            "index_dropped",
            "The first column has no name and numbers the rows, so it was left out. "
            "Set index_column=keep to keep it.",
        )


def _is_empty(column: pl.Series) -> bool:
    return column.dtype == pl.String and not column.str.strip_chars(STRAY).str.len_bytes().sum()


def _drop_repeated_headers(grid: Grid) -> None:
    """Files that were joined end to end."""
    if len(grid.names) < 2 or any(column.dtype != pl.String for column in grid.columns):
        return
    rows = (grid.columns[0].str.strip_chars(STRAY) == grid.names[0]).arg_true()
    for name, column in zip(grid.names, grid.columns, strict=True):
        if not len(rows):
            return
        rows = rows.filter(column.gather(rows).str.strip_chars(STRAY).fill_null("") == name)
    if len(rows):
        grid.warn(
            "repeated_header",
            f"Skipped {counted(len(rows), 'repeat')} of the header, from {grid.place(rows[0])}.",
        )
        kept, place = np.delete(np.arange(len(grid.columns[0])), rows), grid.place
        grid.columns = [column.gather(kept) for column in grid.columns]
        grid.place = lambda row: place(int(kept[row]))


def _check_last_row(grid: Grid) -> None:
    last = len(grid.columns[0]) - 1
    cells = [
        "" if column[last] is None else str(column[last]).strip(STRAY) for column in grid.columns
    ]
    filled = [position for position, cell in enumerate(cells) if cell]
    label, column = cells[filled[0]], grid.columns[filled[0]]
    is_new = column.dtype == pl.String and (column.str.strip_chars(STRAY) == label).sum() == 1
    if (
        is_new
        and _TOTAL.fullmatch(label)
        and (len(label.split()) == 1 or len(filled) < len(cells) or _adds_up(grid, filled[1:]))
    ):
        cause = f"starts with {quoted(label)}, so it may hold totals"
    elif (
        is_new
        and filled == [0]
        and " " in label
        and len(cells) > 2
        and _always_filled(grid.columns[1])
    ):
        cause = f"holds only {quoted(label)}, so it may be a note"
    elif not cells[0] and _always_filled(grid.columns[0]) and _adds_up(grid, filled):
        cause = "holds the sums of the rows above it"
    else:
        return
    raise ambiguous(f"The last row, {grid.place(last)}, {cause}. {_REMEDY}")


def _always_filled(column: pl.Series) -> bool:
    """Above its last row."""
    cells = column[:-1].cast(pl.String).str.strip_chars(STRAY)
    return bool((cells.fill_null("") != "").all())


def _adds_up(grid: Grid, positions: list[int]) -> bool:
    for position in positions[:3]:
        cells = grid.columns[position]
        try:
            *above, total = (to_number(cell, Spelling()) or 0.0 for cell in cells)
        except UnreadableError:
            continue
        if np.count_nonzero(above) > 1 and total and np.isclose(sum(above), total, rtol=1e-4):
            return True
    return False
