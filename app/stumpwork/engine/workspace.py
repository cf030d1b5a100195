"""The memory that a tree grows in, allocated once by `Grower`."""

from typing import NamedTuple

import numpy as np

from stumpwork.engine.arrays import Array, Ints, Mask, Rows
from stumpwork.engine.column_selection import SplitWorkspace
from stumpwork.engine.compiling import step
from stumpwork.engine.histogram import Batch
from stumpwork.engine.histogram_building import HistogramWorkspace

NO_HISTOGRAM = -1

NODE_DTYPE = np.dtype(
    [
        # column, child, cut and flags are as in `Trees`, but a leaf's child is its number.
        ("gain", "f8"),
        ("weight", "f8"),
        ("left_weight", "f8"),
        ("n_rows", "i8"),
        ("column", "i4"),
        ("child", "u4"),
        ("cut", "u4"),
        ("depth", "i4"),
        ("histogram", "i2"),  # an index into Workspace.histograms, or NO_HISTOGRAM
        ("flags", "u1"),
        # It is a leaf, or a split into two leaves whose rows were never partitioned.
        ("is_terminal", "?"),
    ],
    align=True,
)


class GrowingTree(NamedTuple):
    """The nodes so far, and which rows are in each.

    Each shard owns a fixed range of `rows`, and partitions it in place. So a node's rows are one
    range from every shard.
    """

    nodes: Array  # NODE_DTYPE, (max_nodes,)
    categories: Array  # as in `Trees`
    rows: Rows
    row_ranges: Ints  # (max_nodes, n_shards, 2): starts and ends in `rows`
    row_buffer: Rows  # scratch
    goes_right: Rows  # scratch, (n_shards, at least n_rows and any column's bins)
    category_table: Array  # scratch, one for each shard
    leaf_of_row: Rows  # written once the tree is grown
    team: int


class Workspace(NamedTuple):
    tree: GrowingTree
    splittable: Ints  # (max_leaves,): nodes whose split is found but not yet made
    batch: Batch  # the rows of a node that has no histogram
    histograms: Ints  # (n_histograms, n_bins, n_channels): a pool, which may be empty
    in_use: Mask  # (n_histograms,)
    channels: Array  # scratch for NodeStats.channels
    leaf_sums: Ints  # (max_leaves + 1, n_channels)
    builder: HistogramWorkspace
    split: SplitWorkspace


@step
def row_slice(tree: GrowingTree, node: int, shard: int) -> slice:
    """Where a shard's rows of a node are in tree.rows."""
    return slice(tree.row_ranges[node, shard, 0], tree.row_ranges[node, shard, 1])
