"""The compiled loop that grows one tree.

Nodes are split depth first, or best first when the number of leaves is limited. A large node keeps
a histogram of every column, so that only its smaller child need be summed.
"""

from typing import NamedTuple

import numpy as np

from stumpwork.engine.arrays import Array, Ints, Rows
from stumpwork.engine.binning import Binned, bin_slice, count_columns
from stumpwork.engine.category_penalty import category_penalty
from stumpwork.engine.column_selection import find_best_split, next_random
from stumpwork.engine.compiling import glue, kernel, step
from stumpwork.engine.criteria import (
    GINI,
    MAX_UNPENALIZED_CATEGORIES,
    NOT_RANDOM,
    SQUARED_ERROR,
    NodeStats,
)
from stumpwork.engine.histogram import Batch, gather, sum_channels
from stumpwork.engine.histogram_building import build_histogram
from stumpwork.engine.partitioning import assign_leaves, assign_root_rows, partition_rows
from stumpwork.engine.sample import RowStats
from stumpwork.engine.split_finding import NO_SPLIT, Split
from stumpwork.engine.split_predicate import route_codes
from stumpwork.engine.trees import CATEGORICAL, LEAF, MISSING_RIGHT
from stumpwork.engine.workspace import NO_HISTOGRAM, GrowingTree, Workspace, row_slice

UNLIMITED = 2**31 - 1
CATEGORIES_FULL = -1
_MIN_ROWS_FOR_THREADS = 400


class TreeParams(NamedTuple):
    """A tree's hyperparameters. A limit that is not set is UNLIMITED."""

    criterion: int
    max_depth: int
    max_leaf_nodes: int
    min_samples_leaf: int
    max_features: int
    # Ties go to the first column tried. Below the root that is always a random one.
    shuffle_root: bool
    random_cuts: bool = False  # try one cut of each column, as in extremely randomised trees


@kernel
def grow_nodes(
    binned: Binned,
    stats: RowStats,
    rows: Rows,
    root_is_built: bool,
    growth: TreeParams,
    space: Workspace,
) -> tuple[int, int]:
    """Grow a tree on `rows`, writing space.tree and space.leaf_sums.

    If root_is_built, space.histograms[0] already holds the root's. Returns the numbers of nodes and
    of category entries used, or CATEGORIES_FULL and the number of entries needed.
    """
    tree, nodes = space.tree, space.tree.nodes
    n_shards, team = tree.row_ranges.shape[1], tree.team * (len(rows) > _MIN_ROWS_FOR_THREADS)
    assign_root_rows(n_shards, team, rows, tree)
    _init_node(tree, 0, 0, 1.0)
    for index in range(len(space.in_use)):
        space.in_use[index] = False
    if len(space.histograms):
        nodes[0]["histogram"] = _acquire_histogram(space.in_use)
        if not root_is_built:
            _build_node_histogram(binned, stats, 0, space.histograms[0, :0], space)

    n_nodes, n_evaluated, n_splittable, n_leaves, n_categories = 1, 0, 0, 0, 0
    while n_evaluated < n_nodes or n_splittable:
        if n_evaluated < n_nodes:
            node = n_evaluated
            n_evaluated += 1
            # The next leaf's sums serve as scratch, and are right if this is that leaf.
            split = _evaluate_node(binned, stats, node, space.leaf_sums[n_leaves], growth, space)
            if split.column >= 0:
                needed = n_categories + 1 + split.cut
                if binned.bins.categorical[split.column] and needed > len(tree.categories):
                    return CATEGORIES_FULL, needed
                n_categories += _store_split(binned, node, split, n_categories, space)
                space.splittable[n_splittable] = node
                n_splittable += 1
                continue
        else:
            node = _next_to_split(nodes, space.splittable[:n_splittable], growth)
            n_splittable -= 1
            leaves_left = growth.max_leaf_nodes - (n_leaves + n_splittable + 1)
            if leaves_left > 0:
                nodes[node]["child"] = n_nodes
                n_nodes += 2
                is_last = leaves_left == 1 or nodes[node]["depth"] + 1 >= growth.max_depth
                if is_last and nodes[node]["histogram"] != NO_HISTOGRAM:
                    _split_into_leaves(binned, node, n_leaves, space)
                    n_evaluated += 2
                    n_leaves += 2
                else:
                    is_large = nodes[node]["n_rows"] > _MIN_ROWS_FOR_THREADS
                    partition_rows(n_shards, team * is_large, binned, node, tree)
                    _init_children(tree, node)
                    _build_child_histograms(binned, stats, node, growth, space)
                continue
            _sum_node(binned, stats, node, space.leaf_sums[n_leaves], space)
        _make_leaf(node, n_leaves, space)
        nodes[node]["is_terminal"] = True
        n_leaves += 1
    assign_leaves(n_shards, team, binned, n_nodes, tree)
    return n_nodes, n_categories


