"""Rows in the form that fitted models read."""

from typing import NamedTuple

from stumpwork.engine.arrays import Floats, Rows
from stumpwork.engine.binning import Binned, Bins, apply_bins


class Inputs(NamedTuple):
    binned: Binned
    values: Floats | None = None  # (n_columns, n_rows) with NaN for missing; for linear models
    origins: Rows | None = None  # if these are training rows, changed or not: which they are

    @classmethod
    def from_values(cls, values: Floats, bins: Bins) -> Inputs:
        return cls(apply_bins(bins, values), values)

    @property
    def n_rows(self) -> int:
        return int(self.binned.codes.shape[1])

    def take(self, rows: Rows) -> Inputs:
        """A copy of some rows."""
        return Inputs(
            self.binned.take(rows),
            None if self.values is None else self.values.take(rows, axis=1),
            None if self.origins is None else self.origins[rows],
        )
