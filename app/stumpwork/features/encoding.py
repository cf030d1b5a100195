"""Turn cells into the numbers that learners see. Training and prediction both come through here.

A missing value is NaN, a category is its code from 1, and a category not kept in training is 0,
which every learner treats as missing.
"""

import math
from collections.abc import Callable
from datetime import datetime
from functools import cached_property
from typing import Literal

import numpy as np
import polars as pl
from pydantic import BaseModel, Field

from stumpwork.engine.arrays import Array, Floats, Mask, Rows, at_rows
from stumpwork.engine.binning import LARGEST, MAX_CATEGORIES, MAX_VALUE_BINS
from stumpwork.features.time_order import is_timeline
from stumpwork.features.vocabulary import Vocabulary
from stumpwork.reading.cells import Cell, UnreadableError, clean, to_boolean
from stumpwork.reading.dates import to_datetime
from stumpwork.reading.numbers import takes_plain, to_number
from stumpwork.reading.profile import as_text
from stumpwork.reading.table import Column, ColumnType, Spelling

UNSEEN = 0.0
EPOCH = datetime(1970, 1, 1)
_DAY = 86_400
# In a column of very many categories, a tree would only memorise the rarest.
_MIN_ROWS_AMONG_MANY = 5
_RANGE_BITS = 3  # a usual range is known to between a quarter and an eighth of the training range

