"""The flat form that every tree method produces."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from stumpwork.engine.arrays import Array, Floats, Ints
from stumpwork.engine.binning import Bins, count_columns

LEAF = -1
MAX_UNSHARED_CLASSES = 32
MISSING_RIGHT, CATEGORICAL = 1, 2
_DTYPES = ("int64", "int32", "uint32", "uint32", "uint8", "float32", "float64", "uint16")


class Trees(NamedTuple):
    """Trees laid end to end. Indices count from the start of their own tree.

    At a split, `child` is the left child and the right one follows it. A number goes left when
    its bin is at most `cut`. At a categorical split, `cut` is an index into `categories`,
    where a count is followed by the ascending codes that go the other way than missing values.
    At a leaf, `child` is a row of `values`. With many classes, all trees share their values, and so
    every tree's begin at zero.
    """

    starts: Ints  # (n_trees + 1, 3): where each tree's nodes, values and categories begin
    column: Array  # int32, or LEAF
    child: Array  # uint32
    cut: Array  # uint32
    flags: Array  # uint8
    cover: Array  # float32: the node's share of the training weight
    values: Floats  # (n_values, n_outputs)
    categories: Array  # uint16

    @property
    def n_trees(self) -> int:
        return len(self.starts) - 1

    @property
    def share_values(self) -> bool:
        return bool(self.starts[1, 1] == 0) if self.n_trees else False

    def between(self, first: int, last: int) -> Trees:
        """The trees from `first` up to but not including `last`."""
        starts = self.starts[first : last + 1]
        if self.share_values:
            starts = starts.copy()
            starts[-1, 1] = len(self.values)
        nodes, values, categories = map(slice, starts[0], starts[-1], strict=True)
        return Trees(
            starts - starts[0],
            self.column[nodes],
            self.child[nodes],
            self.cut[nodes],
            self.flags[nodes],
            self.cover[nodes],
            self.values[values],
            self.categories[categories],
        )

    def tree(self, index: int) -> Trees:
        return self.between(index, index + 1)


def count_leaves(tree: Trees) -> int:
    return (len(tree.column) + 1) // 2


def concatenate(pieces: Sequence[Trees]) -> Trees:
    values = pieces[0].values
    if values.shape[1] > MAX_UNSHARED_CLASSES and values.min() >= 0:  # class shares or votes
        return _concatenate_sharing_values(pieces)
    return _concatenate_arrays(pieces)


def _concatenate_sharing_values(pieces: Sequence[Trees]) -> Trees:
    """Leaves with many classes are large, and mostly alike. Keep each once, in order of use."""
    index_of: dict[bytes, int] = {}
    renumbered = []
    for piece in pieces:
        leaves = np.flatnonzero(piece.column == LEAF)
        rows = (
            np.repeat(piece.starts[:-1, 1], np.diff(piece.starts[:, 0]))[leaves]
            + piece.child[leaves]
        )
        new_row = np.zeros(len(piece.values), np.uint32)
        for row in dict.fromkeys(rows.tolist()):
            new_row[row] = index_of.setdefault(piece.values[row].tobytes(), len(index_of))
        child = piece.child.copy()
        child[leaves] = new_row[rows]
        starts = piece.starts * np.array([1, 0, 1], np.int64)
        renumbered.append(piece._replace(starts=starts, child=child, values=piece.values[:0]))
    trees = _concatenate_arrays(renumbered)
    trees.starts[-1, 1] = len(index_of)
    return trees._replace(
        values=np.frombuffer(bytearray().join(index_of)).reshape(len(index_of), -1)
    )


def _concatenate_arrays(pieces: Sequence[Trees]) -> Trees:
    starts, *arrays = zip(*pieces, strict=True)
    sizes = np.concatenate([starts[0][:1], *(each[1:] - each[:-1] for each in starts)])
    return Trees(sizes.cumsum(axis=0), *map(np.concatenate, arrays))


def with_values(tree: Trees, values: Floats, value_of_leaf: Array | None = None) -> Trees:
    """Give a newly grown tree its values: a row per leaf, unless leaves share rows."""
    if value_of_leaf is not None:
        leaves = np.flatnonzero(tree.column == LEAF)
        tree.child[leaves] = value_of_leaf[tree.child[leaves]]
    tree.starts[1, 1] = len(values)
    return tree._replace(values=values)


def narrowed(trees: Trees) -> Trees:
    """For storing: indices in the fewest bytes that hold them, which saves a third of a forest."""
    child, cut = (each.astype(np.min_scalar_type(each.max())) for each in (trees.child, trees.cut))
    column = trees.column.astype(np.min_scalar_type(-2 - int(trees.column.max())))
    return trees._replace(column=column, child=child, cut=cut)


def widened(trees: Trees) -> Trees:
    """Undo `narrowed`. Raises ValueError if an array's type cannot be cast safely."""
    require(
        all(map(np.can_cast, (each.dtype for each in trees), _DTYPES, strict=True)), "array types"
    )
    return Trees(*map(np.asarray, trees, _DTYPES, strict=True))


