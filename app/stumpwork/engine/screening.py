"""Compute the best gain of numeric columns from a node's sorted rows, without histograms.

Most nodes of a deep tree have far fewer rows than a histogram has cells. Both screens write
gains[column] for the numeric ones of `columns`, or -inf where there is no cut. They assume that
`batch` holds the node's rows, and that leaves have no minimum size and no regularization.

To sort a few rows, each gets a 15-bit key: its bin, above its position in the batch. The keys go in
scratch.order, and come out sorted in scratch.categories.
"""

import numpy as np

from stumpwork.engine.arrays import Array, Floats, Ints, Rows
from stumpwork.engine.binning import MAX_VALUE_BINS, MISSING_BIN, Binned, read_codes
from stumpwork.engine.compiling import routine, step
from stumpwork.engine.criteria import NodeStats, gain_numerator, perfect_gain
from stumpwork.engine.histogram import Batch
from stumpwork.engine.intrinsics import COUNT_BELOW_WIDTH, count_below
from stumpwork.engine.split_finding import SplitScratch

MAX_RANKED_ROWS = COUNT_BELOW_WIDTH
_ROW_BITS = 6
_PADDING_KEY = 2**15 - 1
_MAX_ROWS_FOR_BOUND = 8
MAX_MULTICLASS_ROWS = 4_096
# These gains are differences, so a smaller share of the weight may be mostly rounding.
_MIN_RELIABLE_GAIN = 1e-7


@routine
def screen_small_node(
    binned: Binned,
    columns: Array,
    batch: Batch,
    node: NodeStats,
    gains: Floats,
    scratch: SplitScratch,
) -> None:
    """For up to MAX_RANKED_ROWS rows, where `has_two_sums`.

    Every loop runs once a row, so the processor predicts its length. Once a column reaches the
    highest possible gain, the later ones get -inf.
    """
    n_rows, keys, ranked = node.n_rows, scratch.order, scratch.categories
    weights, sums = scratch.work[0], scratch.work[1]
    for i in range(n_rows):
        weights[i] = batch.hessians[i]
        sums[i] = (
            batch.gradients[i]
            if len(batch.gradients)
            else weights[i] * (batch.labels[i] == node.channels[1])
        )
    _pad_keys(scratch)
    bound, best = _gain_bound(n_rows, len(batch.gradients) > 0, node, scratch), 0.0
    for column in columns:
        if best > bound:
            gains[column] = -np.inf
        elif not binned.bins.categorical[column]:
            codes, gain = binned.codes[column], -np.inf
            # With missing values, a second pass wraps them round from first to last.
            for wrap in range(2):
                for i in range(n_rows):
                    keys[i] = np.uint8(codes[batch.rows[i]] - wrap) << _ROW_BITS | i
                gain = max(gain, _best_gain(n_rows, node, scratch))
                if ranked[0] >> _ROW_BITS != MISSING_BIN:
                    break
            gains[column], best = gain, max(best, gain)


@step
def _gain_bound(n_rows: int, is_regression: bool, node: NodeStats, scratch: SplitScratch) -> float:
    """Just under the highest gain that any split could have, or inf if that is not known."""
    weights, sums = scratch.work[0], scratch.work[1]
    if not is_regression:
        highest = perfect_gain(node)
    elif n_rows <= _MAX_ROWS_FOR_BOUND:  # as if the target were a column
        for i in range(n_rows):
            rank = 0
            for other in range(n_rows):
                rank += float(sums[other]) * weights[i] < float(sums[i]) * weights[other]
            scratch.order[i] = rank << _ROW_BITS | i
        highest = _best_gain(n_rows, node, scratch)
    else:
        highest = np.inf
    return highest * (1 - 1e-12) if highest > 0 else np.inf


@step
def _pad_keys(scratch: SplitScratch) -> None:
    """Make unused keys sort last. Called once a node, before `_sort_keys`."""
    for i in range(MAX_RANKED_ROWS):
        scratch.order[i] = _PADDING_KEY


@step
def _sort_keys(n_rows: int, scratch: SplitScratch) -> None:
    """Sort the distinct keys, by counting those below each."""
    keys, ranks = scratch.order, scratch.keys[0]
    for i in range(n_rows):
        ranks[i] = count_below(keys, keys[i])
    for i in range(n_rows):
        scratch.categories[ranks[i]] = keys[i]


