"""The compiled loop that grows one tree.

Nodes are split depth first, or best first when the number of leaves is limited. A large node keeps
a histogram of every column, so that only its smaller child need be summed.
"""

from typing import NamedTuple

import numpy as np

from stumpwork.engine.arrays import Array, Ints, Rows
from stumpwork.engine.binning import Binned, slots_of
from stumpwork.engine.category_penalty import gain_per_category
from stumpwork.engine.compiling import glue, kernel, step
from stumpwork.engine.criteria import FEW_CATEGORIES, GINI, NO_LUCK, SQUARED_ERROR, Node
from stumpwork.engine.histogram import Batch, gather, sum_channels
from stumpwork.engine.histogram_building import fill_node
from stumpwork.engine.nodes import NO_HISTOGRAM, Layout, Space
from stumpwork.engine.partitioning import deal_rows, label_rows, partition
from stumpwork.engine.sample import Sample
from stumpwork.engine.split_finding import Split
from stumpwork.engine.split_predicate import to_sides
from stumpwork.engine.splitting import best_split, next_random
from stumpwork.engine.trees import CATEGORICAL, LEAF, MISSING_RIGHT

UNLIMITED = 2**31 - 1
OUT_OF_ROOM = -1
_ROWS_FOR_THREADS = 2_000


class Growth(NamedTuple):
    """The rules that a tree grows by."""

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
    binned: Binned, sample: Sample, rows: Rows, root_is_filled: bool, growth: Growth, space: Space
) -> tuple[int, int]:
    """Return how many nodes and category entries were used, or OUT_OF_ROOM and the need."""
    layout, nodes = space.layout, space.layout.nodes
    n_parts, threaded = len(layout.sides), len(rows) > _ROWS_FOR_THREADS
    deal_rows(n_parts, threaded, rows, layout)
    _start_node(layout, 0, 0, 1.0)
    for index in range(len(space.in_use)):
        space.in_use[index] = False
    if len(space.histograms):
        nodes[0]["histogram"] = _take_histogram(space.in_use)
        if not root_is_filled:
            _fill(binned, sample, 0, space.histograms[0, :0], space)

    n_nodes, n_examined, n_waiting, n_leaves, n_categories = 1, 0, 0, 0, 0
    while n_examined < n_nodes or n_waiting:
        if n_examined < n_nodes:
            node = n_examined
            n_examined += 1
            # The next leaf's sums serve as working memory, and are right if this is that leaf.
            split = _examine(binned, sample, node, space.leaf_sums[n_leaves], growth, space)
            if split.column >= 0:
                needed = n_categories + 1 + split.cut
                if binned.bins.categorical[split.column] and needed > len(layout.categories):
                    return OUT_OF_ROOM, needed
                n_categories += _record(binned, node, split, n_categories, space)
                space.waiting[n_waiting] = node
                n_waiting += 1
                continue
        else:
            node = _next_to_split(nodes, space.waiting[:n_waiting], growth)
            n_waiting -= 1
            room = growth.max_leaf_nodes - (n_leaves + n_waiting + 1)
            if room > 0:
                nodes[node]["child"] = n_nodes
                n_nodes += 2
                is_last = room == 1 or nodes[node]["depth"] + 1 >= growth.max_depth
                if is_last and nodes[node]["histogram"] != NO_HISTOGRAM:
                    _split_into_leaves(binned, node, n_leaves, space)
                    n_examined += 2
                    n_leaves += 2
                else:
                    partition(
                        n_parts, nodes[node]["n_rows"] > _ROWS_FOR_THREADS, binned, node, layout
                    )
                    _start_children(layout, node)
                    _pass_histogram_on(binned, sample, node, growth, space)
                continue
            _sum_node(binned, sample, node, space.leaf_sums[n_leaves], space)
        _make_leaf(node, n_leaves, space)
        nodes[node]["holds_rows"] = True
        n_leaves += 1
    label_rows(n_parts, threaded, binned, n_nodes, layout)
    return n_nodes, n_categories


