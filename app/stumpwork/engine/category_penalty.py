"""What a split of many categories would gain by chance alone.

With thousands of categories, some division of them fits any noise, and would beat every real
split. Each category adds one row's variance to the gain that is expected, so that is taken off.
"""

from stumpwork.engine.arrays import Ints
from stumpwork.engine.compiling import routine
from stumpwork.engine.nodes import Layout
from stumpwork.engine.sample import Sample

_MOST_ROWS = 512


@routine
def gain_per_category(
    sample: Sample, totals: Ints, weight: int, node: int, layout: Layout
) -> float:
    """The rows' squared weighted residuals over their weight, from evenly spaced rows."""
    n_rows, purity = layout.nodes[node]["n_rows"], 0.0
    for total in totals:  # a channel of row counts is too small to matter
        purity += (total / weight) ** 2
    spacing = n_rows // _MOST_ROWS + 1
    squares, n_seen, position = 0.0, 0, 0
    for part in range(len(layout.sides)):
        rows = layout.rows[layout.shares[node, part, 0] : layout.shares[node, part, 1]]
        while position < len(rows):
            row = rows[position]
            amount = float(sample.amount[row])
            if len(sample.moment):
                squares += (sample.moment[row] - amount * (totals[1] / weight)) ** 2
            else:
                squares += amount**2 * (1 - 2 * (totals[sample.channel[row]] / weight) + purity) / 2
            position, n_seen = position + spacing, n_seen + 1
        position -= len(rows)
    return float(max(squares, 0.0) / n_seen * n_rows / weight)
