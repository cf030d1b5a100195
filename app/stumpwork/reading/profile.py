"""Describe a column of typed values."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from stumpwork.reading import numbers
from stumpwork.reading.table import Column, ColumnType, Spelling

_MIN_DISTINCT_IN_TEXT = 50


@dataclass
class TypedColumn:
    values: pl.Series
    column: Column


def as_text(values: pl.Series) -> pl.Series:
    if values.dtype.is_float():
        text = values.cast(pl.String).str.strip_suffix(".0")
        return text.zip_with(~text.str.contains(numbers.AMBIGUOUS).fill_null(False), text + "0")
    return values.cast(pl.String).str.strip_suffix(".000000").str.strip_suffix(" 00:00:00")


def describe(
    name: str,
    values: pl.Series,
    spelling: Spelling | None = None,
    kind: ColumnType | None = None,
    is_counted: bool = True,
) -> TypedColumn:
    n_distinct = _count_distinct(values) if is_counted else 0
    if kind is None and (kind := type_of(values)) == "category":
        kind = "text" if n_distinct > max(_MIN_DISTINCT_IN_TEXT, values.count() / 2) else kind
    column = Column(
        name=name,
        type=kind,
        n_missing=values.null_count(),
        n_distinct=n_distinct,
        spelling=spelling or Spelling(),
    )
    return TypedColumn(values, column)


def _count_distinct(values: pl.Series) -> int:
    present = values.drop_nulls() if values.has_nulls() else values
    if not present.dtype.is_numeric() or not len(present):
        return present.n_unique()
    # Several times faster than hashing, where most values differ.
    ordered = np.sort(present.to_numpy())
    return 1 + int(np.count_nonzero(ordered[1:] != ordered[:-1]))


def type_of(values: pl.Series) -> ColumnType:
    if values.dtype == pl.String:
        return "category"
    if values.dtype == pl.Boolean:
        return "boolean"
    return "number" if values.dtype.is_numeric() else "datetime"
