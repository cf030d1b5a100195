"""A file's cells under their column names, before they are given types."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field
from itertools import batched
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from stumpwork.budget import stop_if_abandoned
from stumpwork.errors import InvalidInputError, Notice, counted, listing
from stumpwork.reading.cells import BLANKS, clean
from stumpwork.reading.options import Limits, ReadOptions
from stumpwork.reading.table import ColumnType

CHUNK_CELLS = 2**21  # about so many are in memory at once, when a table is read in chunks
MAX_NOTE_ROWS = 100  # below a table
CELLS_PER_BATCH = 200_000
# A file that names far more cells than it has bytes is a few values scattered over a vast table.
_MAX_CELLS_REGARDLESS = 30_000_000


class Record(NamedTuple):
    line: int  # where it starts, from 1
    cells: list[str]

    @property
    def is_blank(self) -> bool:
        return not any(cell.strip(BLANKS) for cell in self.cells)


class Ragged(NamedTuple):
    """A row with too few or too many cells, which was padded or cut to fit."""

    row: int
    line: int
    n_cells: int


@dataclass
class Grid:
    names: list[str]
    columns: list[pl.Series]  # text, or values where the file has types of its own
    place: Callable[[int], str]  # where a row is in the file, such as "line 7"
    reading: dict[str, Any] = field(default_factory=dict)
    warnings: list[Notice] = field(default_factory=list)
    absent: dict[str, int] = field(default_factory=dict)  # the first JSON record without each key
    # A typed file's integer, text and date columns as they were, by name, for `$keep`.
    originals: dict[str, pl.Series] = field(default_factory=dict)
    types: dict[str, ColumnType] = field(default_factory=dict)  # that the file itself gives
    units: dict[str, str] = field(default_factory=dict)  # likewise
    ragged: list[Ragged] = field(default_factory=list)
    gaps: list[int] = field(default_factory=list)  # rows that come after an empty one

    def drop_rows(self, rows: Collection[int]) -> None:
        kept, place = np.delete(np.arange(len(self.columns[0])), list(rows)), self.place
        self.columns = [column.gather(kept) for column in self.columns]
        self.place = lambda row: place(int(kept[row]))

    def warn(self, code: str, message: str) -> None:
        self.warnings.append(Notice(code=code, message=message))


def unreadable(
    message: str, line: int | None = None, code: str = "unreadable_file"
) -> InvalidInputError:
    return InvalidInputError(code, message, [] if line is None else [{"line": line}])


def ambiguous(message: str, line: int | None = None) -> InvalidInputError:
    return unreadable(message, line, "ambiguous_file")


def chunk_slices(n_rows: int, n_columns: int) -> list[slice]:
    size = max(CHUNK_CELLS // max(n_columns, 1), 1)
    return [slice(start, start + size) for start in range(0, n_rows, size)]


def check_density(n_cells: int, n_bytes: int) -> None:
    if n_cells > max(_MAX_CELLS_REGARDLESS, n_bytes):
        raise unreadable(
            f"The file spans {n_cells:,} cells, nearly all empty. Remove stray cells far from the "
            "table, or give every record the same keys."
        )


def name_columns(grid: Grid) -> None:
    """Clean the column names, number the empty ones, and add a suffix to repeats."""
    names = [clean(name) or f"column_{number}" for number, name in enumerate(grid.names, 1)]
    taken, uses, renamed = set(names), Counter[str](), []
    for position, name in enumerate(names):
        uses[name] += 1
        if uses[name] > 1:
            while f"{name}_{uses[name]}" in taken:
                uses[name] += 1
            names[position] = f"{name}_{uses[name]}"
            taken.add(names[position])
            renamed.append(names[position])
    if renamed:
        grid.warn(
            "repeated_names", f"The header repeats names. The repeats are now {listing(renamed)}."
        )
    grid.names = names


def collect(
    records: Iterable[Record], names: list[str], options: ReadOptions, limits: Limits
) -> Grid:
    """Gather the records below the header into columns, and list any that do not fit.

    Those near the end may be notes, so `footer.trim` decides about them.
    """
    width = len(names)
    # Rows may leave off the empty cell that a trailing separator gives the header.
    needed = max((at for at, name in enumerate(names, 1) if name.strip(BLANKS)), default=width)
    schema = dict.fromkeys(map(str, range(width)), pl.String)
    batches, lines = [pl.DataFrame(schema=schema)], [pl.Series(dtype=pl.Int64)]
    ragged: list[Ragged] = []
    gaps: list[int] = []
    n_rows = n_given = first_blank_line = 0
    for batch in batched(records, CELLS_PER_BATCH // width + 1, strict=False):
        stop_if_abandoned()
        kept: list[Record] = []
        for record in batch:
            # In a file of one column, an empty line is how a missing value is written.
            if width > 1 and record.is_blank:
                gaps.append(n_rows + len(kept))
                first_blank_line = first_blank_line or record.line
                continue
            if len(record.cells) != width:
                too_long = not Record(0, record.cells[width:]).is_blank
                if too_long or 0 < len(record.cells) < needed:
                    ragged.append(Ragged(n_rows + len(kept), record.line, len(record.cells)))
                record = Record(record.line, (record.cells + [""] * width)[:width])
            kept.append(record)
        n_rows += len(kept)
        if not options.ragged_rows and ragged and ragged[0].row < n_rows - MAX_NOTE_ROWS:
            raise ragged_refusal(ragged[0], width, None)
        n_given += sum(len(record.cells) + 1 for record in batch)
        limits.check_shape(n_rows, width)
        check_density(n_rows * width, 10 * n_given)
        batches.append(pl.DataFrame([record.cells for record in kept], schema, orient="row"))
        lines.append(pl.Series([record.line for record in kept], dtype=pl.Int64))

    line_of = pl.concat(lines)
    grid = Grid(names, pl.concat(batches).get_columns(), lambda row: f"line {line_of[row]}")
    grid.ragged, grid.gaps = ragged, gaps
    if gaps:
        message = f"Skipped {counted(len(gaps), 'empty row')}, from line {first_blank_line}."
        grid.warn("empty_rows", message)
    return grid


def ragged_refusal(row: Ragged, width: int, skip_footer: int | None) -> InvalidInputError:
    remedies = ["ragged_rows=drop to leave such rows out"]
    if row.n_cells < width:
        remedies.insert(0, "ragged_rows=fill to pad it")
    if skip_footer:
        remedies.append(f"skip_footer={skip_footer} if the table ends above it")
    return ambiguous(
        f"Line {row.line} has {counted(row.n_cells, 'cell')} and the table has "
        f"{counted(width, 'column')}. Correct it, or set {', or '.join(remedies)}.",
        row.line,
    )
