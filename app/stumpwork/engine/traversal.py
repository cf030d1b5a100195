"""Three ways to find the leaves of one tree: for a few rows, a small tree, and a large one.

Each gives a leaf's `child`, which is its row of the tree's values.
"""

from typing import Any, NamedTuple

import numpy as np

from stumpwork.engine.arrays import Array, Rows
from stumpwork.engine.binning import NARROW, Binned, read_codes
from stumpwork.engine.compiling import routine, step
from stumpwork.engine.split_predicate import (
    BITSET_BINS,
    bitset_goes_right,
    category_bitset,
    category_goes_right,
    number_goes_right,
    route_codes,
)
from stumpwork.engine.trees import CATEGORICAL, LEAF

BLOCK_ROWS = 1_024
LEAF_BIT = 128  # in traverse_by_node, a row's state is its node, or this plus its leaf
_BITSET_SPLIT_COST, _LISTED_SPLIT_COST = 3, 24  # extra, in nodes, for a categorical split
_LEVELS_PER_CHECK = 4
_DEEP_TREE_NODES = 1_000
PACKED_NODE = np.dtype(
    [("child", "u4"), ("column", "u2"), ("cut", "u1"), ("flags", "u1")], align=True
)


class Tree(NamedTuple):
    """One tree's slices of the arrays of `Trees`."""

    column: Array
    child: Array
    cut: Array
    flags: Array
    categories: Array


class TraversalScratch(NamedTuple):
    """One thread's memory. Unless noted, an array has BLOCK_ROWS entries."""

    nodes: Array  # PACKED_NODE, by node
    bitsets: Rows  # by node: for splits of a few categories, and zero for others
    pending: Rows  # for each row not yet at a leaf, its position in the output
    rows: Rows  # its row number
    current: Rows  # its node
    leaves: Rows  # the output for as many rows as go down a tree at once
    states: Array  # uint8
    category_table: Array


@step
def traverse_row(tree: Tree, binned: Binned, row: np.uint32) -> Any:
    node = np.uint32(0)
    while tree.column[node] != LEAF:
        node = _next_node(tree, node, binned, row)
    return tree.child[node]


@step
def is_small_tree(tree: Tree, binned: Binned) -> bool:
    """Whether its nodes fit in a state, and `traverse_by_node` would be the fastest."""
    cost = len(tree.flags)
    if cost < LEAF_BIT:
        for node in range(len(tree.flags)):
            if tree.column[node] != LEAF and tree.flags[node] & CATEGORICAL:
                cost += (
                    _BITSET_SPLIT_COST if _fits_a_bitset(tree, node, binned) else _LISTED_SPLIT_COST
                )
    return cost < LEAF_BIT


@step
def _fits_a_bitset(tree: Tree, node: int, binned: Binned) -> bool:
    offsets, column = binned.bins.offsets, tree.column[node]
    return (
        bool(tree.flags[node] & CATEGORICAL)
        and offsets[column + 1] - offsets[column] <= BITSET_BINS
    )


@routine
def traverse_by_node(
    tree: Tree, binned: Binned, start: int, scratch: TraversalScratch, leaves: Rows
) -> None:
    """Write `leaves` for up to BLOCK_ROWS rows from `start`, testing all at every split.

    Parents come first. A row's state is a byte, so one instruction moves many rows. Assumes
    `is_small_tree`, and at most LEAF_BIT rows of values.
    """
    states = scratch.states[: len(leaves)]
    for i in range(len(states)):
        states[i] = _state_of(tree, 0)
    for node in range(len(tree.column)):
        column, cut, flags = tree.column[node], tree.cut[node], tree.flags[node]
        if column == LEAF:
            continue
        here, child = np.uint8(node), tree.child[node]
        left, right = _state_of(tree, child), _state_of(tree, child + 1)
        codes = binned.codes[column, start:]
        if _fits_a_bitset(tree, node, binned):
            bitset = category_bitset(cut, flags, tree.categories)
            for i in range(len(states)):
                there = right if bitset_goes_right(codes[i], bitset) else left
                states[i] = _advance(states[i], here, there)
        elif flags & CATEGORICAL:
            for i in range(len(leaves)):
                scratch.pending[i] = start + i
            read_codes(binned, column, scratch.pending[: len(leaves)], leaves)
            route_codes(leaves, cut, flags, tree.categories, scratch.category_table)
            for i in range(len(states)):
                states[i] = _advance(states[i], here, right if leaves[i] else left)
        else:
            for i in range(len(states)):
                there = right if number_goes_right(codes[i], cut, flags) else left
                states[i] = _advance(states[i], here, there)
    for i in range(len(leaves)):
        leaves[i] = states[i] - LEAF_BIT


