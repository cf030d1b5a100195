"""Score each training row by the members that were not fitted to it."""

from dataclasses import dataclass

import numpy as np

from app.ml.arrays import Array, Floats, Mask, Rows, rows_where
from app.ml.predictors import Ensemble
from app.ml.preparation.data import TrainingData
from app.ml.tally import SumTally, running_error
from app.ml.tree.compiling import kernel
from app.ml.tree.predictor import Inputs, find_leaves
from app.ml.tree.trees import Trees

_CURVE_POINTS = 100
_ONE = np.ones(1)


class BagTally:
    """The running predictions for the training rows: by all members, and by those out of bag."""

    def __init__(self, data: TrainingData, n_members: int) -> None:
        n_rows = len(data.target)
        self._data = data
        self._all = SumTally(n_rows, data.n_classes or 1)
        self._out = SumTally(n_rows, data.n_classes or 1)
        self._times_out = np.zeros(n_rows, np.int32)
        self._in_bag: list[Array] = []
        self._curve_at = {*np.geomspace(1, n_members, _CURVE_POINTS).round().tolist()}
        self._curve_at |= {*range(1, min(n_members, _CURVE_POINTS) + 1)}
        self.curve: list[dict[str, float]] = []

    def add(self, tree: Trees, leaves: Rows, in_bag: Mask) -> None:
        self._all.add(leaves[None], tree.values, _ONE)
        _add_out_of_bag(leaves[None], tree.values, in_bag[None], self._out.scores)
        self._times_out += ~in_bag
        self._in_bag.append(np.packbits(in_bag, bitorder="little"))
        covered = self._times_out > 0
        if len(self._in_bag) in self._curve_at and covered.any():
            scores = self._out.scores if self._data.n_classes else self.out_of_bag_scores()
            error = running_error(scores, self._data.target, self._data.weight * covered)
            n_rows = int(np.count_nonzero(covered))
            self.curve.append({"n_estimators": len(self._in_bag), "error": error, "n_rows": n_rows})

    def train_scores(self) -> Floats:
        return self._all.scores / len(self._in_bag)

    def covered_rows(self) -> Rows:
        """The rows that were out of bag at least once. The others have no such score."""
        return rows_where(self._times_out > 0)

    def out_of_bag_scores(self) -> Floats:
        return self._out.scores / np.maximum(self._times_out, 1)[:, None]

    def predictor(self, ensemble: Ensemble) -> "OutOfBag":
        return OutOfBag(ensemble, np.array(self._in_bag))


@dataclass(frozen=True)
class OutOfBag:
    """Scores training rows, changed or not, by the members that never saw them."""

    ensemble: Ensemble
    in_bag: Array  # a bit per member and row
    total_vote: None = None

    def scores(self, inputs: Inputs) -> Floats:
        rows = inputs.rows if inputs.origins is None else inputs.origins[inputs.rows]
        bits = self.in_bag.take(rows >> 3, axis=1) >> (rows & 7).astype(np.uint8)
        in_bag = (bits & 1).astype(bool)
        trees = self.ensemble.trees
        sums = np.zeros((len(rows), trees.values.shape[1]))
        _add_out_of_bag(find_leaves(trees, inputs), trees.values, in_bag, sums)
        scores: Floats = sums / (~in_bag).sum(axis=0)[:, None]
        return scores


@kernel
def _add_out_of_bag(leaves: Rows, values: Floats, in_bag: Mask, sums: Floats) -> None:
    for member in range(len(leaves)):
        for row in range(len(sums)):
            counts = 1.0 - in_bag[member, row]
            for output in range(sums.shape[1]):
                sums[row, output] += counts * values[leaves[member, row], output]
