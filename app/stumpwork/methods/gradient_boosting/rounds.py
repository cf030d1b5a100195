"""Gradient boosting's loop: each tree takes a Newton step on the loss (Friedman, 2001)."""

from collections.abc import Iterator

import numpy as np

from stumpwork.engine import leaves as leaf_values
from stumpwork.engine.arrays import Floats, Rows, all_rows, at_rows, rows_where
from stumpwork.engine.grower import Grower
from stumpwork.engine.predictor import find_leaves
from stumpwork.engine.sample import Regularization, Sample
from stumpwork.engine.seeds import Stream, generator, tree_seed
from stumpwork.engine.trees import Trees, with_values
from stumpwork.errors import InvalidInputError
from stumpwork.features.dataset import Dataset
from stumpwork.features.inputs import Inputs
from stumpwork.methods.boosting.booster import Booster, Round, Watched
from stumpwork.methods.gradient_boosting.following import GradientFollower
from stumpwork.methods.growth import growth_for
from stumpwork.methods.old_learners import GradientBoosting
from stumpwork.objectives.losses import POISSON, Loss
from stumpwork.predictors.old import Ensemble

_MIN_HESSIAN = 1e-3
# In rows' worth. Categories are ordered and split by their own gradients, which flatters rare ones.
_CATEGORY_L2 = 10.0
# On a log scale, a longer step comes from a hessian near zero and not from evidence.
_LONGEST_LOG_STEP = 30.0


class GradientBooster(Booster):
    def __init__(
        self,
        data: Dataset,
        learner: GradientBoosting,
        rows: Rows,
        threads: int,
        earlier: Ensemble | None,
    ) -> None:
        self._loss = Loss.of(learner, data.n_classes)
        super().__init__(data.binned, rows, self._loss.combine, earlier, threads)
        assert learner.learning_rate is not None and learner.l2_regularization is not None
        self._learner = learner
        self._rate, self._l2 = learner.learning_rate, learner.l2_regularization
        target, weight = at_rows(data.target, rows), at_rows(data.fit_weight, rows)
        self._own = GradientFollower(
            Watched(Inputs(self.binned), target, weight), self._loss, threads
        )
        self._start = self._loss.best_constant(target, weight)
        # A row's hessian is about its expected count; under the other losses it is at most one.
        self._rows_worth = float(np.exp(self._start[0])) if self._loss.kind == POISSON else 1.0
        self._rows = all_rows(len(rows))
        self._amount, self._moment = np.empty((2, len(rows)), np.int64)
        growth = growth_for(learner, data)
        self._grower = Grower(self.binned, 0, growth, threads, sample_counts_rows=True)

    def train_scores(self) -> Floats:
        return self._own.scores

    def _skip_earlier(self) -> list[Ensemble]:
        """The trees are added in the same order, and so give the same bits."""
        if self._earlier is None:
            return []
        self._own.add_stretch(self._earlier)
        return [self._earlier]

    def _rounds(self, indices: range) -> Iterator[Round]:
        """The first round's leaves include the starting score, so a model is just its trees."""
        own, n_outputs = self._own, self._loss.n_outputs
        if not indices.start:
            own.raw[:] = self._start[:, None]
            own.measure()
        for index in indices:
            rows, trees = self._draw_rows(index), []
            for output in range(n_outputs):
                if (tree := self.earlier_tree(index * n_outputs + output)) is not None:
                    leaves = find_leaves(tree, self.binned)[0]
                else:
                    tree, leaves = self._grow(index, output, rows)
                if not index:
                    own.raw[output] = 0
                own.add_leaves(output, leaves, tree.values)
                trees.append(tree)
            own.measure()
            if not own.error < 1e200:
                raise InvalidInputError(
                    "diverged", "Each round overshot more than the last. Lower learning_rate."
                )
            self.played.append(
                Round(trees, 1.0, {"train_error": own.error, "train_loss": own.loss})
            )
            yield self.played[-1]

    def _draw_rows(self, index: int) -> Rows:
        if self._learner.subsample == 1:
            return self._rows
        draws = generator(self._learner.seed, Stream.SAMPLE, index).random(
            len(self._rows), np.float32
        )
        return rows_where(draws <= max(self._learner.subsample, float(draws.min())))

    def _grow(self, index: int, output: int, rows: Rows) -> tuple[Trees, Rows]:
        own, count_bits = self._own, len(self._rows).bit_length()
        per_curve, per_slope = own.write_sample(output, count_bits, self._amount, self._moment)
        l2 = self._l2 * per_curve
        regularization = Regularization(
            count_mask=2**count_bits - 1,
            l2=min(l2, 1e40),
            category_l2=min(_CATEGORY_L2 * self._rows_worth * per_curve, 1e40),
            min_weight=int(min(_MIN_HESSIAN * per_curve, 2**62)),
        )
        sample = Sample(
            np.empty(0, np.uint16), self._amount, self._moment, np.empty(0), regularization
        )
        seed = tree_seed(self._learner.seed, index * self._loss.n_outputs + output)
        tree, leaves, sums = self._grower.grow(sample, rows, seed)
        if self._loss.is_quantile:
            # The gradient has only a sign, so the step is found from the residuals themselves.
            misses = own.target - own.raw[0]
            steps = leaf_values.quantiles(
                leaves, len(sums), rows, misses, own.weight, self._loss.level
            )
        else:
            curves = np.maximum(sums[:, 0] + l2, _MIN_HESSIAN * per_curve)
            steps = sums[:, 1] / per_slope / (curves / per_curve)
            if self._loss.kind >= POISSON:
                steps = steps.clip(-_LONGEST_LOG_STEP, _LONGEST_LOG_STEP)
        values = self._rate * steps + (0.0 if index else self._start[output])
        tree = with_values(tree, values[:, None])
        return tree, leaves if rows is self._rows else find_leaves(tree, self.binned)[0]
