"""The boosting loop."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from app.ml.arrays import Floats, Rows, all_rows
from app.ml.learners.adaboost.distribution import Distribution, linear_losses
from app.ml.learners.growth import growth_for
from app.ml.predictors import Ensemble
from app.ml.preparation.data import TrainingData
from app.ml.seeds import Stream, seed_for
from app.ml.specs import AdaBoost
from app.ml.tree import leaves as leaf_values
from app.ml.tree.grower import Grower
from app.ml.tree.predictor import Inputs, find_leaves
from app.ml.tree.sample import Targets
from app.ml.tree.trees import Trees, concatenate, count_leaves, with_values

_CHANCE_TOLERANCE = 1e-12


@dataclass(frozen=True)
class Round:
    tree: Trees
    leaves: Rows  # each training row's row of `values`; only valid until the next round
    values: Floats
    error: float
    alpha: float
    log_z: float | None
    effective_sample_size: float


class _Hypothesis(NamedTuple):
    tree: Trees
    leaves: Rows
    values: Floats
    mass: Floats | None  # the weight of each class at each row of values


class Booster:
    """Boosts on some rows. Given an earlier run's ensemble, it replays that and carries on."""

    def __init__(
        self,
        data: TrainingData,
        learner: AdaBoost,
        rows: Rows,
        threads: int,
        earlier: Ensemble | None = None,
    ) -> None:
        self._binned = data.binned if len(rows) == len(data.target) else data.binned.take(rows)
        self._learner = learner
        self._real = learner.variant == "real"
        self._earlier = earlier
        self._rows = all_rows(len(rows))
        self._targets = Targets(data.target[rows], data.n_classes)
        self._distribution = Distribution(self._targets, data.fit_weight[rows])
        self._grower = Grower(self._binned, data.n_classes, growth_for(learner, data), threads)
        self._trees: list[Trees] = []
        self._alphas: list[float] = []
        self.stop_reason = "completed"

    def ensemble(self, first: int = 0) -> Ensemble:
        trees, alphas = concatenate(self._trees[first:]), np.array(self._alphas[first:])
        return Ensemble(trees, alphas, "vote" if self._targets.n_classes else "median")

    def rounds(self, n_rounds: int) -> Iterator[Round]:
        """A first tree no better than chance is kept with an alpha of zero; a later one is not."""
        for index in range(n_rounds):
            hypothesis = self._hypothesis(index)
            error = self._error(hypothesis)
            alpha = self._alpha(error)
            if error == 0:
                self.stop_reason = "perfect_fit"
            elif alpha == 0:
                self.stop_reason = "no_weak_learner"
                if index:
                    return
            tree, leaves, values, _ = hypothesis
            self._trees.append(tree)
            self._alphas.append(alpha)
            log_z = self._log_z(hypothesis, error, alpha)
            yield Round(
                tree, leaves, values, error, alpha, log_z, self._distribution.effective_size()
            )
            if self.stop_reason != "completed":
                return
            self._distribution.update(leaves, values, alpha, self._real)

    def _hypothesis(self, index: int) -> _Hypothesis:
        if self._earlier is not None and index < len(self._earlier.weights):
            tree = self._earlier.trees.tree(index)
            leaves = find_leaves(tree, Inputs.from_bins(self._binned, self._rows))[0]
            return _Hypothesis(tree, leaves, tree.values, self._mass(leaves, len(tree.values)))

        sample = self._targets.weighted(self._distribution.units)
        seed = seed_for(self._learner.seed, Stream.TREE, index)
        tree, leaves = self._grower.grow(sample, self._rows, seed)
        mass = self._mass(leaves, count_leaves(tree))
        if mass is None:
            weight = self._distribution.weight
            values = leaf_values.means(
                leaves, count_leaves(tree), self._rows, self._targets, weight
            )
            tree = with_values(tree, values)
        elif self._real:
            values = self._confidences(mass)
            tree = with_values(tree, values)
        else:
            values = np.zeros(mass.shape)
            values[np.arange(len(mass)), leaf_values.heaviest_class(mass)] = 1
            tree, value_of_leaf = leaf_values.with_shares(tree, values)
            # As a replay will find them, so that its sums are the same to the last bit.
            leaves, values = value_of_leaf.take(leaves), tree.values
            mass = self._mass(leaves, len(values))
        return _Hypothesis(tree, leaves, values, mass)

    def _mass(self, leaves: Rows, n_values: int) -> Floats | None:
        if not self._targets.n_classes:
            return None
        weight = self._distribution.weight
        sums = leaf_values.class_weights(leaves, n_values, self._rows, self._targets, weight)
        return sums / self._distribution.total

    def _confidences(self, mass: Floats) -> Floats:
        """Half of each class's centred log weight, smoothed as in Schapire and Singer (1999).

        For two classes the difference between them is 1/2 ln(W+ / W-); for more it is SAMME.R.
        """
        logs = np.log(mass + 1 / (len(self._rows) * mass.shape[1]))
        confidences: Floats = (logs - logs.mean(axis=1, keepdims=True)) / 2
        return confidences

    def _error(self, hypothesis: _Hypothesis) -> float:
        _, leaves, values, mass = hypothesis
        if mass is None:
            losses = linear_losses(leaves, values, self._targets.values)
            return (
                float(np.einsum("i,i", losses, self._distribution.weight))
                / self._distribution.total
            )
        wrong = mass.copy()
        wrong[np.arange(len(mass)), values.argmax(axis=1)] = 0
        return float(wrong.sum())

    def _alpha(self, error: float) -> float:
        n_wrong_answers = max(self._targets.n_classes - 1, 1)
        if error >= n_wrong_answers / (n_wrong_answers + 1) - _CHANCE_TOLERANCE:
            return 0.0
        if self._real:
            return self._learner.learning_rate
        # A perfect tree counts as if one more row, had there been one, were wrong.
        odds = (1 - error) / error if error else len(self._rows)
        return self._learner.learning_rate * math.log(max(odds * n_wrong_answers, 1 + 1e-12)) / 2

    def _log_z(self, hypothesis: _Hypothesis, error: float, alpha: float) -> float | None:
        _, _, values, mass = hypothesis
        if mass is None:
            return None
        if self._real:
            logs = np.log(mass[mass > 0]) - 2 * alpha * values[mass > 0]
            return float(np.logaddexp.reduce(logs))
        right = math.log1p(-error) - alpha
        return float(np.logaddexp(right, math.log(error) + alpha)) if error else right
