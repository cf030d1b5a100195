"""Turn cells into the numbers that learners see. Training and prediction both come through here.

A missing value is NaN, a category is its code from 1, and a category not kept in training is 0,
which every learner treats as missing.
"""

import math
from collections.abc import Callable
from datetime import datetime
from functools import cached_property
from typing import Literal, TypeAlias

import numpy as np
import polars as pl
from pydantic import BaseModel

from app.errors import InvalidInputError, quoted
from app.ml.arrays import Array, Floats
from app.ml.preparation.vocabulary import Vocabulary
from app.ml.tree.binning import LARGEST, MAX_CATEGORIES, MAX_VALUE_BINS
from app.reading import cells
from app.reading.cells import Cell
from app.reading.table import Column, ColumnType

UNSEEN = 0.0
EPOCH = datetime(1970, 1, 1)
_DAY = 86_400
# In a column of very many categories, a tree would only memorise the rarest.
_MIN_ROWS_AMONG_MANY = 5

DatePart: TypeAlias = Literal["month", "weekday", "hour"]
_DATE_PARTS: dict[DatePart, Callable[[Floats], Array]] = {
    "month": lambda seconds: seconds.astype("M8[s]").astype("M8[M]").astype(np.int64) % 12 + 1.0,
    "weekday": lambda seconds: (seconds // _DAY + 3) % 7 + 1,
    "hour": lambda seconds: seconds % _DAY / 3600,
}


class CellError(ValueError):
    def __init__(self, row: int, column: str, cell: object, expected: str) -> None:
        super().__init__(row, column, cell, expected)
        self.row, self.column, self.cell, self.expected = row, column, cell, expected

    def refusal(self) -> InvalidInputError:
        return InvalidInputError(
            "invalid_value",
            f"Row {self.row}, column {quoted(self.column)}: {quoted(self.cell)} is not "
            f"{self.expected}. Correct it, or leave it empty if it is missing. Rows count from 0.",
            [{"row": self.row, "column": self.column}],
        )


class Feature(BaseModel):
    """One input column, and what training saw in it."""

    name: str
    type: ColumnType
    categories: list[str] = []
    date_parts: list[DatePart] = []

    @cached_property
    def _vocabulary(self) -> Vocabulary:
        return Vocabulary(self.categories)

    @property
    def is_categorical(self) -> bool:
        return self.type in ("category", "text")

    def encode_cell(self, cell: Cell) -> float:
        """Raises ValueError, whose text says what was expected."""
        value: float | None
        if self.type == "number":
            value = cells.to_number(cell)
        elif self.type == "boolean":
            value = cells.to_boolean(cell)
        elif self.type == "datetime":
            moment = cells.to_datetime(cell)
            value = None if moment is None else (moment - EPOCH).total_seconds()
        elif cell is None or cell != cell or (isinstance(cell, str) and not cell.strip()):
            value = None
        else:
            index = self._vocabulary.index(cell)
            value = UNSEEN if index is None else index + 1
        return math.nan if value is None else float(value)

    def encode(self, series: pl.Series) -> Floats:
        """Encode a column: in bulk where it is plain numbers, else each distinct cell once."""
        if self.type == "number" and (series.dtype.is_numeric() or series.dtype == pl.String):
            numbers = series.cast(pl.Float64, strict=False)
            if numbers.count() == series.count():
                return numbers.to_numpy()
        if series.dtype.is_temporal():
            series = series.dt.to_string("iso")
        distinct = series.unique(maintain_order=True)
        encoded = []
        for cell in distinct:
            try:
                encoded.append(self.encode_cell(cell))
            except ValueError as error:
                row = int((series == cell).arg_true()[0])
                raise CellError(row, self.name, cell, str(error)) from None
        return series.replace_strict(distinct, encoded, return_dtype=pl.Float64).to_numpy()


def fit_feature(column: Column, series: pl.Series) -> Feature:
    feature = Feature(name=column.name, type=column.type)
    if feature.is_categorical:
        counts = series.drop_nulls().alias("value").value_counts()
        if len(counts) > MAX_VALUE_BINS:
            counts = counts.filter(pl.col("count") >= _MIN_ROWS_AMONG_MANY)
        commonest = counts.sort("count", "value", descending=[True, False]).head(MAX_CATEGORIES)
        feature.categories = sorted(commonest["value"])
    elif feature.type == "datetime":
        seconds = series.drop_nulls().dt.epoch("s").to_numpy().astype(np.float64)
        feature.date_parts = [
            part for part, of in _DATE_PARTS.items() if len(np.unique(of(seconds))) > 1
        ]
    return feature


class Encoder:
    """Lays features out as the engine's columns. A date is several: itself and its parts."""

    def __init__(self, features: list[Feature]) -> None:
        self.features = features
        # Parts come last, so that column c is feature c for as long as there are features.
        self.layout: list[tuple[int, DatePart | None]] = [
            *((index, None) for index in range(len(features))),
            *((index, part) for index, of in enumerate(features) for part in of.date_parts),
        ]

    @property
    def n_categories(self) -> list[int]:
        return [
            max(len(self.features[index].categories), self.features[index].is_categorical)
            for index, _ in self.layout
        ]

    def columns_of(self, feature: int) -> list[int]:
        return [column for column, (index, _) in enumerate(self.layout) if index == feature]

    def matrix(self, encoded: Floats) -> Floats:
        """From a row per feature to a row per column."""
        n_features = len(self.features)
        parts = [derive(encoded[index], part) for index, part in self.layout[n_features:]]
        return np.vstack([derive(encoded, None), *parts])


def derive(encoded: Floats, part: DatePart | None) -> Floats:
    if part is None:
        # Infinities become the largest floats, so that every threshold is finite.
        return np.minimum(np.maximum(encoded, -LARGEST), LARGEST)
    return np.where(np.isnan(encoded), np.nan, _DATE_PARTS[part](np.nan_to_num(encoded)))
