"""Find the best split of one column."""

from typing import NamedTuple

import numpy as np

from stumpwork.engine.arrays import Array, Floats, Ints, Rows
from stumpwork.engine.bin_ordering import (
    group_by_best_class_pair,
    list_all_bins,
    list_distinct_bins,
    list_nonempty_bins,
    sort_categories,
)
from stumpwork.engine.binning import MISSING_BIN, Binned, bin_slice
from stumpwork.engine.compiling import step
from stumpwork.engine.criteria import (
    ERROR,
    MAX_UNPENALIZED_CATEGORIES,
    NOT_RANDOM,
    Cut,
    NodeStats,
    best_cut,
    bin_weight,
    gain_to_beat,
    has_two_sums,
)
from stumpwork.engine.histogram import Batch, accumulate_column

# With many classes, categories are ordered by the share of each of the commoner ones.
_MAX_CATEGORY_ORDERS = 8
# Up to this many classes, the split of least error is found by trying every pair of them.
MAX_PAIRED_CLASSES = 50
# Zeroing a run of cells is about this much faster than zeroing scattered ones.
_DENSE_CLEAR_SPEEDUP = 12


class Split(NamedTuple):
    column: int  # -1 if there is no split
    gain: float
    left_weight: int
    missing_right: bool
    cut: int  # the last bin on the left, or how many categories go the other way than missing ones


NO_SPLIT = Split(-1, 0.0, 0, False, 0)


class SplitScratch(NamedTuple):
    """Memory for one column, of up to n_bins. `sums` and `bitset` are all zero between uses."""

    sums: Ints  # (n_bins, n_channels): its histogram, if the node has none
    codes: Rows  # (n_rows,): the bin of each of the node's rows
    bitset: Array  # uint64: a bit for each bin
    order: Array  # uint16, (n_bins,): the bins to scan
    keys: Array  # uint64, (2, n_bins): for sorting
    work: Ints  # (3, at least n_bins, n_channels and 256)
    purities: Floats  # (2, MAX_MULTICLASS_ROWS): for screening
    categories: Array  # uint16: those of the last split that was found, ascending


@step
def find_column_split(
    binned: Binned,
    column: int,
    histogram: Ints,
    batch: Batch,
    node: NodeStats,
    min_gain: float,
    scratch: SplitScratch,
) -> Split:
    """The column's best split with a gain above min_gain, or NO_SPLIT.

    `histogram` is the node's, for all columns. If it is empty, the column is summed from `batch`. A
    categorical split leaves its categories in scratch.categories.
    """
    categorical = binned.bins.categorical[column]
    n_bins = binned.bins.offsets[column + 1] - binned.bins.offsets[column]
    sums = histogram[bin_slice(binned.bins, column)] if len(histogram) else scratch.sums[:n_bins]
    if not len(histogram):
        accumulate_column(sums, binned, column, batch, scratch.codes)
    # A random cut among empty bins could leave a side empty, unless the hessians count rows.
    needs_nonempty = node.cut_seed != NOT_RANDOM and not node.regularization.count_mask
    if not len(histogram) and 2 * node.n_rows < n_bins:
        n_listed = list_distinct_bins(
            scratch.codes[: node.n_rows], n_bins, scratch.bitset, scratch.order
        )
    elif has_two_sums(node) and not categorical and not needs_nonempty:
        n_listed = list_all_bins(sums, node, scratch.order)
    else:
        n_listed = list_nonempty_bins(sums, node, scratch.order)
    found = NO_SPLIT
    if n_listed > 1:
        found = _scan_orderings(column, categorical, sums, n_listed, node, min_gain, scratch)
    if not len(histogram):
        _clear(sums, scratch.order[:n_listed], node)
    return found


