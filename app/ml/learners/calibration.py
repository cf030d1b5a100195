"""Fit the map from a model's scores to probabilities: Platt scaling, for any number of classes."""

import numpy as np

from app.ml.arrays import Floats, Ints
from app.ml.predictors import Calibrator, softmax
from app.ml.seeds import Stream, generator

MIN_ROWS = 10
# In rows' worth of log loss. It keeps the bias finite for a class that no row here has.
_BIAS_PENALTY = 0.3
_SLOPE_PENALTY = 1e-6
_MOST_CELLS, _FEWEST_THINNED = 80_000, 6_000
_MAX_STEPS = 50
_TOLERANCE = 1e-7


def thinned(target: Floats, weight: Floats, n_classes: int) -> tuple[Ints, Floats]:
    """Enough rows to settle a few numbers, and their weights. Rare classes and heavy rows stay."""
    most = max(_MOST_CELLS // n_classes, _FEWEST_THINNED)
    if len(target) <= most:
        return np.arange(len(target)), weight
    classes = target.astype(np.int64)
    chance = np.minimum(weight / np.bincount(classes, weight)[classes] * (most / n_classes), 1)
    kept = np.flatnonzero(generator(0, Stream.CHECKS).random(len(target)) < chance)
    return kept, weight[kept] / chance[kept]


def fit_calibrator(
    evidence: Floats, target: Floats, weight: Floats, start: Calibrator | None = None
) -> tuple[Calibrator, float]:
    """Return the calibrator with the least log loss, and that loss.

    evidence has shape (n_terms, n_classes, n_rows). Slopes are never negative, so more votes for
    a class never make it less likely.
    """
    n_terms, n_classes, n_rows = evidence.shape
    # As in Platt's method, labels are softened so that separable rows give a finite slope. The
    # doubt goes to the nearest rival: given to a class far behind, it would flatten the slope.
    doubt, rows, truth = 1 / (n_rows + 2), np.arange(n_rows), target.astype(np.int64)
    wanted = np.zeros((n_classes, n_rows))
    wanted[truth, rows] = 1 - doubt
    wanted[np.where(wanted, -np.inf, evidence[0]).argmax(axis=0), rows] = doubt
    weight = weight / weight.sum()
    penalty = np.r_[np.full(n_terms, _SLOPE_PENALTY), np.full(n_classes, _BIAS_PENALTY)] / n_rows

    def evaluate(point: Floats) -> tuple[Floats, float]:
        probabilities = softmax(Calibrator(point[:n_terms], point[n_terms:]).logits(evidence))
        losses = -(wanted * np.log(np.maximum(probabilities, 1e-300))).sum(axis=0)
        return probabilities, float(losses @ weight + penalty @ point**2 / 2)

    point = np.zeros(n_terms + n_classes) if start is None else np.r_[start.slopes, start.biases]
    probabilities, loss = evaluate(point)
    for _ in range(_MAX_STEPS):
        gradient, hessian = _derivatives(evidence, probabilities, wanted, weight)
        step = _newton_step(point, gradient + penalty * point, hessian + np.diag(penalty), n_terms)
        for size in 0.5 ** np.arange(30):
            trial = point - size * step
            trial[:n_terms] = np.maximum(trial[:n_terms], 0)
            trial_probabilities, trial_loss = evaluate(trial)
            if trial_loss <= loss + 1e-12:
                break
        else:
            break
        point, probabilities, gained, loss = (
            trial,
            trial_probabilities,
            loss - trial_loss,
            trial_loss,
        )
        if gained < _TOLERANCE:
            break
    return Calibrator(point[:n_terms], point[n_terms:]), loss


def _derivatives(
    evidence: Floats, probabilities: Floats, wanted: Floats, weight: Floats
) -> tuple[Floats, Floats]:
    n_terms = len(evidence)
    residual = (probabilities - wanted) * weight
    gradient = np.r_[evidence.reshape(n_terms, -1) @ residual.ravel(), residual.sum(axis=1)]
    mass = probabilities * weight
    centred = evidence - (evidence * probabilities).sum(axis=1, keepdims=True)
    weighted = centred * mass
    slopes = weighted.reshape(n_terms, -1) @ centred.reshape(n_terms, -1).T
    mixed = weighted.sum(axis=2)
    biases = np.diag(mass.sum(axis=1)) - mass @ probabilities.T
    return gradient, np.block([[slopes, mixed], [mixed.T, biases]])


def _newton_step(point: Floats, gradient: Floats, hessian: Floats, n_terms: int) -> Floats:
    """A slope at zero that would go below it is held there."""
    free = np.ones(len(point), bool)
    while True:
        step = np.zeros(len(point))
        step[free] = np.linalg.solve(hessian[free][:, free], gradient[free])
        blocked = (point[:n_terms] == 0) & (step[:n_terms] > 0)
        if not blocked.any():
            return step
        uphill = blocked & (gradient[:n_terms] > 0)
        free[:n_terms] &= ~(uphill if uphill.any() else blocked)
