"""Read the table in a sheet of a workbook."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, islice
from pathlib import Path

from stumpwork.errors import StumpworkError, listing, quoted
from stumpwork.reading.cells import folded
from stumpwork.reading.column_formats import ColumnFormats
from stumpwork.reading.footer import trim, without_footer
from stumpwork.reading.grid import Grid, Record, collect, name_columns, unreadable
from stumpwork.reading.header import find_header
from stumpwork.reading.number_formats import shown
from stumpwork.reading.ods import open_ods
from stumpwork.reading.options import Limits, ReadOptions
from stumpwork.reading.sheets import Cells, Merged, Row, Sheet
from stumpwork.reading.table import Column
from stumpwork.reading.xlsx import open_xlsx
lazy from stumpwork.reading.xls import open_xls

_HEAD_ROWS = 300


def read_workbook(
    path: Path,
    file_format: str,
    options: ReadOptions,
    limits: Limits,
    expected: Mapping[str, Column],
) -> Grid:
    try:
        sheets = _open(path, file_format, limits)
        name, cells = _choose_sheet(sheets, options.sheet)
    except StumpworkError:
        raise
    except Exception as error:  # the libraries meet damage with errors of every kind
        raise _damaged(file_format) from error
    others = [sheet.name for sheet in sheets if sheet.name != name]
    if not cells.height:
        raise unreadable(
            f"The sheet {quoted(name)} is empty. Set sheet to one of {listing(others)}."
        )
    limits.check_shape(cells.height - _HEAD_ROWS, cells.width)

    formats = ColumnFormats()
    rows = _rows(cells, formats, file_format)
    head = [*islice(rows, (options.skip_rows or 0) + cells.top + _HEAD_ROWS)]
    header = find_header([*_records(head, cells, {})], options, expected)
    known = {folded(name): column for name, column in expected.items()}
    names = (folded(name or f"column_{at}") for at, name in enumerate(header.names, 1))
    likes = {at: known[name] for at, name in enumerate(names, cells.left) if name in known}
    below = _records(islice(chain(head, rows), header.first_line - 1, None), cells, likes)
    below = _filled(below, cells.merged, cells.left)
    grid = collect(without_footer(below, options.skip_footer or 0), header.names, options, limits)
    grid.reading = {"sheet": name, "skip_rows": header.skip_rows, "header": header.present}
    grid.warnings[:0] = header.warnings
    if others and options.sheet is None:
        grid.warn(
            "sheet_chosen", f"Read the sheet {quoted(name)}. Set sheet for {listing(others)}."
        )
    # Trimming drops columns, so each carries its position in the sheet.
    grid.columns = [each.alias(str(at)) for at, each in enumerate(grid.columns, cells.left)]
    trim(grid, header.present, options)
    name_columns(grid)
    formats.apply(grid, header.first_line, options, expected)
    return grid


def _open(path: Path, file_format: str, limits: Limits) -> list[Sheet]:
    if file_format == "xls":
        return open_xls(path)
    return (open_ods if file_format == "ods" else open_xlsx)(path, limits)


def _damaged(file_format: str) -> StumpworkError:
    return unreadable(
        f"The file is damaged, has a password, or is not an {file_format} workbook. Save it again "
        "as xlsx or CSV, with no password."
    )


def _choose_sheet(sheets: list[Sheet], wanted: str | None) -> tuple[str, Cells]:
    names = [sheet.name for sheet in sheets]
    if wanted is not None:
        by_name = {str(number): sheet for number, sheet in enumerate(sheets, 1)}
        by_name |= {sheet.name: sheet for sheet in sheets}
        if wanted in by_name:
            return by_name[wanted].name, by_name[wanted].load()
        raise unreadable(
            f"There is no sheet {quoted(wanted)}. Set sheet to one of {listing(names, 30)}."
        )
    fallback = None
    for name, cells in ((sheet.name, sheet.load()) for sheet in sheets if sheet.is_visible):
        # A sheet of one column is most often a cover note.
        if cells.height > 1 and cells.width > 1:
            return name, cells
        if fallback is None and cells.height:
            fallback = name, cells
    if fallback is None:
        raise unreadable(
            f"Every sheet is empty or hidden. Set sheet to one of {listing(names, 30)}."
        )
    return fallback


def _rows(cells: Cells, formats: ColumnFormats, file_format: str) -> Iterator[Row]:
    """Yield every row from the first, empty ones included, and collect their formats."""
    n_lines = 0
    try:
        for row in cells.rows:
            yield from (Row(skipped, (), {}) for skipped in range(n_lines + 1, row.line))
            n_lines = row.line
            formats.add(row)
            yield row
    except Exception as error:
        raise _damaged(file_format) from error


def _filled(records: Iterable[Record], merged: Iterable[Merged], left: int) -> Iterator[Record]:
    """Copy the text of each vertically merged cell into the rows that it spans."""
    starts = defaultdict[int, list[Merged]](list)
    for each in merged:
        starts[each.line].append(each)
    running: dict[int, tuple[int, str]] = {}  # by position: the line past its end, and its text
    for line, cells in records:
        running = {at: each for at, each in running.items() if line < each[0]}
        if running and any(cells):
            for at, (_, text) in running.items():
                cells[at] = cells[at] or text
        for each in starts.get(line, ()):
            if 0 <= (at := each.position - left) < len(cells):
                running[at] = line + each.n_rows, cells[at]
        yield Record(line, cells)


def _records(rows: Iterable[Row], cells: Cells, likes: Mapping[int, Column]) -> Iterator[Record]:
    """Format rows as text, each as wide as the sheet."""
    for row in rows:
        texts = [
            shown(value, row.formats.get(at, ""), likes.get(at))
            for at, value in enumerate(row.values)
        ]
        yield Record(row.line, (texts[cells.left :] + [""] * cells.width)[: cells.width])
