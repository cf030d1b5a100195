"""Score each training row by the members that were not fitted to it."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from stumpwork.engine.arrays import Array, Floats, Rows, rows_where
from stumpwork.engine.chunks import CHUNK, dot, rows_in
from stumpwork.engine.compiling import kernel, step
from stumpwork.engine.predictor import add_values, find_leaves
from stumpwork.engine.running_scores import find_mistakes
from stumpwork.engine.trees import Trees
from stumpwork.features.dataset import Dataset
from stumpwork.features.inputs import Inputs
from stumpwork.predictors.old import Ensemble

_CURVE_POINTS = 100


class _Sums(NamedTuple):
    of_all: Floats
    out_of_bag: Floats
    times_out: Array


class BagTally:
    """The running predictions for the training rows: by all members, and by those out of bag."""

    def __init__(self, data: Dataset, n_members: int) -> None:
        shape = len(data.target), data.n_classes or 1
        self._data = data
        self._sums = _Sums(np.zeros(shape), np.zeros(shape), np.zeros(shape[0], np.int32))
        self._out_bits: list[Array] = []
        self._curve_at = {*np.geomspace(1, n_members, _CURVE_POINTS).round().tolist()}
        self._curve_at |= {*range(1, min(n_members, _CURVE_POINTS) + 1)}
        self.curve: list[dict[str, float]] = []

    def add(self, tree: Trees, leaves: Rows, out_bits: Array) -> None:
        """out_bits has a bit for each row, which is set if it is out of this member's bag."""
        self._out_bits.append(out_bits)
        unseen = rows_where(np.unpackbits(out_bits, bitorder="little").view(bool))
        _add_member(leaves, tree.values, unseen, self._sums)
        if len(self._out_bits) in self._curve_at:
            data, scratch = self._data, np.empty((2, CHUNK))
            missed, weight, n_rows = _judge(self._sums, data.target, data.weight, scratch)
            if n_rows:
                point = {"n_estimators": len(self._out_bits), "n_rows": n_rows}
                self.curve.append(point | {"error": missed / weight})

    def train_scores(self) -> Floats:
        return self._sums.of_all / len(self._out_bits)

    def covered_rows(self) -> Rows:
        """The rows that were out of bag at least once. The others have no such score."""
        return rows_where(self._sums.times_out > 0)

    def out_of_bag_scores(self) -> Floats:
        scores: Floats = self._sums.out_of_bag / np.maximum(self._sums.times_out, 1)[:, None]
        return scores

    def predictor(self, ensemble: Ensemble) -> OutOfBag:
        return OutOfBag(ensemble, np.array(self._out_bits))


@dataclass(frozen=True)
class OutOfBag:
    """Scores training rows, changed or not, by the members that never saw them."""

    ensemble: Ensemble
    out_bits: Array  # a bit per member and row
    total_vote: None = None

    def scores(self, inputs: Inputs) -> Floats:
        rows, trees = inputs.origins, self.ensemble.trees
        assert rows is not None
        is_out = self.out_bits.take(rows >> 3, axis=1) >> (rows & 7).astype(np.uint8) & 1
        sums = np.zeros((len(rows), trees.values.shape[1]))
        _add_where(find_leaves(trees, inputs.binned), trees.values, is_out, sums)
        scores: Floats = sums / is_out.sum(axis=0)[:, None]
        return scores


@kernel
def _add_member(leaves: Rows, values: Floats, unseen: Rows, sums: _Sums) -> None:
    add_values(leaves, values, 1.0, sums.of_all)
    for row in unseen:
        sums.times_out[row] += 1
        _add_row(values[leaves[row]], 1.0, sums.out_of_bag[row])


@kernel
def _add_where(leaves: Rows, values: Floats, counts: Array, sums: Floats) -> None:
    for member in range(len(leaves)):
        for row in range(len(sums)):
            _add_row(values[leaves[member, row]], float(counts[member, row]), sums[row])


@step
def _add_row(values: Floats, weight: float, sums: Floats) -> None:
    for output in range(len(sums)):
        sums[output] += weight * values[output]


@kernel
def _judge(
    sums: _Sums, target: Floats, weight: Floats, scratch: Floats
) -> tuple[float, float, int]:
    """The weighted error, weight and number of the rows that have been out of bag."""
    missed, counted, n_rows = 0.0, 0.0, 0
    errors, covered = scratch[0], scratch[1]
    for chunk in range((len(target) + CHUNK - 1) // CHUNK):
        at = rows_in(chunk)
        scores, times, truth = sums.out_of_bag[at], sums.times_out[at], target[at]
        if scores.shape[1] > 1:
            find_mistakes(scores, truth, errors)
        else:
            for i in range(len(truth)):
                errors[i] = (scores.flat[i] / max(times[i], 1) - truth[i]) ** 2
        for i in range(len(truth)):
            covered[i] = times[i] > 0
            errors[i] *= covered[i]
            n_rows += times[i] > 0
        missed, counted = missed + dot(errors, weight[at]), counted + dot(covered, weight[at])
    return missed, counted, n_rows
