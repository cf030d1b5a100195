"""One round of gradient boosting: each tree takes a Newton step on the loss (Friedman, 2001)."""

from typing import NamedTuple

import numpy as np

from stumpwork.engine.arrays import Floats, Rows, all_rows, rows_where
from stumpwork.engine.grower import Grower
from stumpwork.engine.growing import TreeParams
from stumpwork.engine.predictor import find_leaves
from stumpwork.engine.sample import Regularization, RowStats
from stumpwork.engine.seeds import Stream, generator, tree_seed
from stumpwork.engine.trees import Trees, concatenate, with_values
from stumpwork.errors import InvalidInputError
from stumpwork.features.dataset import Dataset
from stumpwork.methods.boosting.booster import Booster
from stumpwork.methods.gradient_boosting.score_updater import GradientScores
from stumpwork.objectives.base import Objective
from stumpwork.predictors.ensemble import Ensemble
from stumpwork.predictors.trees import SUMS, TreeEnsemble, scores_from_raw

_MIN_HESSIAN = 1e-3
# In rows' worth. Categories are ordered and split by their own gradients, which flatters rare ones.
_CATEGORY_L2 = 10.0


class Parameters(NamedTuple):
    objective: Objective
    tree_params: TreeParams
    learning_rate: float
    l2: float
    subsample: float
    seed: int


class GradientBooster(Booster):
    """A run of gradient boosting. The first round's leaves include the starting score."""

    def __init__(
        self, data: Dataset, parameters: Parameters, threads: int, earlier: Ensemble | None
    ) -> None:
        super().__init__(earlier)
        self._data, self._parameters, self._threads = data, parameters, threads
        self._objective = objective = parameters.objective
        self._start = objective.start_scores(data.target, data.fit_weight)
        self._category_l2 = _CATEGORY_L2 * objective.typical_hessian(self._start)
        self._rows = all_rows(len(data.target))
        self._gradients, self._hessians = np.empty((2, len(self._rows)), np.int64)
        self._grower = Grower(
            data.binned, 0, parameters.tree_params, threads, sample_counts_rows=True
        )
        self._train_scores = self.score_updater(data)

    def score_updater(self, data: Dataset) -> GradientScores:
        return GradientScores(data, self._objective, self._threads)

    def train_scores(self) -> Floats:
        return scores_from_raw(self._train_scores.raw, SUMS[self._objective.link])

    def skip(self, earlier: Ensemble) -> None:
        """Add the earlier rounds at once. The order of the sums, and so every bit, is the same."""
        self.rounds, self.n_rounds = [earlier], earlier.size
        for each in self._train_scores, *self.evaluation_sets:
            each.add(earlier)

    def fit_round(self, known: Ensemble | None) -> Ensemble:
        scores = self._train_scores
        if known is None:
            added: Ensemble = self._grow_round()
            scores.evaluate()
        else:
            scores.add(added := known)
        if not scores.error < 1e200:
            raise InvalidInputError(
                "diverged", "Each round overshot more than the last. Lower learning_rate."
            )
        self.diagnostics = {"train_error": scores.error, "train_loss": scores.loss}
        return added

    def _grow_round(self) -> TreeEnsemble:
        scores, rows, trees = self._train_scores, self._draw_rows(), []
        if not self.n_rounds:
            scores.raw[:] = self._start[:, None]
            scores.evaluate()
        for output in range(self._objective.n_outputs):
            tree, leaves = self._grow_tree(output, rows)
            if not self.n_rounds:
                scores.raw[output] = 0
            scores.add_outputs(output, leaves, tree.values)
            trees.append(tree)
        together = concatenate(trees) if len(trees) > 1 else trees[0]
        return TreeEnsemble(together, np.ones(1), SUMS[self._objective.link])

    def _draw_rows(self) -> Rows:
        if (share := self._parameters.subsample) == 1:
            return self._rows
        random = generator(self._parameters.seed, Stream.SAMPLE, self.n_rounds)
        draws = random.random(len(self._rows), np.float32)
        return rows_where(draws <= max(share, float(draws.min())))

    def _grow_tree(self, output: int, rows: Rows) -> tuple[Trees, Rows]:
        """Return the tree, and the leaf of every training row."""
        data, objective, count_bits = self._data, self._objective, len(self._rows).bit_length()
        gradient_scale, hessian_scale = self._train_scores.write_derivatives(
            output, count_bits, self._gradients, self._hessians
        )
        l2, min_hessian = self._parameters.l2 * hessian_scale, _MIN_HESSIAN * hessian_scale
        regularization = Regularization(
            count_mask=2**count_bits - 1,
            l2=min(l2, 1e40),
            category_l2=min(self._category_l2 * hessian_scale, 1e40),
            min_weight=int(min(min_hessian, 2**62)),
        )
        sample = RowStats(
            np.empty(0, np.uint16), self._hessians, self._gradients, np.empty(0), regularization
        )
        seed = tree_seed(self._parameters.seed, self.n_rounds * objective.n_outputs + output)
        tree, leaves, sums = self._grower.grow(sample, rows, seed)
        sum_hessians = np.maximum(sums[:, 0] + l2, min_hessian) / hessian_scale
        newton = sums[:, 1] / gradient_scale / sum_hessians
        steps = objective.leaf_values(
            newton, leaves, rows, self._train_scores.raw, data.target, data.fit_weight
        )
        start = 0.0 if self.n_rounds else self._start[output]
        tree = with_values(tree, (self._parameters.learning_rate * steps + start)[:, None])
        return tree, leaves if rows is self._rows else find_leaves(tree, data.binned)[0]
