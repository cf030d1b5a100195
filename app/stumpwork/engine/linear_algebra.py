"""The softmax, and the product of a sparse design matrix."""

import numpy as np

from stumpwork.engine.arithmetic import softmax_rows
from stumpwork.engine.arrays import Floats, Ints
from stumpwork.engine.chunks import CHUNK_ROWS
from stumpwork.engine.compiling import kernel


def softmax(logits: Floats, factor: float = 1.0) -> Floats:
    """The softmax of factor * logits, shape (n_classes, n_rows)."""
    odds: Floats = np.multiply(logits, factor, order="C")
    _softmax(odds, np.empty((2, min(odds.shape[1], CHUNK_ROWS))))
    return odds


@kernel
def _softmax(odds: Floats, spare: Floats) -> None:
    for start in range(0, odds.shape[1], CHUNK_ROWS):
        softmax_rows(odds, odds, slice(start, start + CHUNK_ROWS), spare)


@kernel
def add_terms(terms: Ints, values: Floats, table: Floats, sums: Floats) -> None:
    """Add values[c, r] * table[terms[c, r]] to sums[r], for each column c and row r.

    terms, values: (n_columns, n_rows). table: (n_terms, n_outputs). sums: (n_rows, n_outputs).
    """
    for row in range(len(sums)):
        for column in range(len(terms)):
            added, value, totals = table[terms[column, row]], values[column, row], sums[row]
            for output in range(len(totals)):
                totals[output] += value * added[output]
