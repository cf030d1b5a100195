"""Three ways to find the leaves of one tree: for a few rows, a small tree, and a large one."""

from typing import Any, NamedTuple

import numpy as np

from stumpwork.engine.arrays import Array, Rows
from stumpwork.engine.binning import NARROW, Binned, read_codes
from stumpwork.engine.compiling import routine, step
from stumpwork.engine.split_predicate import (
    MASK_BITS,
    category_mask,
    category_side,
    masked_side,
    number_side,
    to_sides,
)
from stumpwork.engine.trees import CATEGORICAL, LEAF

BLOCK = 1_024
LEAF_BIT = 128
_MASKED_SWEEP_COST, _LISTED_SWEEP_COST = 3, 24
_LEVELS_PER_CHECK = 4
_NODES_OF_A_DEEP_TREE = 1_000
STEP = np.dtype([("child", "u4"), ("column", "u2"), ("cut", "u1"), ("flags", "u1")], align=True)


class Nodes(NamedTuple):
    column: Array
    child: Array
    cut: Array
    flags: Array
    categories: Array


class Scratch(NamedTuple):
    steps: Array  # the nodes of the tree that is being walked
    masks: Rows  # likewise, for splits of a few categories; zero for others
    pending: Rows
    rows: Rows
    at: Rows
    found: Rows
    places: Array  # uint8
    marks: Array


@step
def descend(tree: Nodes, binned: Binned, row: np.uint32) -> Any:
    node = np.uint32(0)
    while tree.column[node] != LEAF:
        node = _next_node(tree, node, binned, row)
    return tree.child[node]


@step
def is_small(tree: Nodes, binned: Binned) -> bool:
    cost = len(tree.flags)
    if cost < LEAF_BIT:
        for node in range(len(tree.flags)):
            if tree.column[node] != LEAF and tree.flags[node] & CATEGORICAL:
                cost += (
                    _MASKED_SWEEP_COST if _fits_a_mask(tree, node, binned) else _LISTED_SWEEP_COST
                )
    return cost < LEAF_BIT


@step
def _fits_a_mask(tree: Nodes, node: int, binned: Binned) -> bool:
    offsets, column = binned.bins.offsets, tree.column[node]
    return (
        bool(tree.flags[node] & CATEGORICAL) and offsets[column + 1] - offsets[column] <= MASK_BITS
    )


@routine
def sweep(tree: Nodes, binned: Binned, start: int, scratch: Scratch, found: Rows) -> None:
    """Put every row to every split, parents first. A place is a byte, so many move at once."""
    places = scratch.places[: len(found)]
    for i in range(len(places)):
        places[i] = _place(tree, 0)
    for node in range(len(tree.column)):
        column, cut, flags = tree.column[node], tree.cut[node], tree.flags[node]
        if column == LEAF:
            continue
        here, left, right = (
            np.uint8(node),
            _place(tree, tree.child[node]),
            _place(tree, tree.child[node] + 1),
        )
        codes = binned.codes[column, start:]
        if _fits_a_mask(tree, node, binned):
            mask = category_mask(cut, flags, tree.categories)
            for i in range(len(places)):
                places[i] = _moved(places[i], here, right if masked_side(codes[i], mask) else left)
        elif flags & CATEGORICAL:
            for i in range(len(found)):
                scratch.pending[i] = start + i
            read_codes(binned, column, scratch.pending[: len(found)], found)
            to_sides(found, cut, flags, tree.categories, scratch.marks)
            for i in range(len(places)):
                places[i] = _moved(places[i], here, right if found[i] else left)
        else:
            for i in range(len(places)):
                places[i] = _moved(
                    places[i], here, right if number_side(codes[i], cut, flags) else left
                )
    for i in range(len(found)):
        found[i] = places[i] - LEAF_BIT


@step
def _place(tree: Nodes, node: int) -> np.uint8:
    return np.uint8(LEAF_BIT + tree.child[node] if tree.column[node] == LEAF else node)


