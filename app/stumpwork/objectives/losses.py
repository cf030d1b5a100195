"""The losses of gradient boosting: what raw scores predict, how wrong that is, and its slope."""

import math
from typing import NamedTuple

import numpy as np

from stumpwork.engine.arithmetic import exp, log, softmax_rows
from stumpwork.engine.arrays import Floats
from stumpwork.engine.compiling import step
from stumpwork.methods.old_learners import GradientBoosting
from stumpwork.predictors.old import Combine

SQUARED, ABSOLUTE, QUANTILE, POISSON, LOGISTIC, SOFTMAX = range(6)
_KINDS = {
    "squared_error": SQUARED,
    "absolute_error": ABSOLUTE,
    "quantile": QUANTILE,
    "poisson": POISSON,
}
# Newton steps overshoot where counts are near zero. This shortens them, as in LightGBM.
_POISSON_DAMPING = math.exp(0.7)
_SMALLEST_SHARE = 1e-15


class Loss(NamedTuple):
    kind: int
    level: float  # of the quantile; one half for the absolute error
    n_outputs: int

    @classmethod
    def of(cls, learner: GradientBoosting, n_classes: int) -> Loss:
        if n_classes:
            return cls(LOGISTIC, 0.5, 1) if n_classes == 2 else cls(SOFTMAX, 0.5, n_classes)
        return cls(_KINDS[learner.loss or "squared_error"], learner.quantile or 0.5, 1)

    @property
    def combine(self) -> Combine:
        return "logit" if self.kind >= LOGISTIC else "exp" if self.kind == POISSON else "sum"

    @property
    def is_quantile(self) -> bool:
        return self.kind in (ABSOLUTE, QUANTILE)

    def most_derivatives(self, loss: float, error: float, target: float) -> tuple[float, float]:
        """Ceilings on the mean size of a gradient and of a hessian, from the means given."""
        if self.kind >= LOGISTIC:  # a gradient's size is at most 1 - p, which is at most -log p
            return min(loss, 1) + _SMALLEST_SHARE, 2 * (min(loss, 1) + _SMALLEST_SHARE)
        if self.is_quantile:
            return 1.0, 1.0
        miss = math.sqrt(error)
        return miss, (target + miss) * _POISSON_DAMPING if self.kind == POISSON else 1.0

    def best_constant(self, target: Floats, weight: Floats) -> Floats:
        """The raw scores to start from."""
        if self.is_quantile:
            return np.quantile(target, [self.level], weights=weight, method="inverted_cdf")
        if self.kind < LOGISTIC:
            mean = target[0] + np.average(target - target[0], weights=weight)
            return np.array([mean if self.kind == SQUARED else math.log(max(mean, 1e-100))])
        shares = np.bincount(target.astype(np.int64), weight, max(self.n_outputs, 2)) / weight.sum()
        logs: Floats = np.log(np.maximum(shares, _SMALLEST_SHARE))
        return logs[1:] - logs[0] if self.kind == LOGISTIC else logs


@step
def predict(loss: Loss, raw: Floats, predicted: Floats, at: slice, spare: Floats) -> None:
    """From raw scores, shape (n_outputs, n_rows). For a plain sum, the two are one array."""
    scores, outputs = raw[0, at], predicted[0, at]
    if loss.kind == POISSON:
        for i in range(len(scores)):
            outputs[i] = exp(min(scores[i], 300.0))
    elif loss.kind == LOGISTIC:
        for i in range(len(scores)):
            outputs[i] = 1 / (1 + exp(-scores[i]))
    elif loss.kind == SOFTMAX:
        softmax_rows(raw, predicted, at, spare)


@step
def judge(
    loss: Loss, predicted: Floats, at: slice, target: Floats, losses: Floats, errors: Floats
) -> None:
    """Write each row's loss, and its squared error or whether it is a mistake."""
    first = predicted[0, at]
    if loss.kind == LOGISTIC:
        for i in range(len(target)):
            losses[i] = first[i] if target[i] == 1 else (1 - first[i]) * (target[i] == 0)
            errors[i] = 1.0 * (first[i] > 0.5) != target[i]
    elif loss.kind == SOFTMAX:
        _judge_classes(predicted, at, target, losses, errors)
    else:
        for i in range(len(target)):
            losses[i] = errors[i] = (target[i] - first[i]) ** 2

    if loss.kind >= LOGISTIC:
        for i in range(len(target)):
            losses[i] = -log(max(losses[i], _SMALLEST_SHARE))
    elif loss.kind == POISSON:  # its deviance
        for i in range(len(target)):
            ratio = max(target[i] / first[i], 1e-300)
            losses[i] = 2 * (target[i] * log(min(ratio, 1e300)) - target[i] + first[i])
    elif loss.kind != SQUARED:
        factor = 2 if loss.kind == ABSOLUTE else 1
        for i in range(len(target)):
            miss = target[i] - first[i]
            losses[i] = factor * miss * (loss.level - (miss < 0))


@step
def _judge_classes(
    predicted: Floats, at: slice, target: Floats, given: Floats, errors: Floats
) -> None:
    """Write the probability that was given to the truth. Ties go to the first class."""
    for i in range(len(target)):
        given[i], errors[i] = (
            predicted[max(int(target[i]), 0), at.start + i] * (target[i] >= 0),
            0.0,
        )
    for output in range(len(predicted)):
        shares = predicted[output, at]
        for i in range(len(target)):
            beats = (shares[i] > given[i]) | ((shares[i] == given[i]) & (output < target[i]))
            errors[i] = max(errors[i], 1.0 * beats)


@step
def derive(
    loss: Loss,
    output: int,
    predicted: Floats,
    target: Floats,
    weight: Floats,
    slopes: Floats,
    curves: Floats,
) -> None:
    """Write each row's negative gradient and its hessian, for one output."""
    if loss.kind >= LOGISTIC:
        label = float(output if loss.kind == SOFTMAX else 1)
        # K scores have only K - 1 degrees of freedom (Friedman, 2001).
        factor = loss.n_outputs / (loss.n_outputs - 1) if loss.kind == SOFTMAX else 1.0
        for i in range(len(target)):
            slopes[i] = weight[i] * ((target[i] == label) - predicted[i])
        for i in range(len(target)):
            curves[i] = weight[i] * factor * predicted[i] * (1 - predicted[i])
        return
    if loss.kind in (ABSOLUTE, QUANTILE):
        for i in range(len(target)):
            above, below = target[i] > predicted[i], target[i] < predicted[i]
            slopes[i] = weight[i] * (loss.level * above - (1 - loss.level) * below)
    else:
        for i in range(len(target)):
            slopes[i] = weight[i] * (target[i] - predicted[i])
    for i in range(len(target)):
        curves[i] = weight[i] * (predicted[i] * _POISSON_DAMPING if loss.kind == POISSON else 1.0)
