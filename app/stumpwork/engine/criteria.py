"""The split criteria, and the scans that find the best cut of an ordered list of bins.

A cut sends a prefix of the list to the left. Its gain is the fall in weighted impurity, in
quantized weights. Here `histogram` is one column's, (n_bins, n_channels), and `order` (uint16)
lists its bins.
"""

import math
from typing import NamedTuple

import numpy as np

from stumpwork.engine.arithmetic import to_float
from stumpwork.engine.arrays import Array, Ints
from stumpwork.engine.compiling import routine, step
from stumpwork.engine.sample import Regularization

GINI, ENTROPY, ERROR, SQUARED_ERROR = range(4)
CRITERIA = {"gini": GINI, "entropy": ENTROPY, "error": ERROR, "squared_error": SQUARED_ERROR}
# A column with more categories than this pays the category penalty.
MAX_UNPENALIZED_CATEGORIES = 32
NOT_RANDOM = -1
_TIE_TOLERANCE = 1e-9
_VECTOR_WIDTH = 4


class NodeStats(NamedTuple):
    """What a scan needs to know of the node being split."""

    totals: Ints  # (n_channels,): the sums over its rows
    channels: Array  # uint16: those in use here, since deep nodes hold few of the classes
    weight: int  # the sum of its hessians
    n_rows: int  # at least twice min_samples_leaf
    criterion: int
    min_samples_leaf: int
    regularization: Regularization
    category_penalty: float  # taken off the gain for each category
    cut_seed: int  # picks the one cut to try in each column, unless NOT_RANDOM


class Cut(NamedTuple):
    n_left: int  # how many bins go left; 0 if no cut beat min_gain
    gain: float
    left_weight: int


_NO_CUT = Cut(0, 0.0, 0)


@step
def is_gradient_boosting(node: NodeStats) -> bool:
    return node.regularization.count_mask != 0


@step
def gain_to_beat(gain: float, node: NodeStats) -> float:
    """The gain that a later cut must exceed, so that ties go to the first despite rounding."""
    is_quadratic = node.criterion in (GINI, SQUARED_ERROR)
    return gain * (1 + _TIE_TOLERANCE) + node.weight * (1e-24 if is_quadratic else 1e-12)


@step
def min_split_gain(node: NodeStats) -> float:
    """The gain that any split must exceed. Outside gradient boosting, zero gain is allowed.

    Such a split may open the way to a useful one, as in XOR.
    """
    return gain_to_beat(0.0, node) if is_gradient_boosting(node) else -1.0


@step
def perfect_gain(node: NodeStats) -> float:
    """The Gini gain of a split that separates the node's two classes."""
    return float(float(node.totals[node.channels[0]]) * node.totals[node.channels[1]] / node.weight)


@step
def has_two_sums(node: NodeStats) -> bool:
    """Whether the gain depends on only two sums a side: squared error, or two-class Gini."""
    return node.criterion == SQUARED_ERROR or (node.criterion == GINI and len(node.channels) == 2)


@step
def bin_weight(sums: Ints, bin_idx: int, node: NodeStats) -> int:
    weight: int = sums[bin_idx, node.channels[0]]
    if node.criterion != SQUARED_ERROR:
        weight += sums[bin_idx, node.channels[1]]
        for i in range(2, len(node.channels)):
            weight += sums[bin_idx, node.channels[i]]
    return weight


@step
def best_cut(
    histogram: Ints,
    column: int,
    order: Array,
    is_contiguous: bool,
    node: NodeStats,
    l2: float,
    min_gain: float,
    work: Ints,
) -> Cut:
    """The best cut of `order` whose gain exceeds min_gain.

    Bins may only be empty where `has_two_sums`. If is_contiguous, all but the last are consecutive.
    `work` is scratch, as in `SplitScratch`.
    """
    first, last = _allowed_cuts(histogram, order, node)
    if first >= last:
        return _NO_CUT
    if node.cut_seed != NOT_RANDOM:
        first += _hash_column(node.cut_seed, column) * (last - first) >> 31
        last = first + 1
    if has_two_sums(node):
        return _scan_two_sums(
            histogram, order[:last], first, is_contiguous, node, l2, min_gain, work
        )
    if node.criterion == ERROR and len(node.channels) == 2:
        return _scan_binary_error(histogram, order[:last], first, node, min_gain)
    return _scan_generic(histogram, order[:last], first, node, min_gain, work[0])


