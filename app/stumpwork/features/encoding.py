"""Turn a table into the matrix that learners see, in training and prediction alike."""

from collections.abc import Callable, Iterable
from functools import cached_property

import numpy as np

from stumpwork.engine.arrays import Floats, Mask, Rows
from stumpwork.engine.binning import LARGEST
from stumpwork.features.encoders.base import Encoder, rows_of
from stumpwork.reading.cells import Cell
from stumpwork.reading.table import Table


class TableEncoder:
    """Holds an encoder for each feature, and lays their outputs out as the engine's columns."""

    def __init__(self, features: list[Encoder]) -> None:
        self.features = features
        self._parts = [(index, part) for index, each in enumerate(features) for part in each.parts]
        # By column: its feature and part. Parts come last, so column c starts out as feature c.
        self.layout = [*((index, None) for index in range(len(features))), *self._parts]

    @cached_property
    def names(self) -> frozenset[str]:
        return frozenset(feature.name for feature in self.features)

    @cached_property
    def cell_readers(self) -> list[tuple[str, Callable[[Cell], float], bool]]:
        """By feature: its name, its `encode_cell`, and whether a plain number stands for itself."""
        return [(each.name, each.encode_cell, each.takes_plain_numbers) for each in self.features]

    @property
    def n_categories(self) -> list[int]:
        """By column, with 0 for numbers. A categorical column has at least one."""
        counts = [max(each.n_categories, each.is_categorical) for each in self.features]
        return counts + [0] * len(self._parts)

    @cached_property
    def usual_values(self) -> tuple[Floats, Floats, Mask]:
        """By feature: the lowest and highest usual value, and whether none was ever missing."""
        ranges = np.transpose([each.usual_range() for each in self.features])
        lowest, highest = ranges[:, :, None].copy()  # contiguous, which numpy compares sooner
        return lowest, highest, np.array([[not feature.had_missing] for feature in self.features])

    def columns_of(self, feature: int) -> list[int]:
        return [column for column, (index, _) in enumerate(self.layout) if index == feature]

    def encode_column(self, column: int, table: Table, rows: Rows) -> Floats:
        """One of the engine's columns, for rows in ascending order."""
        index, part = self.layout[column]
        feature = self.features[index]
        series = table.series(feature.name)
        values = feature.encode(series, rows)
        if part is None:
            return _clipped(values)
        return feature.encode_part(part, values, rows_of(series, rows))

    def matrix(self, encoded: Floats, cells_of: Callable[[str], Iterable[Cell]]) -> Floats:
        """Shape (n_columns, n_rows), from each feature's first output and its cells."""
        parts = [
            (feature := self.features[index]).encode_part(
                part, encoded[index], cells_of(feature.name)
            )
            for index, part in self._parts
        ]
        return np.vstack([_clipped(encoded), *parts]) if parts else _clipped(encoded)


def _clipped(values: Floats) -> Floats:
    """Infinities become the largest floats, so that every threshold is finite."""
    return values.clip(-LARGEST, LARGEST) if np.count_nonzero(np.isinf(values)) else values
