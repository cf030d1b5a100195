"""An ensemble of trees, in flat arrays that compiled code reads."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from stumpwork.engine.arrays import Array, Floats, Ints, Rows
from stumpwork.engine.medians import median_of_trees
from stumpwork.engine.predictor import find_leaves, sum_leaf_values
from stumpwork.engine.running_scores import add_where
from stumpwork.engine.tree_shap import TreeShap
from stumpwork.engine.trees import LEAF, Trees, check, concatenate, narrowed, require, widened
from stumpwork.features.inputs import Inputs
from stumpwork.features.target import Target
from stumpwork.predictors.base import Estimator
from stumpwork.predictors.ensemble import Ensemble
from stumpwork.predictors.explainer import (
    Contributions,
    Explainer,
    Scale,
    linear_scale,
    not_a_sum,
    output_scale,
    positive_lead,
)
from stumpwork.predictors.stored import StoredArrays
from stumpwork.specs import MAX_ESTIMATORS

# Gradient boosting's `combine` for each link: its sum is a value, a log mean or log odds.
SUMS = {"identity": "sum", "log": "exp", "logit": "logit"}
_STEPS_PER_SPLIT = 2


@dataclass(frozen=True)
class TreeEnsemble(Ensemble):
    """Weighted trees: one a round, or in gradient boosting on over two classes, one a class."""

    kinds = ("vote", "mean", "median", *SUMS.values())

    trees: Trees
    weights: Floats
    combine: str

    def scores(self, inputs: Inputs) -> Floats:
        if self.combine == "median":
            return median_of_trees(self.trees, self.weights, inputs.binned)
        sums = sum_leaf_values(self.trees, self.weights, inputs.binned)
        if self.combine in ("vote", "mean"):
            scores: Floats = sums[0] if self.combine == "vote" else sums[0] / len(self.weights)
            return scores
        return scores_from_raw(sums[:, :, 0], self.combine)

    @cached_property
    def total_vote(self) -> float | None:
        if self.combine == "logit":
            return 1.0
        return float(self.weights.sum()) if self.combine == "vote" else None

    @property
    def reads_values(self) -> bool:
        return False

    @property
    def trees_per_round(self) -> int:
        return self.trees.n_trees // self.size

    def between(self, first: int, last: int) -> Self:
        trees = self.trees.between(first * self.trees_per_round, last * self.trees_per_round)
        return replace(self, trees=trees, weights=self.weights[first:last])

    def followed_by(self, others: Sequence[Self]) -> Self:
        trees, weights = zip(*((each.trees, each.weights) for each in (self, *others)), strict=True)
        return replace(self, trees=concatenate(trees), weights=np.concatenate(weights))

    def look_up(self, inputs: Inputs) -> tuple[Rows, Floats]:
        return find_leaves(self.trees, inputs.binned), self.trees.values

    def sum_where(self, inputs: Inputs, is_used: Array) -> Floats:
        sums = np.zeros((inputs.n_rows, self.trees.values.shape[1]))
        add_where(*self.look_up(inputs), is_used, sums)
        return sums

    @property
    def is_boosted(self) -> bool:
        return self.combine != "mean"

    @property
    def member_weights(self) -> Floats | None:
        return None if self.combine in SUMS.values() else self._weights_in_sum

    @property
    def _weights_in_sum(self) -> Floats:
        return self.weights if self.is_boosted else self.weights / self.size

    @property
    def largest_margin(self) -> float:
        spans = np.maximum.reduceat(np.ptp(self.trees.values, axis=1), self.trees.starts[:-1, 1])
        return float(spans @ self.weights)

    @property
    def n_nodes(self) -> int:
        return len(self.trees.column)

    @property
    def steps_per_row(self) -> float:
        n_trees, n_outputs = self.trees.n_trees, int(self.trees.values.shape[1])
        return n_trees * (_STEPS_PER_SPLIT * math.log2(self.n_nodes / n_trees) + n_outputs / 2)

    def scale(self, n_classes: int, is_averaged: bool = False) -> Scale:
        if self.combine == "median":
            raise not_a_sum("AdaBoost.R2 takes the weighted median of its trees")
        scales: dict[str, Scale] = {"vote": "vote", "exp": "log_mean"}
        scales["mean"] = output_scale(n_classes)
        return scales.get(self.combine, linear_scale(n_classes))

    def explainer(self, target: Target, feature_of_column: Ints) -> Explainer:
        values, weights = self.trees.values, self._weights_in_sum
        if len(target.classes) == 2 and self.combine == "logit":
            values = values if target.positive else -values
        elif len(target.classes) == 2:
            is_vote = self.combine == "vote"
            values = positive_lead(target, values) if is_vote else values[:, [target.positive]]
        trees = self.trees._replace(values=np.ascontiguousarray(values))
        shap = TreeShap(trees, weights, feature_of_column)

        def explain(inputs: Inputs) -> Contributions:
            sums = sum_leaf_values(trees, weights, inputs.binned).transpose(0, 2, 1)
            return Contributions(shap.contributions(inputs.binned), np.concatenate(sums))

        return Explainer(shap.base, shap.steps_per_row, explain)

    def to_arrays(self) -> dict[str, Array]:
        return {**narrowed(self.trees)._asdict(), "weights": self.weights}

    @classmethod
    def from_arrays(cls, kind: str, stored: StoredArrays, children: list[Estimator]) -> Self:
        """Rebuild it, checking every index, since compiled code does not check bounds."""
        n_outputs = stored.n_outputs
        require(kind == "mean" or (kind in ("vote", "logit")) == (n_outputs > 1), "method")
        trees = widened(Trees(*(stored[name] for name in Trees._fields)))
        check(trees, stored.bins)
        _check_splits(trees, stored)
        stored.floats("values", None, 1 if kind == "logit" else n_outputs)
        per_round = n_outputs if kind == "logit" and n_outputs > 2 else 1
        require(trees.n_trees % per_round == 0, "size")
        require(kind != "median" or trees.n_trees <= MAX_ESTIMATORS, "size")
        weights = stored.floats("weights", trees.n_trees // per_round)
        require(weights.min() >= 0, "weights")
        return cls(trees, weights, kind)


def _check_splits(trees: Trees, stored: StoredArrays) -> None:
    # Shared children would make a walk over every path take exponential time.
    roots = trees.starts[:-1, 0]
    lefts = (np.repeat(roots, np.diff(trees.starts[:, 0])) + trees.child)[trees.column != LEAF]
    reached = np.bincount(np.r_[roots, lefts, lefts + 1], minlength=len(trees.column))
    require((reached == 1).all(), "children")
    require(not ((trees.cover < 0) | (trees.cover > 2)).any(), "covers")
    # A column with no categories still has a bin for one, which no split may name.
    require(not np.isin(trees.column, stored.empty_columns).any(), "categories")


def scores_from_raw(raw: Floats, combine: str) -> Floats:
    """Scores from gradient boosting's sums, which have shape (n_outputs, n_rows).

    Log odds are halved, which makes them votes like AdaBoost's.
    """
    if combine != "logit":
        return raw.T if combine == "sum" else np.exp(np.minimum(raw.T, 300))
    halves = np.zeros((max(len(raw), 2), raw.shape[1]))
    np.multiply(raw, 0.5, out=halves[-len(raw) :])
    return halves.T
