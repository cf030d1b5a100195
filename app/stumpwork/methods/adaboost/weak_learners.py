"""Fit one round's hypothesis under the weights D_t: a tree, or any other base learner."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from stumpwork.engine import leaves as leaf_values
from stumpwork.engine.arrays import Floats, Rows, all_rows
from stumpwork.engine.criteria import ERROR
from stumpwork.engine.distribution import Distribution
from stumpwork.engine.grower import Grower
from stumpwork.engine.growing import TreeParams
from stumpwork.engine.sample import Targets
from stumpwork.engine.seeds import tree_seed
from stumpwork.engine.trees import Trees, with_values
from stumpwork.execution.progress import Progress
from stumpwork.features.dataset import Dataset
from stumpwork.features.inputs import Inputs
from stumpwork.methods.base import Method
from stumpwork.methods.base_learner import fit_member
from stumpwork.model_selection.context import TrainingContext
from stumpwork.predictors.ensemble import Ensemble
from stumpwork.predictors.members import DISCRETE, MEDIAN, REAL, MemberEnsemble, confidences
from stumpwork.predictors.trees import TreeEnsemble

# Above this, a tree's leaves share a row of values for each class.
_MAX_UNSHARED_VALUES = 128
_MAX_VALUES_PER_ROW = 16  # past this, it is quicker to renumber the rows than to use every leaf


class Hypothesis(NamedTuple):
    """One round, whose outputs for the training rows are values[leaves]."""

    ensemble: Ensemble
    leaves: Rows
    values: Floats

    @classmethod
    def of(cls, ensemble: Ensemble, inputs: Inputs) -> Hypothesis:
        [leaves], values = ensemble.look_up(inputs)
        return cls(ensemble, leaves, values)


class WeakLearner(ABC):
    @abstractmethod
    def hypotheses(self, index: int, distribution: Distribution) -> Iterator[Hypothesis]:
        """The round's hypothesis, and then any to try if that is no better than chance."""

    def stalled(self) -> None:  # noqa: B027 (most have no remedy)
        """Called when a discrete round has hardly moved the weights."""


class TreeLearner(WeakLearner):
    def __init__(
        self,
        data: Dataset,
        targets: Targets,
        tree_params: TreeParams,
        real: bool,
        seed: int,
        threads: int,
    ) -> None:
        self._targets, self._tree_params, self._real, self._seed = targets, tree_params, real, seed
        self._rows = all_rows(len(data.target))
        self._grower = Grower(data.binned, data.n_classes, tree_params, threads)

    def hypotheses(self, index: int, distribution: Distribution) -> Iterator[Hypothesis]:
        """The tree of the chosen criterion, and then the tree of least error."""
        combine = "vote" if self._targets.n_classes else "median"
        for criterion in dict.fromkeys([self._tree_params.criterion, ERROR]):
            tree, leaves, values = self._grow(index, distribution, criterion)
            yield Hypothesis(TreeEnsemble(tree, np.ones(1), combine), leaves, values)

    def stalled(self) -> None:
        """Switch stumps to the error criterion: the purest split need not beat chance, and recurs.

        Deeper trees recover, and are worse if grown that way.
        """
        if self._tree_params.max_depth == 1 or self._tree_params.max_leaf_nodes == 2:
            self._tree_params = self._tree_params._replace(criterion=ERROR)

    def _grow(
        self, index: int, distribution: Distribution, criterion: int
    ) -> tuple[Trees, Rows, Floats]:
        rows, targets, seed = self._rows, self._targets, tree_seed(self._seed, index)
        sample = targets.weighted(distribution.quantized)
        tree, leaves, sums = self._grower.grow(sample, rows, seed, criterion)
        if not targets.n_classes:
            values = leaf_values.means(leaves, len(sums), rows, targets, distribution.weight)
        elif self._real:  # smoothed as in Schapire and Singer (1999)
            values = confidences(sums / sums.sum() + 1 / (len(rows) * targets.n_classes))
        else:
            values = leaf_values.votes(sums)
            if values.size > _MAX_UNSHARED_VALUES:
                tree, value_of_leaf = leaf_values.with_class_proportions(tree, values)
                if values.size > _MAX_VALUES_PER_ROW * len(leaves):
                    return tree, value_of_leaf[leaves], tree.values
                return tree, leaves, values
        return with_values(tree, values), leaves, values


class AnyLearner(WeakLearner):
    def __init__(
        self,
        context: TrainingContext,
        rows: Rows,
        learner: Method,
        real: bool,
        seed: int,
        threads: int,
        progress: Progress,
    ) -> None:
        self._context, self._rows, self._learner = context, rows, learner
        self._seed, self._threads, self._progress = seed, threads, progress
        self._inputs = context.data.inputs(rows)
        self._combine = MEDIAN if not context.data.n_classes else REAL if real else DISCRETE

    def hypotheses(self, index: int, distribution: Distribution) -> Iterator[Hypothesis]:
        """Fit one member. The weights keep their first total, so penalties keep their meaning."""
        rows, weight = self._rows, np.zeros_like(self._context.data.fit_weight)
        weight[rows] = distribution.normalised() * self._context.data.fit_weight[rows].sum()
        weighted = self._context.weighted(weight, self._threads)
        member = fit_member(weighted, self._learner, self._seed, index, rows, self._progress)
        yield Hypothesis.of(MemberEnsemble([member], np.ones(1), self._combine), self._inputs)
