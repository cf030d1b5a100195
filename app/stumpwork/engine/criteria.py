"""Score the ways to cut an ordered list of bins in two."""

import math
from typing import NamedTuple

import numpy as np

from stumpwork.engine.arithmetic import to_float
from stumpwork.engine.arrays import Array, Ints
from stumpwork.engine.compiling import routine, step
from stumpwork.engine.sample import Regularization

GINI, ENTROPY, ERROR, SQUARED_ERROR = range(4)
CRITERIA = {"gini": GINI, "entropy": ENTROPY, "error": ERROR, "squared_error": SQUARED_ERROR}
# A column of more than this is marked down for what it would gain by chance.
FEW_CATEGORIES = 32
NO_LUCK = -1
_TIE = 1e-9
_VECTOR = 4


class Node(NamedTuple):
    """What a scan needs to know of the node being split."""

    totals: Ints  # by channel
    channels: Array  # uint16: those in use here, since deep nodes hold few of the classes
    weight: int
    n_rows: int  # at least twice min_samples_leaf
    criterion: int
    min_samples_leaf: int
    regularization: Regularization
    gain_per_category: float  # by chance
    luck: int  # if not NO_LUCK, a random number that picks the one cut to try in each column


class Cut(NamedTuple):
    n_left: int  # how many bins go left; 0 if no cut cleared the bar
    gain: float
    left_weight: int


@step
def bar_above(gain: float, node: Node) -> float:
    """The gain that a later cut must pass, so that ties go to the first despite rounding."""
    is_quadratic = node.criterion in (GINI, SQUARED_ERROR)
    return gain * (1 + _TIE) + node.weight * (1e-24 if is_quadratic else 1e-12)


@step
def lowest_bar(node: Node) -> float:
    """A split that gains nothing may open the way to one that does, except in gradient boosting."""
    return bar_above(0.0, node) if node.regularization.count_mask else -1.0


@step
def has_two_sums(node: Node) -> bool:
    return node.criterion == SQUARED_ERROR or (node.criterion == GINI and len(node.channels) == 2)


@step
def weight_in(sums: Ints, slot: int, node: Node) -> int:
    weight: int = sums[slot, node.channels[0]]
    if node.criterion != SQUARED_ERROR:
        weight += sums[slot, node.channels[1]]
        for i in range(2, len(node.channels)):
            weight += sums[slot, node.channels[i]]
    return weight


@step
def best_cut(
    histogram: Ints,
    column: int,
    order: Array,
    is_run: bool,
    node: Node,
    l2: float,
    bar: float,
    work: Ints,
) -> Cut:
    """Find the best prefix of `order`, a list of bins. `work` has three rows.

    Bins may only be empty where `has_two_sums`. If `is_run`, all but the last are consecutive.
    """
    first, last = _allowed_cuts(histogram, order, node)
    if first >= last:
        return Cut(0, 0.0, 0)
    if node.luck != NO_LUCK:
        first += _scrambled(node.luck, column) * (last - first) >> 31
        last = first + 1
    if has_two_sums(node):
        return _best_cut_of_two(histogram, order[:last], first, is_run, node, l2, bar, work)
    if node.criterion == ERROR and len(node.channels) == 2:
        return _least_error_of_two(histogram, order[:last], first, node, bar)
    return _best_cut_of_many(histogram, order[:last], first, node, bar, work[0])


@step
def _scrambled(luck: int, column: int) -> int:
    """31 random bits that do not depend on the order in which threads try the columns."""
    bits = np.uint64(luck + (column << 31)) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ bits >> np.uint64(32)) * np.uint64(0xBF58476D1CE4E5B9)
    return int(np.int64(bits >> np.uint64(33)))


@routine
def _best_cut_of_many(
    histogram: Ints, order: Array, first: int, node: Node, bar: float, left: Ints
) -> Cut:
    """Of the cuts after order[first], and after each bin that follows it."""
    for channel in node.channels:
        left[channel] = 0
    best = Cut(0, 0.0, 0)
    left_weight = 0
    for position in range(len(order)):
        for channel in node.channels:
            left[channel] += histogram[order[position], channel]
            left_weight += histogram[order[position], channel]
        if position >= first:
            gain = _gain(left, float(left_weight), float(node.weight - left_weight), node)
            if gain > bar:
                best = Cut(position + 1, gain, left_weight)
                bar = bar_above(gain, node)
    return best


@routine
def _least_error_of_two(histogram: Ints, order: Array, first: int, node: Node, bar: float) -> Cut:
    """The same for the error of two classes, which depends only on one's lead over the other.

    Stalled stumps go on by this, so it has to keep pace with Gini.
    """
    width, one, other = np.uint64(histogram.shape[1]), node.channels[0], node.channels[1]
    total_lead = node.totals[one] - node.totals[other]
    # A cut gains where a side's lead goes against the node's: on the left, outside this range.
    low, high = min(total_lead, 0), max(total_lead, 0)
    best, to_pass = Cut(0, 0.0, 0), np.int64(np.floor(bar))
    left_one = left_other = np.int64(0)
    for position in range(len(order)):
        cell = order[position] * width
        left_one += histogram.flat[cell + one]
        left_other += histogram.flat[cell + other]
        lead = left_one - left_other
        gain = max(lead - high, low - lead, 0)
        if gain > to_pass and position >= first:
            best = Cut(position + 1, float(gain), left_one + left_other)
            to_pass = np.int64(bar_above(float(gain), node))
    return best


