"""Squared error, which predicts the mean."""

from stumpwork.engine.arrays import Floats
from stumpwork.objectives.base import Objective


class SquaredError(Objective, name="squared_error"):
    def losses(self, predicted: Floats, at: slice, target: Floats, losses: Floats) -> None:
        values = predicted[0, at]
        for i in range(len(target)):
            losses[i] = (target[i] - values[i]) ** 2

    def derivatives(
        self, output: int, predicted: Floats, target: Floats, gradients: Floats, hessians: Floats
    ) -> None:
        for i in range(len(target)):
            gradients[i], hessians[i] = target[i] - predicted[i], 1.0
