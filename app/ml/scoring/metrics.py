"""Scores and their standard errors.

A score's error comes from each row's influence on it, summed within groups of rows that are not
independent. For AUC that is DeLong's method.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from app.ml.arrays import Array, Floats, Ints, Mask
from app.ml.preparation.target import Decision

SMALLEST_PROBABILITY = 1e-15


@dataclass(frozen=True)
class Scored:
    """Outputs beside the truth. A class that training never saw has the target -1."""

    outputs: Floats
    target: Floats
    weight: Floats

    @property
    def is_regression(self) -> bool:
        return bool(self.outputs.shape[1] == 1)


class _Score(NamedTuple):
    value: float
    influence: Floats


def row_losses(outputs: Floats, target: Floats) -> Floats:
    """Squared error, or log loss."""
    if outputs.shape[1] == 1:
        squares: Floats = (outputs[:, 0] - target) ** 2
        return squares
    given = outputs[np.arange(len(target)), target.astype(np.int64)] * (target >= 0)
    return 0.0 - np.log(np.clip(given, SMALLEST_PROBABILITY, 1))


def measure(scored: Scored, decision: Decision) -> dict[str, float | None]:
    return {name: score and score.value for name, score in _scores(scored, decision).items()}


def standard_errors(scored: Scored, decision: Decision, groups: Ints) -> dict[str, float | None]:
    _, group = np.unique(groups, return_inverse=True)
    n_groups = int(group.max()) + 1
    share = scored.weight / scored.weight.sum()

    def error(score: _Score | None) -> float | None:
        if score is None or n_groups < 2:
            return None
        sums = np.bincount(group, share * score.influence)
        return float(np.sqrt((sums**2).sum() * n_groups / (n_groups - 1)))

    return {name: error(score) for name, score in _scores(scored, decision).items()}


def _scores(scored: Scored, decision: Decision) -> dict[str, _Score | None]:
    outputs, target = scored.outputs, scored.target
    share = scored.weight / scored.weight.sum()

    def mean(values: Array) -> _Score:
        value = float(np.average(values, weights=scored.weight))
        return _Score(value, values - value)

    loss = mean(row_losses(outputs, target))
    if not scored.is_regression:
        mistakes = mean(decision.choose(outputs) != target)
        return {"error": mistakes, "log_loss": loss, "auc": _mean_auc(outputs, target, share)}
    rmse = loss.value**0.5
    r2 = None
    if target.min() < target.max() and (spread := mean((target - mean(target).value) ** 2)).value:
        unexplained = loss.value / spread.value
        r2 = _Score(
            1 - unexplained, (unexplained * spread.influence - loss.influence) / spread.value
        )
    return {
        "mse": loss,
        "rmse": _Score(rmse, loss.influence / (2 * rmse or 1.0)),
        "mae": mean(np.abs(outputs[:, 0] - target)),
        "r2": r2,
    }


def _mean_auc(outputs: Floats, target: Floats, share: Floats) -> _Score | None:
    """With many classes, the mean of each class that is present against the rest."""
    n_classes = outputs.shape[1]
    value, influence, n_scored = 0.0, np.zeros(len(target)), 0
    for k in [1] if n_classes == 2 else range(n_classes):
        positive = target == k
        if positive.any() and not positive.all():
            score = _auc(outputs[:, k], positive, share)
            value, influence, n_scored = (
                value + score.value,
                influence + score.influence,
                n_scored + 1,
            )
    return _Score(value / n_scored, influence / n_scored) if n_scored else None


def _auc(scores: Floats, positive: Mask, share: Floats) -> _Score:
    _, level = np.unique(scores, return_inverse=True)
    positives, negatives = (
        np.bincount(level, share * positive),
        np.bincount(level, share * ~positive),
    )
    n_positive, n_negative = positives.sum(), negatives.sum()
    beats = (negatives.cumsum() - negatives / 2) / n_negative
    beaten = 1 - (positives.cumsum() - positives / 2) / n_positive
    auc = min(float((beats * positives).sum() / n_positive), 1.0)
    influence = np.where(
        positive, ((beats - auc) / n_positive)[level], ((beaten - auc) / n_negative)[level]
    )
    return _Score(auc, influence)
