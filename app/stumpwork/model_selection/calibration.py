"""Fit the map from a model's scores to probabilities: Platt scaling, for any number of classes."""

from collections.abc import Iterator

import numpy as np

from stumpwork.engine.arrays import Floats, Ints
from stumpwork.engine.linear_algebra import softmax
from stumpwork.engine.seeds import Stream, generator
from stumpwork.predictors.base import Calibrator

MIN_ROWS = 10
# In rows' worth of log loss. It keeps the bias finite for a class that no row here has.
_BIAS_PENALTY = 0.3
_SLOPE_PENALTY = 1e-6
# Where biases are fixed: by the number of terms, a slope that leaves a sure answer over 90%.
_MIN_SLOPES = {1: 2.5, 2: 0.5}
_MAX_CELLS, _MIN_SUBSAMPLE = 80_000, 6_000
_CELLS_PER_BLOCK = 2**18
_MAX_STEPS = 50
_TOLERANCE = 1e-7


def subsample(target: Floats, weight: Floats, n_classes: int) -> tuple[Ints, Floats]:
    """A weighted sample of the rows, and its weights. Rare classes and heavy rows all stay."""
    limit = max(_MAX_CELLS // n_classes, _MIN_SUBSAMPLE)
    if len(target) <= limit:
        return np.arange(len(target)), weight
    classes = target.astype(np.int64)
    share_of_class = weight / np.bincount(classes, weight)[classes]
    probability = np.minimum(share_of_class * (limit / n_classes), 1)
    kept = np.flatnonzero(generator(0, Stream.CHECKS).random(len(target)) < probability)
    return kept, weight[kept] / probability[kept]


def fit_calibrator(
    evidence: Floats,
    target: Floats,
    weight: Floats,
    start: Calibrator | None = None,
    fixed_biases: Floats | None = None,
) -> tuple[Calibrator, float]:
    """Return the calibrator with the least log loss, and that loss.

    evidence has shape (n_terms, n_classes, n_rows). Slopes are never negative, so more votes for
    a class never make it less likely.
    """
    n_terms, n_classes, _ = evidence.shape
    objective = _LogLoss(evidence, target, weight)
    point = np.zeros(n_terms + n_classes) if start is None else np.r_[start.slopes, start.biases]
    if fixed_biases is not None:
        point[n_terms:] = fixed_biases
    n_free = len(point) if fixed_biases is None else n_terms
    loss = objective.value(point)
    for _ in range(_MAX_STEPS):
        step = _newton_step(point, *objective.derivatives(point, n_free), n_terms)
        for size in 0.5 ** np.arange(30):
            trial = point - size * step
            trial[:n_terms] = np.maximum(trial[:n_terms], 0)
            if (trial_loss := objective.value(trial)) <= loss + 1e-12:
                break
        else:
            break
        point, gained, loss = trial, loss - trial_loss, trial_loss
        if gained < _TOLERANCE:
            break
    if fixed_biases is not None:
        point[0] = max(point[0], _MIN_SLOPES[n_terms])
    return Calibrator(point[:n_terms], point[n_terms:]), loss


class _LogLoss:
    """Penalised log loss at a point: the slopes, and then the biases.

    As in Platt's method, labels are softened so that separable rows give a finite slope. The mass
    goes to the runner-up: given to a class far behind, it would flatten the slope.
    """

    def __init__(self, evidence: Floats, target: Floats, weight: Floats) -> None:
        self._n_terms, n_classes, n_rows = evidence.shape
        self._smoothing = 1 / (n_rows + 2)
        penalties = [_SLOPE_PENALTY, _BIAS_PENALTY]
        self._penalty = np.repeat(penalties, [self._n_terms, n_classes]) / n_rows
        # Rows go in blocks, so that many classes need little memory besides their evidence.
        self._blocks: list[tuple[Floats, Ints, Ints, Floats]] = []
        size, share = max(_CELLS_PER_BLOCK // n_classes, 1), weight / weight.sum()
        for at in (slice(start, start + size) for start in range(0, n_rows, size)):
            truth = target[at].astype(np.int64)
            is_truth = np.arange(n_classes)[:, None] == truth
            runner_up = np.where(is_truth, -np.inf, evidence[0, :, at]).argmax(axis=0)
            cells = np.array([truth, runner_up]) * len(truth) + np.arange(len(truth))
            self._blocks.append((evidence[:, :, at], cells[0], cells[1], share[at]))
        self._latest: tuple[Floats, list[Floats]] = np.empty(0), []

    def value(self, point: Floats) -> float:
        loss = self._penalty @ point**2 / 2
        for probabilities, (_, truth, runner_up, share) in self._at(point):
            of_truth, of_runner_up = np.log(
                np.maximum(probabilities.take([truth, runner_up]), 1e-300)
            )
            loss -= (of_truth + self._smoothing * (of_runner_up - of_truth)) @ share
        return float(loss)

    def derivatives(self, point: Floats, n_free: int) -> tuple[Floats, Floats]:
        """The gradient and hessian in the first n_free parameters: the slopes, or all."""
        n_terms, penalty = self._n_terms, self._penalty[:n_free]
        gradient, hessian = penalty * point[:n_free], np.diag(penalty)
        for probabilities, (evidence, truth, runner_up, share) in self._at(point):
            mass = probabilities * share
            residual = mass.ravel().copy()
            residual[truth] -= (1 - self._smoothing) * share
            residual[runner_up] -= self._smoothing * share
            gradient[:n_terms] += evidence.reshape(n_terms, -1) @ residual
            centred = evidence - (evidence * probabilities).sum(axis=1, keepdims=True)
            weighted = centred * mass
            hessian[:n_terms, :n_terms] += (
                weighted.reshape(n_terms, -1) @ centred.reshape(n_terms, -1).T
            )
            if n_free == n_terms:
                continue
            mixed = weighted.sum(axis=2)
            gradient[n_terms:] += residual.reshape(mass.shape).sum(axis=1)
            hessian[:n_terms, n_terms:] += mixed
            hessian[n_terms:, :n_terms] += mixed.T
            hessian[n_terms:, n_terms:] += np.diag(mass.sum(axis=1)) - mass @ probabilities.T
        return gradient, hessian

    def _at(self, point: Floats) -> Iterator[tuple[Floats, tuple[Floats, Ints, Ints, Floats]]]:
        """Each block with its probabilities, shape (n_classes, n_rows)."""
        if point is not self._latest[0]:
            calibrator = Calibrator(point[: self._n_terms], point[self._n_terms :])
            self._latest = point, [softmax(calibrator.logits(each[0])) for each in self._blocks]
        return zip(self._latest[1], self._blocks, strict=True)


def _newton_step(point: Floats, gradient: Floats, hessian: Floats, n_terms: int) -> Floats:
    """The Newton step, with any slope at zero that would go below it fixed there."""
    free = np.ones(len(gradient), bool)
    while True:
        step = np.zeros(len(point))
        step[: len(free)][free] = np.linalg.solve(hessian[free][:, free], gradient[free])
        blocked = (point[:n_terms] == 0) & (step[:n_terms] > 0)
        if not blocked.any():
            return step
        uphill = blocked & (gradient[:n_terms] > 0)
        free[:n_terms] &= ~(uphill if uphill.any() else blocked)