@step
def _init_node(tree: GrowingTree, node: int, depth: int, weight: float) -> None:
    record = tree.nodes[node]
    record["depth"], record["weight"], record["n_rows"] = depth, weight, 0
    record["histogram"], record["is_terminal"] = NO_HISTOGRAM, False
    for shard in range(tree.row_ranges.shape[1]):
        record["n_rows"] += tree.row_ranges[node, shard, 1] - tree.row_ranges[node, shard, 0]


@step
def _init_children(tree: GrowingTree, node: int) -> None:
    record = tree.nodes[node]
    depth, left_weight = record["depth"] + 1, record["left_weight"]
    _init_node(tree, record["child"], depth, left_weight)
    _init_node(tree, record["child"] + 1, depth, record["weight"] - left_weight)


@step
def _make_leaf(node: int, leaf: int, space: Workspace) -> None:
    record = space.tree.nodes[node]
    record["column"], record["child"], record["cut"], record["flags"] = LEAF, leaf, 0, 0
    _release_histogram(node, space)


@step
def _sum_node(binned: Binned, stats: RowStats, node: int, totals: Ints, space: Workspace) -> Batch:
    """Write the node's sums by channel to `totals`.

    A node without a histogram is summed from its rows, and the batch returned holds those.
    """
    tree = space.tree
    for channel in range(len(totals)):
        totals[channel] = 0
    index = tree.nodes[node]["histogram"]
    if index != NO_HISTOGRAM:
        for bin_idx in range(binned.bins.offsets[1]):
            for channel in range(len(totals)):
                totals[channel] += space.histograms[index, bin_idx, channel]
        return space.batch
    batch = _node_batch(node, tree, space.batch)
    gather(stats, batch)
    sum_channels(totals, batch)
    return batch


@step
def _node_batch(node: int, tree: GrowingTree, buffers: Batch) -> Batch:
    """The node's rows from every shard, as a batch that is yet to be gathered."""
    rows, labels, hessians, gradients, counts_rows = buffers
    n_shards, n_rows = tree.row_ranges.shape[1], 0
    if n_shards == 1:
        return Batch(tree.rows[row_slice(tree, node, 0)], labels, hessians, gradients, counts_rows)
    for shard in range(n_shards):
        for row in tree.rows[row_slice(tree, node, shard)]:
            rows[n_rows] = row
            n_rows += 1
    return Batch(rows[:n_rows], labels, hessians, gradients, counts_rows)


@glue
def _evaluate_node(
    binned: Binned, stats: RowStats, node: int, totals: Ints, growth: TreeParams, space: Workspace
) -> Split:
    """Write the node's `totals` and weight, and return its best split, or NO_SPLIT for a leaf."""
    record = space.tree.nodes[node]
    batch = _sum_node(binned, stats, node, totals, space)
    weight = n_channels = 0
    if growth.criterion == SQUARED_ERROR:
        weight, n_channels = totals[0], 2
    else:
        for channel in range(len(totals) - batch.counts_rows):
            space.channels[n_channels] = channel
            n_channels += totals[channel] != 0
            weight += totals[channel]
    record["weight"] = weight
    is_final = record["n_rows"] < 2 * growth.min_samples_leaf or record["depth"] >= growth.max_depth
    if is_final or n_channels < 2 or (len(stats.gradients) and _is_pure(stats, node, space.tree)):
        return NO_SPLIT

    penalty = 0.0
    has_many_categories = binned.bins.max_categories > MAX_UNPENALIZED_CATEGORIES
    if has_many_categories and growth.criterion in (GINI, SQUARED_ERROR):
        penalty = category_penalty(stats, totals, weight, node, space.tree)
    node_stats = NodeStats(
        totals,
        space.channels[:n_channels],
        weight,
        record["n_rows"],
        growth.criterion,
        growth.min_samples_leaf,
        stats.regularization,
        penalty,
        next_random(space.split.random_state) if growth.random_cuts else NOT_RANDOM,
    )
    index = record["histogram"]
    histogram = space.leaf_sums[:0] if index == NO_HISTOGRAM else space.histograms[index]
    shuffle = node > 0 or growth.shuffle_root
    return find_best_split(
        binned, histogram, batch, node_stats, growth.max_features, shuffle, space.split
    )


