"""Give each column of text its type."""

import polars as pl

from app.errors import Notice, listing, quoted
from app.reading import cells
from app.reading.table import Column, ColumnType, Table

_MIN_DISTINCT_IN_TEXT = 50


def infer_table(names: list[str], frame: pl.DataFrame) -> tuple[Table, list[Notice]]:
    warnings: list[Notice] = []
    typed = [_infer(name, text, warnings) for name, text in zip(names, frame, strict=True)]
    return profile(names, typed), warnings


def profile(names: list[str], typed: list[pl.Series]) -> Table:
    columns = []
    for name, series in zip(names, typed, strict=True):
        n_distinct = series.drop_nulls().n_unique()
        columns.append(
            Column(
                name=name,
                type=_type_of(series, n_distinct),
                n_missing=series.null_count(),
                n_distinct=n_distinct,
            )
        )
    return Table(columns, pl.DataFrame({str(at): series for at, series in enumerate(typed)}))


def _type_of(series: pl.Series, n_distinct: int) -> ColumnType:
    if series.dtype == pl.String:
        seldom_repeats = n_distinct > max(_MIN_DISTINCT_IN_TEXT, series.count() / 2)
        return "text" if seldom_repeats else "category"
    if series.dtype == pl.Boolean:
        return "boolean"
    return "number" if series.dtype.is_numeric() else "datetime"


def _infer(name: str, text: pl.Series, warnings: list[Notice]) -> pl.Series:
    present = text.set(text.str.to_lowercase().is_in(cells.MISSING_MARKS).fill_null(False), None)
    if not present.count():
        return text
    numbers = present.cast(pl.Float64, strict=False)
    if numbers.count() == present.count():
        is_code = present.str.contains(r"^0\d").any()
        if not present.str.contains(r"^[+-]?\d+$").all():
            return text if is_code else numbers
        return text if is_code or (numbers.abs() >= 2**53).any() else numbers.cast(pl.Int64)
    if numbers.count() >= 0.9 * present.count():
        words = present.filter(numbers.is_null()).drop_nulls().unique(maintain_order=True)
        message = (
            f"{quoted(name)} is mostly numbers, and was read as categories because it holds "
            f"{listing(words)}. Empty those cells if they are missing values."
        )
        warnings.append(Notice(code="words_among_numbers", message=message))
    distinct = present.drop_nulls().unique()
    if distinct.str.to_lowercase().is_in(list(cells.BOOLEANS)).all():
        return present.str.to_lowercase() == "true"
    try:
        moments = [cells.to_datetime(cell) for cell in distinct]
    except ValueError:
        return text.str.normalize("NFC")
    return present.replace_strict(distinct, moments, return_dtype=pl.Datetime("us"))
