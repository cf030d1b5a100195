"""AdaBoost's ensemble on a fixed set of rows, a round at a time."""

import math

import numpy as np

from stumpwork.engine.arrays import Floats, Rows
from stumpwork.engine.chunks import Chunks
from stumpwork.engine.medians import RunningMedian
from stumpwork.engine.predictor import find_leaves
from stumpwork.engine.running_scores import add_and_judge
from stumpwork.features.inputs import Inputs
from stumpwork.methods.boosting.booster import Follower, Round, Watched
from stumpwork.model_selection.calibration import fit_calibrator
from stumpwork.predictors.old import Calibrator, Ensemble, evidence

# A running median costs some forty times as much as a vote, so it follows evenly spaced rows.
_MOST_MEDIAN_ROWS = 5_000
# In tuning, which calibrates hundreds of times. A bias for each class costs their number cubed.
_MOST_CLASSES_WITH_BIASES = 100


class AdaFollower(Follower):
    def __init__(self, watched: Watched, n_classes: int, threads: int) -> None:
        n_rows = len(watched.target)
        self._spacing = 1 if n_classes else math.ceil(n_rows / _MOST_MEDIAN_ROWS)
        self.is_whole = self._spacing == 1
        rows = np.arange(0, n_rows, self._spacing, dtype=np.uint32)
        self._binned = watched.inputs.binned if self.is_whole else watched.inputs.binned.take(rows)
        self.target = np.ascontiguousarray(watched.target[:: self._spacing])
        self.weight = np.ascontiguousarray(watched.weight[:: self._spacing])
        self._total_weight = float(self.weight.sum())
        self._chunks = Chunks.of(len(rows), threads)
        self._votes = np.zeros((len(rows), n_classes))
        self._median = None if n_classes else RunningMedian(len(rows), threads)
        self._calibrator: Calibrator | None = None

    def add(self, played: Round) -> None:
        [tree] = played.trees
        self._add(find_leaves(tree, self._binned)[0], tree.values, played.alpha)

    def add_stretch(self, stretch: Ensemble) -> None:
        if self._median is None:
            self._votes += stretch.scores(Inputs(self._binned))
            self.total_vote += float(stretch.weights.sum())
            return
        for leaves, alpha in zip(
            find_leaves(stretch.trees, self._binned), stretch.weights.tolist(), strict=True
        ):
            self._median.add(leaves, stretch.trees.values, alpha)

    def tuning_loss(self) -> float:
        """For classes, calibrated log loss.

        The raw vote grows overconfident long before it stops improving, and a count of mistakes is
        too coarse to compare by.
        """
        if self._median is not None:
            return self._squared_misses() / self._total_weight
        terms = evidence(self._votes, self.total_vote)
        n_classes = self._votes.shape[1]
        biases = np.zeros(n_classes) if n_classes > _MOST_CLASSES_WITH_BIASES else None
        self._calibrator, loss = fit_calibrator(
            terms, self.target, self.weight, self._calibrator, biases
        )
        return loss

    def add_leaves(self, leaves: Rows, values: Floats, alpha: float) -> None:
        """For the training rows, whose leaves are known."""
        self._add(np.ascontiguousarray(leaves[:: self._spacing]), values, alpha)

    @property
    def scores(self) -> Floats:
        return self._votes if self._median is None else self._median.scores

    def _add(self, leaves: Rows, values: Floats, alpha: float) -> None:
        self.total_vote += alpha
        if self._median is None:
            judged = self._votes, self.target, self.weight
            missed, _ = self._chunks.run(add_and_judge, leaves, values, alpha, *judged)
        else:
            self._median.add(leaves, values, alpha)
            missed = self._squared_misses()
        self.error = missed / self._total_weight

    def _squared_misses(self) -> float:
        return float((self.scores[:, 0] - self.target) ** 2 @ self.weight)