DatePart = Literal["month", "weekday", "hour"]
_DATE_PARTS: dict[DatePart, Callable[[Floats], Array]] = {
    "month": lambda seconds: seconds.astype("M8[s]").astype("M8[M]").astype(np.int64) % 12 + 1.0,
    "weekday": lambda seconds: (seconds // _DAY + 3) % 7 + 1,
    "hour": lambda seconds: seconds % _DAY / 3600,
}


class Feature(BaseModel):
    """One input column, and what training saw in it."""

    name: str
    type: ColumnType
    spelling: Spelling = Field(default_factory=Spelling)
    had_missing: bool = False
    seen_range: tuple[float, float] | None = None  # of finite numbers, or of dates in seconds
    categories: list[str] = []
    date_parts: list[DatePart] = []
    counts_time: bool = False  # numbers that are times, such as Unix times or 20240131

    @cached_property
    def _vocabulary(self) -> Vocabulary:
        return Vocabulary(self.categories, self.spelling.letter_case == "keep")

    @property
    def is_categorical(self) -> bool:
        return self.type in ("category", "text")

    @property
    def is_time(self) -> bool:
        return self.type == "datetime" or self.counts_time

    def usual_range(self) -> tuple[float, float]:
        """For times, the training range. For other numbers, as much again on each side."""
        if self.is_categorical:
            return UNSEEN + 1, math.inf
        low, high = self.seen_range or (-math.inf, math.inf)
        if self.is_time:
            return low, high
        margin = high - low or abs(high) or 1.0
        # Rounded outward, or trying values until the warning starts would give away the exact ends.
        step = 2.0 ** (math.frexp(margin)[1] - _RANGE_BITS) or margin
        with np.errstate(over="ignore"):
            ends = np.array([low - margin, high + margin]) / step
            return float(np.floor(ends[0]) * step), float(np.ceil(ends[1]) * step)

    def encode_cell(self, cell: Cell) -> float:
        """Raises UnreadableError."""
        value: float | None
        if self.type == "number":
            value = to_number(cell, self.spelling)
        elif self.type == "boolean":
            value = to_boolean(cell, self.spelling)
        elif self.type == "datetime":
            moment = to_datetime(cell, self.spelling)
            value = None if moment is None else (moment - EPOCH).total_seconds()
        elif (
            cell is None or cell != cell or clean(str(cell)) in ("", *self.spelling.missing_values)
        ):
            value = None
        else:
            index = self._vocabulary.index(cell)
            value = UNSEEN if index is None else index + 1
        return math.nan if value is None else float(value)

    def encode(self, series: pl.Series, rows: Rows | None = None) -> Floats:
        """Encode a column, or some of its rows: in bulk if it has this type, else cell by cell."""
        if self.type == "number" and series.dtype.is_numeric():
            numbers = series.to_numpy().astype(np.float64, copy=False)
            return numbers if rows is None else at_rows(numbers, rows)
        series = series if rows is None else rows_of(series, rows)
        if self.type == "datetime" and series.dtype.is_temporal():
            seconds: Floats = series.dt.epoch("us").to_numpy() / 1e6
            return seconds
        if series.dtype.is_temporal():
            series = as_text(series)
        distinct = series.unique(maintain_order=True)
        encoded = []
        for cell in distinct:
            try:
                encoded.append(self.encode_cell(cell))
            except UnreadableError as error:
                at = int((series == cell).arg_true()[0])
                raise error.refusal(
                    at if rows is None else int(rows[at]), self.name, cell
                ) from None
        return series.replace_strict(distinct, encoded, return_dtype=pl.Float64).to_numpy()


def rows_of(series: pl.Series, rows: Rows) -> pl.Series:
    """For rows in ascending order."""
    return series if len(rows) == len(series) else series.gather(rows)


def fit_feature(column: Column, series: pl.Series) -> Feature:
    feature = Feature(
        name=column.name, type=column.type, spelling=column.spelling, had_missing=series.has_nulls()
    )
    if feature.is_categorical:
        counts = series.drop_nulls().alias("value").value_counts()
        if len(counts) > MAX_VALUE_BINS:
            counts = counts.filter(pl.col("count") >= _MIN_ROWS_AMONG_MANY)
        commonest = counts.sort("count", "value", descending=[True, False]).head(MAX_CATEGORIES)
        feature.categories = sorted(commonest["value"])
    elif feature.type != "boolean":
        values = feature.encode(series)
        ends = float(values.min()), float(values.max())
        if not all(map(math.isfinite, ends)):
            values = values[np.isfinite(values)]
            ends = float(values.min(initial=math.inf)), float(values.max(initial=-math.inf))
        feature.seen_range = ends if len(values) else None
        feature.counts_time = feature.type == "number" and is_timeline(column, series)
        if feature.type == "datetime":
            feature.date_parts = [
                part for part, of in _DATE_PARTS.items() if len(np.unique(of(values))) > 1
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

    @cached_property
    def names(self) -> frozenset[str]:
        return frozenset(feature.name for feature in self.features)

    @cached_property
    def cell_readers(self) -> list[tuple[str, Callable[[Cell], float], bool]]:
        """By feature: its name, its `encode_cell`, and whether a plain number stands for itself."""
        return [
            (each.name, each.encode_cell, each.type == "number" and takes_plain(each.spelling))
            for each in self.features
        ]

    @property
    def n_categories(self) -> list[int]:
        return [
            max(len(self.features[index].categories), self.features[index].is_categorical)
            for index, _ in self.layout
        ]

    @cached_property
    def usual_values(self) -> tuple[Floats, Floats, Mask]:
        """By feature: the lowest and highest usual value, and whether none was ever missing."""
        lowest, highest = np.transpose([each.usual_range() for each in self.features])[:, :, None]
        return lowest, highest, np.array([[not feature.had_missing] for feature in self.features])

    def columns_of(self, feature: int) -> list[int]:
        parts = enumerate(self.layout[len(self.features) :], len(self.features))
        return [feature, *(column for column, (index, _) in parts if index == feature)]

    def matrix(self, encoded: Floats) -> Floats:
        """From a row per feature to a row per column."""
        n_features = len(self.features)
        parts = [derive(encoded[index], part) for index, part in self.layout[n_features:]]
        return np.vstack([derive(encoded, None), *parts]) if parts else derive(encoded, None)


def derive(encoded: Floats, part: DatePart | None) -> Floats:
    if part is None:
        # Infinities become the largest floats, so that every threshold is finite.
        return encoded.clip(-LARGEST, LARGEST) if np.count_nonzero(np.isinf(encoded)) else encoded
    return np.where(np.isnan(encoded), np.nan, _DATE_PARTS[part](np.nan_to_num(encoded)))
