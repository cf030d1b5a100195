"""Score the ways to cut an ordered list of bins in two."""

import math
from typing import NamedTuple

import numpy as np

from app.ml.arrays import Array, Ints
from app.ml.tree.compiling import step

GINI, ENTROPY, ERROR = 0, 1, 2
CRITERIA = {"gini": GINI, "squared_error": GINI, "entropy": ENTROPY, "error": ERROR}


class Node(NamedTuple):
    """What a scan needs to know of the node being split."""

    totals: Ints  # by channel
    channels: Array  # uint16: those in use here, since deep nodes hold few of the classes
    weight: int
    n_rows: int  # at least twice min_samples_leaf
    criterion: int
    min_samples_leaf: int


class Cut(NamedTuple):
    n_left: int  # how many bins go left; 0 if no cut cleared the bar
    gain: float
    left_weight: int


@step
def bar_above(gain: float, node: Node) -> float:
    """The gain that a later cut must pass, so that ties go to the first despite rounding."""
    return gain * (1 + 1e-9) + node.weight * (1e-24 if node.criterion == GINI else 1e-12)


@step
def best_cut(histogram: Ints, order: Array, node: Node, bar: float, left: Ints) -> Cut:
    """Find the best prefix of `order`, a list of non-empty bins. `left` is working memory."""
    if len(node.channels) == 2 and node.criterion == GINI:
        return _best_cut_of_two(histogram, order, node, bar)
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
def _best_cut_of_two(histogram: Ints, order: Array, node: Node, bar: float) -> Cut:
    """The same for two classes or regression, with its sums in registers and no division."""
    one, other = node.channels[0], node.channels[1]
    total, weight = node.totals[other], float(node.weight)
    best = Cut(0, 0.0, 0)
    left_weight = left_other = 0
    first, last = _allowed_cuts(histogram, order, node)
    for position in range(last):
        in_bin = histogram[order[position]]
        left_other += in_bin[other]
        left_weight += in_bin[one] + in_bin[other]
        on_left, on_right = float(left_weight), float(node.weight - left_weight)
        contrast = _contrast(left_other, total, on_left, on_right)
        scale = on_left * on_right * weight
        if contrast > bar * scale and position >= first:
            best = Cut(position + 1, contrast / scale, left_weight)
            bar = bar_above(best.gain, node)
    return best


@step
def _allowed_cuts(histogram: Ints, order: Array, node: Node) -> tuple[int, int]:
    """The range of positions after which a cut leaves enough rows on both sides."""
    first, last = 0, len(order) - 1
    if node.min_samples_leaf > 1:
        counts = histogram[:, histogram.shape[1] - 1]
        n_left, n_right = counts[order[first]], counts[order[last]]
        while n_left < node.min_samples_leaf:
            first += 1
            n_left += counts[order[first]]
        while n_right < node.min_samples_leaf:
            last -= 1
            n_right += counts[order[last]]
    return first, last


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
