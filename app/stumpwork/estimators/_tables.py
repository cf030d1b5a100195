"""From scikit-learn's X, y and sample_weight to a table, with their values as they are."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from sklearn.utils import assert_all_finite
from sklearn.utils.validation import check_array, check_consistent_length, column_or_1d

from stumpwork.client._frames import (
    categories_of,
    from_array,
    is_frame,
    loaded,
    name_for,
    to_polars,
)
from stumpwork.engine.arrays import Array
from stumpwork.reading.grid import Grid, name_columns
from stumpwork.reading.options import Limits, ReadOptions
from stumpwork.reading.profile import TypedColumn, describe
from stumpwork.reading.reader import assemble, read_table
from stumpwork.reading.table import ColumnType, Table

# The server's limits protect it from its callers. Here memory is the only limit.
LIMITS = Limits(max_rows=2**31 - 1, max_columns=2**31, max_cells=2**63)


@dataclass(frozen=True)
class TrainingTable:
    table: Table
    names: list[str]  # of X's columns in the table
    target: str
    weight: str | None


def check_features(features: Any) -> Any:
    """A frame as it is, or else a dense array of two dimensions."""
    if is_frame(features) or isinstance(features, pl.LazyFrame):
        return loaded(features)
    if isinstance(features, list | tuple) and np.asarray(features).dtype.kind == "U":
        features = np.array(features, object)  # or its numbers and gaps would become text
    return check_array(features, dtype=None, ensure_all_finite=False, input_name="X")


def feature_columns(features: Any) -> list[pl.Series]:
    """Without the levels of a pandas index, which are no part of X."""
    columns = to_polars(features).get_columns()[: features.shape[1]]
    if not columns or not len(columns[0]):
        raise ValueError("X is empty. It needs at least one row and one column.")
    for column in columns:
        if column.dtype.is_nested() or column.dtype in (pl.Object, pl.Binary):
            raise TypeError(
                f"The column {column.name!r} holds {column.dtype}. Give it one number, date or "
                "text to a cell, or leave it out."
            )
    return columns


def check_target(y: Any) -> Array:
    values: Array = column_or_1d(np.asarray(y), warn=True)
    return values


def labels_of(values: Array) -> pl.Series:
    """Class labels as a model holds them: text, numbers or booleans."""
    labels = from_array(values)
    if labels.has_nulls():
        raise ValueError("Input y contains NaN or None. Leave those rows out.")
    if labels.dtype.is_float():
        assert_all_finite(labels.to_numpy(), input_name="y")
        if (labels != labels.floor()).any():
            raise ValueError("Unknown label type: continuous. For amounts, use a regressor.")
        return labels.cast(pl.Float64)
    if labels.dtype.is_integer():
        return labels.cast(pl.Int64)
    return labels if labels.dtype == pl.Boolean else labels.cast(pl.String)


def amounts_of(values: Array, name: str) -> pl.Series:
    dtypes = [np.float64, np.float32, np.int64]
    return pl.Series(check_array(values, dtype=dtypes, ensure_2d=False, input_name=name))


def training_table(
    features: Any, y: Any, target: pl.Series, sample_weight: Any, is_class: bool
) -> TrainingTable:
    """target holds y's values. y and sample_weight lend their names, if they have any."""
    columns = feature_columns(features)
    n_features, taken = len(columns), [column.name for column in columns]
    target = target.alias(name_for(y, "y", taken))
    columns += [] if is_class else [target]
    if sample_weight is not None:
        name = name_for(sample_weight, "sample_weight", [*taken, target.name])
        columns.append(_weights(sample_weight).alias(name))
    check_consistent_length(target, *columns[:1], *columns[n_features:])

    name_columns(grid := Grid([column.name for column in columns], [], str))
    names, categories = grid.names, {*categories_of(features)} & {*taken}
    # A column with a type is not guessed at, as a file's would be.
    types = {
        name: kind
        for name, column in zip(names, columns, strict=True)
        if (kind := "category" if column.name in categories else _type_of(column))
    }
    options = ReadOptions(types=types, letter_case="keep", index_column="keep")
    table = read_table(columns, options, LIMITS).table
    if is_class:  # labels skip the reader, which would trim " a" and take "" for missing
        typed = [TypedColumn(table.series(column.name), column) for column in table.columns]
        typed.append(describe(target.name, target))
        table = assemble(typed, [each.values for each in typed])
    target_name = target.name if is_class else names[n_features]
    weight_name = None if sample_weight is None else names[-1]
    return TrainingTable(table, names[:n_features], target_name, weight_name)


def _type_of(column: pl.Series) -> ColumnType | None:
    """None for booleans and dates, which leave nothing to guess."""
    if column.dtype == pl.String:
        return describe(column.name, column).column.type
    return None if column.dtype in (pl.Boolean, pl.Date, pl.Datetime) else "number"


def _weights(sample_weight: Any) -> pl.Series:
    if (values := np.asarray(sample_weight)).ndim != 1:
        raise ValueError(f"sample_weight needs one number a row, and has the shape {values.shape}.")
    return amounts_of(values, "sample_weight")
