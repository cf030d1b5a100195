"""Scores and their standard errors.

A score's error comes from each row's influence on it, summed within groups of rows that are not
independent. For AUC that is DeLong's method.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from stumpwork.engine.arrays import Array, Floats, Ints, Mask
from stumpwork.engine.auc import mann_whitney
from stumpwork.engine.threads import map_threads
from stumpwork.features.target import Decision

SMALLEST_PROBABILITY = 1e-15

Scores = dict[str, float | None]


@dataclass(frozen=True)
class ScoredRows:
    """A model's outputs for some rows, with their true targets and weights."""

    outputs: Floats  # (n_rows, n_classes) probabilities, or (n_rows, 1) values
    target: Floats  # -1 for a class that training never saw
    weight: Floats

    @property
    def is_regression(self) -> bool:
        return bool(self.outputs.shape[1] == 1)


class _Score(NamedTuple):
    value: float
    influence: Callable[[], Floats]  # only worked out for a standard error


def row_losses(outputs: Floats, target: Floats) -> Floats:
    """Each row's squared error for regression, or its log loss for classes."""
    if outputs.shape[1] == 1:
        squares: Floats = (outputs[:, 0] - target) ** 2
        return squares
    given = outputs[np.arange(len(target)), target.astype(np.int64)] * (target >= 0)
    return 0.0 - np.log(np.clip(given, SMALLEST_PROBABILITY, 1))


def measure(scored: ScoredRows, decision: Decision) -> Scores:
    """Every weighted metric of the task, by name. One that is undefined is None."""
    return {name: score and score.value for name, score in _scores(scored, decision).items()}


def standard_errors(scored: ScoredRows, decision: Decision, groups: Ints) -> Scores:
    """Each metric's cluster-robust standard error. `groups` gives each row's cluster."""
    _, group = np.unique(groups, return_inverse=True)
    share = scored.weight / scored.weight.sum()

    def error(score: _Score | None) -> float | None:
        return score and error_of_sum(np.bincount(group, share * score.influence()))

    return {name: error(score) for name, score in _scores(scored, decision).items()}


def error_of_sum(terms: Array) -> float | None:
    """The standard error of a sum of independent terms whose mean is zero."""
    n_terms = len(terms)
    return float(np.sqrt((terms**2).sum() * n_terms / (n_terms - 1))) if n_terms > 1 else None


def _scores(scored: ScoredRows, decision: Decision) -> dict[str, _Score | None]:
    outputs, target, total_weight = scored.outputs, scored.target, scored.weight.sum()

    def mean(values: Array) -> _Score:
        value = float((values * scored.weight).sum() / total_weight)
        return _Score(value, lambda: values - value)

    loss = mean(row_losses(outputs, target))
    if not scored.is_regression:
        mistakes = mean(decision.choose(outputs) != target)
        return {"error": mistakes, "log_loss": loss, "auc": _mean_auc(scored)}
    rmse = loss.value**0.5
    r2 = None
    if target.min() < target.max() and (spread := mean((target - mean(target).value) ** 2)).value:
        unexplained = loss.value / spread.value
        r2 = _Score(
            1 - unexplained,
            lambda: (unexplained * spread.influence() - loss.influence()) / spread.value,
        )
    return {
        "mse": loss,
        "rmse": _Score(rmse, lambda: loss.influence() / (2 * rmse or 1.0)),
        "mae": mean(np.abs(outputs[:, 0] - target)),
        "r2": r2,
    }


def _mean_auc(scored: ScoredRows) -> _Score | None:
    """ROC AUC. With over two classes, the one-vs-rest macro average of those that are present."""
    n_classes, target = scored.outputs.shape[1], scored.target
    classes = [1] if n_classes == 2 else range(n_classes)
    present = [k for k in classes if 0 < np.count_nonzero(target == k) < len(target)]
    if not present:
        return None

    def auc_of(k: int) -> _Score:
        return _auc(np.ascontiguousarray(scored.outputs[:, k]), target == k, scored.weight)

    values = map_threads(lambda k: auc_of(k).value, present, len(present) > 1)
    return _Score(
        sum(values) / len(present),
        lambda: sum((auc_of(k).influence() for k in present), np.zeros(len(target))) / len(present),
    )


def _auc(scores: Floats, positive: Mask, weight: Floats) -> _Score:
    # Of many classes, a forest gives most rows a zero, and those need no sorting.
    is_lowest = scores == scores.min()
    rest = np.flatnonzero(~is_lowest)
    order = np.concatenate([np.flatnonzero(is_lowest), rest[scores[rest].argsort()]])
    placements = np.empty(len(scores))
    u, n_positive, n_negative = mann_whitney(order, scores, positive, weight, placements)
    auc, total = min(u / (n_positive * n_negative), 1.0), n_positive + n_negative

    def influence() -> Floats:
        of_positive = (placements / n_negative - auc) * (total / n_positive)
        return np.where(
            positive, of_positive, (1 - placements / n_positive - auc) * (total / n_negative)
        )

    return _Score(auc, influence)
