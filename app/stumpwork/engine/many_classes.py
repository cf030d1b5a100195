"""Screen columns by the Gini index of many classes, row by row.

A histogram costs bins times classes to scan. A row changes one class's weight, and so the sum of
their squares, in one step.
"""

import numpy as np

from stumpwork.engine.arrays import Array, Floats, Ints, Rows
from stumpwork.engine.binning import MAX_VALUE_BINS, MISSING_BIN, Binned, read_codes
from stumpwork.engine.compiling import routine, step
from stumpwork.engine.criteria import Node
from stumpwork.engine.few_rows import MOST_ROWS as MOST_RANKED
from stumpwork.engine.few_rows import ROW_BITS, clear_keys, rank_keys
from stumpwork.engine.histogram import Batch
from stumpwork.engine.split_finding import Scratch

MOST_ROWS = 4_096
# These gains are differences, so a smaller share of the weight may be mostly rounding.
_SMALLEST_GAIN = 1e-7


@routine
def screen_many_classes(
    binned: Binned, columns: Array, batch: Batch, node: Node, gains: Floats, scratch: Scratch
) -> None:
    """Write the gain of each column of numbers, where it can be told."""
    codes, ranked = scratch.codes[: node.n_rows], scratch.listed[: node.n_rows]
    clear_keys(scratch)
    before = 0.0
    for channel in node.channels:
        before += float(node.totals[channel]) ** 2 / node.weight
    for column in columns:
        if binned.bins.categorical[column]:
            continue
        read_codes(binned, column, batch.rows, codes)
        best = -np.inf
        # With missing values, a second pass wraps them round from first to last.
        for _ in range(2):
            _sort_rows(codes, ranked, scratch)
            best = max(best, _best_purity(codes, ranked, batch, node, scratch))
            if codes[ranked[0]] != MISSING_BIN:
                break
            for i in range(len(codes)):
                codes[i] = np.uint8(codes[i] - 1)
        gain = (best - before) / 2
        gains[column] = gain if gain > _SMALLEST_GAIN * node.weight or best < 0 else np.nan


@step
def _sort_rows(codes: Rows, ranked: Array, scratch: Scratch) -> None:
    if len(codes) <= MOST_RANKED:
        for i in range(len(codes)):
            scratch.order[i] = codes[i] << ROW_BITS | i
        rank_keys(len(codes), scratch)
        for i in range(len(codes)):
            ranked[i] &= MOST_RANKED - 1
        return
    places, n_before = scratch.work[0], 0
    for code in range(MAX_VALUE_BINS + 1):
        places[code] = 0
    for code in codes:
        places[code] += 1
    for code in range(MAX_VALUE_BINS + 1):
        places[code], n_before = n_before, n_before + places[code]
    for i in range(len(codes)):
        ranked[np.uint64(places[codes[i]])] = i
        places[codes[i]] += 1


@step
def _best_purity(codes: Rows, ranked: Array, batch: Batch, node: Node, scratch: Scratch) -> float:
    """Each side is summed from its own end, since taking rows away would lose digits."""
    of_left, of_right = scratch.purities[0], scratch.purities[1]
    _purities(ranked, batch, node, scratch.work[0], of_left)
    _purities(ranked[::-1], batch, node, scratch.work[0], of_right)
    best, last = -np.inf, len(ranked) - 2
    for place in range(last + 1):
        purity = of_left[place] + of_right[np.uint64(last - place)]
        is_cut = codes[ranked[place]] != codes[ranked[place + 1]]
        best = max(best, purity if is_cut else -np.inf)
    return best


@step
def _purities(ranked: Array, batch: Batch, node: Node, by_class: Ints, purities: Floats) -> None:
    """After each row: the sum of the classes' squared weights, over the weight."""
    for channel in node.channels:
        by_class[channel] = 0
    weight = squares = 0.0
    for place in range(len(ranked)):
        amount, channel = batch.amount[ranked[place]], batch.channel[ranked[place]]
        squares += float(amount) * (2 * by_class[channel] + amount)
        by_class[channel] += amount
        weight += amount
        purities[place] = squares / weight
