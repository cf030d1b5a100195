"""The memory that a tree grows in."""

from typing import NamedTuple

import numpy as np

from stumpwork.engine.arrays import Array, Ints, Rows
from stumpwork.engine.histogram import Batch
from stumpwork.engine.histogram_building import Filling
from stumpwork.engine.splitting import SplitSpace

NO_HISTOGRAM = -1

NODE = np.dtype(
    [
        ("gain", "f8"),
        ("weight", "f8"),
        ("left_weight", "f8"),
        ("n_rows", "i8"),
        ("column", "i4"),
        ("child", "u4"),
        ("cut", "u4"),
        ("depth", "i4"),
        ("histogram", "i2"),
        ("flags", "u1"),
        # It is a leaf, or a split into two leaves whose rows were never partitioned.
        ("holds_rows", "?"),
    ],
    align=True,
)


class Layout(NamedTuple):
    """Where rows are. Each part has a share of `rows`, and each node a range of every share."""

    nodes: Array
    categories: Array
    rows: Rows
    shares: Ints  # (n_nodes, n_parts, 2): where each starts and ends
    spare: Rows
    sides: Rows  # working memory, a row for each part
    marks: Array  # likewise
    leaf_of_row: Rows


class Space(NamedTuple):
    layout: Layout
    waiting: Array  # nodes with a split that is yet to be made
    batch: Batch
    histograms: Ints
    in_use: Array
    channels: Array
    leaf_sums: Ints  # (n_leaves + 1, n_channels)
    filling: Filling
    split: SplitSpace
