"""Decide which models earn a place in the stack."""

import numpy as np

from stumpwork.engine.arrays import Floats
from stumpwork.features.target import Decision
from stumpwork.methods.stacking.mixture import Mixture
from stumpwork.metrics import scoring

# In rows' worth. Weights from few rows follow their noise, so they are pulled towards equal ones.
_L2_PENALTY = 10.0
_MIN_IMPROVEMENT = 0.001  # the share by which a member must improve the stack


def select(mixture: Mixture, metric: str) -> Floats:
    """Drop the lightest member again and again, and keep the smallest stack that is about best."""
    stacks = [mixture.solve(mixture.equal, _L2_PENALTY, metric == "mae")]
    while len(used := np.flatnonzero(stacks[-1])) > 1:
        fewer = stacks[-1].copy()
        fewer[used[fewer[used].argmin()]] = 0
        stacks.append(mixture.solve(fewer, _L2_PENALTY, metric == "mae"))
    losses = np.array([metric_loss(mixture, weights, metric) for weights in stacks])
    is_about_best = losses <= losses.min() * (1 + _MIN_IMPROVEMENT)
    return stacks[int(np.flatnonzero(is_about_best)[-1])]


def score(mixture: Mixture, weights: Floats, metric: str) -> float | None:
    if metric in ("log_loss", "mse", "rmse"):  # no need to work out the others
        return float(mixture.loss(weights) ** (0.5 if metric == "rmse" else 1))
    return scoring.measure(mixture.scored(weights), Decision())[metric]


def metric_loss(mixture: Mixture, weights: Floats, metric: str) -> float:
    """The metric's distance from a perfect score. Where it is undefined, the loss stands in."""
    value = score(mixture, weights, metric)
    if value is None:
        return mixture.loss(weights)
    return max(1 - value, 0.0) if metric in ("auc", "r2") else value
