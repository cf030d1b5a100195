"""Poisson deviance, for counts. The raw score is the log of the mean."""

import math

import numpy as np

from stumpwork.engine.arithmetic import exp, log
from stumpwork.engine.arrays import Floats
from stumpwork.errors import InvalidInputError, quoted
from stumpwork.objectives.base import Objective

# Newton steps overshoot where counts are near zero. This shortens them, as in LightGBM.
_DAMPING = math.exp(0.7)


class Poisson(Objective, name="poisson"):
    link = "log"

    @classmethod
    def check_target(cls, name: str, target: Floats) -> None:
        if target.min() < 0 or target.max() == 0:
            raise InvalidInputError(
                "invalid_spec",
                "loss 'poisson' needs a target of zero or more, and not all zero. "
                f"{quoted(name)} runs from {target.min():g} to {target.max():g}.",
            )

    def start_scores(self, target: Floats, weight: Floats) -> Floats:
        return np.array([math.log(max(super().start_scores(target, weight)[0], 1e-100))])

    def derivative_bounds(self, loss: float, error: float, target: float) -> tuple[float, float]:
        return math.sqrt(error), (target + math.sqrt(error)) * _DAMPING

    def typical_hessian(self, start_scores: Floats) -> float:
        return float(np.exp(start_scores[0]))

    def predict(self, raw: Floats, predicted: Floats, at: slice, spare: Floats) -> None:
        scores, means = raw[0, at], predicted[0, at]
        for i in range(len(scores)):
            means[i] = exp(min(scores[i], 300.0))

    def losses(self, predicted: Floats, at: slice, target: Floats, losses: Floats) -> None:
        means = predicted[0, at]
        for i in range(len(target)):
            ratio = min(max(target[i] / means[i], 1e-300), 1e300)
            losses[i] = 2 * (target[i] * log(ratio) - target[i] + means[i])

    def derivatives(
        self, output: int, predicted: Floats, target: Floats, gradients: Floats, hessians: Floats
    ) -> None:
        for i in range(len(target)):
            gradients[i], hessians[i] = target[i] - predicted[i], predicted[i] * _DAMPING