@step
def _clear(sums: Ints, nonempty: Array, node: NodeStats) -> None:
    """Zero a column's histogram, of which only the `nonempty` bins were written."""
    if sums.size <= _DENSE_CLEAR_SPEEDUP * len(nonempty) * len(node.channels):
        for cell in range(sums.size):
            sums.flat[cell] = 0
        return
    if sums.shape[1] == 2:
        for bin_idx in nonempty:
            sums[bin_idx, 0] = sums[bin_idx, 1] = 0
        return
    for bin_idx in nonempty:
        for channel in node.channels:
            sums[bin_idx, channel] = 0
        sums[bin_idx, sums.shape[1] - 1] = 0


@step
def _scan_orderings(
    column: int,
    categorical: bool,
    sums: Ints,
    n_listed: int,
    node: NodeStats,
    min_gain: float,
    scratch: SplitScratch,
) -> Split:
    """Scan each useful ordering of the bins, which scratch.order lists in ascending order.

    Numbers with missing values have two orderings: missing first and missing last. Categories
    are ordered by a channel's share, which is exact for two classes and for regression. For the
    least error on more classes, one further ordering is exact.
    """
    best = NO_SPLIT
    has_missing = scratch.order[0] == MISSING_BIN
    scratch.order[n_listed] = MISSING_BIN
    n_channels = len(node.channels)
    n_orderings = (1 if n_channels == 2 else n_channels) if categorical else 1 + has_missing
    l2 = node.regularization.l2 + categorical * node.regularization.category_l2
    is_penalized = categorical and len(sums) > MAX_UNPENALIZED_CATEGORIES + 1
    penalty = is_penalized * (n_listed - 2) * node.category_penalty
    n_tried = 0
    tries_pairs = categorical and node.criterion == ERROR and 2 < n_channels <= MAX_PAIRED_CLASSES
    for ordering in range(n_orderings + tries_pairs):
        order = scratch.order[:n_listed]
        if ordering == n_orderings:
            group_by_best_class_pair(order, sums, node)
        elif categorical:
            channel = node.channels[n_channels - 1 - ordering]
            rare = node.totals[channel] < node.weight // n_channels
            if n_channels > _MAX_CATEGORY_ORDERS and (rare or n_tried == _MAX_CATEGORY_ORDERS):
                continue
            n_tried += 1
            sort_categories(order, sums, channel, node, scratch.keys, scratch.work[0])
        elif has_missing and ordering == 0:
            order = scratch.order[1 : n_listed + 1]
        is_contiguous = not categorical and order[n_listed - 2] - order[0] == n_listed - 2
        min_raw_gain = min_gain + penalty * (min_gain >= 0)
        cut = best_cut(sums, column, order, is_contiguous, node, l2, min_raw_gain, scratch.work)
        if cut.n_left == 0:
            continue
        missing_right = _missing_goes_right(order, cut, has_missing, node)
        if categorical:
            listed = order[: cut.n_left] if missing_right else order[cut.n_left :]
            split_cut = list_distinct_bins(listed, len(sums), scratch.bitset, scratch.categories)
        else:
            split_cut = _last_left_bin(sums, order, cut.n_left, node)
        gain = max(cut.gain - penalty, 0.0)
        best = Split(column, gain, cut.left_weight, missing_right, split_cut)
        min_gain = gain_to_beat(best.gain, node)
    return best


@step
def _last_left_bin(sums: Ints, order: Array, n_left: int, node: NodeStats) -> int:
    """The threshold, midway across any empty bins, so that unseen values go to the nearer side."""
    first_right = n_left
    while bin_weight(sums, order[first_right], node) == 0:
        first_right += 1
    below, above = np.int64(order[n_left - 1]), np.int64(order[first_right])
    return len(sums) - 1 if above == MISSING_BIN else int(below + above - 1) // 2


@step
def _missing_goes_right(order: Array, cut: Cut, has_missing: bool, node: NodeStats) -> bool:
    """Missing values go where the cut put them, or if there are none, to the heavier side."""
    if not has_missing:
        return cut.left_weight < node.weight * (0.5 - 1e-10)
    on_left = False
    for bin_idx in order[: cut.n_left]:
        on_left |= bin_idx == MISSING_BIN
    return not on_left
