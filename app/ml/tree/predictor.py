"""Send rows down trees. One predictor serves every method, on raw and on binned rows."""

from typing import Any, NamedTuple

import numpy as np

from app.ml.arrays import Array, Floats, Ints, Rows, all_rows
from app.ml.tree.binning import Binned
from app.ml.tree.compiling import kernel, step
from app.ml.tree.trees import CATEGORICAL, LEAF, MISSING_RIGHT, Trees

_BLOCK = 512
_NO_OFFSETS, _NO_UPPER = np.empty(0, np.int64), np.empty(0)


class Inputs(NamedTuple):
    """Some rows of a table. A bin stands for the largest value in it, so trees need one form."""

    matrix: Array  # (n_columns, n_rows): float64 values with NaN for missing, or bins
    rows: Rows
    offsets: Ints = _NO_OFFSETS
    upper: Floats = _NO_UPPER
    origins: Rows | None = None  # where the matrix is a changed copy: the training row of each

    @classmethod
    def from_values(cls, values: Floats) -> "Inputs":
        return cls(values, all_rows(values.shape[1]))

    @classmethod
    def from_bins(cls, binned: Binned, rows: Rows) -> "Inputs":
        return cls(binned.codes, rows, binned.offsets, binned.upper)

    def values(self) -> Floats:
        """A copy of the rows as values, shape (n_columns, n_rows)."""
        cells = self.matrix.take(self.rows, axis=1)
        return self.upper[self.offsets[:-1, None] + cells] if len(self.upper) else cells

    def part(self, positions: slice | Array) -> "Inputs":
        return self._replace(rows=self.rows[positions])


def find_leaves(trees: Trees, inputs: Inputs) -> Rows:
    """Return the row of trees.values that each tree gives each row, shape (n_trees, n_rows)."""
    leaves = np.empty((trees.n_trees, len(inputs.rows)), np.uint32)
    _find_leaves(trees, inputs._replace(origins=None), np.empty((3, _BLOCK), np.uint32), leaves)
    return leaves


@kernel
def add_leaf_values(leaves: Rows, values: Floats, weights: Floats, sums: Floats) -> None:
    """Add each tree's weighted values to sums, shape (n_rows, n_outputs), in the trees' order."""
    # A constant width lets the compiler unroll the commonest cases.
    if sums.shape[1] == 1:
        _add_leaf_values(leaves, values, weights, sums, 1)
    elif sums.shape[1] == 2:
        _add_leaf_values(leaves, values, weights, sums, 2)
    else:
        _add_leaf_values(leaves, values, weights, sums, sums.shape[1])


@step
def _add_leaf_values(
    leaves: Rows, values: Floats, weights: Floats, sums: Floats, width: int
) -> None:
    for tree in range(len(leaves)):
        weight, found = weights[tree], leaves[tree]
        for row in range(len(sums)):
            for output in range(width):
                value = values.flat[np.uint64(found[row] * width + output)]
                sums.flat[np.uint64(row * width + output)] += weight * value


@kernel
def _find_leaves(trees: Trees, inputs: Inputs, space: Rows, leaves: Rows) -> None:
    """Move a block of rows down one level at a time.

    Different rows do not wait for each other's memory reads, and no branch depends on the path.
    """
    pending, at, is_split = space[0], space[1], space[2]
    for tree in range(len(leaves)):
        first_node, first_value = trees.starts[tree, 0], trees.starts[tree, 1]
        column, child = trees.column[first_node:], trees.child[first_node:]
        threshold, flags = trees.threshold[first_node:], trees.flags[first_node:]
        categories = trees.categories[trees.starts[tree, 2] :]
        for start in range(0, len(inputs.rows), _BLOCK):
            rows = inputs.rows[start : start + _BLOCK]
            found = leaves[tree, start : start + _BLOCK]
            for i in range(len(rows)):
                pending[i], at[i], found[i] = i, 0, 0
            n_pending = len(rows) if column[0] != LEAF else 0
            while n_pending:
                n_split = 0
                for i in range(n_pending):
                    node = at[i]
                    value = _value(inputs, np.uint32(column[node]), rows[pending[i]])
                    right = _goes_right(value, threshold[node], flags[node], categories)
                    node = np.uint32(child[node] + right)
                    at[i] = node
                    is_split[i] = column[node] != LEAF
                    n_split += column[node] != LEAF
                if n_split < n_pending:
                    _retire(pending[:n_pending], at, is_split, found)
                n_pending = n_split
            for i in range(len(rows)):
                found[i] = first_value + child[found[i]]


@step
def _retire(pending: Rows, at: Rows, is_split: Rows, found: Rows) -> None:
    """Note where each pending row is, and close up the ones that are not yet at a leaf."""
    n_kept = np.uint64(0)
    for i in range(len(pending)):
        row, node, stays = pending[i], at[i], is_split[i]
        found[row] = node
        pending[n_kept], at[n_kept] = row, node
        n_kept += stays


@step
def _value(inputs: Inputs, column: Any, row: int) -> Any:
    cell = inputs.matrix[column, row]
    if isinstance(cell, float):  # settled at compile time
        return cell
    return inputs.upper[np.uint64(inputs.offsets[column] + cell)]


@step
def _goes_right(value: float, threshold: float, flags: int, categories: Array) -> bool:
    missing_right = (flags & MISSING_RIGHT) != 0
    if not flags & CATEGORICAL:
        return (value > threshold) | ((value != value) & missing_right)
    at = np.uint64(threshold)
    remaining = np.uint64(categories[at])
    at += np.uint64(1)
    while remaining > 1:
        half = remaining >> np.uint64(1)
        at += half * np.uint64(categories[at + half] <= value)
        remaining -= half
    return bool(categories[at] == value) != missing_right
