"""Bagging: trees fitted to samples of the rows in the pool's processes, and averaged."""

import os
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from stumpwork.engine import leaves
from stumpwork.engine.arrays import Array, Floats, Rows, all_rows, rows_where
from stumpwork.engine.grower import Grower
from stumpwork.engine.predictor import find_leaves
from stumpwork.engine.sample import Targets, in_units
from stumpwork.engine.seeds import tree_seed
from stumpwork.engine.trees import MOST_UNSHARED_CLASSES, Trees, concatenate, with_values
from stumpwork.execution.checkpoints import resumable
from stumpwork.execution.progress import Span
from stumpwork.features.dataset import Dataset
from stumpwork.methods.growth import growth_for
from stumpwork.methods.old_learners import Bagging, RandomForest, Tree, planned_size
from stumpwork.methods.out_of_bag import BagTally
from stumpwork.methods.sampling import sample_counts
from stumpwork.model_selection.context import Fit, TrainingContext
from stumpwork.predictors.old import Ensemble

_FEWEST_ROWS_PER_TASK, _MOST_ROWS_PER_TASK = 30_000, 400_000


@resumable
class _Member(NamedTuple):
    tree: Trees
    leaves: Rows | None  # of every training row, when they are to be scored
    out_bits: Array | None
    process_id: int


def fit_bagging(
    context: TrainingContext,
    learner: Bagging | RandomForest | Tree,
    rows: Rows,
    span: Span,
    tally: BagTally | None = None,
) -> Fit:
    """Members are added to the tally in order, so that sums do not depend on who finishes first."""
    is_forecast = context.splitter.forward and not context.data.n_classes
    if is_forecast and isinstance(learner, RandomForest) and learner.max_features is None:
        # A tree that may not split on the time mixes old levels into the latest one.
        learner = learner.model_copy(update={"max_features": 1.0})
    n_members = planned_size(learner, validated=False)
    batches = list(_batches(n_members, len(rows), context.compute.pool_size))
    key = rows if len(rows) < len(context.data.target) else None
    tasks = (
        (learner, key, batch, tally is not None, share)
        for batch, share in zip(batches, span.split([len(batch) for batch in batches]), strict=True)
    )
    trees, process_ids = [], set()
    for members in context.map(fit_members, tasks):
        for member in members:
            trees.append(member.tree)
            process_ids.add(member.process_id)
            if tally is not None and member.leaves is not None and member.out_bits is not None:
                tally.add(member.tree, member.leaves, member.out_bits)
    ensemble = Ensemble(concatenate(trees), np.ones(n_members), "mean")
    return Fit(ensemble, learner, details={"n_processes": len(process_ids)})


def _batches(n_members: int, n_rows: int, pool_size: int) -> Iterator[range]:
    """Members go out several to a task, to outweigh its setting up, and fewer towards the end."""
    most, fewest = _MOST_ROWS_PER_TASK // n_rows, _FEWEST_ROWS_PER_TASK // n_rows
    start = 0
    while start < n_members:
        size = max(
            min((n_members - start) // (2 * pool_size), most),
            min(fewest, -(-n_members // pool_size)),
            1,
        )
        yield range(n_members)[start : start + size]
        start += size


def fit_members(
    data: Dataset,
    learner: Bagging | RandomForest | Tree,
    rows: Rows | None,
    numbers: range,
    scored: bool,
    span: Span,
) -> list[_Member]:
    span.advance(0)
    n_rows = len(data.target)
    rows = all_rows(n_rows) if rows is None else rows
    grower = Grower(data.binned, data.n_classes, growth_for(learner, data))
    targets = Targets(data.target, data.n_classes)
    members = []
    for done, number in enumerate(numbers, 1):
        counts = sample_counts(learner, number, len(rows))
        if len(rows) < n_rows:
            counts, drawn = np.zeros(n_rows, np.int64), counts
            counts[rows] = drawn
        in_bag, weight = counts > 0, counts * data.fit_weight
        seed = tree_seed(learner.seed, number)
        tree, found = _fit_tree(grower, targets, rows_where(in_bag), weight, seed)
        member = _Member(tree, None, None, os.getpid())
        if scored:
            unseen = rows_where(~in_bag)
            found[unseen] = find_leaves(tree, data.binned, unseen)[0]
            member = member._replace(leaves=found, out_bits=np.packbits(~in_bag, bitorder="little"))
        members.append(member)
        span.advance(done / len(numbers))
    return _sharing_values(members, data) if data.n_classes > MOST_UNSHARED_CLASSES else members


def _sharing_values(members: list[_Member], data: Dataset) -> list[_Member]:
    """So that they leave the process with one table of leaves between them."""
    trees = concatenate([member.tree for member in members])
    for index, member in enumerate(members):
        tree = trees.tree(index)._replace(values=trees.values)
        found = None if member.leaves is None else find_leaves(tree, data.binned)[0]
        members[index] = member._replace(tree=tree, leaves=found)
    return members


def _fit_tree(
    grower: Grower, targets: Targets, bag: Rows, weight: Floats, seed: int
) -> tuple[Trees, Rows]:
    """Return the tree and, for each row in the bag, its row of the tree's values."""
    tree, leaf_of_row, sums = grower.grow(targets.weighted(in_units(weight)), bag, seed)
    if not targets.n_classes:
        values = leaves.means(leaf_of_row, len(sums), bag, targets, weight)
        return with_values(tree, values), leaf_of_row.copy()
    tree, value_of_leaf = leaves.with_shares(tree, sums / np.einsum("ij->i", sums)[:, None])
    return tree, value_of_leaf.take(leaf_of_row, mode="clip")