@step
def _best_cut_of_two(
    histogram: Ints,
    order: Array,
    first: int,
    is_run: bool,
    node: Node,
    l2: float,
    bar: float,
    work: Ints,
) -> Cut:
    """The same for two classes or regression, all cuts at once.

    Squared error is the Gini index of two classes, with the moment for the second's weight. With
    sums G and weights H, a side scores G^2 / (H + l2): that is the contrast, less a constant.
    """
    total, weight = node.totals[node.channels[1]], node.weight + 2 * l2
    constant = float(total) ** 2 * l2 / (weight * (weight - l2))
    last = len(order)
    is_weight = -np.int64(node.criterion != SQUARED_ERROR)
    weights, others, gains = work[0], work[1], work[2]
    _accumulate(histogram, order, is_run, node.channels, is_weight, weights, others)
    # Rounded up, so that vector instructions do it all. What lies beyond `last` is never chosen.
    n_scored = (last - first + _VECTOR - 1) // _VECTOR * _VECTOR
    highest = _score(
        weights[first:], others[first:], gains[:n_scored], last - first, node.weight, total, l2
    )
    best = np.int64(highest).view(np.float64)
    if highest < 0 or best / weight - constant <= bar:
        return Cut(0, 0.0, 0)
    tied = np.float64(max(best * (1 - _TIE) - bar_above(0.0, node) * weight, 0.0)).view(np.int64)
    position = 0
    while gains[position] < tied:
        position += 1
    return Cut(first + position + 1, best / weight - constant, weights[first + position])


@routine
def _accumulate(
    histogram: Ints,
    order: Array,
    is_run: bool,
    channels: Array,
    is_weight: np.int64,
    weights: Ints,
    others: Ints,
) -> None:
    width, one, other = np.uint64(histogram.shape[1]), channels[0], channels[1]
    weight = of_other = np.int64(0)
    if width == 2 and is_run:  # the commonest case needs no look-ups
        cells = histogram[order[0] :]
        for position in range(len(order)):
            weight, of_other = (
                weight + cells.flat[2 * position],
                of_other + cells.flat[2 * position + 1],
            )
            weights[position], others[position] = weight + (of_other & is_weight), of_other
        return
    for position in range(len(order)):
        cell = order[position] * width
        of_other += histogram.flat[cell + other]
        weight += histogram.flat[cell + one]
        weights[position], others[position] = weight + (of_other & is_weight), of_other


@routine
def _score(
    weights: Ints, others: Ints, gains: Ints, n_cuts: int, weight: int, total: int, l2: float
) -> int:
    """Write the bits of each cut's score, and return the highest. Bits rank as the scores do."""
    highest = -1
    for i in range(len(gains)):
        on_left, on_right = to_float(weights[i]) + l2, to_float(weight - weights[i]) + l2
        squared = contrast(to_float(others[i]), to_float(total - others[i]), on_left, on_right)
        bits = np.float64(squared / (on_left * on_right)).view(np.int64)
        gains[i] = bits if (on_left * on_right > 0) & (i < n_cuts) else -1
        highest = max(highest, gains[i])
    return highest


@step
def _allowed_cuts(histogram: Ints, order: Array, node: Node) -> tuple[int, int]:
    """The range of positions after which a cut leaves enough on both sides."""
    if node.min_samples_leaf == 1 and not node.regularization.count_mask:
        return 0, len(order) - 1
    n_left, n_right = (
        _bins_for_a_leaf(histogram, order, node),
        _bins_for_a_leaf(histogram, order[::-1], node),
    )
    return n_left - 1, len(order) - n_right


@step
def _bins_for_a_leaf(histogram: Ints, order: Array, node: Node) -> int:
    mask, min_weight = node.regularization.count_mask, node.regularization.min_weight
    counts = histogram[:, 0 if mask else histogram.shape[1] - 1]
    mask, total = mask or -1, 0
    for position in range(len(order)):
        total += counts[order[position]]
        if total & mask >= node.min_samples_leaf and total >= min_weight:
            return position + 1
    return len(order)


@step
def contrast(left: float, right: float, on_left: float, on_right: float) -> float:
    # A difference of means, unlike a difference of impurities, keeps its digits.
    difference = left * on_right - right * on_left
    return difference * difference


@step
def _gain(left: Ints, on_left: float, on_right: float, node: Node) -> float:
    gain = 0.0
    if node.criterion == GINI:
        for channel in node.channels:
            right = node.totals[channel] - left[channel]
            gain += contrast(float(left[channel]), float(right), on_left, on_right)
        return gain / (2 * on_left * on_right * node.weight)
    if node.criterion == ENTROPY:
        for channel in node.channels:
            total = node.totals[channel]
            gain += _log_likelihood(left[channel], on_left)
            gain += _log_likelihood(total - left[channel], on_right)
            gain -= _log_likelihood(total, float(node.weight))
        return max(gain, 0.0)
    most_left = most_right = most = np.int64(0)
    for channel in node.channels:
        most_left = max(most_left, left[channel])
        most_right = max(most_right, node.totals[channel] - left[channel])
        most = max(most, node.totals[channel])
    return float(most_left + most_right - most)


@step
def _log_likelihood(part: int, whole: float) -> float:
    return part * math.log(part / whole) if part > 0 else 0.0
