"""Score the ways to cut an ordered list of bins in two."""

import math
from typing import NamedTuple

import numpy as np

from app.ml.arrays import Array, Ints
from app.ml.tree.compiling import routine, step
from app.ml.tree.sample import Restraint

GINI, ENTROPY, ERROR, SQUARED_ERROR = range(4)
CRITERIA = {"gini": GINI, "entropy": ENTROPY, "error": ERROR, "squared_error": SQUARED_ERROR}
_TIE = 1e-9


class Node(NamedTuple):
    """What a scan needs to know of the node being split."""

    totals: Ints  # by channel
    channels: Array  # uint16: those in use here, since deep nodes hold few of the classes
    weight: int
    n_rows: int  # at least twice min_samples_leaf
    criterion: int
    min_samples_leaf: int
    restraint: Restraint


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
    return bar_above(0.0, node) if node.restraint.count_mask else -1.0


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
def best_cut(histogram: Ints, order: Array, node: Node, l2: float, bar: float, left: Ints) -> Cut:
    """Find the best prefix of `order`, a list of bins. `left` is working memory.

    Bins may only be empty where `has_two_sums`.
    """
    if has_two_sums(node):
        return _best_cut_of_two(histogram, order, node, l2, bar)
    return _best_cut_of_many(histogram, order, node, bar, left)


@routine
def _best_cut_of_many(histogram: Ints, order: Array, node: Node, bar: float, left: Ints) -> Cut:
    for channel in node.channels:
        left[channel] = 0
    best = Cut(0, 0.0, 0)
    left_weight = 0
    first, last = _allowed_cuts(histogram, order, node)
    for position in range(last):
        for channel in node.channels:
            left[channel] += histogram[order[position], channel]
            left_weight += histogram[order[position], channel]
        if position >= first:
            gain = _gain(left, float(left_weight), float(node.weight - left_weight), node)
            if gain > bar:
                best = Cut(position + 1, gain, left_weight)
                bar = bar_above(gain, node)
    return best


@step
def _best_cut_of_two(histogram: Ints, order: Array, node: Node, l2: float, bar: float) -> Cut:
    """The same for two classes or regression, with its sums in registers and no division.

    Squared error is the Gini index of two classes, with the moment for the second's weight. With
    sums G and weights H, a side scores G^2 / (H + l2): that is the contrast, less a constant.
    """
    total, weight = node.totals[node.channels[1]], node.weight + 2 * l2
    constant = float(total) ** 2 * l2 / (weight * (weight - l2))
    first, last = _allowed_cuts(histogram, order, node)
    bar, margin = (bar + constant) * weight, bar_above(0.0, node) * weight
    one, other = np.uint64(node.channels[0]), np.uint64(node.channels[1])
    is_weight = -np.int64(node.criterion != SQUARED_ERROR)
    n_left, best, left_weight = _scan(
        histogram, order, first, last, one, other, is_weight, total, node.weight, l2, bar, margin
    )
    return Cut(n_left, best / weight - constant, left_weight)


@routine
def _scan(
    histogram: Ints,
    order: Array,
    first: int,
    last: int,
    one: np.uint64,
    other: np.uint64,
    is_weight: np.int64,
    total: int,
    weight: int,
    l2: float,
    bar: float,
    margin: float,
) -> tuple[int, float, int]:
    width = np.uint64(histogram.shape[1])
    n_left = best_weight = left_weight = left_other = 0
    best = 0.0
    for position in range(last):
        cell = order[position] * width
        left_other += histogram.flat[cell + other]
        left_weight += histogram.flat[cell + one] + (histogram.flat[cell + other] & is_weight)
        on_left, on_right = left_weight + l2, (weight - left_weight) + l2
        contrast, scale = _contrast(left_other, total, on_left, on_right), on_left * on_right
        if contrast > bar * scale and position >= first:
            n_left, best_weight, best = position + 1, left_weight, contrast / scale
            bar = best * (1 + _TIE) + margin
    return n_left, best, best_weight


@step
def _allowed_cuts(histogram: Ints, order: Array, node: Node) -> tuple[int, int]:
    """The range of positions after which a cut leaves enough on both sides."""
    if node.min_samples_leaf == 1 and not node.restraint.count_mask:
        return 0, len(order) - 1
    n_left, n_right = (
        _bins_for_a_leaf(histogram, order, node),
        _bins_for_a_leaf(histogram, order[::-1], node),
    )
    return n_left - 1, len(order) - n_right


@step
def _bins_for_a_leaf(histogram: Ints, order: Array, node: Node) -> int:
    mask, min_weight = node.restraint.count_mask, node.restraint.min_weight
    counts = histogram[:, 0 if mask else histogram.shape[1] - 1]
    mask, total = mask or -1, 0
    for position in range(len(order)):
        total += counts[order[position]]
        if total & mask >= node.min_samples_leaf and total >= min_weight:
            return position + 1
    return len(order)


@step
def _contrast(left: int, total: int, on_left: float, on_right: float) -> float:
    # A difference of means, unlike a difference of impurities, keeps its digits.
    difference = left * on_right - (total - left) * on_left
    return difference * difference


@step
def _gain(left: Ints, on_left: float, on_right: float, node: Node) -> float:
    gain = 0.0
    if node.criterion == GINI:
        for channel in node.channels:
            gain += _contrast(left[channel], node.totals[channel], on_left, on_right)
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
