"""Read a large, regular file with polars.

This only saves time. On any sign of a row that polars might read otherwise than the record by
record reader would, it gives up and leaves the file to that one, which can also name the line.
"""

import re
from collections.abc import Callable, Collection, Iterator
from itertools import islice
from pathlib import Path

import numpy as np
import polars as pl

from app.reading.cells import STRAY
from app.reading.grid import Grid, Record
from app.reading.header import Header
from app.reading.numbers import EITHER_WAY
from app.reading.options import Limits

MIN_BYTES = 2**16
_BLOCK_BYTES = 2**22
_DECIMAL = re.compile(r"-?(0|[1-9]\d*)(\.\d+)?([eE][+-]?\d+)?", re.ASCII)
_MIN_ROWS_TO_TELL = 50


def read(
    path: Path,
    delimiter: str,
    header: Header,
    head: list[Record],
    records: Callable[[], Iterator[Record]],
    limits: Limits,
    as_text: Collection[str],
) -> Grid | None:
    size, width = path.stat().st_size, len(header.names)
    if size < MIN_BYTES or not delimiter.isascii() or width < 2:
        return None
    rows = [record for record in head if record.line >= header.first_line]
    if not rows or any(len(record.cells) != width for record in rows[:-1]):
        return None
    # Only a file this large can be past a limit, so only it is counted before it is read.
    if size // 2 > limits.max_rows or size > limits.max_cells:
        n_lines = _count(path, b"\n") - header.first_line
        if n_lines > limits.max_rows or n_lines * width > limits.max_cells:
            return None

    measured = [
        name not in as_text and _is_measurement([row.cells[at] for row in rows[:-1]])
        for at, name in enumerate(header.names)
    ]
    skip_lines = rows[0].line - 1
    frame = _parse(path, delimiter, skip_lines, measured)
    if frame is None and any(measured):
        frame = _parse(path, delimiter, skip_lines, [False] * width)
    if frame is None or not _is_regular(path, frame, delimiter, skip_lines):
        return None

    def place(row: int) -> str:
        return f"line {next(islice(records(), row, None)).line}"

    return Grid(header.names, frame.get_columns(), place)


def _is_measurement(cells: list[str]) -> bool:
    """Decimals that seldom repeat can be parsed at once: they are not codes, whatever follows."""
    present = [cell for cell in cells if cell]
    return (
        len(set(present)) > max(_MIN_ROWS_TO_TELL, len(present) / 2)
        and all(map(_DECIMAL.fullmatch, present))
        and any("." in cell and not re.match(EITHER_WAY, cell) for cell in present)
    )


def _parse(
    path: Path, delimiter: str, skip_lines: int, measured: list[bool]
) -> pl.DataFrame | None:
    schema = {
        str(at): pl.Float64 if is_float else pl.String for at, is_float in enumerate(measured)
    }
    try:
        frame = pl.read_csv(
            path,
            has_header=False,
            separator=delimiter,
            skip_lines=skip_lines,
            schema=schema,
            glob=False,
        )
    except (pl.exceptions.PolarsError, OSError):
        return None
    return frame.head(len(frame) - _blank_lines_at_end(path))


def _blank_lines_at_end(path: Path) -> int:
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - 1_000))
        tail = file.read()
    return max(0, tail[len(tail.rstrip(b"\r\n")) :].count(b"\n") - 1)


def _is_regular(path: Path, frame: pl.DataFrame, delimiter: str, skip_lines: int) -> bool:
    with path.open("rb") as file:
        above = b"".join(file.readline() for _ in range(skip_lines))
    if b"\r" in above.replace(b"\r\n", b""):
        return False
    texts = [column for column in frame if column.dtype == pl.String]
    # A lone carriage return ends a line, and a quote after a space opens a cell.
    if any(column.str.contains('\r|^ +"').any() for column in texts):
        return False
    last = frame[:, -1]
    gaps = (
        last.is_null()
        if last.dtype != pl.String
        else last.str.strip_chars(STRAY).fill_null("") == ""
    )
    if not gaps.any():
        return True
    # polars pads a short row with nulls, and keeps an empty one.
    suspects = frame.filter(gaps).select(
        pl.all().cast(pl.String).str.strip_chars(STRAY).fill_null("") == ""
    )
    if suspects.select(pl.all_horizontal(pl.all()).any()).item():
        return False
    in_cells = sum(int(column.str.count_matches(delimiter, literal=True).sum()) for column in texts)
    mark = delimiter.encode()
    return _count(path, mark) == above.count(mark) + in_cells + len(frame) * (frame.width - 1)


def _count(path: Path, byte: bytes) -> int:
    total = 0
    with path.open("rb") as file:
        while block := file.read(_BLOCK_BYTES):
            total += int(np.count_nonzero(np.frombuffer(block, np.uint8) == byte[0]))
    return total
