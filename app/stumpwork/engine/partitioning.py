"""Keep each node's rows together in `GrowingTree.rows`. Each shard moves only its own."""

import numpy as np

from stumpwork.engine.arrays import Rows
from stumpwork.engine.binning import Binned, read_codes
from stumpwork.engine.chunks import shard_bounds
from stumpwork.engine.compiling import routine, step
from stumpwork.engine.split_predicate import route_codes
from stumpwork.engine.team import in_shards
from stumpwork.engine.trees import LEAF
from stumpwork.engine.workspace import GrowingTree, row_slice


@routine
def _assign_root_shard(shard: int, n_shards: int, rows: Rows, tree: GrowingTree) -> None:
    """Copy `rows` into tree.rows, and write the root's row_ranges."""
    start, end = shard_bounds(len(rows), shard, n_shards)
    tree.row_ranges[0, shard, 0], tree.row_ranges[0, shard, 1] = start, end
    _copy(rows[start:end], tree.rows[start:end])


@routine
def _partition_shard(
    shard: int, n_shards: int, binned: Binned, node: int, tree: GrowingTree
) -> None:
    """Move the left child's rows to the front, stably, and write both children's row_ranges."""
    start, end = tree.row_ranges[node, shard, 0], tree.row_ranges[node, shard, 1]
    rows, right_rows = tree.rows[start:end], tree.row_buffer[start:end]
    goes_right = tree.goes_right[shard]
    _apply_split(binned, node, rows, shard, tree)
    n_left = n_right = np.uint64(0)
    for i in range(len(rows)):
        row, right = rows[i], np.uint64(goes_right[i])
        # Writing to both sides costs less than a branch that cannot be predicted.
        rows[n_left] = row
        right_rows[n_right] = row
        n_right += right
        n_left += np.uint64(1) - right
    _copy(right_rows[:n_right], rows[n_left:])
    left, middle = tree.nodes[node]["child"], start + np.int64(n_left)
    tree.row_ranges[left, shard, 0], tree.row_ranges[left, shard, 1] = start, middle
    tree.row_ranges[left + 1, shard, 0], tree.row_ranges[left + 1, shard, 1] = middle, end


@routine
def _assign_leaves_shard(
    shard: int, n_shards: int, binned: Binned, n_nodes: int, tree: GrowingTree
) -> None:
    """Write tree.leaf_of_row, once the tree is grown."""
    for node in range(n_nodes):
        record = tree.nodes[node]
        if not record["is_terminal"]:
            continue
        rows = tree.rows[row_slice(tree, node, shard)]
        if record["column"] == LEAF:
            leaf = record["child"]
            for row in rows:
                tree.leaf_of_row[row] = leaf
        else:
            left_leaf = tree.nodes[record["child"]]["child"]
            goes_right = tree.goes_right[shard]
            _apply_split(binned, node, rows, shard, tree)
            for i in range(len(rows)):
                tree.leaf_of_row[rows[i]] = left_leaf + goes_right[i]


@step
def _apply_split(binned: Binned, node: int, rows: Rows, shard: int, tree: GrowingTree) -> None:
    """Write the side of rows[i] at the node's split to tree.goes_right[shard, i]."""
    record, goes_right = tree.nodes[node], tree.goes_right[shard, : len(rows)]
    read_codes(binned, record["column"], rows, goes_right)
    route_codes(
        goes_right, record["cut"], record["flags"], tree.categories, tree.category_table[shard]
    )


@step
def _copy(source: Rows, target: Rows) -> None:
    for i in range(len(source)):
        target[i] = source[i]


assign_root_rows = in_shards(_assign_root_shard)
partition_rows = in_shards(_partition_shard)
assign_leaves = in_shards(_assign_leaves_shard)
