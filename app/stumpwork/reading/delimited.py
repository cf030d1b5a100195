"""Read delimited text."""

import re
from collections.abc import Collection, Iterator
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import TextIO

from stumpwork.errors import quoted
from stumpwork.reading import bulk
from stumpwork.reading.delimiters import check_delimiter, declared_delimiter, find_delimiter, split
from stumpwork.reading.file_chunks import FileChunk, file_chunks
from stumpwork.reading.footer import trim, without_footer
from stumpwork.reading.grid import CHUNK_CELLS, Grid, Record, collect, unreadable
from stumpwork.reading.header import Header, find_header
from stumpwork.reading.options import SPACES, Limits, ReadOptions
from stumpwork.reading.text import as_utf8, open_text

_HEAD_LINES, _HEAD_CHARACTERS = 300, 2_000_000
_CELLS_PER_LINE = 16  # at their longest, which bounds the memory that one line can take
# No text has this, so a file of one column is not split.
_NO_DELIMITER = "\uffff"
_NO_FOOTER = {"skip_footer": 0}


def read_delimited(
    path: Path,
    encoding: str,
    options: ReadOptions,
    limits: Limits,
    expected: Collection[str],
    as_text: Collection[str],
    in_chunks: bool,
) -> Iterator[Grid]:
    """Yield the file's grids. Columns named in `as_text` are never parsed as numbers."""
    with open_text(path, encoding) as file:
        head_lines = _head(_lines(file, limits), options.skip_rows or 0)
    first = head_lines[0] if head_lines else ""
    if "\0" in first.strip("\0\r\n") and first.count("\0") > len(first) / 4:
        raise unreadable("The file is not text. Save the table as CSV, xlsx or Parquet.")
    declared = declared_delimiter(first)
    skipped = max(options.skip_rows or 0, declared is not None)
    delimiter = options.delimiter or declared or _guess_delimiter(head_lines[skipped:], expected)
    separator = delimiter or _NO_DELIMITER
    if options.delimiter and options.header is not False:
        check_delimiter(head_lines[skipped:], options.delimiter)

    lines = map(_unquote_comment, head_lines[skipped:])
    head = list(split(lines, separator, skipped + 1, strict=False))
    limits.check_shape(0, max((len(record.cells) for record in head), default=0))
    header = find_header(head, options, expected)
    _add_row_names(header, head, head_lines, delimiter)
    if not header.present and len(header.names) <= len(expected):
        # Named now, so that an empty column at either end keeps its place.
        header.names = [f"column_{number}" for number in range(1, len(header.names) + 1)]

    def records(first_line: int = header.skip_rows + 1) -> Iterator[Record]:
        with open_text(path, encoding) as file:
            below = islice(_lines(file, limits), first_line - 1, None)
            for record in split(below, separator, first_line):
                if record.line >= header.first_line:
                    yield record

    def grids() -> Iterator[tuple[Grid, bool]]:
        """Yield each grid and whether it is the last: by polars while it can, then by `csv`."""
        rest = records
        # With decimal=",", points must stay text, to be checked against the option.
        as_written = header.names if options.decimal == "," else as_text
        first_row_line = next((each.line for each in head if each.line >= header.first_line), 1)
        is_large = path.stat().st_size >= bulk.MIN_BYTES
        if is_large and delimiter not in (None, SPACES) and not options.skip_footer:
            with as_utf8(path, encoding) as plain:
                whole = FileChunk(plain, 0, True)
                for chunk in file_chunks(plain, first_row_line) if in_chunks else [whole]:
                    rest = partial(records, chunk.first_line) if chunk.first_line else records
                    grid = bulk.read(chunk.path, separator, header, head, rest, limits, as_written)
                    if grid is None:
                        break
                    yield grid, chunk.is_last
                    if chunk.is_last:
                        return
        remaining = without_footer(rest(), options.skip_footer or 0)
        n_more = CHUNK_CELLS // max(len(header.names), 1) if in_chunks else None
        ahead = list(islice(remaining, 1))
        while True:
            grid = collect(chain(ahead, islice(remaining, n_more)), header.names, options, limits)
            ahead = list(islice(remaining, 1))
            yield grid, not ahead
            if not ahead:
                return

    for grid, is_last in grids():
        grid.names = list(grid.names)
        grid.reading = {
            "delimiter": delimiter,
            "skip_rows": header.skip_rows,
            "header": header.present,
        }
        grid.warnings[:0] = header.warnings
        trim(grid, header.present, options if is_last else options.model_copy(update=_NO_FOOTER))
        if delimiter is None and header.present and re.search(r"\S[:^~\x01\x1f]\S", grid.names[0]):
            grid.warn(
                "one_column",
                f"The only column is {quoted(grid.names[0])}. If there are more, set delimiter.",
            )
        yield grid


def _lines(file: TextIO, limits: Limits) -> Iterator[str]:
    longest = _CELLS_PER_LINE * max(limits.max_cell_length, limits.max_columns * 8)
    while line := file.readline(longest + 1):
        if len(line) > longest:
            limits.check("max_cell_length", len(line), "The length of a line")
        yield line


def _head(lines: Iterator[str], skip_rows: int) -> list[str]:
    head, size = ["\n" for _ in islice(lines, skip_rows)], 0
    for line in lines:
        head.append(line)
        size += len(line)
        n_lines = len(head) - skip_rows
        if n_lines >= _HEAD_LINES or (size > _HEAD_CHARACTERS and n_lines > 5):
            break
    return head


def _guess_delimiter(lines: list[str], expected: Collection[str]) -> str | None:
    if lines and lines[0].strip().strip('"') in expected:
        return None
    return find_delimiter(lines)


def _unquote_comment(line: str) -> str:
    """Replace an unpaired quote in a comment, which would swallow the lines after it."""
    return line.replace('"', "'") if line.startswith("#") and line.count('"') % 2 else line


def _add_row_names(
    header: Header, head: list[Record], lines: list[str], delimiter: str | None
) -> None:
    """Add a heading for the row names that R's write.table puts before each row."""
    rows = [record for record in head if record.line >= header.first_line and not record.is_blank]
    if not header.present or len(rows) < 2:
        return
    are_wider = all(len(row.cells) == len(header.names) + 1 for row in rows[:-1])
    if are_wider and any(row.cells[-1] for row in rows):
        are_quoted = all(lines[row.line - 1].startswith('"') for row in rows)
        are_distinct = len({row.cells[0] for row in rows}) == len(rows)
        if are_distinct and (are_quoted or delimiter in (SPACES, "\t")):
            header.names = ["", *header.names]
