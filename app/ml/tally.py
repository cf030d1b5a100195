"""Combine trees' outputs for a fixed set of rows, a few trees at a time."""

from typing import Any, NamedTuple

import numpy as np

from app.ml.arrays import Array, Floats, Rows
from app.ml.tree.compiling import kernel, step
from app.ml.tree.predictor import add_leaf_values


class SumTally:
    def __init__(self, n_rows: int, n_outputs: int) -> None:
        self.scores = np.zeros((n_rows, n_outputs))

    def add(self, leaves: Rows, values: Floats, weights: Floats) -> None:
        add_leaf_values(leaves, values, weights, self.scores)


class _Heaps(NamedTuple):
    """For each row, the lower outputs in a max-heap from the left and the rest from the right.

    The upper heap holds negated outputs, so that it is a max-heap too.
    """

    outputs: Floats
    trees: Array
    n_lower: Array
    lower_weight: Floats


class MedianTally:
    """The weighted median: the lowest output with half of the weight at or below it.

    Two heaps make a round cost log(rounds) a row, where sorting again would cost rounds.
    """

    def __init__(self, n_rows: int) -> None:
        self._weights = np.empty(0)
        self._heaps = _Heaps(
            np.empty((n_rows, 0)),
            np.empty((n_rows, 0), np.uint16),
            np.zeros(n_rows, np.int64),
            np.zeros(n_rows),
        )

    @property
    def scores(self) -> Floats:
        return self._heaps.outputs[:, :1].copy()

    def add(self, leaves: Rows, values: Floats, weights: Floats) -> None:
        n_before = len(self._weights)
        self._weights = np.concatenate([self._weights, weights])
        outputs, trees, *counts = self._heaps
        if len(self._weights) > outputs.shape[1]:
            room = max(len(self._weights), outputs.shape[1] * 3 // 2)
            self._heaps = _Heaps(
                _widened(outputs, counts[0], room), _widened(trees, counts[0], room), *counts
            )
        totals = self._weights.cumsum()
        _add_to_medians(leaves, values, n_before, self._weights, totals, self._heaps)


def _widened(heaps: Array, n_lower: Array, room: int) -> Array:
    wider = np.empty((len(heaps), room), heaps.dtype)
    _move_heaps(heaps, n_lower, wider)
    return wider


@kernel
def _move_heaps(heaps: Array, n_lower: Array, wider: Array) -> None:
    gap = wider.shape[1] - heaps.shape[1]
    for row in range(len(heaps)):
        for i in range(heaps.shape[1]):
            wider[row, i + gap * (i >= n_lower[row])] = heaps[row, i]


@kernel
def _add_to_medians(
    leaves: Rows, values: Floats, n_before: int, weights: Floats, totals: Floats, heaps: _Heaps
) -> None:
    for row in range(len(heaps.n_lower)):
        lower = heaps.outputs[row], heaps.trees[row]
        upper = heaps.outputs[row, ::-1], heaps.trees[row, ::-1]
        n_lower, below = heaps.n_lower[row], heaps.lower_weight[row]
        for tree in range(n_before, n_before + len(leaves)):
            output = values[leaves[tree - n_before, row], 0]
            if n_lower == 0 or output <= lower[0][0]:
                _push(lower, n_lower, output, tree)
                n_lower += 1
                below += weights[tree]
            else:
                _push(upper, tree - n_lower, -output, tree)
            half, n_all = totals[tree] / 2, tree + 1
            while below < half and n_lower < n_all:
                output, moved = _pop(upper, n_all - n_lower)
                _push(lower, n_lower, -output, moved)
                n_lower += 1
                below += weights[moved]
            while n_lower > 1 and below - weights[lower[1][0]] >= half:
                output, moved = _pop(lower, n_lower)
                _push(upper, n_all - n_lower, -output, moved)
                n_lower -= 1
                below -= weights[moved]
        heaps.n_lower[row], heaps.lower_weight[row] = n_lower, below


@step
def _push(heap: tuple[Floats, Array], size: int, output: float, tree: int) -> None:
    outputs, trees = heap
    hole = size
    while hole > 0 and outputs[(hole - 1) // 2] < output:
        parent = (hole - 1) // 2
        outputs[hole], trees[hole] = outputs[parent], trees[parent]
        hole = parent
    outputs[hole], trees[hole] = output, tree


@step
def _pop(heap: tuple[Floats, Array], size: int) -> tuple[Any, Any]:
    outputs, trees = heap
    top = outputs[0], np.int64(trees[0])
    last, hole = size - 1, 0
    while 2 * hole + 1 < last:
        child = 2 * hole + 1
        child += child + 1 < last and outputs[child + 1] > outputs[child]
        if outputs[child] <= outputs[last]:
            break
        outputs[hole], trees[hole] = outputs[child], trees[child]
        hole = child
    outputs[hole], trees[hole] = outputs[last], trees[last]
    return top


def new_tally(n_rows: int, n_classes: int) -> SumTally | MedianTally:
    """The tally of an AdaBoost ensemble."""
    return SumTally(n_rows, n_classes) if n_classes else MedianTally(n_rows)


def running_error(scores: Floats, target: Floats, weight: Floats) -> float:
    """The weighted share of mistakes, or for regression the mean squared error."""
    return _total_error(scores, target, weight) / float(weight.sum())


@kernel
def _total_error(scores: Floats, target: Floats, weight: Floats) -> float:
    if scores.shape[1] == 2:  # a constant width lets the compiler unroll
        return _weigh_mistakes(scores, target, weight, 2)
    if scores.shape[1] > 2:
        return _weigh_mistakes(scores, target, weight, scores.shape[1])
    total = 0.0
    for row in range(len(scores)):
        total += weight[row] * (scores[row, 0] - target[row]) ** 2
    return total


@step
def _weigh_mistakes(scores: Floats, target: Floats, weight: Floats, n_classes: int) -> float:
    total = 0.0
    for row in range(len(scores)):
        best, best_score = 0.0, scores[row, 0]
        for k in range(1, n_classes):
            best += (k - best) * (scores[row, k] > best_score)
            best_score = max(best_score, scores[row, k])
        total += weight[row] * (best != target[row])
    return total
