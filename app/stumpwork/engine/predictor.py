"""Send binned rows down trees. One predictor serves every method."""

import threading

import numpy as np

from stumpwork.engine.arrays import Floats, Rows
from stumpwork.engine.binning import Binned
from stumpwork.engine.compiling import kernel, step
from stumpwork.engine.intrinsics import add_pair
from stumpwork.engine.split_predicate import empty_category_table
from stumpwork.engine.threads import map_row_ranges
from stumpwork.engine.traversal import (
    BLOCK_ROWS,
    LEAF_BIT,
    PACKED_NODE,
    TraversalScratch,
    Tree,
    is_small_tree,
    traverse_by_level,
    traverse_by_node,
    traverse_row,
)
from stumpwork.engine.trees import Trees

# Rows sent down a large tree at once: it takes many to repay loading it into the cache.
_LARGE_TREE_ROWS = 32 * BLOCK_ROWS
_MIN_BLOCK_ROWS = 8
# traverse_by_level first packs the tree's nodes, which only pays for enough rows.
_MAX_NODES_PER_ROW = 40
_MAX_PACKED_NODES = 2**23  # pages that are never touched cost nothing
_STEPS_PER_THREAD = 200_000
_ALL_ROWS = np.empty(0, np.uint32)
_thread_local = threading.local()


def find_leaves(trees: Trees, binned: Binned, rows: Rows = _ALL_ROWS) -> Rows:
    """Return the row of trees.values that each tree gives each row, shape (n_trees, n_rows)."""
    n_rows = binned.codes.shape[1] if rows is _ALL_ROWS else len(rows)
    leaves = np.empty((trees.n_trees, n_rows), np.uint32)
    _find_leaves(trees, binned, rows, _scratch(), leaves)
    return leaves


def sum_leaf_values(trees: Trees, weights: Floats, binned: Binned) -> Floats:
    """Each row's weighted sum of leaf values, shape (trees_per_round, n_rows, n_outputs).

    `weights` has one entry a round. The k-th tree of every round adds to the k-th sums, in order.
    """
    n_rows = binned.codes.shape[1]
    sums = np.zeros((trees.n_trees // len(weights), n_rows, trees.values.shape[1]))
    map_row_ranges(
        lambda start, end: _sum_leaf_values(trees, weights, binned, start, end, _scratch(), sums),
        n_rows,
        _STEPS_PER_THREAD // trees.n_trees,
    )
    return sums


def _scratch() -> TraversalScratch:
    """This thread's own, allocated on first use."""
    if not hasattr(_thread_local, "scratch"):
        pending, rows, current = np.empty((3, BLOCK_ROWS), np.uint32)
        nodes = np.empty(_MAX_PACKED_NODES, PACKED_NODE)
        leaves = np.empty(_LARGE_TREE_ROWS, np.uint32)
        bitsets, states = np.empty(_MAX_PACKED_NODES, np.uint32), np.empty(BLOCK_ROWS, np.uint8)
        _thread_local.scratch = TraversalScratch(
            nodes, bitsets, pending, rows, current, leaves, states, empty_category_table()
        )
    scratch: TraversalScratch = _thread_local.scratch
    return scratch


@kernel
def _find_leaves(
    trees: Trees, binned: Binned, rows: Rows, scratch: TraversalScratch, leaves: Rows
) -> None:
    """Write `leaves`, (n_trees, n_rows), for `rows`, or for all the rows if that is empty."""
    for tree in range(len(leaves)):
        of_tree, first_value = leaves[tree], trees.starts[tree, 1]
        _traverse(trees, tree, binned, 0, rows, scratch, of_tree)
        for i in range(len(of_tree)):
            of_tree[i] += first_value


@kernel
def _sum_leaf_values(
    trees: Trees,
    weights: Floats,
    binned: Binned,
    first: int,
    end: int,
    scratch: TraversalScratch,
    sums: Floats,
) -> None:
    """Add to sums[:, first:end], which is shaped as `sum_leaf_values` returns it."""
    are_large = len(trees.column) > LEAF_BIT * (len(trees.starts) - 1)
    n_at_once = _LARGE_TREE_ROWS if are_large else BLOCK_ROWS
    for start in range(first, end, n_at_once):
        leaves = scratch.leaves[: min(n_at_once, end - start)]
        for round_idx in range(len(weights)):
            for output in range(len(sums)):
                tree = round_idx * len(sums) + output
                _traverse(trees, tree, binned, start, leaves[:0], scratch, leaves)
                values = trees.values[trees.starts[tree, 1] :]
                add_values(leaves, values, weights[round_idx], sums[output, start:])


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
def _traverse(
    trees: Trees,
    tree: int,
    binned: Binned,
    start: int,
    rows: Rows,
    scratch: TraversalScratch,
    leaves: Rows,
) -> None:
    """Write to `leaves` each row's index into the tree's own values, by the fastest traversal.

    The rows are `rows`, or if that is empty, len(leaves) rows from `start`.
    """
    nodes = slice(trees.starts[tree, 0], trees.starts[tree + 1, 0])
    single = Tree(
        trees.column[nodes],
        trees.child[nodes],
        trees.cut[nodes],
        trees.flags[nodes],
        trees.categories[trees.starts[tree, 2] : trees.starts[tree + 1, 2]],
    )
    n_values = trees.starts[tree + 1, 1] - trees.starts[tree, 1] or len(trees.values)
    can_pack = len(single.column) <= _MAX_PACKED_NODES and len(binned.codes) < 2**16
    too_few = len(leaves) < _MIN_BLOCK_ROWS or len(single.column) > _MAX_NODES_PER_ROW * len(leaves)
    if too_few or not can_pack:
        for i in range(len(leaves)):
            leaves[i] = traverse_row(single, binned, rows[i] if len(rows) else np.uint32(start + i))
    elif not len(rows) and n_values <= LEAF_BIT and is_small_tree(single, binned):
        for first in range(0, len(leaves), BLOCK_ROWS):
            traverse_by_node(
                single, binned, start + first, scratch, leaves[first : first + BLOCK_ROWS]
            )
    else:
        traverse_by_level(single, binned, start, rows, scratch, leaves)