@step
def _start_node(layout: Layout, node: int, depth: int, weight: float) -> None:
    record = layout.nodes[node]
    record["depth"], record["weight"], record["n_rows"] = depth, weight, 0
    record["histogram"], record["holds_rows"] = NO_HISTOGRAM, False
    for part in range(len(layout.sides)):
        record["n_rows"] += layout.shares[node, part, 1] - layout.shares[node, part, 0]


@step
def _start_children(layout: Layout, node: int) -> None:
    record = layout.nodes[node]
    depth, left_weight = record["depth"] + 1, record["left_weight"]
    _start_node(layout, record["child"], depth, left_weight)
    _start_node(layout, record["child"] + 1, depth, record["weight"] - left_weight)


@step
def _make_leaf(node: int, leaf: int, space: Space) -> None:
    record = space.layout.nodes[node]
    record["column"], record["child"], record["cut"], record["flags"] = LEAF, leaf, 0, 0
    _release_histogram(node, space)


@step
def _sum_node(binned: Binned, sample: Sample, node: int, totals: Ints, space: Space) -> Batch:
    """Write its totals by channel. Without a histogram, that takes a batch of its rows."""
    layout = space.layout
    for each in range(len(totals)):
        totals[each] = 0
    kept = layout.nodes[node]["histogram"]
    if kept != NO_HISTOGRAM:
        for slot in range(binned.bins.offsets[1]):
            for each in range(len(totals)):
                totals[each] += space.histograms[kept, slot, each]
        return space.batch
    batch = _batch_of(node, layout, space.batch)
    gather(sample, batch)
    sum_channels(totals, batch)
    return batch


@step
def _batch_of(node: int, layout: Layout, idle: Batch) -> Batch:
    spare, channel, amount, moment, counting = idle
    shares, n_rows = layout.shares[node], 0
    if len(shares) == 1:
        return Batch(layout.rows[shares[0, 0] : shares[0, 1]], channel, amount, moment, counting)
    for part in range(len(shares)):
        for row in layout.rows[shares[part, 0] : shares[part, 1]]:
            spare[n_rows] = row
            n_rows += 1
    return Batch(spare[:n_rows], channel, amount, moment, counting)


@glue
def _examine(
    binned: Binned, sample: Sample, node: int, totals: Ints, growth: Growth, space: Space
) -> Split:
    """Find the node's best split, if it is impure and large enough to have one."""
    record = space.layout.nodes[node]
    batch = _sum_node(binned, sample, node, totals, space)
    weight = n_channels = 0
    if growth.criterion == SQUARED_ERROR:
        weight, n_channels = totals[0], 2
    else:
        for channel in range(len(totals) - batch.counting):
            space.channels[n_channels] = channel
            n_channels += totals[channel] != 0
            weight += totals[channel]
    record["weight"] = weight
    is_final = record["n_rows"] < 2 * growth.min_samples_leaf or record["depth"] >= growth.max_depth
    if is_final or n_channels < 2 or (len(sample.moment) and _is_pure(sample, node, space.layout)):
        return Split(-1, 0.0, 0, False, 0)

    by_chance = 0.0
    if binned.bins.most_categories > FEW_CATEGORIES and growth.criterion in (GINI, SQUARED_ERROR):
        by_chance = gain_per_category(sample, totals, weight, node, space.layout)
    summary = Node(
        totals,
        space.channels[:n_channels],
        weight,
        record["n_rows"],
        growth.criterion,
        growth.min_samples_leaf,
        sample.regularization,
        by_chance,
        next_random(space.split.random_state) if growth.random_cuts else NO_LUCK,
    )
    kept = record["histogram"]
    histogram = space.leaf_sums[:0] if kept == NO_HISTOGRAM else space.histograms[kept]
    shuffle = node > 0 or growth.shuffle_root
    return best_split(binned, histogram, batch, summary, growth.max_features, shuffle, space.split)


@step
def _is_pure(sample: Sample, node: int, layout: Layout) -> bool:
    if not len(sample.target):
        return False
    value = np.nan
    for part in range(len(layout.sides)):
        for row in layout.rows[layout.shares[node, part, 0] : layout.shares[node, part, 1]]:
            if sample.target[row] != value and value == value:
                return False
            value = sample.target[row]
    return True