@step
def _best_gain(n_rows: int, node: NodeStats, scratch: SplitScratch) -> float:
    """The best gain of any cut between keys of different bins."""
    ranked, weights, sums = scratch.categories, scratch.work[0], scratch.work[1]
    _sort_keys(n_rows, scratch)
    total, best = node.totals[node.channels[1]], -np.inf
    left_weight = left_sum = 0
    for position in range(n_rows - 1):
        row = np.uint64(ranked[position] & (MAX_RANKED_ROWS - 1))
        left_weight, left_sum = left_weight + weights[row], left_sum + sums[row]
        weight_left, weight_right = float(left_weight), float(node.weight - left_weight)
        left, right = float(left_sum), float(total - left_sum)
        gain = gain_numerator(left, right, weight_left, weight_right) / (weight_left * weight_right)
        is_cut = (ranked[position] ^ ranked[position + 1]) >= MAX_RANKED_ROWS
        best = gain if is_cut & (gain > best) else best
    return best / node.weight


@routine
def screen_multiclass_node(
    binned: Binned,
    columns: Array,
    batch: Batch,
    node: NodeStats,
    gains: Floats,
    scratch: SplitScratch,
) -> None:
    """For the Gini index of many classes, on up to MAX_MULTICLASS_ROWS rows.

    A histogram costs bins times classes to scan, but a row updates the sum of squared class weights
    in one step. A gain that is too small to trust is written as NaN.
    """
    codes, ranked = scratch.codes[: node.n_rows], scratch.categories[: node.n_rows]
    _pad_keys(scratch)
    parent_purity = 0.0
    for channel in node.channels:
        parent_purity += float(node.totals[channel]) ** 2 / node.weight
    for column in columns:
        if binned.bins.categorical[column]:
            continue
        read_codes(binned, column, batch.rows, codes)
        best = -np.inf
        # With missing values, a second pass wraps them round from first to last.
        for _ in range(2):
            _sort_rows(codes, ranked, scratch)
            best = max(best, _best_purity(codes, ranked, batch, node, scratch))
            if codes[ranked[0]] != MISSING_BIN:
                break
            for i in range(len(codes)):
                codes[i] = np.uint8(codes[i] - 1)
        gain = (best - parent_purity) / 2
        gains[column] = gain if gain > _MIN_RELIABLE_GAIN * node.weight or best < 0 else np.nan


@step
def _sort_rows(codes: Rows, ranked: Array, scratch: SplitScratch) -> None:
    """Write the argsort of `codes` to `ranked`, which must be scratch.categories."""
    if len(codes) <= MAX_RANKED_ROWS:
        for i in range(len(codes)):
            scratch.order[i] = codes[i] << _ROW_BITS | i
        _sort_keys(len(codes), scratch)
        for i in range(len(codes)):
            ranked[i] &= MAX_RANKED_ROWS - 1
        return
    starts, n_before = scratch.work[0], 0
    for code in range(MAX_VALUE_BINS + 1):
        starts[code] = 0
    for code in codes:
        starts[code] += 1
    for code in range(MAX_VALUE_BINS + 1):
        starts[code], n_before = n_before, n_before + starts[code]
    for i in range(len(codes)):
        ranked[np.uint64(starts[codes[i]])] = i
        starts[codes[i]] += 1


@step
def _best_purity(
    codes: Rows, ranked: Array, batch: Batch, node: NodeStats, scratch: SplitScratch
) -> float:
    """The highest sum of both sides' purities, over the cuts between different bins.

    Each side is summed from its own end, since subtracting rows would lose digits.
    """
    left, right = scratch.purities[0], scratch.purities[1]
    _cumulative_purities(ranked, batch, node, scratch.work[0], left)
    _cumulative_purities(ranked[::-1], batch, node, scratch.work[0], right)
    best, last = -np.inf, len(ranked) - 2
    for position in range(last + 1):
        purity = left[position] + right[np.uint64(last - position)]
        is_cut = codes[ranked[position]] != codes[ranked[position + 1]]
        best = max(best, purity if is_cut else -np.inf)
    return best


@step
def _cumulative_purities(
    ranked: Array, batch: Batch, node: NodeStats, by_class: Ints, purities: Floats
) -> None:
    """Write the purity of each prefix: its squared class weights, summed, over its weight."""
    for channel in node.channels:
        by_class[channel] = 0
    weight = squares = 0.0
    for position in range(len(ranked)):
        row_weight, channel = batch.hessians[ranked[position]], batch.labels[ranked[position]]
        squares += float(row_weight) * (2 * by_class[channel] + row_weight)
        by_class[channel] += row_weight
        weight += row_weight
        purities[position] = squares / weight
