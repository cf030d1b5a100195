"""Categories, as codes from 1. One not kept in training is 0, which learners treat as missing."""

import math
from functools import cached_property

import polars as pl
from pydantic import Field

from stumpwork.engine.arrays import Floats
from stumpwork.engine.binning import MAX_CATEGORIES, MAX_VALUE_BINS
from stumpwork.features.encoders.base import Encoder
from stumpwork.features.vocabulary import Vocabulary
from stumpwork.reading.cells import Cell, clean

UNSEEN = 0.0
# In a column of very many categories, a tree would only memorise the rarest.
_MIN_ROWS_AMONG_MANY = 5


class CategoryEncoder(Encoder):
    kind = "category"
    types = ("category", "text")
    is_categorical = True

    categories: list[str] = Field(default_factory=list)

    def fit(self, series: pl.Series, target: Floats, n_classes: int) -> None:
        counts = series.drop_nulls().alias("value").value_counts()
        if len(counts) > MAX_VALUE_BINS:
            counts = counts.filter(pl.col("count") >= _MIN_ROWS_AMONG_MANY)
        commonest = counts.sort("count", "value", descending=[True, False]).head(MAX_CATEGORIES)
        self.categories = sorted(commonest["value"])

    @cached_property
    def _vocabulary(self) -> Vocabulary:
        return Vocabulary(self.categories, self.spelling.letter_case == "keep")

    def encode_cell(self, cell: Cell) -> float:
        if cell is None or cell != cell or clean(str(cell)) in ("", *self.spelling.missing_values):
            return math.nan
        index = self._vocabulary.index(cell)
        return UNSEEN if index is None else index + 1.0

    @property
    def n_categories(self) -> int:
        return len(self.categories)

    def usual_range(self) -> tuple[float, float]:
        return UNSEEN + 1, math.inf

    def decode(self, value: float) -> str:
        return self.categories[int(value) - 1]
