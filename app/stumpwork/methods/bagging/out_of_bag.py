"""Score each training row by the members that were not fitted to it."""

from dataclasses import dataclass

import numpy as np

from stumpwork.engine.arrays import Array, Floats, Rows, rows_where
from stumpwork.engine.chunks import CHUNK_ROWS
from stumpwork.engine.running_scores import BaggedSums, add_bagged, out_of_bag_error
from stumpwork.features.dataset import Dataset
from stumpwork.features.inputs import Inputs
from stumpwork.predictors.base import Predictor
from stumpwork.predictors.ensemble import Ensemble

_CURVE_POINTS = 100


class OutOfBagScores:
    """The running predictions for the training rows: by all members, and by those out of bag."""

    def __init__(self, data: Dataset, n_members: int) -> None:
        shape = len(data.target), data.n_classes or 1
        self._data = data
        self._sums = BaggedSums(np.zeros(shape), np.zeros(shape), np.zeros(shape[0], np.int32))
        self._out_bits: list[Array] = []
        self._curve_at = {*np.geomspace(1, n_members, _CURVE_POINTS).round().tolist()}
        self._curve_at |= {*range(1, min(n_members, _CURVE_POINTS) + 1)}
        self.curve: list[dict[str, float]] = []

    def add(self, leaves: Rows, values: Floats, out_bits: Array) -> None:
        """Add a member's outputs, values[leaves]. out_bits marks the rows out of its bag."""
        self._out_bits.append(out_bits)
        unseen = rows_where(np.unpackbits(out_bits, bitorder="little").view(bool))
        add_bagged(leaves, values, unseen, self._sums)
        if len(self._out_bits) in self._curve_at:
            data, scratch = self._data, np.empty((2, CHUNK_ROWS))
            missed, weight, n_rows = out_of_bag_error(self._sums, data.target, data.weight, scratch)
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
class OutOfBag(Predictor):
    """Scores training rows, changed or not, by the members that never saw them."""

    ensemble: Ensemble
    out_bits: Array  # a bit per member and row

    @property
    def reads_values(self) -> bool:
        return self.ensemble.reads_values

    def scores(self, inputs: Inputs) -> Floats:
        rows = inputs.origins
        assert rows is not None
        is_out = self.out_bits.take(rows >> 3, axis=1) >> (rows & 7).astype(np.uint8) & 1
        scores: Floats = self.ensemble.sum_where(inputs, is_out) / is_out.sum(axis=0)[:, None]
        return scores
