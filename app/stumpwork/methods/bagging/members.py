"""Fit bagged members in the pool's processes."""

import os
from abc import abstractmethod
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from stumpwork.engine.arrays import Array, Floats, Ints, Mask, Rows, rows_where
from stumpwork.engine.grower import Grower
from stumpwork.engine.leaves import means, with_class_proportions
from stumpwork.engine.predictor import find_leaves
from stumpwork.engine.sample import Targets, quantize_weights
from stumpwork.engine.seeds import Stream, generator, tree_seed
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
    out_bits: Array  # a bit for each training row that is out of its bag
    outputs: list[Array]  # for a tree whose rows are scored: their leaves, and its values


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
        fitted, process_ids, inputs = [], set(), context.data.inputs()
        for members in context.map(_fit_others if self.base_learner else _fit_trees, tasks):
            for member in members:
                fitted.append(member.ensemble)
                process_ids.add(member.process_id)
                if scores is not None:
                    # Other members' outputs would be too large to send and to keep as checkpoints.
                    leaves, values = member.outputs or member.ensemble.look_up(inputs)
                    scores.add(leaves.ravel(), values, member.out_bits)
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


def _samples(
    learner: Bagged, data: Dataset, rows: Rows | None, numbers: range, progress: Progress
) -> Iterator[tuple[int, Ints, Array]]:
    """Yield each member's number, its count of every training row, and its out-of-bag bits."""
    progress.advance(0)
    n_rows = len(data.target)
    for done, number in enumerate(numbers, 1):
        counts = learner.sample_counts(number, n_rows if rows is None else len(rows))
        if rows is not None:
            counts, drawn = np.zeros(n_rows, np.int64), counts
            counts[rows] = drawn
        yield number, counts, np.packbits(counts == 0, bitorder="little")
        progress.advance(done / len(numbers))


def _fit_others(
    context: TrainingContext,
    learner: Bagged,
    rows: Rows | None,
    numbers: range,
    is_scored: bool,
    progress: Progress,
) -> list[_Member]:
    data, base, members = context.data, learner.base_learner, []
    assert base is not None
    for number, counts, out_bits in _samples(learner, data, rows, numbers, progress):
        weighted, bag = context.weighted(counts * data.fit_weight), rows_where(counts > 0)
        member = fit_member(weighted, base, learner.members_seed, number, bag, progress)
        ensemble = MemberEnsemble([member], np.ones(1) / learner.planned_size(False))
        members.append(_Member(ensemble, os.getpid(), out_bits, []))
    return members


def _fit_trees(
    context: TrainingContext,
    learner: Bagged,
    rows: Rows | None,
    numbers: range,
    is_scored: bool,
    progress: Progress,
) -> list[_Member]:
    data, seed, members = context.data, learner.members_seed, []
    grower = Grower(data.binned, data.n_classes, learner.tree_params(data))
    targets, own = Targets(data.target, data.n_classes), data.weight
    own = own if rows is None else own[rows]
    is_even = learner.is_single_tree or own.min() == own.max()
    lightness = None if is_even else (data.weight / own.mean()).clip(1e-300, 1)
    for number, counts, out_bits in _samples(learner, data, rows, numbers, progress):
        is_used, weight = counts > 0, counts * data.fit_weight
        if lightness is not None:
            is_used, weight = _thinned(is_used, lightness, seed, number), weight / lightness
        bag = rows_where(is_used)
        tree, leaves = _fit_tree(grower, targets, bag, weight, tree_seed(seed, number))
        if is_scored:
            unseen = rows_where(~is_used)
            leaves[unseen] = find_leaves(tree, data.binned, unseen)[0]
        outputs: list[Array] = [leaves, tree.values] if is_scored else []
        members.append(_Member(_alone(tree), os.getpid(), out_bits, outputs))
    return _sharing_values(members, data) if data.n_classes > MAX_UNSHARED_CLASSES else members


def _alone(tree: Trees) -> TreeEnsemble:
    return TreeEnsemble(tree, np.ones(1), "mean")


def _thinned(in_bag: Mask, lightness: Floats, seed: int, number: int) -> Mask:
    """Keep each row of the bag with the chance `lightness`: its weight over the mean, up to 1.

    A deep tree gives even the lightest row a leaf of its own, where its weight no longer counts.
    Leaving it out of most trees, and raising its weight in the rest, makes that weight count.
    """
    kept = in_bag & (generator(seed, Stream.THINNING, number).random(len(in_bag)) < lightness)
    return kept if kept.any() else in_bag


def _sharing_values(members: list[_Member], data: Dataset) -> list[_Member]:
    """Give the trees one table of leaf values, so that less is sent from the process."""
    together = joined([member.ensemble for member in members])
    assert isinstance(together, TreeEnsemble)
    trees = together.trees
    for index, member in enumerate(members):
        tree = trees.tree(index)._replace(values=trees.values)
        outputs = member.outputs and [find_leaves(tree, data.binned)[0], trees.values]
        members[index] = member._replace(ensemble=_alone(tree), outputs=outputs)
    return members


def _fit_tree(
    grower: Grower, targets: Targets, bag: Rows, weight: Floats, seed: int
) -> tuple[Trees, Rows]:
    """Return the tree and, for each row in the bag, its row of the tree's values."""
    tree, leaf_of_row, sums = grower.grow(targets.weighted(quantize_weights(weight)), bag, seed)
    if not targets.n_classes:
        values = means(leaf_of_row, len(sums), bag, targets, weight)
        return with_values(tree, values), leaf_of_row.copy()
    tree, value_of_leaf = with_class_proportions(tree, sums / np.einsum("ij->i", sums)[:, None])
    return tree, value_of_leaf.take(leaf_of_row, mode="clip")
