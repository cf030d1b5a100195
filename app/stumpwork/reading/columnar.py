"""Build a grid from columns that already have types, as Parquet's do."""

from collections.abc import Collection

import polars as pl

from stumpwork.errors import listing, quoted
from stumpwork.reading.cells import folded
from stumpwork.reading.footer import drop_index
from stumpwork.reading.grid import Grid, name_columns, unreadable
from stumpwork.reading.options import ReadOptions
from stumpwork.reading.profile import describe

_DAYS = -719_162, 2_932_896  # the years 1 to 9999, from 1970
_DIGITS = r"^\s*[0-9]*\s*$"


def typed_grid(
    columns: list[pl.Series], first_row: int, options: ReadOptions, expected: Collection[str]
) -> Grid:
    """Build a grid from named series. The names may repeat."""
    # polars reads some names as patterns.
    names, columns = [each.name for each in columns], [each.alias("cells") for each in columns]
    grid = Grid(names, columns, lambda row: f"record {first_row + row + 1}")
    if "column_1" not in expected or "column_1" in names:  # else a blank name stands for it
        drop_index(grid, options)
    name_columns(grid)
    grid.originals = {
        name: column
        for name, column in zip(grid.names, grid.columns, strict=True)
        if column.dtype.is_integer() or column.dtype in (pl.String, pl.Date)
    }
    grid.columns = list(map(_plain, grid.names, grid.columns, strict=True))
    _keep_codes(grid, {*map(folded, (*expected, *options.types))}, warn=not expected)
    return grid


def _keep_codes(grid: Grid, settled: set[str], warn: bool) -> None:
    """Keep digits that the file stores as text as categories, as zip codes should be."""
    doubtful = []
    for name, column in grid.originals.items():
        if column.dtype != pl.String or folded(name) in settled:
            continue
        if column.head(100).str.contains(_DIGITS).all() and column.str.contains(_DIGITS).all():
            codes = column.str.strip_chars().replace("", None)
            if codes.count():
                grid.types[name] = describe(name, codes).column.type
            if codes.str.len_bytes().drop_nulls().n_unique() > 1:
                doubtful.append(name)
    if doubtful and warn:
        grid.warn(
            "digits_as_text",
            f"The file holds the digits in {listing(doubtful)} as text, so they stay codes. For "
            f"amounts, set types={doubtful[0][:80]}:number.",
        )


def _plain(name: str, column: pl.Series) -> pl.Series:
    """Cast a column to one of the types that text is read into, or else to text."""
    if column.dtype in (pl.Date, pl.Datetime):
        days = column.cast(pl.Date, strict=False).to_physical()
        if days.is_between(*_DAYS).sum() < column.count():
            raise unreadable(
                f"The column {quoted(name)} has a date outside the years 1 to 9999. "
                "Correct or empty it."
            )
        moments = column.cast(pl.Datetime("us")) if column.dtype == pl.Date else column
        return moments.dt.epoch("us").cast(pl.Datetime("us"))
    if column.dtype == pl.Duration:
        return column.dt.total_microseconds(fractional=True) / 1e6
    if column.dtype == pl.Time:
        return column.dt.to_string("%H:%M:%S%.f")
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


def month_starts(months: pl.Series) -> pl.Series:
    """Convert months since January 1970 to the first day of each."""
    days = months.fill_null(0).clip(-(10**6), 10**6).to_numpy().astype("M8[M]").astype("M8[D]")
    return pl.Series(months.name, days).set(months.is_null(), None)
