"""Work out what a grown tree's leaves predict, from the rows that reached them."""

from functools import lru_cache

import numpy as np

from stumpwork.engine.arithmetic import weighted_quantile
from stumpwork.engine.arrays import Array, Floats, Ints, Rows
from stumpwork.engine.compiling import kernel
from stumpwork.engine.sample import Targets
from stumpwork.engine.trees import MOST_UNSHARED_CLASSES, Trees, with_values


def class_weights(
    leaf_of_row: Rows, n_leaves: int, rows: Rows, targets: Targets, weight: Floats
) -> Floats:
    """The weight of each class in each leaf, shape (n_leaves, n_classes)."""
    sums = np.zeros((n_leaves, targets.n_classes))
    _sum_by_leaf(leaf_of_row, rows, targets.channel, weight, sums)
    return sums


def means(leaf_of_row: Rows, n_leaves: int, rows: Rows, targets: Targets, weight: Floats) -> Floats:
    """The weighted mean in each leaf, shape (n_leaves, 1). Equal targets give just that value."""
    # Where leaves are few, rows take turns between copies of their sums, and so need not queue.
    anchors, sums = np.full(n_leaves, np.nan), np.zeros((n_leaves, 4 if n_leaves < 128 else 1, 2))
    _sum_offsets(leaf_of_row, rows, targets.values, weight, anchors, sums)
    offsets, weights = np.einsum("ijk->ki", sums)
    mean: Floats = anchors + offsets / weights
    return mean[:, None]


def votes(sums: Ints) -> Floats:
    """A 1 for each leaf's heaviest class. A tie, to within rounding, goes to the first."""
    values = np.zeros(sums.shape)
    _vote(np.ascontiguousarray(sums), values)
    return values


@kernel
def _vote(sums: Ints, values: Floats) -> None:
    for leaf in range(len(sums)):
        heaviest = voted = 0
        for weight in sums[leaf]:
            heaviest = max(heaviest, weight)
        while sums[leaf, voted] < heaviest * (1 - 1e-10):
            voted += 1
        values[leaf, voted] = 1


def with_shares(tree: Trees, shares: Floats) -> tuple[Trees, Rows]:
    """Give leaves their class shares. Pure leaves, which are most, share one row per class.

    Returns the tree and the row of values that each leaf got.
    """
    n_leaves, n_classes = shares.shape
    heaviest = shares.argmax(axis=1)
    mixed = np.flatnonzero(shares[np.arange(n_leaves), heaviest] != 1)
    if n_classes > MOST_UNSHARED_CLASSES and not len(mixed):
        classes = heaviest.astype(np.uint32)
        return with_values(tree, _pure_leaves(n_classes), classes), classes
    is_used = np.bincount(heaviest, minlength=n_classes) > 0
    value_of_leaf = (is_used.cumsum() - 1).astype(np.uint32)[heaviest]
    pure = np.zeros((is_used.sum(), n_classes))
    pure[np.arange(len(pure)), is_used] = 1
    value_of_leaf[mixed] = len(pure) + np.arange(len(mixed))
    return with_values(tree, np.vstack([pure, shares[mixed]]), value_of_leaf), value_of_leaf


@lru_cache(maxsize=1)
def _pure_leaves(n_classes: int) -> Floats:
    """One table for all the trees of a run, and never written to."""
    return np.eye(n_classes)


@kernel
def _sum_by_leaf(
    leaf_of_row: Rows, rows: Rows, channel: Array, weight: Floats, sums: Floats
) -> None:
    for row in rows:
        sums[leaf_of_row[row], channel[row]] += weight[row]


@kernel
def _sum_offsets(
    leaf_of_row: Rows, rows: Rows, target: Floats, weight: Floats, anchors: Floats, sums: Floats
) -> None:
    """Sum each leaf's distances from one of its own targets, and its weights."""
    n_unset = len(anchors)
    for row in rows:
        n_unset -= np.isnan(anchors[leaf_of_row[row]])
        anchors[leaf_of_row[row]] = target[row]
        if not n_unset:
            break
    last_copy = np.uint32(sums.shape[1] - 1)
    for row in rows:
        leaf = leaf_of_row[row]
        offset, of_leaf = weight[row] * (target[row] - anchors[leaf]), sums[leaf, row & last_copy]
        of_leaf[0], of_leaf[1] = of_leaf[0] + offset, of_leaf[1] + weight[row]


def quantiles(
    leaf_of_row: Rows, n_leaves: int, rows: Rows, values: Floats, weight: Floats, level: float
) -> Floats:
    """The weighted quantile of the values in each leaf."""
    found, spare = np.empty(n_leaves), np.empty((3, len(rows)))
    _find_quantiles(
        leaf_of_row, rows, values, weight, level, np.zeros(n_leaves + 1, np.int64), spare, found
    )
    return found


@kernel
def _find_quantiles(
    leaf_of_row: Rows,
    rows: Rows,
    values: Floats,
    weight: Floats,
    level: float,
    ends: Ints,
    spare: Floats,
    found: Floats,
) -> None:
    for row in rows:
        ends[leaf_of_row[row] + 1] += 1
    for leaf in range(len(found)):
        ends[leaf + 1] += ends[leaf]
    for row in rows:
        at = np.uint64(ends[leaf_of_row[row]])
        spare[0, at], spare[1, at] = values[row], weight[row]
        ends[leaf_of_row[row]] += 1
    for leaf in range(len(found)):
        part, total = slice(ends[leaf - 1] if leaf else 0, ends[leaf]), 0.0
        for each in spare[1, part]:
            total += each
        found[leaf] = weighted_quantile(
            spare[0, part], spare[1, part], level * total, spare[2, :256]
        )
