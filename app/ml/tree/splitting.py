"""Find the best split of one node."""

from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from app.ml.arrays import Array, Floats, Ints
from app.ml.tree.binning import MISSING_BIN, Binned
from app.ml.tree.compiling import step
from app.ml.tree.criteria import Cut, Node, bar_above, best_cut
from app.ml.tree.histogram import Batch, fill_column, slots_of

# With many classes, categories are ordered by the share of each of the commoner ones.
_MAX_CATEGORY_ORDERS = 8
# Zeroing a run of cells is about this much faster than zeroing scattered ones.
_CLEARED_WHOLE = 12


class Split(NamedTuple):
    column: int  # -1 if the node cannot be split
    gain: float
    left_weight: int
    missing_right: bool
    last_left_bin: int  # numbers only
    n_listed: int  # categories only: how many go the other way than missing values


class SplitSpace(NamedTuple):
    """Working memory. `sums` and `seen` are all zero between uses."""

    columns: Array  # the order in which columns are tried
    sums: Ints  # one column's histogram
    seen: Array  # a bit per bin
    order: Array
    shares: Floats
    left: Ints
    listed: Array  # the best split's categories, ascending
    random_state: Array


def split_space(binned: Binned, n_channels: int) -> SplitSpace:
    most_bins = int(np.diff(binned.offsets).max())
    return SplitSpace(
        columns=np.empty(len(binned.codes), np.int64),
        sums=np.zeros((most_bins, n_channels), np.int64),
        seen=np.zeros(most_bins // 64 + 1, np.uint64),
        order=np.empty(most_bins + 1, np.uint16),
        shares=np.empty(most_bins),
        left=np.empty(n_channels, np.int64),
        listed=np.empty(most_bins, np.uint16),
        random_state=np.empty(1, np.uint64),
    )


@step
def best_split(
    binned: Binned,
    histogram: Ints,
    batch: Batch,
    node: Node,
    max_features: int,
    shuffle: bool,
    space: SplitSpace,
) -> Split:
    """Try max_features columns, and more if none of them can be split.

    histogram holds the node's sums for every column, or is empty: then each column that is
    tried is summed from the batch.
    """
    best = Split(-1, 0.0, 0, False, 0, 0)
    for tried in range(len(space.columns)):
        if tried >= max_features and best.column >= 0:
            break
        if shuffle:
            _draw_next(space.columns, tried, space.random_state)
        column = space.columns[tried]
        n_bins = binned.offsets[column + 1] - binned.offsets[column]
        sums = histogram[slots_of(binned, column)] if len(histogram) else space.sums[:n_bins]
        if not len(histogram):
            fill_column(sums, binned.codes[column], batch, batch.cells[0])
        if not len(histogram) and 2 * node.n_rows < n_bins:
            n_occupied = _list_from_rows(binned.codes[column], batch.rows, n_bins, space)
        else:
            n_occupied = _list_occupied(sums, node, space.order)
        if n_occupied > 1:
            categorical = binned.categorical[column]
            best = _improve(best, column, categorical, sums, n_occupied, node, space)
        if not len(histogram):
            _clear(sums, space.order[:n_occupied], node)
    return best


@step
def _draw_next(columns: Array, position: int, state: Array) -> None:
    """One step of a Fisher-Yates shuffle, from Knuth's 64-bit congruential generator."""
    state[0] = state[0] * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    high_bits = np.int64(state[0] >> np.uint64(33))
    other = position + (high_bits * (len(columns) - position) >> 31)
    columns[position], columns[other] = columns[other], columns[position]


@step
def _list_from_rows(codes: Array, rows: Array, n_bins: int, space: SplitSpace) -> int:
    """List the non-empty bins of a small node, without looking at the empty ones."""
    for i in range(len(rows)):
        space.order[i] = codes[rows[i]]
    for code in space.order[: len(rows)]:
        space.seen[np.uint64(code >> 6)] |= np.uint64(1) << np.uint64(code & 63)
    n_occupied = 0
    for word in range((n_bins + 63) // 64):
        bits = space.seen[word]
        space.seen[word] = 0
        while bits:
            bit: int = trailing_zeros(bits)  # type: ignore[call-arg]
            space.order[np.uint64(n_occupied)] = word * 64 + np.int64(bit)
            n_occupied += 1
            bits &= bits - np.uint64(1)
    return n_occupied


@step
def _list_occupied(sums: Ints, node: Node, order: Array) -> int:
    # Flags first and the list second, for the reason given in fill_column.
    for slot in range(len(sums)):
        order[slot] = _weight_in(sums, slot, node) > 0
    n_occupied = np.uint64(0)
    for slot in range(len(sums)):
        is_occupied = order[slot]
        order[n_occupied] = slot
        n_occupied += is_occupied
    return int(np.int64(n_occupied))


@step
def _weight_in(sums: Ints, slot: int, node: Node) -> int:
    weight: int = sums[slot, node.channels[0]] + sums[slot, node.channels[1]]
    for i in range(2, len(node.channels)):
        weight += sums[slot, node.channels[i]]
    return weight


@step
def _clear(sums: Ints, occupied: Array, node: Node) -> None:
    if sums.size <= _CLEARED_WHOLE * len(occupied) * len(node.channels):
        for cell in range(sums.size):
            sums.flat[cell] = 0
        return
    for slot in occupied:
        for channel in node.channels:
            sums[slot, channel] = 0
        sums[slot, sums.shape[1] - 1] = 0


@step
def _improve(
    best: Split,
    column: int,
    categorical: bool,
    sums: Ints,
    n_occupied: int,
    node: Node,
    space: SplitSpace,
) -> Split:
    """Cut each useful ordering of the column's bins, which space.order lists in ascending order.

    Numbers with missing values have two orderings: missing first and missing last. Categories
    are ordered by a channel's share, which is exact for two classes and for regression.
    """
    has_missing = space.order[0] == MISSING_BIN
    space.order[n_occupied] = MISSING_BIN
    n_channels = len(node.channels)
    n_orderings = (1 if n_channels == 2 else n_channels) if categorical else 1 + has_missing
    n_tried = 0
    for ordering in range(n_orderings):
        order = space.order[:n_occupied]
        if categorical:
            channel = node.channels[n_channels - 1 - ordering]
            rare = node.totals[channel] < node.weight // n_channels
            if n_channels > _MAX_CATEGORY_ORDERS and (rare or n_tried == _MAX_CATEGORY_ORDERS):
                continue
            n_tried += 1
            for slot in order:
                space.shares[slot] = sums[slot, channel] / _weight_in(sums, slot, node)
            _sort_by(order, space.shares)
        elif has_missing and ordering == 0:
            order = space.order[1 : n_occupied + 1]
        bar = bar_above(best.gain, node) if best.column >= 0 else -1.0
        cut = best_cut(sums, order, node, bar, space.left)
        if cut.n_left == 0:
            continue
        missing_right = _missing_goes_right(order, cut, has_missing, node)
        last_left_bin = n_listed = 0
        if categorical:
            n_listed = _list(order[: cut.n_left] if missing_right else order[cut.n_left :], space)
        else:
            below, above = np.int64(order[cut.n_left - 1]), np.int64(order[cut.n_left])
            # Values that the node never saw go to the nearer side of the gap.
            last_left_bin = len(sums) - 1 if above == MISSING_BIN else int(below + above - 1) // 2
        best = Split(column, cut.gain, cut.left_weight, missing_right, last_left_bin, n_listed)
    return best


@step
def _missing_goes_right(order: Array, cut: Cut, has_missing: bool, node: Node) -> bool:
    if not has_missing:
        return cut.left_weight < node.weight * (0.5 - 1e-10)
    on_left = False
    for slot in order[: cut.n_left]:
        on_left |= slot == MISSING_BIN
    return not on_left


@step
def _list(categories: Array, space: SplitSpace) -> int:
    for i in range(len(categories)):
        space.listed[i] = categories[i]
        space.shares[categories[i]] = 0.0
    _sort_by(space.listed[: len(categories)], space.shares)
    return len(categories)


@step
def _sort_by(slots: Array, keys: Floats) -> None:
    """Shell sort by (key, slot). numba's own sorts allocate."""
    gap = len(slots)
    while gap > 1:
        gap = gap * 5 // 11 if gap > 4 else 1
        for i in range(gap, len(slots)):
            slot = slots[i]
            hole = i
            while hole >= gap and (keys[slots[hole - gap]], slots[hole - gap]) > (keys[slot], slot):
                slots[hole] = slots[hole - gap]
                hole -= gap
            slots[hole] = slot
