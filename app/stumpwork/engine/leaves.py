"""Compute a grown tree's leaf values from the training rows that reached them.

Only `rows` count. leaf_of_row, the targets and the weights are indexed by row number.
"""

from functools import lru_cache

import numpy as np

from stumpwork.engine.arrays import Array, Floats, Ints, Rows
from stumpwork.engine.compiling import kernel
from stumpwork.engine.quantile import weighted_quantile
from stumpwork.engine.sample import Targets
from stumpwork.engine.trees import MAX_UNSHARED_CLASSES, Trees, with_values


def class_weights(
    leaf_of_row: Rows, n_leaves: int, rows: Rows, targets: Targets, weight: Floats
) -> Floats:
    """The weight of each class in each leaf, shape (n_leaves, n_classes)."""
    sums = np.zeros((n_leaves, targets.n_classes))
    _sum_by_leaf(leaf_of_row, rows, targets.labels, weight, sums)
    return sums


def means(leaf_of_row: Rows, n_leaves: int, rows: Rows, targets: Targets, weight: Floats) -> Floats:
    """The weighted mean in each leaf, shape (n_leaves, 1). Equal targets give just that value."""
    # With few leaves, rows rotate over four copies of the sums, so that additions can overlap.
    anchors, sums = np.full(n_leaves, np.nan), np.zeros((n_leaves, 4 if n_leaves < 128 else 1, 2))
    _sum_deviations(leaf_of_row, rows, targets.values, weight, anchors, sums)
    deviations, weights = np.einsum("ijk->ki", sums)
    mean: Floats = anchors + deviations / weights
    return mean[:, None]


def votes(sums: Ints) -> Floats:
    """One-hot rows for each leaf's heaviest class. A tie, to within rounding, goes to the first."""
    values = np.zeros(sums.shape)
    _vote(np.ascontiguousarray(sums), values)
    return values


@kernel
def _vote(sums: Ints, values: Floats) -> None:
    """Set the ones in `values`, which must start at zero. Both are (n_leaves, n_classes)."""
    for leaf in range(len(sums)):
        heaviest = voted = 0
        for weight in sums[leaf]:
            heaviest = max(heaviest, weight)
        while sums[leaf, voted] < heaviest * (1 - 1e-10):
            voted += 1
        values[leaf, voted] = 1


def with_class_proportions(tree: Trees, proportions: Floats) -> tuple[Trees, Rows]:
    """Give leaves their class proportions. Pure leaves, which are most, share a row per class.

    proportions is (n_leaves, n_classes). Returns the tree and the row of values that each leaf got.
    """
    n_leaves, n_classes = proportions.shape
    majority = proportions.argmax(axis=1)
    impure = np.flatnonzero(proportions[np.arange(n_leaves), majority] != 1)
    if n_classes > MAX_UNSHARED_CLASSES and not len(impure):
        classes = majority.astype(np.uint32)
        return with_values(tree, _pure_leaves(n_classes), classes), classes
    is_used = np.bincount(majority, minlength=n_classes) > 0
    value_of_leaf = (is_used.cumsum() - 1).astype(np.uint32)[majority]
    pure = np.zeros((is_used.sum(), n_classes))
    pure[np.arange(len(pure)), is_used] = 1
    value_of_leaf[impure] = len(pure) + np.arange(len(impure))
    return with_values(tree, np.vstack([pure, proportions[impure]]), value_of_leaf), value_of_leaf


@lru_cache(maxsize=1)
def _pure_leaves(n_classes: int) -> Floats:
    """One table for all the trees of a run, and never written to."""
    return np.eye(n_classes)


@kernel
def _sum_by_leaf(
    leaf_of_row: Rows, rows: Rows, labels: Array, weight: Floats, sums: Floats
) -> None:
    """Add each row's weight to sums[leaf, label]. labels is uint16."""
    for row in rows:
        sums[leaf_of_row[row], labels[row]] += weight[row]


@kernel
def _sum_deviations(
    leaf_of_row: Rows, rows: Rows, target: Floats, weight: Floats, anchors: Floats, sums: Floats
) -> None:
    """Set anchors[leaf], which starts as NaN, to one of the leaf's own targets.

    Then add each row's weighted deviation from it, and its weight, to `sums`: (n_leaves, n_copies,
    2), where n_copies is a power of two.
    """
    n_unset = len(anchors)
    for row in rows:
        n_unset -= np.isnan(anchors[leaf_of_row[row]])
        anchors[leaf_of_row[row]] = target[row]
        if not n_unset:
            break
    last_copy = np.uint32(sums.shape[1] - 1)
    for row in rows:
        leaf = leaf_of_row[row]
        deviation = weight[row] * (target[row] - anchors[leaf])
        of_leaf = sums[leaf, row & last_copy]
        of_leaf[0], of_leaf[1] = of_leaf[0] + deviation, of_leaf[1] + weight[row]


def quantiles(
    leaf_of_row: Rows, n_leaves: int, rows: Rows, values: Floats, weight: Floats, level: float
) -> Floats:
    """The weighted quantile of the values in each leaf."""
    out, scratch = np.empty(n_leaves), np.empty((3, len(rows)))
    _find_quantiles(
        leaf_of_row, rows, values, weight, level, np.zeros(n_leaves + 1, np.int64), scratch, out
    )
    return out


@kernel
def _find_quantiles(
    leaf_of_row: Rows,
    rows: Rows,
    values: Floats,
    weight: Floats,
    level: float,
    ends: Ints,
    scratch: Floats,
    out: Floats,
) -> None:
    """Group the rows by leaf with a counting sort, and write each leaf's quantile to `out`.

    `ends` is n_leaves + 1 zeros, and scratch is (3, len(rows)). Assumes that no leaf is empty.
    """
    for row in rows:
        ends[leaf_of_row[row] + 1] += 1
    for leaf in range(len(out)):
        ends[leaf + 1] += ends[leaf]
    for row in rows:
        at = np.uint64(ends[leaf_of_row[row]])
        scratch[0, at], scratch[1, at] = values[row], weight[row]
        ends[leaf_of_row[row]] += 1
    for leaf in range(len(out)):
        span, total = slice(ends[leaf - 1] if leaf else 0, ends[leaf]), 0.0
        for each in scratch[1, span]:
            total += each
        out[leaf] = weighted_quantile(
            scratch[0, span], scratch[1, span], level * total, scratch[2, :256]
        )
