"""Rows as numbers on a line, for the models that cannot use bins."""

from dataclasses import dataclass
from typing import Any

import numpy as np
lazy from scipy import sparse

from stumpwork.engine.arrays import Floats, Ints, Mask
from stumpwork.engine.binning import LARGEST, Bins
from stumpwork.engine.linear_algebra import add_terms
from stumpwork.execution.checkpoints import resumable

_MAX_DEVIATIONS = 1e6
_SQUASHED_DEVIATIONS = 3.0
_CELLS_PER_BLOCK = 2**16


@resumable
@dataclass(frozen=True)
class DesignMatrix:
    """Gives each cell one term: a standardised number, or 1 for a category or a gap."""

    starts: Ints  # column c has the terms from starts[c]; the first is for missing cells
    categorical: Mask
    centre: Floats
    spread: Floats

    @classmethod
    def fitted(cls, cells: Floats, bins: Bins) -> DesignMatrix:
        centre, spread = np.zeros(len(cells)), np.ones(len(cells))
        for column in np.flatnonzero(~bins.categorical):
            finite = cells[column][np.abs(cells[column]) < LARGEST]
            if len(finite):
                size = np.abs(finite).max() or 1.0  # squares of large values would overflow
                centre[column] = (finite / size).mean() * size
                spread[column] = (finite / size).std() * size or 1.0
        return cls(term_starts(bins), np.array(bins.categorical), centre, spread)

    def of_column(self, column: int) -> DesignMatrix:
        """The design matrix of one column. Its terms keep their numbers."""
        at = slice(column, column + 1)
        return DesignMatrix(
            self.starts[column : column + 2], self.categorical[at], self.centre[at], self.spread[at]
        )

    def of(self, cells: Floats, squashed: bool = False) -> tuple[Ints, Floats]:
        """Each cell's term and value, shape (n_columns, n_rows). Squashing pulls outliers in."""
        # Infinite cells have no place on a line; they share the term for missing ones.
        is_present, is_category = np.abs(cells) < LARGEST, self.categorical[:, None]
        with np.errstate(over="ignore"):
            deviations = (cells - self.centre[:, None]) / self.spread[:, None]
        values = np.where(
            is_present & ~is_category, deviations.clip(-_MAX_DEVIATIONS, _MAX_DEVIATIONS), 1.0
        )
        if squashed:
            values /= np.sqrt(1 + (values / _SQUASHED_DEVIATIONS) ** 2)
        offsets = np.where(is_present & is_category, cells, is_present).astype(np.int64)
        return self.starts[:-1, None] + offsets, values

    def sparse(self, cells: Floats, squashed: bool = False) -> Any:
        """The design matrix of these cells, in scipy's compressed rows."""
        (n_columns, n_rows), (terms, values) = cells.shape, self.of(cells, squashed)
        row_starts = np.arange(n_rows + 1, dtype=np.int32) * n_columns
        entries = values.T.ravel(), terms.T.astype(np.int32).ravel(), row_starts
        return sparse.csr_array(entries, (n_rows, self.starts[-1]))

    def times(self, cells: Floats, table: Floats, squashed: bool = False) -> Floats:
        """The design matrix, which is never made, times a table with a row for each term."""
        sums, size = np.zeros((cells.shape[1], table.shape[1])), _CELLS_PER_BLOCK // len(cells) + 1
        for start in range(0, len(sums), size):
            block = np.ascontiguousarray(cells[:, start : start + size])
            add_terms(
                *self.of(block, squashed), np.ascontiguousarray(table), sums[start : start + size]
            )
        return sums


def term_starts(bins: Bins) -> Ints:
    starts: Ints = np.r_[0, np.where(bins.categorical, np.diff(bins.offsets), 2).cumsum()]
    return starts
