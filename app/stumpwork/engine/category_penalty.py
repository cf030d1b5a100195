"""The gain that a split of many categories is expected to get from noise alone.

With thousands of categories, some division of them fits any noise, and would beat every real split.
Each category adds one row's variance to the expected gain, so that is subtracted.
"""

from stumpwork.engine.arrays import Ints
from stumpwork.engine.compiling import routine
from stumpwork.engine.sample import RowStats
from stumpwork.engine.workspace import GrowingTree, row_slice

_MAX_SAMPLED_ROWS = 512


@routine
def category_penalty(
    stats: RowStats, totals: Ints, weight: int, node: int, tree: GrowingTree
) -> float:
    """The penalty per category: the node's squared weighted residuals, over its weight.

    totals is the node's sum by channel. The residuals are estimated from evenly spaced rows.
    """
    n_rows, purity = tree.nodes[node]["n_rows"], 0.0
    for total in totals:  # a channel of row counts is too small to matter
        purity += (total / weight) ** 2
    stride = n_rows // _MAX_SAMPLED_ROWS + 1
    squares, n_seen, position = 0.0, 0, 0
    for shard in range(tree.row_ranges.shape[1]):
        rows = tree.rows[row_slice(tree, node, shard)]
        while position < len(rows):
            row = rows[position]
            row_weight = float(stats.hessians[row])
            if len(stats.gradients):
                squares += (stats.gradients[row] - row_weight * (totals[1] / weight)) ** 2
            else:
                proportion = totals[stats.labels[row]] / weight
                squares += row_weight**2 * (1 - 2 * proportion + purity) / 2
            position, n_seen = position + stride, n_seen + 1
        position -= len(rows)
    return float(max(squares, 0.0) / n_seen * n_rows / weight)
