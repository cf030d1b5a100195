"""Set up the memory that trees grow in, and turn what grew into flat arrays."""

from typing import NamedTuple

import numpy as np

from stumpwork.engine.arrays import Ints, Rows
from stumpwork.engine.binning import Binned
from stumpwork.engine.chunks import usable_threads
from stumpwork.engine.compiling import Repeated
from stumpwork.engine.growing import OUT_OF_ROOM, Growth, grow_nodes
from stumpwork.engine.histogram import empty_batch, pack
from stumpwork.engine.histogram_building import Filling, RootHistogram
from stumpwork.engine.nodes import NODE, Layout, Space
from stumpwork.engine.sample import Sample
from stumpwork.engine.split_predicate import empty_marks
from stumpwork.engine.splitting import split_space
from stumpwork.engine.trees import Trees

_HISTOGRAM_BYTES = 256 * 2**20
_MAX_HISTOGRAMS = 256
_COLUMNS_PER_TRIED = 10
_CELLS_PER_THREAD = 20_000
_NO_VALUES = np.empty((0, 0))


class Grown(NamedTuple):
    """The arrays are overwritten by the next tree."""

    tree: Trees  # with numbered leaves but no values
    leaf_of_row: Rows  # by row number; only set for the rows that it grew on
    leaf_sums: Ints  # the sample's sums, shape (n_leaves, n_channels)


class Grower:
    """Grows trees on one table, reusing its memory from tree to tree."""

    def __init__(
        self,
        binned: Binned,
        n_classes: int,
        growth: Growth,
        threads: int = 1,
        sample_counts_rows: bool = False,
    ) -> None:
        self._binned, self._growth, self._n_classes = binned, growth, n_classes
        self._root: RootHistogram | None = None
        self._grow_nodes = Repeated(grow_nodes)
        n_columns, n_rows = len(binned.bins.high), binned.codes.shape[1]
        n_parts = usable_threads(min(threads, n_rows * n_columns // _CELLS_PER_THREAD))
        counting = growth.min_samples_leaf > 1 and not sample_counts_rows
        shape = int(binned.bins.offsets[-1]), (n_classes or 2) + counting
        max_leaves = min(n_rows, growth.max_leaf_nodes, 2 ** min(growth.max_depth, 31))
        # Subtracting a sibling needs every column, which pays unless very few are tried.
        n_histograms = 0
        if _COLUMNS_PER_TRIED * growth.max_features >= n_columns:
            affordable = _HISTOGRAM_BYTES // (8 * shape[0] * shape[1])
            n_histograms = min(max_leaves, affordable, _MAX_HISTOGRAMS)
        split = split_space(binned, shape[1], n_parts)
        layout = Layout(
            nodes=np.empty(2 * max_leaves, NODE),
            # Ample, since a tree that runs out is grown again. Unused pages cost nothing.
            categories=np.empty(
                1024 + max_leaves * min(binned.bins.most_categories, 16), np.uint16
            ),
            rows=np.empty(n_rows, np.uint32),
            shares=np.empty((2 * max_leaves, n_parts, 2), np.int64),
            spare=np.empty(n_rows, np.uint32),
            sides=split.scratch.codes,
            marks=empty_marks(n_parts),
            leaf_of_row=np.empty(n_rows, np.uint32),
        )
        packed = pack(binned, n_rows if n_histograms else 0, not n_classes, counting, n_parts)
        self._columns = split.columns.copy()
        self._space = Space(
            layout=layout,
            waiting=np.empty(max_leaves, np.int64),
            batch=empty_batch((n_rows,), not n_classes, counting),
            histograms=np.empty((n_histograms, *shape), np.int64),
            in_use=np.empty(n_histograms, np.bool_),
            channels=np.arange(shape[1], dtype=np.uint16),
            leaf_sums=np.empty((max_leaves + 1, shape[1]), np.int64),
            filling=Filling(packed, np.empty((n_parts * bool(n_histograms), *shape), np.int64)),
            split=split,
        )

    def grow(self, sample: Sample, rows: Rows, seed: int, criterion: int | None = None) -> Grown:
        """A criterion for classes may be swapped for another, from this tree on."""
        if criterion is not None and criterion != self._growth.criterion:
            self._growth = self._growth._replace(criterion=criterion)
        rows = np.ascontiguousarray(rows, np.uint32)
        while True:
            space = self._space
            space.split.columns[:] = self._columns
            space.split.random_state[0] = seed
            root_is_filled = self._reuse_root(sample, len(rows))
            n_nodes, n_categories = self._grow_nodes.call(
                self._binned, sample, rows, root_is_filled, self._growth, space
            )
            if n_nodes != OUT_OF_ROOM:
                sums = space.leaf_sums[: (n_nodes + 1) // 2, : self._n_classes or 2]
                return Grown(self._freeze(n_nodes, n_categories), space.layout.leaf_of_row, sums)
            roomier = space.layout._replace(categories=np.empty(8 * n_categories, np.uint16))
            self._space = space._replace(layout=roomier)

    def _reuse_root(self, sample: Sample, n_rows: int) -> bool:
        space = self._space
        if not (self._n_classes and len(space.histograms) and n_rows == len(space.layout.rows)):
            return False
        self._root = self._root or RootHistogram(self._binned, space.filling)
        self._root.write(sample, space.histograms[0])
        return True

    def _freeze(self, n_nodes: int, n_categories: int) -> Trees:
        nodes = self._space.layout.nodes[:n_nodes]
        weight = nodes["weight"]
        return Trees(
            np.array([[0, 0, 0], [n_nodes, 0, n_categories]]),
            nodes["column"].copy(),
            nodes["child"].copy(),
            nodes["cut"].copy(),
            nodes["flags"].copy(),
            (weight / weight[0]).astype(np.float32),
            _NO_VALUES,
            self._space.layout.categories[:n_categories].copy(),
        )