@step
def _state_of(tree: Tree, node: int) -> np.uint8:
    return np.uint8(LEAF_BIT + tree.child[node] if tree.column[node] == LEAF else node)


@step
def _advance(state: np.uint8, here: np.uint8, there: np.uint8) -> np.uint8:
    """`there` if state == here, else state."""
    # Masks and not a choice, which would become a conditional write that is not vectorised.
    return np.uint8(state ^ (np.uint8(here ^ there) & np.uint8(-np.int8(state == here))))


@routine
def traverse_by_level(
    tree: Tree, binned: Binned, start: int, rows: Rows, scratch: TraversalScratch, leaves: Rows
) -> None:
    """Write `leaves` for `rows`, or if that is empty, for the rows from `start`.

    A block of rows moves down one level at a time, and a leaf is packed as its own child. So rows
    do not wait for each other's memory reads, and no branch depends on the path.
    """
    for node in range(len(tree.column)):
        record, is_split = scratch.nodes[node], tree.column[node] != LEAF
        record["child"] = tree.child[node] if is_split else node
        record["column"] = max(tree.column[node], 0)
        record["cut"] = tree.cut[node] if is_split else 255
        record["flags"] = tree.flags[node] * is_split
    for node in range(len(tree.column) * bool(len(tree.categories))):
        scratch.bitsets[node] = 0
        if tree.column[node] != LEAF and _fits_a_bitset(tree, node, binned):
            scratch.bitsets[node] = category_bitset(
                tree.cut[node], tree.flags[node], tree.categories
            )
            scratch.nodes[node]["cut"], scratch.nodes[node]["flags"] = 255, 0
    for first in range(0, len(leaves), BLOCK_ROWS):
        n_pending = min(BLOCK_ROWS, len(leaves) - first)
        for i in range(n_pending):
            scratch.pending[i], scratch.current[i] = first + i, 0
            scratch.rows[i] = rows[first + i] if len(rows) else start + first + i
        if len(tree.column) > _DEEP_TREE_NODES:  # hardly a row would be at a leaf yet
            _step_down(tree, binned, scratch, n_pending)
        while n_pending:
            _step_down(tree, binned, scratch, n_pending)
            n_pending = _drop_finished(tree, scratch, n_pending, leaves)


@routine
def _step_down(tree: Tree, binned: Binned, scratch: TraversalScratch, n_pending: int) -> None:
    """Move each pending row's scratch.current down _LEVELS_PER_CHECK levels."""
    nodes, bitsets, rows, current = scratch.nodes, scratch.bitsets, scratch.rows, scratch.current
    codes, n_rows = binned.codes, np.uint64(binned.codes.shape[1])
    for _ in range(_LEVELS_PER_CHECK):
        for i in range(n_pending):
            record = nodes[current[i]]
            code = codes.flat[record["column"] * n_rows + rows[i]]
            right = number_goes_right(code, record["cut"], record["flags"])
            if not len(tree.categories):
                current[i] = record["child"] + right
            elif record["flags"] & CATEGORICAL:
                current[i] = _next_node(tree, current[i], binned, rows[i])
            else:
                right |= bitset_goes_right(code, bitsets[current[i]])
                current[i] = record["child"] + right


@step
def _drop_finished(tree: Tree, scratch: TraversalScratch, n_pending: int, leaves: Rows) -> int:
    """Write `leaves` for the rows that reached one, compact the rest, and return their number."""
    pending, rows, current = scratch.pending, scratch.rows, scratch.current
    is_pending = scratch.states
    for i in range(n_pending):
        is_pending[i] = tree.column[current[i]] != LEAF
        leaves[pending[i]] = tree.child[current[i]]
    n_kept = np.uint64(0)
    for i in range(n_pending):
        position, row, node, keep = pending[i], rows[i], current[i], is_pending[i]
        pending[n_kept], rows[n_kept], current[n_kept] = position, row, node
        n_kept += keep
    return int(np.int64(n_kept))


@step
def _next_node(tree: Tree, node: np.uint32, binned: Binned, row: np.uint32) -> np.uint32:
    column, flags = np.uint32(tree.column[node]), tree.flags[node]
    code = binned.codes[column, row]
    if not flags & CATEGORICAL:
        return np.uint32(tree.child[node] + number_goes_right(code, tree.cut[node], flags))
    high = binned.bins.high[column]
    category = code + (0 if high == NARROW else np.int64(binned.codes[high, row]) << 8)
    return np.uint32(
        tree.child[node] + category_goes_right(category, tree.cut[node], flags, tree.categories)
    )
