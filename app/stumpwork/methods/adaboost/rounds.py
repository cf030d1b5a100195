"""AdaBoost's loop."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from stumpwork.engine import leaves as leaf_values
from stumpwork.engine.arrays import Floats, Rows, all_rows, at_rows
from stumpwork.engine.criteria import ERROR
from stumpwork.engine.distribution import Distribution, Mistakes
from stumpwork.engine.grower import Grower
from stumpwork.engine.predictor import find_leaves
from stumpwork.engine.sample import Targets
from stumpwork.engine.seeds import tree_seed
from stumpwork.engine.trees import Trees, with_values
from stumpwork.features.dataset import Dataset
from stumpwork.features.inputs import Inputs
from stumpwork.methods.adaboost.following import AdaFollower
from stumpwork.methods.boosting.booster import Booster, Round, Watched
from stumpwork.methods.growth import growth_for
from stumpwork.methods.old_learners import AdaBoost
from stumpwork.predictors.old import Ensemble

_CHANCE_TOLERANCE = 1e-12
# Alphas at a learning rate of 1. Under the first, stumps have stalled; under the second, a tree
# is as good as chance.
_STALLED_ALPHA, _LEAST_ALPHA = 5e-3, 1e-6
_LARGEST_LOG = math.log(1e300)
# Above this, a tree's leaves share a row of values for each class.
_MOST_UNSHARED_VALUES = 128
_MOST_VALUES_PER_ROW = 16  # past this, it is quicker to renumber the rows than to use every leaf

# A tree, each training row's row of the values, and the values.
type Hypothesis = tuple[Trees, Rows, Floats]


class AdaBooster(Booster):
    def __init__(
        self,
        data: Dataset,
        learner: AdaBoost,
        rows: Rows,
        threads: int,
        earlier: Ensemble | None,
        reporting: bool,
    ) -> None:
        super().__init__(
            data.binned, rows, "vote" if data.n_classes else "median", earlier, threads
        )
        self._learner = learner
        self._real = learner.variant == "real"
        self._rows = all_rows(len(rows))
        self._targets = Targets(at_rows(data.target, rows), data.n_classes)
        weight = at_rows(data.fit_weight, rows)
        self._distribution = Distribution(self._targets, weight, threads)
        self._growth = growth_for(learner, data)
        self._grower = Grower(self.binned, data.n_classes, self._growth, threads)
        self._is_discrete = bool(data.n_classes) and not self._real
        own = Watched(Inputs(self.binned), self._targets.values, weight)
        self._own = AdaFollower(own, data.n_classes, threads) if reporting else None
        self._log_bound = 0.0

    def train_scores(self) -> Floats | None:
        return self._own.scores if self._own and self._own.is_whole else None

    def _rounds(self, indices: range) -> Iterator[Round]:
        """A first tree no better than chance is kept with an alpha of zero; a later one is not."""
        for index in indices:
            (tree, leaves, values), mistakes, alpha = self._next_round(index)
            error = mistakes.error
            if error == 0:
                self.stop_reason = "perfect_fit"
            elif alpha == 0:
                self.stop_reason = "no_weak_learner"
                if index:
                    return
            self.played.append(Round([tree], alpha, self._figures(leaves, values, error, alpha)))
            yield self.played[-1]
            if self.stop_reason != "completed":
                return
            self._distribution.update(leaves, values, alpha, self._real, mistakes)
            self._watch_for_stall(alpha)

    def _next_round(self, index: int) -> tuple[Hypothesis, Mistakes, float]:
        """The round's tree and its alpha. Before giving up, try the tree of least error."""
        if (tree := self.earlier_tree(index)) is not None:
            return self._judged((tree, find_leaves(tree, self.binned)[0], tree.values))
        own = self._growth.criterion
        for criterion in (own, ERROR) if self._is_discrete and own != ERROR else (own,):
            hypothesis, mistakes, alpha = self._judged(self._grow(index, criterion))
            if not self._is_discrete or alpha >= _LEAST_ALPHA * self._learner.learning_rate:
                return hypothesis, mistakes, alpha
        return hypothesis, mistakes, 0.0

    def _judged(self, hypothesis: Hypothesis) -> tuple[Hypothesis, Mistakes, float]:
        mistakes = self._distribution.mistakes(*hypothesis[1:])
        return hypothesis, mistakes, self._alpha(mistakes.error)

    def _watch_for_stall(self, alpha: float) -> None:
        """The purest split need not beat chance, and then the weights hardly move and it recurs.

        Stumps go on by least error. Deeper trees recover, and are worse if grown that way. Only
        alphas decide this, so a replay switches in the same round.
        """
        are_stumps = self._growth.max_depth == 1 or self._growth.max_leaf_nodes == 2
        is_weak = alpha < _STALLED_ALPHA * self._learner.learning_rate
        if is_weak and are_stumps and self._is_discrete:
            self._growth = self._growth._replace(criterion=ERROR)

    def _grow(self, index: int, criterion: int) -> Hypothesis:
        sample = self._targets.weighted(self._distribution.units)
        tree, leaves, sums = self._grower.grow(
            sample, self._rows, tree_seed(self._learner.seed, index), criterion
        )
        if not self._targets.n_classes:
            weight = self._distribution.weight
            values = leaf_values.means(leaves, len(sums), self._rows, self._targets, weight)
        elif self._real:
            values = self._confidences(sums / sums.sum())
        else:
            values = leaf_values.votes(sums)
            if values.size > _MOST_UNSHARED_VALUES:
                tree, value_of_leaf = leaf_values.with_shares(tree, values)
                if values.size > _MOST_VALUES_PER_ROW * len(leaves):
                    return tree, value_of_leaf[leaves], tree.values
                return tree, leaves, values
        return with_values(tree, values), leaves, values

    def _confidences(self, mass: Floats) -> Floats:
        """Half of each class's centred log weight, smoothed as in Schapire and Singer (1999).

        For two classes the difference between them is 1/2 ln(W+ / W-); for more it is SAMME.R.
        """
        logs = np.log(mass + 1 / (len(self._rows) * mass.shape[1]))
        confidences: Floats = (logs - logs.mean(axis=1, keepdims=True)) / 2
        return confidences

    def _alpha(self, error: float) -> float:
        n_wrong_answers = max(self._targets.n_classes - 1, 1)
        if error >= n_wrong_answers / (n_wrong_answers + 1) - _CHANCE_TOLERANCE:
            return 0.0
        if self._real:
            return self._learner.learning_rate
        # A perfect tree counts as if one more row, had there been one, were wrong.
        odds = (1 - error) / error if error else len(self._rows)
        return self._learner.learning_rate * math.log(max(odds * n_wrong_answers, 1 + 1e-12)) / 2

    def _figures(self, leaves: Rows, values: Floats, error: float, alpha: float) -> dict[str, Any]:
        if self._own is None:
            return {}
        self._own.add_leaves(leaves, values, alpha)
        figures = {
            "error": error,
            "train_error": self._own.error,
            "effective_sample_size": self._distribution.effective_size,
        }
        if self._targets.n_classes:
            log_z = self._log_z(leaves, values, error, alpha)
            self._log_bound += log_z
            figures["z"] = math.exp(min(log_z, _LARGEST_LOG))
            figures["bound"] = math.exp(min(self._log_bound, _LARGEST_LOG))
        return figures

    def _log_z(self, leaves: Rows, values: Floats, error: float, alpha: float) -> float:
        if self._real:
            weight = self._distribution.weight
            mass = leaf_values.class_weights(leaves, len(values), self._rows, self._targets, weight)
            logs = np.log(mass[mass > 0] / self._distribution.total) - 2 * alpha * values[mass > 0]
            return float(np.logaddexp.reduce(logs))
        right = math.log1p(-error) - alpha
        return float(np.logaddexp(right, math.log(error) + alpha)) if error else right