@step
def _moved(place: np.uint8, here: np.uint8, there: np.uint8) -> np.uint8:
    # Masks and not a choice, which would become a conditional write that is not vectorised.
    return np.uint8(place ^ (np.uint8(here ^ there) & np.uint8(-np.int8(place == here))))


@routine
def walk(
    tree: Nodes, binned: Binned, start: int, rows: Rows, scratch: Scratch, found: Rows
) -> None:
    """Move a block of rows down one level at a time. A row at a leaf steps on the spot.

    Different rows do not wait for each other's memory reads, and no branch depends on the path.
    """
    for node in range(len(tree.column)):
        record, is_split = scratch.steps[node], tree.column[node] != LEAF
        record["child"] = tree.child[node] if is_split else node
        record["column"] = max(tree.column[node], 0)
        record["cut"] = tree.cut[node] if is_split else 255
        record["flags"] = tree.flags[node] * is_split
    for node in range(len(tree.column) * bool(len(tree.categories))):
        scratch.masks[node] = 0
        if tree.column[node] != LEAF and _fits_a_mask(tree, node, binned):
            scratch.masks[node] = category_mask(tree.cut[node], tree.flags[node], tree.categories)
            scratch.steps[node]["cut"], scratch.steps[node]["flags"] = 255, 0
    for first in range(0, len(found), BLOCK):
        n_pending = min(BLOCK, len(found) - first)
        for i in range(n_pending):
            scratch.pending[i], scratch.at[i] = first + i, 0
            scratch.rows[i] = rows[first + i] if len(rows) else start + first + i
        if len(tree.column) > _NODES_OF_A_DEEP_TREE:  # hardly a row would be at a leaf yet
            _step_down(tree, binned, scratch, n_pending)
        while n_pending:
            _step_down(tree, binned, scratch, n_pending)
            n_pending = _retire(tree, scratch, n_pending, found)


@routine
def _step_down(tree: Nodes, binned: Binned, scratch: Scratch, n_pending: int) -> None:
    steps, masks, rows, at = scratch.steps, scratch.masks, scratch.rows, scratch.at
    codes, n_rows = binned.codes, np.uint64(binned.codes.shape[1])
    for _ in range(_LEVELS_PER_CHECK):
        for i in range(n_pending):
            record = steps[at[i]]
            code = codes.flat[record["column"] * n_rows + rows[i]]
            side = number_side(code, record["cut"], record["flags"])
            if not len(tree.categories):
                at[i] = record["child"] + side
            elif record["flags"] & CATEGORICAL:
                at[i] = _next_node(tree, at[i], binned, rows[i])
            else:
                at[i] = record["child"] + (side | masked_side(code, masks[at[i]]))


@step
def _retire(tree: Nodes, scratch: Scratch, n_pending: int, found: Rows) -> int:
    """Note where each pending row is, and close up the ones that are not yet at a leaf."""
    pending, rows, at, goes_on = scratch.pending, scratch.rows, scratch.at, scratch.places
    for i in range(n_pending):
        goes_on[i] = tree.column[at[i]] != LEAF
        found[pending[i]] = tree.child[at[i]]
    n_kept = np.uint64(0)
    for i in range(n_pending):
        position, row, node, stays = pending[i], rows[i], at[i], goes_on[i]
        pending[n_kept], rows[n_kept], at[n_kept] = position, row, node
        n_kept += stays
    return int(np.int64(n_kept))


@step
def _next_node(tree: Nodes, node: np.uint32, binned: Binned, row: np.uint32) -> np.uint32:
    column, flags = np.uint32(tree.column[node]), tree.flags[node]
    code = binned.codes[column, row]
    if not flags & CATEGORICAL:
        return np.uint32(tree.child[node] + number_side(code, tree.cut[node], flags))
    high = binned.bins.high[column]
    category = code + (0 if high == NARROW else np.int64(binned.codes[high, row]) << 8)
    return np.uint32(
        tree.child[node] + category_side(category, tree.cut[node], flags, tree.categories)
    )
