"""Gradient boosting's raw scores on a fixed set of rows, and their derivatives."""

import math
from functools import cached_property

import numpy as np

from stumpwork.engine.arrays import Floats, Ints, Rows
from stumpwork.engine.chunks import Chunks
from stumpwork.engine.gradients import kernels_for
from stumpwork.engine.predictor import sum_leaf_values
from stumpwork.engine.running_scores import add_scores
from stumpwork.features.dataset import Dataset
from stumpwork.methods.boosting.booster import ScoreUpdater
from stumpwork.objectives.base import Objective
from stumpwork.predictors.ensemble import Ensemble
from stumpwork.predictors.trees import TreeEnsemble


class GradientScores(ScoreUpdater):
    def __init__(self, data: Dataset, objective: Objective, threads: int) -> None:
        self._binned, self._objective = data.binned, objective
        self._target, self._weight = data.target, data.fit_weight
        self._total_weight = float(self._weight.sum())
        self._chunks = Chunks.of(len(data.target), threads)
        self._evaluate, self._quantize = kernels_for(objective.__module__)
        self.raw = np.zeros((objective.n_outputs, len(data.target)))
        self._predicted = self.raw if objective.link == "identity" else np.empty(self.raw.shape)

    def add(self, rounds: Ensemble) -> None:
        assert isinstance(rounds, TreeEnsemble)
        self.raw += sum_leaf_values(rounds.trees, rounds.weights, self._binned)[:, :, 0]
        self.evaluate()

    def add_outputs(self, output: int, leaves: Rows, values: Floats) -> None:
        """Add a tree whose outputs, values[leaves], are known. `evaluate` must follow."""
        self._chunks.apply(add_scores, leaves, values, self.raw[output].reshape(-1, 1))

    def evaluate(self) -> None:
        """Bring the predictions, the loss and the error up to date with the raw scores."""
        rows = self.raw, self._predicted, self._target, self._weight
        loss, error = self._chunks.run(self._evaluate, self._objective, *rows)
        self.loss, self.error = loss / self._total_weight, error / self._total_weight

    def tuning_loss(self, rows: slice) -> float:
        raw, weight = self.raw[:, rows].copy(), self._weight[rows]
        arrays = raw, raw.copy(), self._target[rows], weight
        loss, _ = Chunks.of(len(weight), 1).run(self._evaluate, self._objective, *arrays)
        return loss / float(weight.sum())

    def write_derivatives(
        self, output: int, count_bits: int, gradients: Ints, hessians: Ints
    ) -> tuple[float, float]:
        """Write negative gradients and hessians as integers, and return the scale of each.

        The scales are as fine as the sums allow. The lowest count_bits of a hessian hold a 1.
        """
        rows = self._objective, output, self._predicted[output], self._target, self._weight
        gradient, hessian = self._objective.derivative_bounds(self.loss, self.error, self._mean)
        scales = self._scale(gradient, 61), self._scale(hessian, 61 - count_bits)
        self._chunks.apply(self._quantize, *rows, *scales, count_bits, gradients, hessians)
        return scales[0], scales[1] * 2.0**count_bits

    @cached_property
    def _mean(self) -> float:
        return float(np.average(self._target, weights=self._weight))

    def _scale(self, mean_size: float, n_bits: int) -> float:
        return math.ldexp(1.0, n_bits - math.frexp(max(mean_size * self._total_weight, 1e-200))[1])
