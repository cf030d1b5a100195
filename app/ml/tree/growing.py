"""The compiled loop that grows one tree.

Each node owns a range of one array of row numbers, which is partitioned in place as it splits.
Nodes are split depth first, or best first when the number of leaves is limited.
"""

from typing import Any, NamedTuple

import numpy as np

from app.ml.arrays import Array, Ints, Rows
from app.ml.tree.binning import Binned
from app.ml.tree.compiling import kernel, step
from app.ml.tree.criteria import Node
from app.ml.tree.histogram import Batch, fill, gather, sum_channels
from app.ml.tree.partitioning import partition, route_bins
from app.ml.tree.sample import Sample
from app.ml.tree.splitting import Split, SplitSpace, best_split
from app.ml.tree.trees import CATEGORICAL, LEAF, MISSING_RIGHT

UNLIMITED = 2**31 - 1
_NO_HISTOGRAM = -1
OUT_OF_ROOM = -1

NODE = np.dtype(
    [
        ("threshold", "f8"),
        ("gain", "f8"),
        ("weight", "f8"),
        ("left_weight", "f8"),
        ("start", "i8"),
        ("end", "i8"),
        ("column", "i4"),
        ("child", "u4"),
        ("last_left_bin", "i4"),
        ("depth", "i4"),
        ("histogram", "i2"),
        ("flags", "u1"),
    ],
    align=True,
)


class Growth(NamedTuple):
    """The rules that a tree grows by."""

    criterion: int
    max_depth: int
    max_leaf_nodes: int
    min_samples_leaf: int
    max_features: int
    # Ties go to the first column tried. Below the root that is always a random one.
    shuffle_root: bool


class Space(NamedTuple):
    nodes: Array
    waiting: Array  # nodes with a split that is yet to be made
    rows: Rows
    batch: Batch
    histograms: Ints
    in_use: Array
    totals: Ints
    channels: Array
    goes_right: Array
    categories: Array
    leaf_of_row: Rows
    split: SplitSpace


@kernel
def grow_nodes(
    binned: Binned,
    sample: Sample,
    n_rows: int,
    root_is_filled: bool,
    growth: Growth,
    space: Space,
) -> tuple[int, int]:
    """Return how many nodes and category entries were used, or OUT_OF_ROOM and the need."""
    nodes = space.nodes
    _start_node(nodes, 0, 0, n_rows, 0, 1.0)
    if len(space.histograms):
        nodes[0]["histogram"] = _take_histogram(space.in_use)
        if not root_is_filled:
            _fill_node(binned, sample, 0, space)

    n_nodes, n_examined, n_waiting, n_leaves, n_categories = 1, 0, 0, 0, 0
    while n_examined < n_nodes or n_waiting:
        if n_examined < n_nodes:
            node = n_examined
            n_examined += 1
            split = _examine(binned, sample, node, growth, space)
            if split.column >= 0:
                needed = n_categories + 1 + split.n_listed
                if needed > len(space.categories):
                    return OUT_OF_ROOM, needed
                n_categories += _record(binned, node, split, n_categories, space)
                space.waiting[n_waiting] = node
                n_waiting += 1
                continue
        else:
            node = _next_to_split(nodes, space.waiting[:n_waiting], growth)
            n_waiting -= 1
            if n_leaves + n_waiting + 1 < growth.max_leaf_nodes:
                last_level = nodes[node]["depth"] + 1 >= growth.max_depth
                _make_children(binned, node, n_nodes, n_leaves, last_level, space)
                n_nodes += 2
                if last_level:
                    n_examined += 2
                    n_leaves += 2
                else:
                    _pass_histogram_on(binned, sample, node, space)
                continue
        _make_leaf(node, n_leaves, space)
        for row in space.rows[_range(space.nodes[node])]:
            space.leaf_of_row[row] = n_leaves
        n_leaves += 1
    return n_nodes, n_categories


@step
def _start_node(nodes: Array, node: int, start: int, end: int, depth: int, weight: float) -> None:
    nodes[node]["start"] = start
    nodes[node]["end"] = end
    nodes[node]["depth"] = depth
    nodes[node]["weight"] = weight
    nodes[node]["histogram"] = _NO_HISTOGRAM


@step
def _range(record: Any) -> slice:
    return slice(record["start"], record["end"])


@step
def _size(record: Any) -> Any:
    return record["end"] - record["start"]


@step
def _make_leaf(node: int, leaf: int, space: Space) -> None:
    space.nodes[node]["column"] = LEAF
    space.nodes[node]["child"] = leaf
    space.nodes[node]["threshold"] = 0.0
    space.nodes[node]["flags"] = 0
    _release_histogram(node, space)


