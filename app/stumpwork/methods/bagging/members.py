"""Fit bagged members in the pool's processes."""

import os
from abc import abstractmethod
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from stumpwork.engine import leaves
from stumpwork.engine.arrays import Array, Floats, Ints, Rows, all_rows, rows_where
from stumpwork.engine.grower import Grower
from stumpwork.engine.predictor import find_leaves
from stumpwork.engine.sample import Targets, quantize_weights
from stumpwork.engine.seeds import tree_seed
from stumpwork.engine.trees import MAX_UNSHARED_CLASSES, Trees, with_values
from stumpwork.execution.checkpoints import resumable
from stumpwork.execution.progress import Progress
from stumpwork.features.dataset import Dataset
from stumpwork.methods.bagging.out_of_bag import OutOfBagScores
from stumpwork.methods.base import Fit, Method
from stumpwork.methods.base_learner import fit_member
from stumpwork.methods.tree_settings import TreeSettings
from stumpwork.model_selection.context import TrainingContext
from stumpwork.predictors.ensemble import Ensemble, joined
from stumpwork.predictors.members import MemberEnsemble
from stumpwork.predictors.trees import TreeEnsemble

_MIN_ROWS_PER_TASK, _MAX_ROWS_PER_TASK = 30_000, 400_000


@resumable
class _Member(NamedTuple):
    ensemble: Ensemble  # of this member alone
    process_id: int
    # If the training rows are to be scored: its outputs are values[leaves].
    scored: list[Array]  # leaves, values, and a bit for each row that is out of its bag


class Bagged(TreeSettings):
    """Members that are each fitted to a sample of the rows, and averaged."""

    @abstractmethod
    def sample_counts(self, member: int, n_rows: int) -> Ints:
        """How many times each row is drawn for a member, which counts from 0."""

    @property
    def base_learner(self) -> Method | None:
        return None

    @property
    def members_seed(self) -> int:
        return self.seed

    def fit(
        self,
        context: TrainingContext,
        rows: Rows,
        progress: Progress,
        scores: OutOfBagScores | None = None,
    ) -> Fit:
        """Fit the members, and add them to `scores` in order, whichever finishes first."""
        n_members = self.planned_size(is_validated=False)
        # Any base learner but a tree takes long enough to outweigh setting up a task.
        size = _MAX_ROWS_PER_TASK if self.base_learner else len(rows)
        batches = list(_batches(n_members, size, context.compute.pool_size))
        key = rows if len(rows) < len(context.data.target) else None
        tasks = (
            (self, key, batch, scores is not None, share)
            for batch, share in zip(batches, progress.split([*map(len, batches)]), strict=True)
        )
        fitted, process_ids = [], set()
        for members in context.map(_fit_members, tasks):
            for member in members:
                fitted.append(member.ensemble)
                process_ids.add(member.process_id)
                if scores is not None:
                    scores.add(*member.scored)
        return Fit(joined(fitted), self, details={"n_processes": len(process_ids)})


def _batches(n_members: int, n_rows: int, pool_size: int) -> Iterator[range]:
    """The members of each task: several, to outweigh its setting up, and fewer towards the end."""
    max_size, min_size = _MAX_ROWS_PER_TASK // n_rows, _MIN_ROWS_PER_TASK // n_rows
    start = 0
    while start < n_members:
        size = max(
            min((n_members - start) // (2 * pool_size), max_size),
            min(min_size, -(-n_members // pool_size)),
            1,
        )
        yield range(n_members)[start : start + size]
        start += size


def _fit_members(
    context: TrainingContext,
    learner: Bagged,
    rows: Rows | None,
    numbers: range,
    is_scored: bool,
    progress: Progress,
) -> list[_Member]:
    progress.advance(0)
    data, seed, base = context.data, learner.members_seed, learner.base_learner
    n_rows, members = len(data.target), []
    rows = all_rows(n_rows) if rows is None else rows
    if base is None:
        grower = Grower(data.binned, data.n_classes, learner.tree_params(data))
        targets = Targets(data.target, data.n_classes)
    for done, number in enumerate(numbers, 1):
        counts = learner.sample_counts(number, len(rows))
        if len(rows) < n_rows:
            counts, drawn = np.zeros(n_rows, np.int64), counts
            counts[rows] = drawn
        in_bag, weight = counts > 0, counts * data.fit_weight
        bag = rows_where(in_bag)
        outputs: list[Array] = []
        ensemble: Ensemble
        if base is None:
            tree, found = _fit_tree(grower, targets, bag, weight, tree_seed(seed, number))
            ensemble = TreeEnsemble(tree, np.ones(1), "mean")
            if is_scored:
                unseen = rows_where(~in_bag)
                found[unseen] = find_leaves(tree, data.binned, unseen)[0]
                outputs = [found, tree.values]
        else:
            member = fit_member(context.weighted(weight), base, seed, number, bag, progress)
            ensemble = MemberEnsemble([member], np.ones(1) / learner.planned_size(False))
            if is_scored:
                [found], values = ensemble.look_up(data.inputs())
                outputs = [found, values]
        out_bits = [np.packbits(~in_bag, bitorder="little")] if is_scored else []
        members.append(_Member(ensemble, os.getpid(), outputs + out_bits))
        progress.advance(done / len(numbers))
    is_shared = base is None and data.n_classes > MAX_UNSHARED_CLASSES
    return _sharing_values(members, data) if is_shared else members


def _sharing_values(members: list[_Member], data: Dataset) -> list[_Member]:
    """Give the trees one table of leaf values, so that less is sent from the process."""
    together = joined([member.ensemble for member in members])
    assert isinstance(together, TreeEnsemble)
    trees = together.trees
    for index, member in enumerate(members):
        tree, scored = trees.tree(index)._replace(values=trees.values), member.scored
        scored = scored and [find_leaves(tree, data.binned)[0], trees.values, scored[2]]
        members[index] = _Member(TreeEnsemble(tree, np.ones(1), "mean"), member.process_id, scored)
    return members


def _fit_tree(
    grower: Grower, targets: Targets, bag: Rows, weight: Floats, seed: int
) -> tuple[Trees, Rows]:
    """Return the tree and, for each row in the bag, its row of the tree's values."""
    tree, leaf_of_row, sums = grower.grow(targets.weighted(quantize_weights(weight)), bag, seed)
    if not targets.n_classes:
        values = leaves.means(leaf_of_row, len(sums), bag, targets, weight)
        return with_values(tree, values), leaf_of_row.copy()
    tree, value_of_leaf = leaves.with_class_proportions(
        tree, sums / np.einsum("ij->i", sums)[:, None]
    )
    return tree, value_of_leaf.take(leaf_of_row, mode="clip")
