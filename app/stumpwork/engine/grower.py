"""Grow trees: allocate the workspace, run the compiled loop, and copy out the result."""

from typing import NamedTuple

import numpy as np

from stumpwork.engine.arrays import Ints, Rows
from stumpwork.engine.binning import Binned, count_columns
from stumpwork.engine.column_selection import split_workspace
from stumpwork.engine.compiling import Repeated
from stumpwork.engine.growing import CATEGORIES_FULL, TreeParams, grow_nodes
from stumpwork.engine.histogram import empty_batch, pack
from stumpwork.engine.histogram_building import HistogramWorkspace, RootHistogram
from stumpwork.engine.sample import RowStats
from stumpwork.engine.split_predicate import empty_category_table
from stumpwork.engine.team import own_team, usable_threads
from stumpwork.engine.trees import Trees
from stumpwork.engine.workspace import NODE_DTYPE, GrowingTree, Workspace

_HISTOGRAM_BYTES = 256 * 2**20
_MAX_HISTOGRAMS = 256
_MAX_COLUMNS_PER_TRIED = 10
_CELLS_PER_THREAD = 20_000
_NO_VALUES = np.empty((0, 0))


class Grown(NamedTuple):
    """A grown tree. leaf_of_row and leaf_sums are overwritten by the next one."""

    tree: Trees  # with numbered leaves but no values
    leaf_of_row: Rows  # by row number; only set for the rows that it grew on
    leaf_sums: Ints  # (n_leaves, n_channels): the sums over each leaf's rows


class Grower:
    """Grows trees on one table, reusing its memory. Only the thread that made it may use it.

    n_classes is 0 for regression and gradient boosting. sample_counts_rows promises that every
    `RowStats` has a count_mask, which saves the histograms a channel.
    """

    def __init__(
        self,
        binned: Binned,
        n_classes: int,
        growth: TreeParams,
        threads: int = 1,
        sample_counts_rows: bool = False,
    ) -> None:
        self._binned, self._growth, self._n_classes = binned, growth, n_classes
        self._root: RootHistogram | None = None
        self._grow_nodes = Repeated(grow_nodes)
        n_columns, n_rows = count_columns(binned.bins), binned.codes.shape[1]
        n_shards = usable_threads(min(threads, n_rows * n_columns // _CELLS_PER_THREAD))
        self._team, self._n_shards = own_team(), n_shards
        counts_rows = growth.min_samples_leaf > 1 and not sample_counts_rows
        shape = int(binned.bins.offsets[-1]), (n_classes or 2) + counts_rows
        max_leaves = min(n_rows, growth.max_leaf_nodes, 2 ** min(growth.max_depth, 31))
        # Subtracting a sibling needs every column, which pays unless very few are tried.
        n_histograms = 0
        if _MAX_COLUMNS_PER_TRIED * growth.max_features >= n_columns:
            affordable = _HISTOGRAM_BYTES // (8 * shape[0] * shape[1])
            n_histograms = min(max_leaves, affordable, _MAX_HISTOGRAMS)
        split = split_workspace(binned, shape[1], n_shards, self._team.address)
        tree = GrowingTree(
            nodes=np.empty(2 * max_leaves, NODE_DTYPE),
            # Ample, since a tree that runs out is grown again. Unused pages cost nothing.
            categories=np.empty(1024 + max_leaves * min(binned.bins.max_categories, 16), np.uint16),
            rows=np.empty(n_rows, np.uint32),
            row_ranges=np.empty((2 * max_leaves, n_shards, 2), np.int64),
            row_buffer=np.empty(n_rows, np.uint32),
            goes_right=split.scratch.codes,
            category_table=empty_category_table(n_shards),
            leaf_of_row=np.empty(n_rows, np.uint32),
            team=self._team.address,
        )
        packed = pack(binned, n_rows if n_histograms else 0, not n_classes, counts_rows, n_shards)
        self._columns = split.columns.copy()
        self._node_fields = [tree.nodes[n] for n in ("column", "child", "cut", "flags", "weight")]
        self._space = Workspace(
            tree=tree,
            splittable=np.empty(max_leaves, np.int64),
            batch=empty_batch((n_rows,), not n_classes, counts_rows),
            histograms=np.empty((n_histograms, *shape), np.int64),
            in_use=np.empty(n_histograms, np.bool_),
            channels=np.arange(shape[1], dtype=np.uint16),
            leaf_sums=np.empty((max_leaves + 1, shape[1]), np.int64),
            builder=HistogramWorkspace(
                packed, np.empty((n_shards * bool(n_histograms), *shape), np.int64), tree.team
            ),
            split=split,
        )

    def grow(self, stats: RowStats, rows: Rows, seed: int, criterion: int | None = None) -> Grown:
        """Grow a tree on `rows`. One class criterion may replace another, from this tree on."""
        if criterion is not None and criterion != self._growth.criterion:
            self._growth = self._growth._replace(criterion=criterion)
        rows = np.ascontiguousarray(rows, np.uint32)
        self._team.wake(self._n_shards)
        while True:
            space = self._space
            space.split.columns[:] = self._columns
            space.split.random_state[0] = seed
            root_is_built = self._update_root(stats, len(rows))
            n_nodes, n_categories = self._grow_nodes.call(
                self._binned, stats, rows, root_is_built, self._growth, space
            )
            if n_nodes != CATEGORIES_FULL:
                sums = space.leaf_sums[: (n_nodes + 1) // 2, : self._n_classes or 2]
                return Grown(self._to_trees(n_nodes, n_categories), space.tree.leaf_of_row, sums)
            larger = space.tree._replace(categories=np.empty(8 * n_categories, np.uint16))
            self._space = space._replace(tree=larger)

    def _update_root(self, stats: RowStats, n_rows: int) -> bool:
        """For classes and all the rows, write the root's histogram. Return whether it did."""
        space = self._space
        if not (self._n_classes and len(space.histograms) and n_rows == len(space.tree.rows)):
            return False
        self._root = self._root or RootHistogram(self._binned, space.builder)
        self._root.write(stats, space.histograms[0])
        return True

    def _to_trees(self, n_nodes: int, n_categories: int) -> Trees:
        column, child, cut, flags, weight = self._node_fields
        return Trees(
            np.array([[0, 0, 0], [n_nodes, 0, n_categories]]),
            column[:n_nodes].copy(),
            child[:n_nodes].copy(),
            cut[:n_nodes].copy(),
            flags[:n_nodes].copy(),
            (weight[:n_nodes] / weight[0]).astype(np.float32),
            _NO_VALUES,
            self._space.tree.categories[:n_categories].copy(),
        )
