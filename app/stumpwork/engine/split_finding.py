"""Find the best split of one column."""

from typing import NamedTuple

import numpy as np

from stumpwork.engine.arrays import Array, Floats, Ints, Rows
from stumpwork.engine.binning import MISSING_BIN, Binned, slots_of
from stumpwork.engine.compiling import step
from stumpwork.engine.criteria import (
    ERROR,
    FEW_CATEGORIES,
    NO_LUCK,
    Cut,
    Node,
    bar_above,
    best_cut,
    has_two_sums,
    weight_in,
)
from stumpwork.engine.histogram import Batch, fill_column
from stumpwork.engine.ordering import (
    group_by_best_pair,
    list_all,
    list_distinct,
    list_occupied,
    sort_by_share,
)

# With many classes, categories are ordered by the share of each of the commoner ones.
_MAX_CATEGORY_ORDERS = 8
# Up to this many classes, the split of least error is found by trying every pair of them.
MAX_PAIRED_CLASSES = 50
# Zeroing a run of cells is about this much faster than zeroing scattered ones.
_CLEARED_WHOLE = 12


class Split(NamedTuple):
    column: int  # -1 if there is no split
    gain: float
    left_weight: int
    missing_right: bool
    cut: int  # the last bin on the left, or how many categories go the other way than missing ones


class Scratch(NamedTuple):
    """Working memory for one column. `sums` and `seen` are all zero between uses."""

    sums: Ints  # its histogram
    codes: Rows
    seen: Array
    order: Array
    keys: Array
    work: Ints
    purities: Floats
    listed: Array  # the categories of the last split that was found, ascending


@step
def try_column(
    binned: Binned,
    column: int,
    histogram: Ints,
    batch: Batch,
    node: Node,
    bar: float,
    scratch: Scratch,
) -> Split:
    categorical = binned.bins.categorical[column]
    n_bins = binned.bins.offsets[column + 1] - binned.bins.offsets[column]
    sums = histogram[slots_of(binned.bins, column)] if len(histogram) else scratch.sums[:n_bins]
    if not len(histogram):
        fill_column(sums, binned, column, batch, scratch.codes)
    # A random cut among empty bins could leave a side empty, unless the sample counts rows.
    needs_occupied = node.luck != NO_LUCK and not node.regularization.count_mask
    if not len(histogram) and 2 * node.n_rows < n_bins:
        n_listed = list_distinct(scratch.codes[: node.n_rows], n_bins, scratch.seen, scratch.order)
    elif has_two_sums(node) and not categorical and not needs_occupied:
        n_listed = list_all(sums, node, scratch.order)
    else:
        n_listed = list_occupied(sums, node, scratch.order)
    found = Split(-1, 0.0, 0, False, 0)
    if n_listed > 1:
        found = _cut_column(column, categorical, sums, n_listed, node, bar, scratch)
    if not len(histogram):
        _clear(sums, scratch.order[:n_listed], node)
    return found


@step
def _clear(sums: Ints, occupied: Array, node: Node) -> None:
    if sums.size <= _CLEARED_WHOLE * len(occupied) * len(node.channels):
        for cell in range(sums.size):
            sums.flat[cell] = 0
        return
    if sums.shape[1] == 2:
        for slot in occupied:
            sums[slot, 0] = sums[slot, 1] = 0
        return
    for slot in occupied:
        for channel in node.channels:
            sums[slot, channel] = 0
        sums[slot, sums.shape[1] - 1] = 0


@step
def _cut_column(
    column: int,
    categorical: bool,
    sums: Ints,
    n_listed: int,
    node: Node,
    bar: float,
    scratch: Scratch,
) -> Split:
    """Cut each useful ordering of the column's bins, which scratch.order lists in ascending order.

    Numbers with missing values have two orderings: missing first and missing last. Categories
    are ordered by a channel's share, which is exact for two classes and for regression. For the
    least error on more classes, one further ordering is exact.
    """
    best = Split(-1, 0.0, 0, False, 0)
    has_missing = scratch.order[0] == MISSING_BIN
    scratch.order[n_listed] = MISSING_BIN
    n_channels = len(node.channels)
    n_orderings = (1 if n_channels == 2 else n_channels) if categorical else 1 + has_missing
    l2 = node.regularization.l2 + categorical * node.regularization.category_l2
    has_many = categorical and len(sums) > FEW_CATEGORIES + 1
    by_chance = has_many * (n_listed - 2) * node.gain_per_category
    n_tried = 0
    tries_pairs = categorical and node.criterion == ERROR and 2 < n_channels <= MAX_PAIRED_CLASSES
    for ordering in range(n_orderings + tries_pairs):
        order = scratch.order[:n_listed]
        if ordering == n_orderings:
            group_by_best_pair(order, sums, node)
        elif categorical:
            channel = node.channels[n_channels - 1 - ordering]
            rare = node.totals[channel] < node.weight // n_channels
            if n_channels > _MAX_CATEGORY_ORDERS and (rare or n_tried == _MAX_CATEGORY_ORDERS):
                continue
            n_tried += 1
            sort_by_share(order, sums, channel, node, scratch.keys, scratch.work[0])
        elif has_missing and ordering == 0:
            order = scratch.order[1 : n_listed + 1]
        is_run = not categorical and order[n_listed - 2] - order[0] == n_listed - 2
        cut = best_cut(
            sums, column, order, is_run, node, l2, bar + by_chance * (bar >= 0), scratch.work
        )
        if cut.n_left == 0:
            continue
        missing_right = _missing_goes_right(order, cut, has_missing, node)
        if categorical:
            others = order[: cut.n_left] if missing_right else order[cut.n_left :]
            where = list_distinct(others, len(sums), scratch.seen, scratch.listed)
        else:
            where = _last_left_bin(sums, order, cut.n_left, node)
        best = Split(column, max(cut.gain - by_chance, 0.0), cut.left_weight, missing_right, where)
        bar = bar_above(best.gain, node)
    return best


@step
def _last_left_bin(sums: Ints, order: Array, n_left: int, node: Node) -> int:
    """Values that the node never saw go to the nearer side of the gap."""
    first_right = n_left
    while weight_in(sums, order[first_right], node) == 0:
        first_right += 1
    below, above = np.int64(order[n_left - 1]), np.int64(order[first_right])
    return len(sums) - 1 if above == MISSING_BIN else int(below + above - 1) // 2


@step
def _missing_goes_right(order: Array, cut: Cut, has_missing: bool, node: Node) -> bool:
    if not has_missing:
        return cut.left_weight < node.weight * (0.5 - 1e-10)
    on_left = False
    for slot in order[: cut.n_left]:
        on_left |= slot == MISSING_BIN
    return not on_left
