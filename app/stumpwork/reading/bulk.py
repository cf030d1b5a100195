"""Read a large, regular file with polars.

This only saves time. If polars might read any row differently from the `csv` module, it gives up
and leaves the file to the reader built on that module, which can also name the line.
"""

import re
from collections.abc import Callable, Collection, Iterator
from itertools import islice
from pathlib import Path
from typing import Literal

import polars as pl

from stumpwork.reading.cells import column_text
from stumpwork.reading.codes import VERSION
from stumpwork.reading.file_chunks import count_byte
from stumpwork.reading.grid import Grid, Record
from stumpwork.reading.header import Header
from stumpwork.reading.numbers import is_ambiguous
from stumpwork.reading.options import Limits

MIN_BYTES = 2**16
_BLOCK_BYTES = 2**22
_DECIMAL = re.compile(r"-?(0|[1-9]\d*)(\.\d+)?([eE][+-]?\d+)?", re.ASCII)
_MAX_DIGITS = 15
_WHOLE = re.compile(rf"0|-?[1-9][0-9]{{0,{_MAX_DIGITS - 2}}}")
_MIN_ROWS_TO_TELL = 50

_Kind = Literal["whole", "decimal", "text"]


def read(
    path: Path,
    delimiter: str,
    header: Header,
    head: list[Record],
    records: Callable[[], Iterator[Record]],
    limits: Limits,
    as_text: Collection[str],
) -> Grid | None:
    """Read the file's rows with polars, or return None if that may not be safe."""
    size, width = path.stat().st_size, len(header.names)
    if size < MIN_BYTES or not delimiter.isascii() or width < 2:
        return None
    rows = [record for record in head if record.line >= header.first_line]
    if not rows or any(len(record.cells) != width for record in rows[:-1]):
        return None

    kinds: list[_Kind] = [
        "text" if name in as_text else _kind([row.cells[at] for row in rows[:-1] if row.cells[at]])
        for at, name in enumerate(header.names)
    ]
    skip_lines = rows[0].line - 1
    # A whole row takes a byte a cell, so a file with more lines than this has empty or short ones.
    max_rows = min(limits.max_rows, min(limits.max_cells, size) // width)
    frame = _parse(path, delimiter, skip_lines, max_rows + 1, kinds)
    if frame is None and set(kinds) != {"text"}:
        frame = _parse(path, delimiter, skip_lines, max_rows + 1, ["text"] * width)
    if frame is None:
        return None
    if len(frame) > max_rows:
        limits.check_shape(len(frame) - frame[:, 0].null_count(), width)
        return None
    frame = frame.head(len(frame) - _blank_lines_at_end(path))
    if not _is_regular(path, frame, delimiter, skip_lines):
        return None

    def place(row: int) -> str:
        return f"line {next(islice(records(), row, None)).line}"

    return Grid(header.names, frame.get_columns(), place)


def _kind(cells: list[str]) -> _Kind:
    """Choose how polars parses a column. Decimals that seldom repeat cannot be codes."""
    if cells and all(map(_WHOLE.fullmatch, cells)):
        return "whole"
    is_measurement = (
        len(set(cells)) > max(_MIN_ROWS_TO_TELL, len(cells) / 2)
        and all(map(_DECIMAL.fullmatch, cells))
        and any("." in cell and not is_ambiguous(cell) for cell in cells)
        and not (all(re.match(VERSION, cell) for cell in cells) and _has_hundredths(cells))
    )
    return "decimal" if is_measurement else "text"


def _has_hundredths(cells: list[str]) -> bool:
    return any(cell[-3:-2] == "." for cell in cells)


def _parse(
    path: Path, delimiter: str, skip_lines: int, n_rows: int, kinds: list[_Kind]
) -> pl.DataFrame | None:
    """Parse the file. Return None if polars fails, or a cell is not of its column's kind."""
    schema = {
        str(at): pl.Float64 if kind == "decimal" else pl.String for at, kind in enumerate(kinds)
    }
    scan = pl.scan_csv(
        path,
        has_header=False,
        separator=delimiter,
        skip_lines=skip_lines,
        schema=schema,
        glob=False,
    )
    wholes = [_whole_numbers(str(at)) for at, kind in enumerate(kinds) if kind == "whole"]
    try:
        return scan.head(n_rows).with_columns(wholes).collect(engine="streaming")
    except pl.exceptions.PolarsError, OSError:
        return None


def _whole_numbers(name: str) -> pl.Expr:
    """Cast a column to integers, failing on a cell that would lose zeros or digits."""
    text = pl.col(name)
    length = text.str.len_bytes()
    is_code = (length > _MAX_DIGITS) | (text.str.starts_with("0") & (length > 1))
    return pl.when(is_code).then(pl.lit("code")).otherwise(text).cast(pl.Int64).alias(name)


def _blank_lines_at_end(path: Path) -> int:
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - 1_000))
        tail = file.read()
    return max(0, tail[len(tail.rstrip(b"\r\n")) :].count(b"\n") - 1)


def _is_regular(path: Path, frame: pl.DataFrame, delimiter: str, skip_lines: int) -> bool:
    """Whether polars has read the same rows and cells as the `csv` module would."""
    with path.open("rb") as file:
        above = b"".join(file.readline() for _ in range(skip_lines))
    if b"\r" in above.replace(b"\r\n", b""):
        return False
    texts = [column for column in frame if column.dtype == pl.String]
    # A lone carriage return ends a line, and a quote after a space opens a cell.
    if any(column.unique().str.contains('\r|^ +"').any() for column in texts):
        return False
    last = frame[:, -1]
    gaps = column_text(last) == "" if last.dtype == pl.String else last.is_null()
    if not gaps.any():
        return True
    # polars pads a short row with nulls, and keeps an empty one.
    suspects = frame.filter(gaps).select(column_text(pl.all()) == "")
    if suspects.select(pl.all_horizontal(pl.all()).any()).item():
        return False
    in_cells = sum(int(column.str.count_matches(delimiter, literal=True).sum()) for column in texts)
    mark = delimiter.encode()
    return _count(path, mark) == above.count(mark) + in_cells + len(frame) * (frame.width - 1)


def _count(path: Path, byte: bytes) -> int:
    with path.open("rb") as file:
        return sum(count_byte(block, byte) for block in iter(lambda: file.read(_BLOCK_BYTES), b""))
