"""Send rows to their nodes, each part its own share."""

import numpy as np

from stumpwork.engine.arrays import Rows
from stumpwork.engine.binning import Binned, read_codes
from stumpwork.engine.compiling import in_parts, routine, step
from stumpwork.engine.nodes import Layout
from stumpwork.engine.split_predicate import to_sides
from stumpwork.engine.trees import LEAF


@routine
def _deal_part(part: int, n_parts: int, rows: Rows, layout: Layout) -> None:
    """Give the root its rows."""
    start, end = len(rows) * part // n_parts, len(rows) * (part + 1) // n_parts
    layout.shares[0, part, 0], layout.shares[0, part, 1] = start, end
    _copy(rows[start:end], layout.rows[start:end])


@routine
def _partition_part(part: int, n_parts: int, binned: Binned, node: int, layout: Layout) -> None:
    """Move the left child's rows to the front, keeping their order."""
    start, end = layout.shares[node, part, 0], layout.shares[node, part, 1]
    rows, spare = layout.rows[start:end], layout.spare[start:end]
    sides = layout.sides[part]
    _find_sides(binned, node, rows, part, layout)
    n_left = n_right = np.uint64(0)
    for i in range(len(rows)):
        row, right = rows[i], np.uint64(sides[i])
        # Writing to both sides costs less than a branch that cannot be predicted.
        rows[n_left] = row
        spare[n_right] = row
        n_right += right
        n_left += np.uint64(1) - right
    _copy(spare[:n_right], rows[n_left:])
    left, middle = layout.nodes[node]["child"], start + np.int64(n_left)
    layout.shares[left, part, 0], layout.shares[left, part, 1] = start, middle
    layout.shares[left + 1, part, 0], layout.shares[left + 1, part, 1] = middle, end


@routine
def _label_part(part: int, n_parts: int, binned: Binned, n_nodes: int, layout: Layout) -> None:
    """Note each row's leaf, once the tree is grown."""
    for node in range(n_nodes):
        record = layout.nodes[node]
        if not record["holds_rows"]:
            continue
        rows = layout.rows[layout.shares[node, part, 0] : layout.shares[node, part, 1]]
        if record["column"] == LEAF:
            leaf = record["child"]
            for row in rows:
                layout.leaf_of_row[row] = leaf
        else:
            left_leaf = layout.nodes[record["child"]]["child"]
            sides = layout.sides[part]
            _find_sides(binned, node, rows, part, layout)
            for i in range(len(rows)):
                layout.leaf_of_row[rows[i]] = left_leaf + sides[i]


@step
def _find_sides(binned: Binned, node: int, rows: Rows, part: int, layout: Layout) -> None:
    record, sides = layout.nodes[node], layout.sides[part, : len(rows)]
    read_codes(binned, record["column"], rows, sides)
    to_sides(sides, record["cut"], record["flags"], layout.categories, layout.marks[part])


@step
def _copy(source: Rows, target: Rows) -> None:
    for i in range(len(source)):
        target[i] = source[i]


deal_rows = in_parts(_deal_part)
partition = in_parts(_partition_part)
label_rows = in_parts(_label_part)
