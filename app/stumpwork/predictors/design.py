"""The base of the linear and kernel models, which multiply a design matrix by a table."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from stumpwork.engine.arrays import Array, Floats
from stumpwork.engine.trees import require
from stumpwork.features.design_matrix import DesignMatrix, term_starts
from stumpwork.features.inputs import Inputs
from stumpwork.predictors.base import Predictor, Swapped
from stumpwork.predictors.stored import StoredArrays


@dataclass(frozen=True)
class DesignPredictor(Predictor):
    squashes: ClassVar[bool] = False  # whether outliers are pulled in first

    design: DesignMatrix

    @property
    @abstractmethod
    def table(self) -> Floats:
        """The matrix to multiply by, with a row for each of the design matrix's terms."""

    @abstractmethod
    def scores_from(self, products: Callable[[slice], Floats], n_rows: int) -> Floats:
        """The scores, where products(rows) gives the design matrix times `table`."""

    def scores(self, inputs: Inputs) -> Floats:
        values = inputs.values
        assert values is not None
        return self.scores_from(
            lambda rows: self.design.times(values[:, rows], self.table, self.squashes),
            inputs.n_rows,
        )

    def swapping(self, own: Inputs, donors: Inputs, n_copies: int) -> Swapped:
        """Like Predictor's, but recomputes only the swapped columns' terms of the product."""
        cells, other_cells = own.values, donors.values
        assert cells is not None and other_cells is not None
        by = np.ascontiguousarray(self.table), self.squashes
        sums = self.design.times(cells, *by)

        def change(column: int) -> Floats:
            at, alone = slice(column, column + 1), self.design.of_column(column)
            return alone.times(other_cells[at], *by) - alone.times(cells[at], *by)

        def swapped(swaps: list[list[int]]) -> Floats:
            changed = np.concatenate([sums + sum(map(change, columns)) for columns in swaps])
            return self.scores_from(lambda rows: changed[rows], len(changed))

        return swapped

    def to_arrays(self) -> dict[str, Array]:
        return vars(self.design) | super().to_arrays()


def stored_design(stored: StoredArrays) -> DesignMatrix:
    starts, categorical = term_starts(stored.bins), np.array(stored.bins.categorical)
    for name, expected in ("starts", starts), ("categorical", categorical):
        found = stored[name]
        require(found.dtype == expected.dtype and np.array_equal(found, expected), "terms")
    centre = stored.floats("centre", len(categorical), largest=np.inf)
    spread = stored.floats("spread", len(categorical), largest=np.inf)
    require(spread.min() > 0, "terms")
    return DesignMatrix(starts, categorical, centre, spread)
