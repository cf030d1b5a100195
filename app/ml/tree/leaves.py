"""Work out what a grown tree's leaves predict, from the rows that reached them."""

import numpy as np

from app.ml.arrays import Array, Floats, Rows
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
    mean = np.zeros(n_leaves)
    leaves, target, weight = leaf_of_row[rows], targets.values[rows], weight[rows]
    mean[leaves] = target
    offsets = np.bincount(leaves, weight * (target - mean[leaves]), n_leaves)
    mean += offsets / np.bincount(leaves, weight, n_leaves)
    return mean[:, None]


def heaviest_class(sums: Floats) -> Array:
    """Each leaf's class. A tie, to within rounding, goes to the first."""
    heaviest: Array = (sums >= sums.max(axis=1, keepdims=True) * (1 - 1e-10)).argmax(axis=1)
    return heaviest


def with_shares(tree: Trees, shares: Floats) -> tuple[Trees, Rows]:
    """Give leaves their class shares. Pure leaves, which are most, share one row per class.

    Returns the tree and the row of values that each leaf got.
    """
    n_leaves, n_classes = shares.shape
    heaviest = shares.argmax(axis=1)
    pure = shares[np.arange(n_leaves), heaviest] == 1
    keys = np.where(pure, heaviest, n_classes + np.arange(n_leaves))
    _, kept, value_of_leaf = np.unique(keys, return_index=True, return_inverse=True)
    return with_values(tree, shares[kept], value_of_leaf), value_of_leaf.astype(np.uint32)


@kernel
def _sum_by_leaf(
    leaf_of_row: Rows, rows: Rows, channel: Array, weight: Floats, sums: Floats
) -> None:
    for row in rows:
        sums[leaf_of_row[row], channel[row]] += weight[row]
