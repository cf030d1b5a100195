"""Remove what is not data from a grid: notes, totals, ragged rows and index columns."""

from collections import deque
from collections.abc import Iterable, Iterator
from itertools import chain

import polars as pl

from stumpwork.errors import InvalidInputError, counted
from stumpwork.reading.cells import BLANKS, column_text
from stumpwork.reading.footnotes import find_notes
from stumpwork.reading.grid import MAX_NOTE_ROWS, Grid, Record, ambiguous, ragged_refusal
from stumpwork.reading.options import ReadOptions
from stumpwork.reading.summary_rows import LIKELY, POSSIBLE, SURE, find_summary, starts_with_totals

_INDEX_NAMES = ("", "Unnamed: 0", "__index_level_0__")
_SECOND_LEVEL_NAMES = ("", "Unnamed: 1", "__index_level_1__")


def without_footer(records: Iterable[Record], n_rows: int) -> Iterator[Record]:
    """Yield the records, less the last `n_rows` and any blank lines or code fence at the end."""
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
    """Drop rows and columns that are not data. Warn or raise where that is uncertain."""
    n_rows = len(grid.columns[0])
    if options.skip_footer:
        grid.warn("footer_skipped", f"Left {counted(options.skip_footer, 'row')} off the end.")
    subtotals = _cut_footer(grid, options.skip_footer) if len(grid.columns) > 1 else []
    if unwanted := {*subtotals, *_ragged_rows(grid, n_rows, options)}:
        grid.drop_rows(unwanted)
    while len(grid.names) > 1 and not grid.names[-1] and _is_empty(grid.columns[-1]):
        del grid.names[-1], grid.columns[-1]
    while len(grid.names) > 1 and not grid.names[0] and _is_empty(grid.columns[0]):
        del grid.names[0], grid.columns[0]
    if options.skip_footer != 0 and starts_with_totals(grid):
        reason = "looks like sums or means of the rows below it. If so, remove it from the file."
        grid.warn("possible_summary", f"The row on {grid.place(0)} {reason}")
    if has_header:
        _drop_repeated_headers(grid)
        drop_index(grid, options)


def _cut_footer(grid: Grid, skip_footer: int | None) -> list[int]:
    """Cut off notes and summary rows, unless the user has said where the table ends.

    Returns the rows of any subtotals further up.
    """
    if skip_footer == 0:
        return []
    n_rows = len(grid.columns[0])

    def option_for(row: int) -> str:
        return f"skip_footer={n_rows - row + (skip_footer or 0)}"

    def uncertain(row: int, reason: str) -> InvalidInputError:
        return ambiguous(
            f"The table may end above {grid.place(row)}, which {reason}. Set {option_for(row)} to "
            "end it there, or skip_footer=0 to keep every row."
        )

    def cut(row: int, code: str, what: str) -> None:
        n_cut = len(grid.columns[0]) - row
        grid.warn(
            code,
            f"Left out {counted(n_cut, 'row')} of {what}, from {grid.place(row)}. "
            "Set skip_footer=0 to keep every row.",
        )
        grid.columns = [column.slice(0, row) for column in grid.columns]

    if skip_footer is None:
        notes = find_notes(grid)
        if notes.first_likely < notes.first_sure:
            raise uncertain(notes.first_likely, "holds only a few words, as a note does")
        if notes.first_sure < n_rows:
            cut(notes.first_sure, "notes_skipped", "notes")
    summary = find_summary(grid)
    if not summary or summary.chance >= POSSIBLE:
        return []
    row, reason = summary.first_row, "looks like sums or means of the rows above it"
    if skip_footer or summary.chance >= LIKELY:
        message = f"The row on {grid.place(row)} {reason}. If so, set {option_for(row)}."
        grid.warn("possible_summary", message)
        return []
    if summary.chance >= SURE:
        raise uncertain(row, reason)
    cut(row, "summary_skipped", "totals or other statistics")
    if subtotals := list(summary.subtotals):
        what = counted(len(subtotals), "subtotal")
        grid.warn("subtotals_skipped", f"Left out {what}, from {grid.place(subtotals[0])}.")
    return subtotals


def _ragged_rows(grid: Grid, n_rows: int, options: ReadOptions) -> list[int]:
    """Return the ragged rows to drop, or raise. `n_rows` is from before the footer was cut."""
    width, how = len(grid.columns), options.ragged_rows
    ragged = [each for each in grid.ragged if each.row < len(grid.columns[0])]
    for each in ragged:
        if how is None or (how == "fill" and each.n_cells > width):
            n_below = n_rows - each.row
            may_be_footer = n_below <= min(MAX_NOTE_ROWS, each.row)
            skip_footer = n_below + (options.skip_footer or 0) if may_be_footer else None
            raise ragged_refusal(each, width, skip_footer)
    if ragged:
        done = "Dropped" if how == "drop" else "Filled"
        message = f"{done} {counted(len(ragged), 'ragged row')}, from line {ragged[0].line}."
        grid.warn("ragged_rows", message)
    return [each.row for each in ragged if how == "drop"]


def drop_index(grid: Grid, options: ReadOptions) -> None:
    """Drop an unnamed first column that numbers the rows, as pandas writes by default."""
    if len(grid.names) < 2 or grid.names[0] not in _INDEX_NAMES or options.index_column == "keep":
        return
    if grid.names[1] in _SECOND_LEVEL_NAMES and not options.index_column:
        return  # the levels of a MultiIndex are keys, and not row numbers
    first = grid.columns[0]
    numbers = column_text(first).cast(pl.Int64, strict=False)
    if options.index_column == "drop" or numbers.drop_nulls().n_unique() == len(first):
        del grid.names[0], grid.columns[0]
        grid.reading["index_column"] = "drop"
        grid.warn(
            "index_dropped",
            "The first column has no name and numbers the rows, so it was left out. "
            "Set index_column=keep to keep it.",
        )


def _is_empty(column: pl.Series) -> bool:
    return column.dtype == pl.String and not column.str.strip_chars(BLANKS).str.len_bytes().sum()


def _drop_repeated_headers(grid: Grid) -> None:
    """Drop repeats of the header, as in files that were concatenated."""
    if len(grid.names) < 2 or any(column.dtype != pl.String for column in grid.columns):
        return
    rows = (grid.columns[0].str.strip_chars(BLANKS) == grid.names[0]).arg_true()
    for name, column in zip(grid.names, grid.columns, strict=True):
        if not len(rows):
            return
        rows = rows.filter(column_text(column.gather(rows)) == name)
    if len(rows):
        grid.warn(
            "repeated_header",
            f"Skipped {counted(len(rows), 'repeat')} of the header, from {grid.place(rows[0])}.",
        )
        grid.drop_rows(rows.to_list())
