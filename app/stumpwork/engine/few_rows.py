"""Screen columns in a node of few rows, which most nodes of a deep tree are.

Their cost is in loops whose length the processor cannot guess. Here every loop runs once a row.
"""

import numpy as np

from stumpwork.engine.arrays import Array, Floats
from stumpwork.engine.binning import MISSING_BIN, Binned
from stumpwork.engine.compiling import routine, step
from stumpwork.engine.criteria import Node, contrast
from stumpwork.engine.histogram import Batch
from stumpwork.engine.intrinsics import COUNTED, count_below
from stumpwork.engine.split_finding import Scratch

MOST_ROWS = COUNTED
ROW_BITS = 6
_ABOVE_ALL = 2**15 - 1
_MOST_ROWS_FOR_A_CEILING = 8


@routine
def screen_few_rows(
    binned: Binned, columns: Array, batch: Batch, node: Node, gains: Floats, scratch: Scratch
) -> None:
    """Write the gain of each column of numbers: -inf if it has no cut, or comes too late."""
    n_rows, keys, ranked = node.n_rows, scratch.order, scratch.listed
    weights, others = scratch.work[0], scratch.work[1]
    for i in range(n_rows):
        weights[i] = batch.amount[i]
        others[i] = (
            batch.moment[i]
            if len(batch.moment)
            else weights[i] * (batch.channel[i] == node.channels[1])
        )
    clear_keys(scratch)
    ceiling, best = _ceiling(n_rows, len(batch.moment) > 0, node, scratch), 0.0
    for column in columns:
        if best > ceiling:
            gains[column] = -np.inf
        elif not binned.bins.categorical[column]:
            codes, gain = binned.codes[column], -np.inf
            # With missing values, a second pass wraps them round from first to last.
            for wrap in range(2):
                for i in range(n_rows):
                    keys[i] = np.uint8(codes[batch.rows[i]] - wrap) << ROW_BITS | i
                gain = max(gain, _best_gain(n_rows, node, scratch))
                if ranked[0] >> ROW_BITS != MISSING_BIN:
                    break
            gains[column], best = gain, max(best, gain)


@step
def _ceiling(n_rows: int, is_regression: bool, node: Node, scratch: Scratch) -> float:
    """A shade under what no split can beat. The smallest nodes often reach that at once."""
    weights, others = scratch.work[0], scratch.work[1]
    if not is_regression:
        highest = float(node.totals[node.channels[0]]) * node.totals[node.channels[1]] / node.weight
    elif n_rows <= _MOST_ROWS_FOR_A_CEILING:  # as if the target were a column
        for i in range(n_rows):
            rank = 0
            for other in range(n_rows):
                rank += float(others[other]) * weights[i] < float(others[i]) * weights[other]
            scratch.order[i] = rank << ROW_BITS | i
        highest = _best_gain(n_rows, node, scratch)
    else:
        highest = np.inf
    return highest * (1 - 1e-12) if highest > 0 else np.inf


@step
def clear_keys(scratch: Scratch) -> None:
    """Once for a node, before `rank_keys`."""
    for i in range(MOST_ROWS):
        scratch.order[i] = _ABOVE_ALL


@step
def rank_keys(n_rows: int, scratch: Scratch) -> None:
    """Sort distinct keys from scratch.order into scratch.listed."""
    keys, places = scratch.order, scratch.keys[0]
    for i in range(n_rows):
        places[i] = count_below(keys, keys[i])
    for i in range(n_rows):
        scratch.listed[places[i]] = keys[i]


@step
def _best_gain(n_rows: int, node: Node, scratch: Scratch) -> float:
    ranked, weights, others = scratch.listed, scratch.work[0], scratch.work[1]
    rank_keys(n_rows, scratch)
    total, best = node.totals[node.channels[1]], -np.inf
    weight = other = 0
    for place in range(n_rows - 1):
        row = np.uint64(ranked[place] & (MOST_ROWS - 1))
        weight, other = weight + weights[row], other + others[row]
        on_left, on_right = float(weight), float(node.weight - weight)
        gain = contrast(float(other), float(total - other), on_left, on_right) / (
            on_left * on_right
        )
        is_cut = (ranked[place] ^ ranked[place + 1]) >= MOST_ROWS
        best = gain if is_cut & (gain > best) else best
    return best / node.weight
