"""Read a file into a typed table, and retype a stored table."""

from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from stumpwork.budget import stop_if_abandoned
from stumpwork.errors import Notice, listing, quoted
from stumpwork.reading.cells import folded
from stumpwork.reading.column_warnings import about_fractions
from stumpwork.reading.context import FEW_ROWS, Context
from stumpwork.reading.files import Source, read_grids
from stumpwork.reading.grid import Grid, ambiguous, unreadable
from stumpwork.reading.inference import cleaned, type_column
from stumpwork.reading.options import CellOptions, Limits, ReadOptions
from stumpwork.reading.profile import TypedColumn, as_text, describe
from stumpwork.reading.table import Column, Table, source_name, unknown_column

_CELLS_FOR_THREADS = 100_000
_PROVABLE = ("decimal", "date_order")  # the keys of a Spelling that cells can prove


@dataclass(frozen=True)
class ReadResult:
    table: Table
    reading: dict[str, Any]
    warnings: list[Notice]  # about the file; those about a column are with it
    absent: dict[str, int]
    first_row: int = 0  # of a chunk, in the whole table
    originals: dict[str, pl.Series] = field(default_factory=dict)


def read_table(
    source: Source, options: ReadOptions, limits: Limits, like: Sequence[Column] = ()
) -> ReadResult:
    """Read a whole table. Columns that are also in `like` get its types."""
    [read] = read_in_chunks(source, options, limits, like, None, ())
    return read


def read_in_chunks(
    source: Source,
    options: ReadOptions,
    limits: Limits,
    like: Sequence[Column],
    only: Collection[str] | None,
    as_written: Collection[str],
) -> Iterator[ReadResult]:
    """Read a table to predict from, in chunks if it is large, typing the columns in `only`.

    With None for `only`, every column is typed and there is one chunk. The sources of the columns
    in `as_written` are never turned from text into numbers.
    """
    in_chunks = only is not None
    known, n_rows = {column.name: column for column in like}, 0
    asked = {column.name: column.type for column in like} | options.types
    as_words = [*as_written, *(name for name, kind in asked.items() if kind != "number")]
    with closing(read_grids(source, options, limits, known, as_words, in_chunks)) as grids:
        for grid in grids:
            stop_if_abandoned()
            if not grid.columns or not len(grid.columns[0]):
                continue
            limits.check_shape(n_rows + len(grid.columns[0]), len(grid.columns))
            _check_lengths(grid, limits)
            if like:
                _match_names(grid, list(known), only)
            with _threads(grid.columns) as threads:
                sources = list(threads.map(cleaned, grid.columns))
            like = with_sheet_percentages(like, grid.reading)
            own_types = {name: grid.types[name] for name in grid.types.keys() - set(known)}
            asked_for = options.model_copy(update={"types": own_types | options.types})
            context = Context(
                sources,
                asked_for,
                grid.place,
                grid.reading.get("delimiter"),
                first_row=n_rows,
                to_predict=in_chunks,
                units=grid.units,
            )
            table = _type_all(grid.names, context, like, only)
            if like and options.percent is None:
                grid.warnings += about_fractions(table)
            if in_chunks:
                like = _carry_spelling(like, table, only, grid.place if n_rows else None)
            yield ReadResult(
                table, grid.reading, grid.warnings, grid.absent, n_rows, grid.originals
            )
            n_rows += len(table.frame)
    if not n_rows:
        raise unreadable("The file has no rows. Send a header line and at least one row.")


def with_sheet_percentages(like: Sequence[Column], reading: dict[str, Any]) -> list[Column]:
    """Return `like`, changed so that a sheet's 10% reads as 0.1 in a column that had no % signs."""
    shown = set(map(folded, reading.get("percentages", ())))
    return [
        _with_spelling(each, {"percent_as_fraction": True})
        if each.type == "number" and each.spelling.unit != "%" and folded(each.name) in shown
        else each
        for each in like
    ]


def _carry_spelling(
    like: Sequence[Column],
    chunk: Table,
    only: Collection[str] | None,
    place: Callable[[int], str] | None,
) -> list[Column]:
    """Carry a chunk's decimal marks and date orders on. Raise if a later chunk contradicts them."""
    settled = {each.name: each.spelling for each in chunk.columns if each.name in (only or ())}
    carried = []
    for column in like:
        now = settled.get(column.name, column.spelling).model_dump(
            include={*_PROVABLE}, exclude_none=True
        )
        for key, value in now.items():
            if place and getattr(column.spelling, key) not in (None, value):
                raise ambiguous(
                    f"After {place(0)}, {quoted(column.name)} shows the {key} {value!r}, which the "
                    f"rows above it were not read with. Set {key}."
                )
        carried.append(_with_spelling(column, now))
    return carried


def _with_spelling(column: Column, changes: dict[str, Any]) -> Column:
    return column.model_copy(update={"spelling": column.spelling.model_copy(update=changes)})


