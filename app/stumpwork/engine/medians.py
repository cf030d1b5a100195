"""AdaBoost.R2's weighted median: the lowest output with half of the weight at or below it."""

from typing import Any, NamedTuple

import numpy as np

from stumpwork.engine.arrays import Array, Floats, Rows
from stumpwork.engine.binning import Binned
from stumpwork.engine.chunks import shard_bounds
from stumpwork.engine.compiling import kernel, routine, step
from stumpwork.engine.predictor import find_leaves
from stumpwork.engine.quantile import weighted_quantile
from stumpwork.engine.team import in_shards, own_team, usable_threads
from stumpwork.engine.threads import map_row_ranges
from stumpwork.engine.trees import Trees

_LEAVES_PER_BLOCK = 2**17
_ROWS_PER_THREAD = 250
_BUCKETS = 48


def median_of_trees(trees: Trees, weights: Floats, binned: Binned) -> Floats:
    """Each row's weighted median of the trees' outputs, shape (n_rows, 1)."""
    medians = np.empty((binned.codes.shape[1], 1))
    block_size = max(_LEAVES_PER_BLOCK // trees.n_trees, 64)

    def find(first: int, end: int) -> None:
        for start in range(first, end, block_size):
            block = slice(start, min(start + block_size, end))
            leaves = find_leaves(trees, Binned(binned.codes[:, block].copy(), binned.bins))
            medians[block] = weighted_medians(leaves, trees.values, weights)

    map_row_ranges(find, len(medians), block_size // 4)
    return medians


def weighted_medians(leaves: Rows, values: Floats, weights: Floats) -> Floats:
    """Each row's median of values[leaves], shape (n_rows, 1). leaves is (n_members, n_rows)."""
    medians, half = np.empty((leaves.shape[1], 1)), float(weights.cumsum()[-1]) / 2
    _find_medians(leaves.T.copy(), values, weights, half, np.empty((3, len(weights))), medians)
    return medians


@kernel
def _find_medians(
    leaves: Rows, values: Floats, weights: Floats, half: float, scratch: Floats, medians: Floats
) -> None:
    """Write `medians`, (n_rows, 1). leaves is (n_rows, n_trees), and scratch (3, n_trees)."""
    for row in range(len(leaves)):
        for tree in range(len(weights)):
            scratch[0, tree], scratch[1, tree] = values.flat[leaves[row, tree]], weights[tree]
        medians[row, 0] = weighted_quantile(scratch[0], scratch[1], half, scratch[2, :_BUCKETS])


class _Heaps(NamedTuple):
    """For each row, the lower outputs in a max-heap from the left and the rest from the right.

    The upper heap holds negated outputs, so that it is a max-heap too.
    """

    outputs: Floats  # (n_rows, capacity)
    trees: Array  # uint16, likewise: the tree that gave each output
    n_lower: Array  # the size of the lower heap, whose top is the median
    lower_weight: Floats


class RunningMedian:
    """Each row's median as trees are added. Two heaps make a round cost log(rounds) a row."""

    def __init__(self, n_rows: int, threads: int = 1) -> None:
        self._n_shards = usable_threads(min(threads, n_rows // _ROWS_PER_THREAD))
        self._weights = np.empty(0)
        self._total = 0.0
        self._heaps = _Heaps(
            np.empty((n_rows, 0)),
            np.empty((n_rows, 0), np.uint16),
            np.zeros(n_rows, np.int64),
            np.zeros(n_rows),
        )

    @property
    def scores(self) -> Floats:
        return self._heaps.outputs[:, :1].copy()

    def add(self, leaves: Rows, values: Floats, weight: float) -> None:
        self._weights = np.append(self._weights, weight)
        self._total += weight
        outputs, trees, *counts = self._heaps
        if len(self._weights) > outputs.shape[1]:
            capacity = 2 * outputs.shape[1] + 25
            self._heaps = _Heaps(
                _resized(outputs, counts[0], capacity),
                _resized(trees, counts[0], capacity),
                *counts,
            )
        team = own_team().wake(self._n_shards)
        _add(self._n_shards, team, leaves, values, self._weights, self._total / 2, self._heaps)


def _resized(heaps: Array, n_lower: Array, capacity: int) -> Array:
    wider = np.empty((len(heaps), capacity), heaps.dtype)
    _move_heaps(heaps, n_lower, wider)
    return wider


@kernel
def _move_heaps(heaps: Array, n_lower: Array, wider: Array) -> None:
    """Copy each row's two heaps to the two ends of the same row of `wider`."""
    gap = wider.shape[1] - heaps.shape[1]
    for row in range(len(heaps)):
        for i in range(heaps.shape[1]):
            wider[row, i + gap * (i >= n_lower[row])] = heaps[row, i]


@routine
def _add_shard(
    shard: int,
    n_shards: int,
    leaves: Rows,
    values: Floats,
    weights: Floats,
    half: float,
    heaps: _Heaps,
) -> None:
    """Push the last tree's outputs, values[leaves], and rebalance the heaps around `half`."""
    n_all, tree = len(weights), len(weights) - 1
    start, end = shard_bounds(len(leaves), shard, n_shards)
    for row in range(start, end):
        lower = heaps.outputs[row], heaps.trees[row]
        upper = heaps.outputs[row, ::-1], heaps.trees[row, ::-1]
        n_lower, below = heaps.n_lower[row], heaps.lower_weight[row]
        output = values[leaves[row], 0]
        if n_lower == 0 or output <= lower[0][0]:
            _push(lower, n_lower, output, tree)
            n_lower += 1
            below += weights[tree]
        else:
            _push(upper, tree - n_lower, -output, tree)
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


_add = in_shards(_add_shard)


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
