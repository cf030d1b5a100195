"""Pinball loss, which predicts a quantile, and absolute error, which predicts the median."""

import numpy as np

from stumpwork.engine.arrays import Floats, Rows
from stumpwork.engine.leaves import quantiles
from stumpwork.objectives.base import Objective


class Quantile(Objective, name="quantile"):
    def start_scores(self, target: Floats, weight: Floats) -> Floats:
        return np.quantile(target, [self.parameter], weights=weight, method="inverted_cdf")

    def derivative_bounds(self, loss: float, error: float, target: float) -> tuple[float, float]:
        return 1.0, 1.0

    def leaf_values(
        self, newton: Floats, leaves: Rows, rows: Rows, raw: Floats, target: Floats, weight: Floats
    ) -> Floats:
        """Each leaf's quantile of the residuals, since the gradient has only a sign."""
        return quantiles(leaves, len(newton), rows, target - raw[0], weight, self.parameter)

    def losses(self, predicted: Floats, at: slice, target: Floats, losses: Floats) -> None:
        values = predicted[0, at]
        for i in range(len(target)):
            residual = target[i] - values[i]
            losses[i] = residual * (self.parameter - (residual < 0))

    def derivatives(
        self, output: int, predicted: Floats, target: Floats, gradients: Floats, hessians: Floats
    ) -> None:
        for i in range(len(target)):
            above, below = target[i] > predicted[i], target[i] < predicted[i]
            gradients[i], hessians[i] = self.parameter * above - (1 - self.parameter) * below, 1.0


class AbsoluteError(Quantile, name="absolute_error"):
    def losses(self, predicted: Floats, at: slice, target: Floats, losses: Floats) -> None:
        values = predicted[0, at]
        for i in range(len(target)):
            losses[i] = abs(target[i] - values[i])