@step
def _hash_column(cut_seed: int, column: int) -> int:
    """31 random bits that do not depend on the order in which threads try the columns."""
    bits = np.uint64(cut_seed + (column << 31)) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ bits >> np.uint64(32)) * np.uint64(0xBF58476D1CE4E5B9)
    return int(np.int64(bits >> np.uint64(33)))


@routine
def _scan_generic(
    histogram: Ints, order: Array, first: int, node: NodeStats, min_gain: float, left: Ints
) -> Cut:
    """The best cut after order[first] or a later bin, for any criterion. `left` is scratch."""
    for channel in node.channels:
        left[channel] = 0
    best = _NO_CUT
    left_weight = 0
    for position in range(len(order)):
        for channel in node.channels:
            left[channel] += histogram[order[position], channel]
            left_weight += histogram[order[position], channel]
        if position >= first:
            gain = _gain(left, float(left_weight), float(node.weight - left_weight), node)
            if gain > min_gain:
                best = Cut(position + 1, gain, left_weight)
                min_gain = gain_to_beat(gain, node)
    return best


@routine
def _scan_binary_error(
    histogram: Ints, order: Array, first: int, node: NodeStats, min_gain: float
) -> Cut:
    """`_scan_generic` for two-class error, which depends only on the classes' difference.

    AdaBoost switches its stalled stumps to this criterion, so it must be as fast as Gini.
    """
    width, channel_0, channel_1 = np.uint64(histogram.shape[1]), node.channels[0], node.channels[1]
    total_margin = node.totals[channel_0] - node.totals[channel_1]
    # A cut gains where a side's margin opposes the node's: on the left, outside this range.
    low, high = min(total_margin, 0), max(total_margin, 0)
    best, threshold = _NO_CUT, np.int64(np.floor(min_gain))
    left_0 = left_1 = np.int64(0)
    for position in range(len(order)):
        cell = order[position] * width
        left_0 += histogram.flat[cell + channel_0]
        left_1 += histogram.flat[cell + channel_1]
        margin = left_0 - left_1
        gain = max(margin - high, low - margin, 0)
        if gain > threshold and position >= first:
            best = Cut(position + 1, float(gain), left_0 + left_1)
            threshold = np.int64(gain_to_beat(float(gain), node))
    return best


@step
def _scan_two_sums(
    histogram: Ints,
    order: Array,
    first: int,
    is_contiguous: bool,
    node: NodeStats,
    l2: float,
    min_gain: float,
    work: Ints,
) -> Cut:
    """`_scan_generic` where `has_two_sums`, scoring all cuts at once.

    With gradient sum G and hessian sum H, a side scores G^2 / (H + l2). Two-class Gini is the same,
    with the second class's weight for G. The gain is computed through `gain_numerator`, which
    differs from it by a factor and a constant.
    """
    total, weight = node.totals[node.channels[1]], node.weight + 2 * l2
    constant = float(total) ** 2 * l2 / (weight * (weight - l2))
    last = len(order)
    class_mask = -np.int64(node.criterion != SQUARED_ERROR)
    left_weights, left_sums, scores = work[0], work[1], work[2]
    _cumulative_sums(
        histogram, order, is_contiguous, node.channels, class_mask, left_weights, left_sums
    )
    # Rounded up, so that vector instructions do it all. What lies beyond `last` is never chosen.
    n_scored = (last - first + _VECTOR_WIDTH - 1) // _VECTOR_WIDTH * _VECTOR_WIDTH
    weights, sums = left_weights[first:], left_sums[first:]
    highest = _score_cuts(weights, sums, scores[:n_scored], last - first, node.weight, total, l2)
    best = np.int64(highest).view(np.float64)
    if highest < 0 or best / weight - constant <= min_gain:
        return _NO_CUT
    lowest_tie = max(best * (1 - _TIE_TOLERANCE) - gain_to_beat(0.0, node) * weight, 0.0)
    tied = np.float64(lowest_tie).view(np.int64)
    position = 0
    while scores[position] < tied:
        position += 1
    return Cut(first + position + 1, best / weight - constant, weights[position])


