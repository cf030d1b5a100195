"""AdaBoost's scores on a fixed set of rows: the vote, or for regression the weighted median."""

import numpy as np

from stumpwork.engine.arrays import Floats, Rows
from stumpwork.engine.chunks import Chunks
from stumpwork.engine.medians import RunningMedian
from stumpwork.engine.running_scores import add_votes
from stumpwork.features.dataset import Dataset
from stumpwork.methods.boosting.booster import ScoreUpdater
from stumpwork.model_selection.calibration import fit_calibrator
from stumpwork.predictors.base import Calibrator, evidence
from stumpwork.predictors.ensemble import Ensemble

# In tuning, which calibrates hundreds of times. A bias for each class costs their number cubed.
_MAX_CLASSES_WITH_BIASES = 100


class AdaBoostScores(ScoreUpdater):
    def __init__(self, data: Dataset, threads: int) -> None:
        n_rows, self._inputs = len(data.target), data.inputs()
        self._target, self._weight = data.target, data.fit_weight
        self._total_weight, self._total_vote = float(self._weight.sum()), 0.0
        self._chunks = Chunks.of(n_rows, threads)
        self._votes = np.zeros((n_rows, data.n_classes))
        self._median = None if data.n_classes else RunningMedian(n_rows, threads)
        self._calibrators: dict[slice, Calibrator] = {}  # the last of each, to start from

    @property
    def scores(self) -> Floats:
        return self._votes if self._median is None else self._median.scores

    def add(self, rounds: Ensemble) -> None:
        leaves, values = rounds.look_up(self._inputs)
        for index, alpha in enumerate(rounds.weights.tolist()):
            self.add_outputs(leaves[index], values, alpha)

    def add_outputs(self, leaves: Rows, values: Floats, alpha: float) -> None:
        """Add a round whose outputs, values[leaves], are known."""
        self._total_vote += alpha
        if self._median is None:
            rows = self._votes, self._target, self._weight
            missed, _ = self._chunks.run(add_votes, leaves, values, alpha, *rows)
        else:
            self._median.add(leaves, values, alpha)
            missed = self._squared_error(slice(None))
        self.error = missed / self._total_weight

    def tuning_loss(self, rows: slice) -> float:
        """Squared error, or calibrated log loss.

        The raw vote grows overconfident long before it stops improving, and a count of mistakes is
        too coarse to compare by.
        """
        target, weight, n_classes = self._target[rows], self._weight[rows], self._votes.shape[1]
        if not n_classes:
            return self._squared_error(rows) / float(weight.sum())
        terms = evidence(self._votes[rows], self._total_vote)
        biases = np.zeros(n_classes) if n_classes > _MAX_CLASSES_WITH_BIASES else None
        start = self._calibrators.get(rows)
        self._calibrators[rows], loss = fit_calibrator(terms, target, weight, start, biases)
        return loss

    def _squared_error(self, rows: slice) -> float:
        return float((self.scores[rows, 0] - self._target[rows]) ** 2 @ self._weight[rows])
