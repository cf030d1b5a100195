"""Predict for rows with a few columns swapped, at a cost that does not grow with the others."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from stumpwork.engine.arrays import Floats
from stumpwork.features.design_matrix import DesignMatrix
from stumpwork.features.inputs import Inputs
from stumpwork.predictors.old import Estimator, KernelModel, LinearModel, Stack, blend

# Takes the columns to swap in each copy of the rows, and gives the copies' scores, end to end.
type Swapped = Callable[[list[list[int]]], Floats]


def swapping(estimator: Estimator, own: Inputs, donors: Inputs, n_copies: int) -> Swapped:
    """Gives outputs for `own` with some columns from `donors`. It is for one thread at a time."""
    predictor = estimator.predictor
    if isinstance(predictor, Stack):
        scores = _of_stack(predictor, own, donors, n_copies)
    elif isinstance(predictor, LinearModel | KernelModel):
        scores = _of_terms(predictor, own, donors)
    else:
        scores = _of_bins(predictor.scores, own, donors, n_copies)
    return lambda swaps: estimator.outputs(scores(swaps))


def _of_stack(stack: Stack, own: Inputs, donors: Inputs, n_copies: int) -> Swapped:
    used = np.flatnonzero(stack.weights)
    members = [swapping(stack.members[at], own, donors, n_copies) for at in used]
    return lambda swaps: blend([member(swaps) for member in members], stack.weights[used])


def _of_bins(
    scores: Callable[[Inputs], Floats], own: Inputs, donors: Inputs, n_copies: int
) -> Swapped:
    """The copies are made once, and each swap is undone."""
    n_rows, bins = own.n_rows, own.binned.bins
    copies = own._replace(values=None).take(np.tile(np.arange(n_rows, dtype=np.uint32), n_copies))

    def write(swaps: list[list[int]], source: Inputs) -> None:
        for number, columns in enumerate(swaps):
            copy = slice(number * n_rows, (number + 1) * n_rows)
            for rows in map(bins.rows_of, columns):
                copies.binned.codes[rows, copy] = source.binned.codes[rows]

    def swapped(swaps: list[list[int]]) -> Floats:
        write(swaps, donors)
        found = scores(copies)
        write(swaps, own)
        return found

    return swapped


@dataclass(frozen=True)
class _Summed(DesignMatrix):
    """Stands in for a model's terms, where the cells that it is given are their sums already."""

    def times(self, cells: Floats, table: Floats, tamed: bool = False) -> Floats:
        return cells.T


def _of_terms(model: LinearModel | KernelModel, own: Inputs, donors: Inputs) -> Swapped:
    """These models start with a sum over the columns, of which only the swapped terms change."""
    terms, cells, other_cells = model.terms, own.values, donors.values
    assert cells is not None and other_cells is not None
    tamed = isinstance(model, KernelModel)
    table = model.projection if isinstance(model, KernelModel) else model.coefficients
    table = np.ascontiguousarray(table)
    sums, rest = terms.times(cells, table, tamed), replace(model, terms=_Summed(**vars(terms)))

    def change(column: int) -> Floats:
        at, alone = slice(column, column + 1), terms.of_column(column)
        return alone.times(other_cells[at], table, tamed) - alone.times(cells[at], table, tamed)

    def swapped(swaps: list[list[int]]) -> Floats:
        changed = np.concatenate([sums + sum(map(change, columns)) for columns in swaps])
        no_codes = own.binned._replace(codes=np.empty((0, len(changed)), np.uint8))
        return rest.scores(Inputs(no_codes, changed.T))

    return swapped
