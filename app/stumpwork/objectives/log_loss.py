"""Log loss, for classes. A class that training never saw has the target -1."""

import numpy as np

from stumpwork.engine.arithmetic import exp, log, softmax_rows
from stumpwork.engine.arrays import Floats
from stumpwork.engine.running_scores import find_mistakes
from stumpwork.objectives.base import Objective

_MIN_SHARE = 1e-15


class Softmax(Objective, name="log_loss"):
    """Log loss with a raw score for each class."""

    task = "classification"
    link = "logit"

    @classmethod
    def create(cls, n_classes: int, parameter: float) -> Objective:
        return Logistic() if n_classes == 2 else cls(n_classes)

    def start_scores(self, target: Floats, weight: Floats) -> Floats:
        shares = np.bincount(target.astype(np.int64), weight, max(self.n_outputs, 2)) / weight.sum()
        logs: Floats = np.log(np.maximum(shares, _MIN_SHARE))
        return logs

    def derivative_bounds(self, loss: float, error: float, target: float) -> tuple[float, float]:
        """Bounds from the loss: a gradient's size is at most 1 - p, which is at most -log p."""
        return min(loss, 1) + _MIN_SHARE, 2 * (min(loss, 1) + _MIN_SHARE)

    def predict(self, raw: Floats, predicted: Floats, at: slice, spare: Floats) -> None:
        softmax_rows(raw, predicted, at, spare)

    def losses(self, predicted: Floats, at: slice, target: Floats, losses: Floats) -> None:
        for i in range(len(target)):
            losses[i] = predicted[max(int(target[i]), 0), at.start + i] * (target[i] >= 0)
        for i in range(len(target)):
            losses[i] = -log(max(losses[i], _MIN_SHARE))

    def errors(self, raw: Floats, predicted: Floats, at: slice, target: Floats, to: Floats) -> None:
        find_mistakes(raw.T[at], target, to)

    def derivatives(
        self, output: int, predicted: Floats, target: Floats, gradients: Floats, hessians: Floats
    ) -> None:
        # K scores have only K - 1 degrees of freedom (Friedman, 2001).
        factor = self.n_outputs / (self.n_outputs - 1)
        for i in range(len(target)):
            gradients[i] = (target[i] == output) - predicted[i]
            hessians[i] = factor * predicted[i] * (1 - predicted[i])


class Logistic(Softmax):
    """Log loss for two classes, with one raw score: the log odds of the second."""

    def start_scores(self, target: Floats, weight: Floats) -> Floats:
        return np.diff(super().start_scores(target, weight))

    def predict(self, raw: Floats, predicted: Floats, at: slice, spare: Floats) -> None:
        scores, shares = raw[0, at], predicted[0, at]
        for i in range(len(scores)):
            shares[i] = 1 / (1 + exp(-scores[i]))

    def losses(self, predicted: Floats, at: slice, target: Floats, losses: Floats) -> None:
        shares = predicted[0, at]
        for i in range(len(target)):
            losses[i] = shares[i] if target[i] == 1 else (1 - shares[i]) * (target[i] == 0)
        for i in range(len(target)):
            losses[i] = -log(max(losses[i], _MIN_SHARE))

    def derivatives(
        self, output: int, predicted: Floats, target: Floats, gradients: Floats, hessians: Floats
    ) -> None:
        for i in range(len(target)):
            gradients[i] = target[i] - predicted[i]
            hessians[i] = predicted[i] * (1 - predicted[i])
