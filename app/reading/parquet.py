"""Read Parquet."""

from collections.abc import Iterator
from pathlib import Path

import polars as pl

from app.errors import quoted
from app.reading.footer import drop_index
from app.reading.grid import Grid, part_slices, unreadable
from app.reading.options import Limits, ReadOptions


def read_parquet(
    path: Path, options: ReadOptions, limits: Limits, in_parts: bool
) -> Iterator[Grid]:
    try:
        scan = pl.scan_parquet(path, glob=False, hive_partitioning=False)
        schema = scan.collect_schema()
        n_rows = scan.select(pl.len()).collect().item()
        limits.check_shape(n_rows, len(schema))
        for name, dtype in schema.items():
            if dtype.is_nested() or dtype == pl.Binary:
                raise unreadable(
                    f"The column {quoted(name)} holds lists, records or bytes. Give it one value "
                    "to a cell, or leave it out."
                )
        for rows in part_slices(n_rows, len(schema)) if in_parts else [slice(0, n_rows)]:
            yield _grid(
                scan.slice(rows.start, rows.stop - rows.start).collect(), rows.start, options
            )
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError):
        raise unreadable("The Parquet file is damaged or cut short. Save it again.") from None


def _grid(frame: pl.DataFrame, first_row: int, options: ReadOptions) -> Grid:
    columns = [_plain(column.alias("cells")) for column in frame]
    grid = Grid(frame.columns, columns, lambda row: f"record {first_row + row + 1}")
    grid.originals = {
        column.name: column
        for column in frame
        if column.dtype.is_integer() or column.dtype in (pl.String, pl.Date)
    }
    # pandas puts its index last.
    if grid.names[-1:] == ["__index_level_0__"]:
        grid.names.insert(0, grid.names.pop())
        grid.columns.insert(0, grid.columns.pop())
    drop_index(grid, options)
    return grid


def _plain(column: pl.Series) -> pl.Series:
    """As one of the types that text is read into, or else as text."""
    if column.dtype in (pl.Date, pl.Datetime):
        moments = column.cast(pl.Datetime("us")) if column.dtype == pl.Date else column
        moments = moments.dt.epoch("us").cast(pl.Datetime("us"))
        if not moments.dt.year().fill_null(1).is_between(1, 9_999).all():
            raise unreadable("A date is outside the years 1 to 9999. Correct or empty it.")
        return moments
    if column.dtype == pl.Duration:
        return column.dt.total_microseconds() / 1e6
    if column.dtype in (pl.Float64, pl.Boolean):
        return column
    if column.dtype.is_integer() and not (column.cast(pl.Float64).abs() > 2**53 - 1).any():
        return column.cast(pl.Int64)
    text = column.cast(pl.String)
    # By way of its shortest spelling, so that a 32-bit 0.1 is 0.1.
    is_fraction = column.dtype.is_float() or (
        isinstance(column.dtype, pl.Decimal) and column.dtype.scale
    )
    return text.cast(pl.Float64) if is_fraction else text