@step
def _is_pure(stats: RowStats, node: int, tree: GrowingTree) -> bool:
    """Whether all of a regression node's targets are equal."""
    if not len(stats.target):
        return False
    value = np.nan
    for shard in range(tree.row_ranges.shape[1]):
        for row in tree.rows[row_slice(tree, node, shard)]:
            if stats.target[row] != value and value == value:
                return False
            value = stats.target[row]
    return True


@step
def _store_split(
    binned: Binned, node: int, split: Split, n_categories: int, space: Workspace
) -> int:
    """Write a split into its node, and return the number of category entries that it took."""
    record, categories = space.tree.nodes[node], space.tree.categories
    record["column"], record["cut"], record["gain"] = split.column, split.cut, split.gain
    record["left_weight"], record["flags"] = split.left_weight, MISSING_RIGHT * split.missing_right
    if not binned.bins.categorical[split.column]:
        return 0
    record["flags"] |= CATEGORICAL
    record["cut"] = n_categories
    categories[n_categories] = split.cut
    for i in range(split.cut):
        categories[n_categories + 1 + i] = space.split.scratch.categories[0, i]
    return 1 + split.cut


@step
def _next_to_split(nodes: Array, splittable: Array, growth: TreeParams) -> int:
    """Move the node to split next to the end of `splittable`, and return it."""
    last = len(splittable) - 1
    if growth.max_leaf_nodes != UNLIMITED:
        best = 0
        for i in range(1, len(splittable)):
            if nodes[splittable[i]]["gain"] > nodes[splittable[best]]["gain"] * (1 + 1e-9):
                best = i
        splittable[best], splittable[last] = splittable[last], splittable[best]
    return int(splittable[last])


@step
def _split_into_leaves(binned: Binned, node: int, left_leaf: int, space: Workspace) -> None:
    """Make both children leaves. Their sums come from the histogram, so no rows are moved."""
    tree, record = space.tree, space.tree.nodes[node]
    sums = space.histograms[record["histogram"]][bin_slice(binned.bins, record["column"])]
    goes_right = tree.goes_right[0, : len(sums)]
    leaf_sums = space.leaf_sums[left_leaf : left_leaf + 2]
    for bin_idx in range(len(sums)):
        goes_right[bin_idx] = bin_idx
    route_codes(goes_right, record["cut"], record["flags"], tree.categories, tree.category_table[0])
    for cell in range(leaf_sums.size):
        leaf_sums.flat[cell] = 0
    for bin_idx in range(len(sums)):
        for channel in range(sums.shape[1]):
            leaf_sums[goes_right[bin_idx], channel] += sums[bin_idx, channel]
    record["is_terminal"] = True
    _release_histogram(node, space)
    _init_children(tree, node)
    _make_leaf(record["child"], left_leaf, space)
    _make_leaf(record["child"] + 1, left_leaf + 1, space)


@glue
def _build_child_histograms(
    binned: Binned, stats: RowStats, node: int, growth: TreeParams, space: Workspace
) -> None:
    """Build the smaller child's histogram, and subtract it from the parent's for the larger.

    Children get none if they are too small for it to pay, or if none is free.
    """
    nodes = space.tree.nodes
    parent = nodes[node]["histogram"]
    if parent == NO_HISTOGRAM:
        return
    smaller = np.int64(nodes[node]["child"])
    larger = smaller + 1
    if nodes[smaller]["n_rows"] > nodes[larger]["n_rows"]:
        smaller, larger = larger, smaller
    n_tried = min(growth.max_features, count_columns(binned.bins))
    is_worthwhile = nodes[larger]["n_rows"] * n_tried >= space.histograms[parent].size // 2
    acquired = _acquire_histogram(space.in_use) if is_worthwhile else NO_HISTOGRAM
    if acquired == NO_HISTOGRAM:
        _release_histogram(node, space)
        return
    nodes[smaller]["histogram"], nodes[larger]["histogram"] = acquired, parent
    _build_node_histogram(binned, stats, int(smaller), space.histograms[parent], space)


@step
def _build_node_histogram(
    binned: Binned, stats: RowStats, node: int, parent: Ints, space: Workspace
) -> None:
    tree = space.tree
    histogram = space.histograms[tree.nodes[node]["histogram"]]
    build_histogram(
        histogram, parent, binned, stats, tree.rows, tree.row_ranges[node], space.builder
    )


@step
def _acquire_histogram(in_use: Array) -> int:
    for index in range(len(in_use)):
        if not in_use[index]:
            in_use[index] = True
            return index
    return NO_HISTOGRAM


@step
def _release_histogram(node: int, space: Workspace) -> None:
    if space.tree.nodes[node]["histogram"] != NO_HISTOGRAM:
        space.in_use[space.tree.nodes[node]["histogram"]] = False