@step
def _examine(binned: Binned, sample: Sample, node: int, growth: Growth, space: Space) -> Split:
    """Find the node's best split, if it is impure and large enough to have one."""
    rows = space.rows[_range(space.nodes[node])]
    if len(rows) < 2 * growth.min_samples_leaf or _is_pure(sample, rows):
        return Split(-1, 0.0, 0, False, 0, 0)

    totals = space.totals[0]
    for channel in range(len(totals)):
        totals[channel] = 0
    kept = space.nodes[node]["histogram"]
    if kept == _NO_HISTOGRAM:
        histogram = space.totals[:0]
        batch = gather(sample, rows, space.batch)
        sum_channels(totals, batch, len(totals) - batch.counting)
    else:
        histogram = space.histograms[kept]
        batch = space.batch
        for slot in range(binned.offsets[1]):
            for channel in range(len(totals)):
                totals[channel] += histogram[slot, channel]

    weight = n_channels = 0
    for channel in range(len(totals) - batch.counting):
        space.channels[n_channels] = channel
        n_channels += totals[channel] != 0 or len(sample.moment) > 0
        weight += totals[channel]
    space.nodes[node]["weight"] = weight
    summary = Node(
        totals,
        space.channels[:n_channels],
        weight,
        len(rows),
        growth.criterion,
        growth.min_samples_leaf,
    )
    shuffle = node > 0 or growth.shuffle_root
    return best_split(binned, histogram, batch, summary, growth.max_features, shuffle, space.split)


@step
def _is_pure(sample: Sample, rows: Rows) -> bool:
    for row in rows:  # noqa: SIM110 (a generator would allocate)
        if sample.target[row] != sample.target[rows[0]]:
            return False
    return True


@step
def _record(binned: Binned, node: int, split: Split, n_categories: int, space: Space) -> int:
    """Write a split into its node, and return the number of category entries that it took."""
    record = space.nodes[node]
    record["column"] = split.column
    record["gain"] = split.gain
    record["left_weight"] = split.left_weight
    record["flags"] = MISSING_RIGHT * split.missing_right
    if not binned.categorical[split.column]:
        record["last_left_bin"] = split.last_left_bin
        record["threshold"] = binned.upper[binned.offsets[split.column] + split.last_left_bin]
        return 0
    record["flags"] |= CATEGORICAL
    record["threshold"] = n_categories
    space.categories[n_categories] = split.n_listed
    for i in range(split.n_listed):
        space.categories[n_categories + 1 + i] = space.split.listed[i]
    return 1 + split.n_listed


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
def _make_children(
    binned: Binned, node: int, left: int, n_leaves: int, last_level: bool, space: Space
) -> None:
    record = space.nodes[node]
    rows = space.rows[_range(space.nodes[node])]
    codes = binned.codes[record["column"]]
    goes_right = space.goes_right
    route_bins(binned, record, space.categories, goes_right)
    middle = record["start"]
    if last_level:
        # Leaves need no rows of their own, so the partition is skipped.
        for row in rows:
            space.leaf_of_row[row] = n_leaves + goes_right[codes[row]]
    else:
        middle += partition(rows, codes, goes_right, space.batch)
    record["child"] = left
    depth, right_weight = record["depth"] + 1, record["weight"] - record["left_weight"]
    _start_node(space.nodes, left, record["start"], middle, depth, record["left_weight"])
    _start_node(space.nodes, left + 1, middle, record["end"], depth, right_weight)
    if last_level:
        _release_histogram(node, space)
        _make_leaf(left, n_leaves, space)
        _make_leaf(left + 1, n_leaves + 1, space)


@step
def _pass_histogram_on(binned: Binned, sample: Sample, node: int, space: Space) -> None:
    """Sum the smaller child, and leave the parent's histogram less that to the larger."""
    kept = space.nodes[node]["histogram"]
    if kept == _NO_HISTOGRAM:
        return
    smaller = np.int64(space.nodes[node]["child"])
    larger = smaller + 1
    if _size(space.nodes[smaller]) > _size(space.nodes[larger]):
        smaller, larger = larger, smaller
    parent = space.histograms[kept]
    pays = _size(space.nodes[larger]) * len(binned.codes) >= parent.size // 2
    taken = _take_histogram(space.in_use) if pays else _NO_HISTOGRAM
    if taken == _NO_HISTOGRAM:
        _release_histogram(node, space)
        return
    space.nodes[smaller]["histogram"] = taken
    space.nodes[larger]["histogram"] = kept
    _fill_node(binned, sample, int(smaller), space)
    sibling = space.histograms[taken]
    for cell in range(parent.size):
        parent.flat[cell] -= sibling.flat[cell]


@step
def _fill_node(binned: Binned, sample: Sample, node: int, space: Space) -> None:
    histogram = space.histograms[space.nodes[node]["histogram"]]
    for cell in range(histogram.size):
        histogram.flat[cell] = 0
    fill(histogram, binned, gather(sample, space.rows[_range(space.nodes[node])], space.batch))


@step
def _take_histogram(in_use: Array) -> int:
    for index in range(len(in_use)):
        if not in_use[index]:
            in_use[index] = True
            return index
    return _NO_HISTOGRAM


@step
def _release_histogram(node: int, space: Space) -> None:
    if space.nodes[node]["histogram"] != _NO_HISTOGRAM:
        space.in_use[space.nodes[node]["histogram"]] = False
