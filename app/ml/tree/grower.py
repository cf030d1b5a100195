"""Set up the memory that trees grow in, and turn what grew into flat arrays."""

import numba
import numpy as np

from app.ml.arrays import Rows
from app.ml.tree.binning import Binned
from app.ml.tree.growing import NODE, OUT_OF_ROOM, Growth, Space, grow_nodes
from app.ml.tree.histogram import empty_batch
from app.ml.tree.root import RootHistogram
from app.ml.tree.sample import Sample
from app.ml.tree.splitting import split_space
from app.ml.tree.trees import Trees

_HISTOGRAM_BYTES = 256 * 2**20
_MAX_HISTOGRAMS = 64


class Grower:
    """Grows trees on one table, reusing its memory from tree to tree."""

    def __init__(self, binned: Binned, n_classes: int, growth: Growth, threads: int = 1) -> None:
        self._binned = binned
        self._growth = growth
        self._n_classes = n_classes
        self._threads = min(threads, numba.config.NUMBA_NUM_THREADS)  # type: ignore[attr-defined]
        numba.set_num_threads(self._threads)
        self._root: RootHistogram | None = None

        n_columns, n_rows = binned.codes.shape
        counting = growth.min_samples_leaf > 1
        n_channels = (n_classes or 2) + counting
        n_slots = int(binned.offsets[-1])
        max_leaves = min(n_rows, growth.max_leaf_nodes, 2 ** min(growth.max_depth, 31))
        # Subtracting a sibling needs every column, so it only pays when every column is tried.
        n_histograms = 0
        if growth.max_features >= n_columns:
            affordable = _HISTOGRAM_BYTES // (8 * n_slots * n_channels)
            n_histograms = min(max_leaves, affordable, _MAX_HISTOGRAMS)
        split = split_space(binned, n_channels)
        self._space = Space(
            nodes=np.empty(2 * max_leaves, NODE),
            waiting=np.empty(max_leaves, np.int64),
            rows=np.empty(n_rows, np.uint32),
            batch=empty_batch(n_rows, not n_classes, counting, self._threads),
            histograms=np.empty((n_histograms, n_slots, n_channels), np.int64),
            in_use=np.empty(n_histograms, np.bool_),
            totals=np.empty((1, n_channels), np.int64),
            channels=np.empty(n_channels, np.uint16),
            goes_right=np.empty(len(split.sums), np.uint8),
            categories=np.empty(1024, np.uint16),
            leaf_of_row=np.empty(n_rows, np.uint32),
            split=split,
        )

    def grow(self, sample: Sample, rows: Rows, seed: int) -> tuple[Trees, Rows]:
        """Return a tree with numbered leaves but no values, and the leaf of each of `rows`.

        The leaves are indexed by row number, and are overwritten by the next call.
        """
        while True:
            space = self._space
            space.rows[: len(rows)] = rows
            space.in_use[:] = False
            space.split.columns[:] = np.arange(len(space.split.columns))
            space.split.random_state[0] = seed
            root_is_filled = self._reuse_root(sample, len(rows))
            n_nodes, n_categories = grow_nodes(
                self._binned, sample, len(rows), root_is_filled, self._growth, space
            )
            if n_nodes != OUT_OF_ROOM:
                return self._freeze(n_nodes, n_categories), space.leaf_of_row
            self._space = space._replace(categories=np.empty(8 * n_categories, np.uint16))

    def _reuse_root(self, sample: Sample, n_rows: int) -> bool:
        space = self._space
        if not (self._n_classes and len(space.histograms) and n_rows == len(space.rows)):
            return False
        if self._root is None:
            n_channels = space.histograms.shape[2]
            counting = space.batch.counting
            self._root = RootHistogram(self._binned, n_channels, counting, self._threads)
        self._root.write(sample, space.histograms[0])
        return True

    def _freeze(self, n_nodes: int, n_categories: int) -> Trees:
        nodes = self._space.nodes[:n_nodes]
        return Trees(
            starts=np.array([[0, 0, 0], [n_nodes, 0, n_categories]]),
            column=nodes["column"].copy(),
            child=nodes["child"].copy(),
            threshold=nodes["threshold"].copy(),
            flags=nodes["flags"].copy(),
            cover=(nodes["weight"] / nodes["weight"][0]).astype(np.float32),
            values=np.empty((0, 0)),
            categories=self._space.categories[:n_categories].copy(),
        )
