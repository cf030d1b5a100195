"""Work out what a grown tree's leaves predict, from the rows that reached them."""

import numpy as np

from app.ml.arrays import Array, Floats, Ints, Rows
from app.ml.tree.arithmetic import weighted_quantile
from app.ml.tree.compiling import kernel
from app.ml.tree.sample import Targets
from app.ml.tree.trees import Trees, with_values


def class_weights(
    leaf_of_row: Rows, n_leaves: int, rows: Rows, targets: Targets, weight: Floats
) -> Floats:
    """The weight of each class in each leaf, shape (n_leaves, n_classes)."""
    sums = np.zeros((n_leaves, targets.n_classes))
    _sum_by_leaf(leaf_of_row, rows, targets.channel, weight, sums)
    return sums


def means(leaf_of_row: Rows, n_leaves: int, rows: Rows, targets: Targets, weight: Floats) -> Floats:
    """The weighted mean in each leaf, shape (n_leaves, 1). Equal targets give just that value."""
    anchors, offsets, weights = np.zeros((3, n_leaves))
    _sum_offsets(leaf_of_row, rows, targets.values, weight, anchors, offsets, weights)
    mean: Floats = anchors + offsets / weights
    return mean[:, None]


def heaviest_class(sums: Array) -> Array:
    """Each leaf's class. A tie, to within rounding, goes to the first."""
    heaviest: Array = (sums >= sums.max(axis=1, keepdims=True) * (1 - 1e-10)).argmax(axis=1)
    return heaviest


def with_shares(tree: Trees, shares: Floats) -> tuple[Trees, Rows]:
    """Give leaves their class shares. Pure leaves, which are most, share one row per class.

    Returns the tree and the row of values that each leaf got.
    """
    n_leaves, n_classes = shares.shape
    heaviest = shares.argmax(axis=1)
    mixed = np.flatnonzero(shares[np.arange(n_leaves), heaviest] != 1)
    is_used = np.bincount(heaviest, minlength=n_classes) > 0
    value_of_leaf = (is_used.cumsum() - 1).astype(np.uint32)[heaviest]
    pure = np.zeros((is_used.sum(), n_classes))
    pure[np.arange(len(pure)), is_used] = 1
    value_of_leaf[mixed] = len(pure) + np.arange(len(mixed))
    return with_values(tree, np.vstack([pure, shares[mixed]]), value_of_leaf), value_of_leaf


@kernel
def _sum_by_leaf(
    leaf_of_row: Rows, rows: Rows, channel: Array, weight: Floats, sums: Floats
) -> None:
    for row in rows:
        sums[leaf_of_row[row], channel[row]] += weight[row]


@kernel
def _sum_offsets(
    leaf_of_row: Rows,
    rows: Rows,
    target: Floats,
    weight: Floats,
    anchors: Floats,
    offsets: Floats,
    weights: Floats,
) -> None:
    """Sum each leaf's distances from one of its own targets."""
    for row in rows:
        anchors[leaf_of_row[row]] = target[row]
    for row in rows:
        leaf = leaf_of_row[row]
        offsets[leaf] += weight[row] * (target[row] - anchors[leaf])
        weights[leaf] += weight[row]


def quantiles(
    leaf_of_row: Rows, n_leaves: int, rows: Rows, values: Floats, weight: Floats, level: float
) -> Floats:
    """The weighted quantile of the values in each leaf."""
    found, spare = np.empty(n_leaves), np.empty((2, len(rows)))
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
        found[leaf] = weighted_quantile(spare[0, part], spare[1, part], level * total)