def typed_like(table: Table, like: Sequence[Column], first_row: int = 0) -> Table:
    """Type some of a stored table's columns from their sources, to match the columns in `like`.

    The table keeps its own decimal marks, date orders and missing values.
    """
    typed = []
    for wanted in like:
        own = table.column(wanted.name)
        missing = list(dict.fromkeys(own.spelling.missing_values + wanted.spelling.missing_values))
        settled = own.spelling.model_dump(include={*_PROVABLE}, exclude_none=True)
        settled["flags"] = own.spelling.flags or wanted.spelling.flags
        wanted = _with_spelling(wanted, settled | {"missing_values": missing})
        if (own.type, own.spelling) == (wanted.type, wanted.spelling):
            typed.append(TypedColumn(table.series(own.name), own))
        else:
            source = table.source(own.name)
            context = Context(
                [source], CellOptions(), lambda _: "", same_cells=True, first_row=first_row
            )
            typed.append(type_column(own.name, source, context, wanted))
    return assemble(typed, [table.source(each.name) for each in like], to_store=False)


def match_stored_names(
    names: list[str], reading: dict[str, Any], known: list[str], needed: Collection[str]
) -> list[str]:
    """Match a stored table's names to known ones, by the rules for reading a file."""
    grid = Grid(names, [], str, reading)
    _match_names(grid, known, needed)
    return grid.names


def retype(table: Table, options: CellOptions, like: Sequence[Column] = ()) -> Table:
    """Infer a table's types again from its source cells."""
    names = [column.name for column in table.columns]
    sources = [table.source(name) for name in names]
    return _type_all(names, Context(sources, options, "row {}".format, same_cells=True), like, None)


def table_of(columns: dict[str, pl.Series]) -> Table:
    """Build a table from values that already have their types."""
    return assemble(
        [describe(name, values) for name, values in columns.items()], list(columns.values())
    )


def assemble(typed: list[TypedColumn], sources: list[pl.Series], to_store: bool = True) -> Table:
    """Build a table from typed columns. `to_store` drops the sources that the values reproduce."""
    frame = {str(position): each.values for position, each in enumerate(typed)}
    for position, (each, source) in enumerate(zip(typed, sources, strict=True)):
        if each.values is not source and not (to_store and _reproduces(each.values, source)):
            frame[source_name(position)] = source
    return Table([each.column for each in typed], pl.DataFrame(frame))


def _reproduces(values: pl.Series, source: pl.Series) -> bool:
    """Whether writing out the values reproduces their source, which then need not be kept."""
    if source.dtype != pl.String:
        return values.equals(source)
    if len(source) <= FEW_ROWS:
        return False  # keeping so few costs less than finding out
    firsts = source.arg_unique()
    return as_text(values.gather(firsts)).equals(source.gather(firsts))


def check_names(options: CellOptions, names: list[str]) -> None:
    for name in options.types.keys() - set(names):
        raise unknown_column(name, names, "column in types")


def _type_all(
    names: list[str], context: Context, like: Sequence[Column], only: Collection[str] | None
) -> Table:
    check_names(context.options, names)
    earlier = {column.name: column for column in like}

    def type_one(name: str, source: pl.Series) -> TypedColumn:
        if only is not None and name not in only:
            return TypedColumn(source, Column(name=name, type="text", n_missing=0, n_distinct=0))
        return type_column(name, source, context, earlier.get(name))

    with _threads(context.sources) as threads:
        typed = list(threads.map(type_one, names, context.sources))
    return assemble(typed, context.sources, to_store=only is None)


def _threads(columns: list[pl.Series]) -> ThreadPoolExecutor:
    is_large = len(columns) * len(columns[0]) > _CELLS_FOR_THREADS
    return ThreadPoolExecutor(pl.thread_pool_size() if is_large else 1)


def _check_lengths(grid: Grid, limits: Limits) -> None:
    limits.check("max_cell_length", max(map(len, grid.names)), "The length of a name")
    for column in grid.columns:
        may_be_long = column.dtype == pl.String and column.estimated_size() > limits.max_cell_length
        if may_be_long and (column.str.len_bytes() > limits.max_cell_length).any():
            row = column.str.len_chars().arg_max() or 0
            limits.check(
                "max_cell_length", len(column[row]), f"A cell's length on {grid.place(row)}"
            )


def _match_names(grid: Grid, known: list[str], needed: Collection[str] | None) -> None:
    if grid.reading.get("header") is False:
        _check_positions(grid, known, needed)
    else:
        grid.names = matched_names(grid.names, known)


def matched_names(given: list[str], known: list[str]) -> list[str]:
    """Replace each given name with the known one that differs only by case, if it is unique."""
    unknown, absent = set(given) - set(known), set(known) - set(given)
    if not unknown or not absent:
        return given
    candidates: dict[str, list[str]] = {}
    for name in (*unknown, *absent):
        candidates.setdefault(folded(name), []).append(name)
    pairs = [names for names in candidates.values() if len(names) == 2]
    renamed = {first: second for first, second in pairs if first not in absent and second in absent}
    return [renamed.get(name, name) for name in given]


def _check_positions(grid: Grid, known: list[str], needed: Collection[str] | None) -> None:
    """Check that a file with no header has the known columns, in their positions."""
    if known != [f"column_{number}" for number in range(1, len(known) + 1)]:
        raise unreadable(
            f"The file has no header line. Add one that names its columns: {listing(known)}."
        )
    grid.warnings = [warning for warning in grid.warnings if warning.code != "no_header"]
    # Columns that are not needed may be left off the end, unless one before them could be the gap.
    fits = len(grid.names) == len(known) or (needed is not None and set(grid.names) == set(needed))
    if not fits:
        raise unreadable(
            f"The file has no header and {len(grid.names)} columns, where {len(known)} are "
            "expected. Keep every column in its place, empty if need be, or add a header line."
        )