@routine
def _cumulative_sums(
    histogram: Ints,
    order: Array,
    is_contiguous: bool,
    channels: Array,
    class_mask: np.int64,
    left_weights: Ints,
    left_sums: Ints,
) -> None:
    """Write H and G of order[: i + 1] to left_weights[i] and left_sums[i].

    class_mask is all ones if both channels are class weights, and so add up to H, and else zero.
    """
    width, channel_0, channel_1 = np.uint64(histogram.shape[1]), channels[0], channels[1]
    sum_0 = sum_1 = np.int64(0)
    if width == 2 and is_contiguous:  # the commonest case needs no look-ups
        cells = histogram[order[0] :]
        for position in range(len(order)):
            sum_0 += cells.flat[2 * position]
            sum_1 += cells.flat[2 * position + 1]
            left_weights[position], left_sums[position] = sum_0 + (sum_1 & class_mask), sum_1
        return
    for position in range(len(order)):
        cell = order[position] * width
        sum_1 += histogram.flat[cell + channel_1]
        sum_0 += histogram.flat[cell + channel_0]
        left_weights[position], left_sums[position] = sum_0 + (sum_1 & class_mask), sum_1


@routine
def _score_cuts(
    left_weights: Ints,
    left_sums: Ints,
    scores: Ints,
    n_cuts: int,
    weight: int,
    total: int,
    l2: float,
) -> int:
    """Write each cut's score as float bits, which rank as it does, and return the highest.

    A cut with an empty side, or past n_cuts, gets -1.
    """
    highest = -1
    for i in range(len(scores)):
        weight_left = to_float(left_weights[i]) + l2
        weight_right = to_float(weight - left_weights[i]) + l2
        left, right = to_float(left_sums[i]), to_float(total - left_sums[i])
        numerator = gain_numerator(left, right, weight_left, weight_right)
        bits = np.float64(numerator / (weight_left * weight_right)).view(np.int64)
        scores[i] = bits if (weight_left * weight_right > 0) & (i < n_cuts) else -1
        highest = max(highest, scores[i])
    return highest


@step
def _allowed_cuts(histogram: Ints, order: Array, node: NodeStats) -> tuple[int, int]:
    """The range of positions after which a cut leaves enough rows and hessian on both sides."""
    if node.min_samples_leaf == 1 and not node.regularization.count_mask:
        return 0, len(order) - 1
    n_left = _min_bins_in_leaf(histogram, order, node)
    n_right = _min_bins_in_leaf(histogram, order[::-1], node)
    return n_left - 1, len(order) - n_right


@step
def _min_bins_in_leaf(histogram: Ints, order: Array, node: NodeStats) -> int:
    """How many leading bins of `order` it takes to make a leaf."""
    mask, min_weight = node.regularization.count_mask, node.regularization.min_weight
    counts = histogram[:, 0 if mask else histogram.shape[1] - 1]
    mask, total = mask or -1, 0
    for position in range(len(order)):
        total += counts[order[position]]
        if total & mask >= node.min_samples_leaf and total >= min_weight:
            return position + 1
    return len(order)


@step
def gain_numerator(left: float, right: float, weight_left: float, weight_right: float) -> float:
    """(weight_left * weight_right * (left mean - right mean)) squared, from the sides' sums."""
    # A difference of means, unlike a difference of impurities, keeps its digits.
    difference = left * weight_right - right * weight_left
    return difference * difference


@step
def _gain(left: Ints, weight_left: float, weight_right: float, node: NodeStats) -> float:
    """The gain of a cut of classes, given the weight of each on the left."""
    gain = 0.0
    if node.criterion == GINI:
        for channel in node.channels:
            right = node.totals[channel] - left[channel]
            gain += gain_numerator(float(left[channel]), float(right), weight_left, weight_right)
        return gain / (2 * weight_left * weight_right * node.weight)
    if node.criterion == ENTROPY:
        for channel in node.channels:
            total = node.totals[channel]
            gain += _log_likelihood(left[channel], weight_left)
            gain += _log_likelihood(total - left[channel], weight_right)
            gain -= _log_likelihood(total, float(node.weight))
        return max(gain, 0.0)
    max_left = max_right = max_total = np.int64(0)
    for channel in node.channels:
        max_left = max(max_left, left[channel])
        max_right = max(max_right, node.totals[channel] - left[channel])
        max_total = max(max_total, node.totals[channel])
    return float(max_left + max_right - max_total)


@step
def _log_likelihood(class_weight: int, total_weight: float) -> float:
    return class_weight * math.log(class_weight / total_weight) if class_weight > 0 else 0.0