@step
def _record(binned: Binned, node: int, split: Split, n_categories: int, space: Space) -> int:
    """Write a split into its node, and return the number of category entries that it took."""
    record, categories = space.layout.nodes[node], space.layout.categories
    record["column"], record["cut"], record["gain"] = split.column, split.cut, split.gain
    record["left_weight"], record["flags"] = split.left_weight, MISSING_RIGHT * split.missing_right
    if not binned.bins.categorical[split.column]:
        return 0
    record["flags"] |= CATEGORICAL
    record["cut"] = n_categories
    categories[n_categories] = split.cut
    for i in range(split.cut):
        categories[n_categories + 1 + i] = space.split.scratch.listed[0, i]
    return 1 + split.cut


@step
def _next_to_split(nodes: Array, waiting: Array, growth: Growth) -> int:
    """Move the node to split next to the end of `waiting`, and return it."""
    last = len(waiting) - 1
    if growth.max_leaf_nodes != UNLIMITED:
        best = 0
        for i in range(1, len(waiting)):
            if nodes[waiting[i]]["gain"] > nodes[waiting[best]]["gain"] * (1 + 1e-9):
                best = i
        waiting[best], waiting[last] = waiting[last], waiting[best]
    return int(waiting[last])


@step
def _split_into_leaves(binned: Binned, node: int, left_leaf: int, space: Space) -> None:
    """Their sums come from the histogram, so the rows need no partition."""
    layout, record = space.layout, space.layout.nodes[node]
    sums = space.histograms[record["histogram"]][slots_of(binned.bins, record["column"])]
    sides, leaf_sums = layout.sides[0, : len(sums)], space.leaf_sums[left_leaf : left_leaf + 2]
    for slot in range(len(sums)):
        sides[slot] = slot
    to_sides(sides, record["cut"], record["flags"], layout.categories, layout.marks[0])
    for cell in range(leaf_sums.size):
        leaf_sums.flat[cell] = 0
    for slot in range(len(sums)):
        for channel in range(sums.shape[1]):
            leaf_sums[sides[slot], channel] += sums[slot, channel]
    record["holds_rows"] = True
    _release_histogram(node, space)
    _start_children(layout, node)
    _make_leaf(record["child"], left_leaf, space)
    _make_leaf(record["child"] + 1, left_leaf + 1, space)


@glue
def _pass_histogram_on(
    binned: Binned, sample: Sample, node: int, growth: Growth, space: Space
) -> None:
    """Sum the smaller child, and leave the parent's histogram less that to the larger."""
    nodes = space.layout.nodes
    kept = nodes[node]["histogram"]
    if kept == NO_HISTOGRAM:
        return
    smaller = np.int64(nodes[node]["child"])
    larger = smaller + 1
    if nodes[smaller]["n_rows"] > nodes[larger]["n_rows"]:
        smaller, larger = larger, smaller
    n_tried = min(growth.max_features, len(binned.bins.high))
    pays = nodes[larger]["n_rows"] * n_tried >= space.histograms[kept].size // 2
    taken = _take_histogram(space.in_use) if pays else NO_HISTOGRAM
    if taken == NO_HISTOGRAM:
        _release_histogram(node, space)
        return
    nodes[smaller]["histogram"], nodes[larger]["histogram"] = taken, kept
    _fill(binned, sample, int(smaller), space.histograms[kept], space)


@step
def _fill(binned: Binned, sample: Sample, node: int, parent: Ints, space: Space) -> None:
    layout = space.layout
    histogram = space.histograms[layout.nodes[node]["histogram"]]
    fill_node(histogram, parent, binned, sample, layout.rows, layout.shares[node], space.filling)


@step
def _take_histogram(in_use: Array) -> int:
    for index in range(len(in_use)):
        if not in_use[index]:
            in_use[index] = True
            return index
    return NO_HISTOGRAM


@step
def _release_histogram(node: int, space: Space) -> None:
    if space.layout.nodes[node]["histogram"] != NO_HISTOGRAM:
        space.in_use[space.layout.nodes[node]["histogram"]] = False
