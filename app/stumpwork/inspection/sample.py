"""A few rows that stand for a large table."""

import numpy as np

from stumpwork.engine.arrays import Floats, Ints
from stumpwork.engine.sample import Targets
from stumpwork.inspection.replay import Replay
from stumpwork.methods.adaboost.method import AdaBoostSpec
from stumpwork.model import Model
from stumpwork.reading.table import Table


def sampled_rows(n_rows: int, size: int) -> Ints:
    """Up to `size` rows at random, in ascending order, and the same every time."""
    return np.sort(np.random.default_rng(0).choice(n_rows, min(size, n_rows), replace=False))


class SampledReplay(Replay):
    """A replay over a sample of the training rows, which is quick at any round."""

    def __init__(self, spec: AdaBoostSpec, model: Model, table: Table, size: int) -> None:
        super().__init__(spec, model, table)
        self.n_rows = len(self.rows)
        self.positions = at = sampled_rows(self.n_rows, size)
        self.rows, self.start = self.rows[at], self.start[at]
        self._targets = Targets(self._targets.values[at], self._targets.n_classes)
        self._inputs = self._inputs.take(at.astype(np.uint32))
        self.table = Table(table.columns, table.frame[self.rows])
        n_bytes = self._inputs.binned.codes.nbytes + self._ensemble.n_bytes
        self.n_bytes = int(self.table.frame.estimated_size()) + n_bytes

    def weights(self, number: int) -> Floats:
        """D_t for classes, where a row's weight follows from the vote so far for its own class.

        In AdaBoost.R2 it depends on every other row's miss, so a sample is not enough.
        """
        logs = np.log(self.start)
        if number > 1:
            votes = self._ensemble.head(number - 1).scores(self._inputs)
            logs -= 2 * votes[np.arange(len(votes)), self._targets.labels]
        weights: Floats = np.exp(logs - logs.max())
        return weights / float(weights.sum())
