"""Send binned rows down trees. One predictor serves every method."""

import threading

import numpy as np

from stumpwork.engine.arrays import Floats, Rows
from stumpwork.engine.binning import Binned
from stumpwork.engine.compiling import kernel, step
from stumpwork.engine.intrinsics import add_pair
from stumpwork.engine.routing import (
    BLOCK,
    LEAF_BIT,
    STEP,
    Nodes,
    Scratch,
    descend,
    is_small,
    sweep,
    walk,
)
from stumpwork.engine.split_predicate import empty_marks
from stumpwork.engine.threads import over_rows
from stumpwork.engine.trees import Trees

# Rows to a large tree before the next takes over: it needs many to repay being fetched.
_STRETCH = 32 * BLOCK
_FEWEST_ROWS = 8
# A walk first lays the tree out, which has to pay, and in memory that is only touched as needed.
_NODES_PER_ROW = 40
_MOST_STEPS = 2**23
_STEPS_PER_THREAD = 200_000
_ALL_ROWS = np.empty(0, np.uint32)
_of_thread = threading.local()


def find_leaves(trees: Trees, binned: Binned, rows: Rows = _ALL_ROWS) -> Rows:
    """Return the row of trees.values that each tree gives each row, shape (n_trees, n_rows)."""
    n_rows = binned.codes.shape[1] if rows is _ALL_ROWS else len(rows)
    leaves = np.empty((trees.n_trees, n_rows), np.uint32)
    _find_leaves(trees, binned, rows, _scratch(), leaves)
    return leaves


def sum_leaf_values(trees: Trees, weights: Floats, binned: Binned) -> Floats:
    """Each row's weighted sum, in the trees' order, shape (n_turns, n_rows, n_outputs).

    There is a weight for each round. A round's trees take turns, each adding to its own sums.
    """
    n_rows = binned.codes.shape[1]
    sums = np.zeros((trees.n_trees // len(weights), n_rows, trees.values.shape[1]))
    over_rows(
        lambda start, end: _sum_leaf_values(trees, weights, binned, start, end, _scratch(), sums),
        n_rows,
        _STEPS_PER_THREAD // trees.n_trees,
    )
    return sums


def _scratch() -> Scratch:
    if not hasattr(_of_thread, "scratch"):
        pending, rows, at = np.empty((3, BLOCK), np.uint32)
        steps, found = np.empty(_MOST_STEPS, STEP), np.empty(_STRETCH, np.uint32)
        masks, places = np.empty(_MOST_STEPS, np.uint32), np.empty(BLOCK, np.uint8)
        _of_thread.scratch = Scratch(steps, masks, pending, rows, at, found, places, empty_marks())
    scratch: Scratch = _of_thread.scratch
    return scratch


@kernel
def _find_leaves(trees: Trees, binned: Binned, rows: Rows, scratch: Scratch, leaves: Rows) -> None:
    for tree in range(len(leaves)):
        found, first_value = leaves[tree], trees.starts[tree, 1]
        _route(trees, tree, binned, 0, rows, scratch, found)
        for i in range(len(found)):
            found[i] += first_value


@kernel
def _sum_leaf_values(
    trees: Trees,
    weights: Floats,
    binned: Binned,
    first: int,
    end: int,
    scratch: Scratch,
    sums: Floats,
) -> None:
    stretch = _STRETCH if len(trees.column) > LEAF_BIT * (len(trees.starts) - 1) else BLOCK
    for start in range(first, end, stretch):
        found = scratch.found[: min(stretch, end - start)]
        for number in range(len(weights)):
            for turn in range(len(sums)):
                tree = number * len(sums) + turn
                _route(trees, tree, binned, start, found[:0], scratch, found)
                values = trees.values[trees.starts[tree, 1] :]
                add_values(found, values, weights[number], sums[turn, start:])


@step
def add_values(leaves: Rows, values: Floats, weight: float, sums: Floats) -> None:
    """Add weight * values[leaves[i]] to sums[i]. The commonest widths have loops of their own."""
    if sums.shape[1] == 1:
        for i in range(len(leaves)):
            sums.flat[i] += weight * values.flat[leaves[i]]
    elif sums.shape[1] == 2:
        for i in range(len(leaves)):
            at = np.uint64(2) * leaves[i]
            first, second = values.flat[at], values.flat[at + np.uint64(1)]
            add_pair(sums, 2 * i, weight * first, weight * second)
    else:
        for i in range(len(leaves)):
            added, row = values[leaves[i]], sums[i]
            for output in range(len(row)):
                row[output] += weight * added[output]


@step
def _route(
    trees: Trees, tree: int, binned: Binned, start: int, rows: Rows, scratch: Scratch, found: Rows
) -> None:
    """Write the tree's own row of values for `rows`, or else for the rows from `start`."""
    nodes = slice(trees.starts[tree, 0], trees.starts[tree + 1, 0])
    one = Nodes(
        trees.column[nodes],
        trees.child[nodes],
        trees.cut[nodes],
        trees.flags[nodes],
        trees.categories[trees.starts[tree, 2] : trees.starts[tree + 1, 2]],
    )
    n_values = trees.starts[tree + 1, 1] - trees.starts[tree, 1] or len(trees.values)
    can_walk = len(one.column) <= _MOST_STEPS and len(binned.codes) < 2**16
    if len(found) < _FEWEST_ROWS or len(one.column) > _NODES_PER_ROW * len(found) or not can_walk:
        for i in range(len(found)):
            found[i] = descend(one, binned, rows[i] if len(rows) else np.uint32(start + i))
    elif not len(rows) and n_values <= LEAF_BIT and is_small(one, binned):
        for first in range(0, len(found), BLOCK):
            sweep(one, binned, start + first, scratch, found[first : first + BLOCK])
    else:
        walk(one, binned, start, rows, scratch, found)