def check(trees: Trees, bins: Bins) -> None:
    """Raise ValueError unless every path ends at a leaf, and every split is one its column has."""
    dimensions = (2, 1, 1, 1, 1, 1, 2, 1)
    require(tuple(array.dtype.name for array in trees) == _DTYPES, "array types")
    require(tuple(array.ndim for array in trees) == dimensions, "array shapes")
    n_nodes = len(trees.column)
    require(all(len(array) == n_nodes for array in trees[1:6]), "array lengths")
    require(trees.starts.shape[1] == 3 and trees.n_trees > 0, "tree starts")
    sizes = np.diff(trees.starts, axis=0)
    ends = [n_nodes, len(trees.values), len(trees.categories)]
    require(not trees.starts[0].any() and trees.starts[-1].tolist() == ends, "tree starts")
    if trees.share_values:
        require(not trees.starts[:-1, 1].any(), "tree starts")
        sizes[:, 1] = len(trees.values)
    require(trees.starts.min() >= 0 and (sizes >= [1, 1, 0]).all(), "tree sizes")

    tree = np.repeat(np.arange(trees.n_trees), sizes[:, 0])
    position = np.arange(n_nodes) - trees.starts[tree, 0]
    follows = (trees.child > position) & (trees.child < sizes[tree, 0] - 1)
    has_value = trees.child < sizes[tree, 1]
    require(((trees.column >= LEAF) & (trees.column < count_columns(bins))).all(), "columns")
    require(np.where(trees.column == LEAF, has_value, follows).all(), "children")
    require(np.isfinite(trees.values).all(), "values")

    splits = np.flatnonzero(trees.column != LEAF)
    column, flags = trees.column[splits], trees.flags[splits]
    require(np.array_equal(flags >> 1, bins.categorical[column]), "flags")
    is_listed = bins.categorical[column]
    require((is_listed | (trees.cut[splits] < np.diff(bins.offsets)[column])).all(), "cuts")
    _check_categories(trees, bins, splits[is_listed], tree[splits[is_listed]])


def _check_categories(trees: Trees, bins: Bins, splits: Ints, tree: Ints) -> None:
    """Each of these splits must list, in ascending order, categories that its column has."""
    at, end = trees.starts[tree, 2] + trees.cut[splits], trees.starts[tree + 1, 2]
    require((at < end).all(), "category lists")
    count = trees.categories[at].astype(np.int64)
    require(((count > 0) & (at + count < end)).all(), "category lists")
    first, last = at + 1, at + count
    n_bins = np.diff(bins.offsets)[trees.column[splits]]
    require(((trees.categories[first] > 0) & (trees.categories[last] < n_bins)).all(), "categories")
    falls = np.flatnonzero(trees.categories[1:] <= trees.categories[:-1])
    require(np.array_equal(falls.searchsorted(first), falls.searchsorted(last)), "categories")


def require(holds: object, what: str) -> None:
    if not holds:
        raise ValueError(f"it has invalid {what}")
