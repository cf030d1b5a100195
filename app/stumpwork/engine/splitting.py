"""Choose the column that a node splits on.

Where it pays, columns are screened first, on threads or by a shortcut for few rows. That only
rules out columns that are well below the best, so it changes no choice.
"""

from typing import NamedTuple

import numpy as np

from stumpwork.engine import few_rows, many_classes
from stumpwork.engine.arrays import Array, Floats, Ints
from stumpwork.engine.binning import Binned
from stumpwork.engine.compiling import glue, in_parts, routine, step
from stumpwork.engine.criteria import GINI, NO_LUCK, Node, bar_above, has_two_sums, lowest_bar
from stumpwork.engine.histogram import Batch, columns_of
from stumpwork.engine.split_finding import Scratch, Split, try_column

_BINS_FOR_THREADS = 2_000
_ROWS_PER_CLASS = 80
_RULED_OUT = -np.inf


class SplitSpace(NamedTuple):
    columns: Array  # the order in which columns are tried
    gains: Floats
    shortlists: Array  # a row for each part
    found: Ints  # likewise: the last split that it found in screening, less its gain
    random_state: Array
    scratch: Scratch  # with a row of each array for each part


def split_space(binned: Binned, n_channels: int, n_parts: int) -> SplitSpace:
    # With room to spare, so that no two parts write to one cache line.
    n_bins = int(np.diff(binned.bins.offsets).max()) + 64
    scratch = Scratch(
        sums=np.zeros((n_parts, n_bins, n_channels), np.int64),
        codes=np.empty((n_parts, max(binned.codes.shape[1], n_bins)), np.uint32),
        seen=np.zeros((n_parts, n_bins // 64 + 16), np.uint64),
        order=np.empty((n_parts, n_bins), np.uint16),
        keys=np.empty((n_parts, 2, n_bins), np.uint64),
        work=np.zeros((n_parts, 3, max(n_channels, n_bins, 256)), np.int64),
        purities=np.empty((n_parts, 2, many_classes.MOST_ROWS)),
        listed=np.empty((n_parts, max(n_bins, many_classes.MOST_ROWS)), np.uint16),
    )
    n_columns = len(binned.bins.high)
    return SplitSpace(
        np.arange(n_columns),
        np.empty(n_columns),
        np.empty((n_parts, n_columns + 8), np.int64),
        np.empty((n_parts, 16), np.int64),
        np.empty(1, np.uint64),
        scratch,
    )


@step
def scratch_of(space: SplitSpace, part: int) -> Scratch:
    sums, codes, seen, order, keys, work, purities, listed = space.scratch
    return Scratch(
        sums[part],
        codes[part],
        seen[part],
        order[part],
        keys[part],
        work[part],
        purities[part],
        listed[part],
    )


@glue
def best_split(
    binned: Binned,
    histogram: Ints,
    batch: Batch,
    node: Node,
    max_features: int,
    shuffle: bool,
    space: SplitSpace,
) -> Split:
    """Try max_features columns, and more if none of them can be split.

    histogram holds the node's sums for every column, or is empty: then each column that is
    tried is summed from the batch.
    """
    columns, scratch = space.columns, scratch_of(space, 0)
    n_drawn = min(max_features, len(columns))
    for position in range(n_drawn * shuffle):
        _draw_next(columns, position, space.random_state)
    n_listed = _shortlist(binned, histogram, batch, node, columns[:n_drawn], space)
    listed = space.shortlists[0, :n_listed]
    for part in range(len(space.found) * (n_listed == 1)):
        if space.found[part, 0] == listed[0]:
            return _adopt(part, binned, space)
    best = _best_of(binned, listed, histogram, batch, node, space.gains[:0], scratch)
    while best.column < 0 and n_drawn < len(columns) and not node.regularization.count_mask:
        _draw_next(columns, n_drawn, space.random_state)
        n_drawn += 1
        best = _best_of(
            binned, columns[n_drawn - 1 : n_drawn], histogram, batch, node, space.gains[:0], scratch
        )
    return best


@step
def _adopt(part: int, binned: Binned, space: SplitSpace) -> Split:
    """A clear winner need not be tried again."""
    found, listed = space.found[part], space.scratch.listed
    for i in range(found[3] * binned.bins.categorical[found[0]]):
        listed[0, i] = listed[part, i]
    return Split(found[0], space.gains[found[0]], found[1], found[2] == 1, found[3])


@step
def next_random(state: Array) -> int:
    """31 bits from Knuth's 64-bit congruential generator."""
    state[0] = state[0] * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return int(np.int64(state[0] >> np.uint64(33)))


@step
def _draw_next(columns: Array, position: int, state: Array) -> None:
    """One step of a Fisher-Yates shuffle."""
    other = position + (next_random(state) * (len(columns) - position) >> 31)
    columns[position], columns[other] = columns[other], columns[position]


@glue
def _shortlist(
    binned: Binned, histogram: Ints, batch: Batch, node: Node, drawn: Array, space: SplitSpace
) -> int:
    """List the columns that may be the best, in the order drawn. A gain of NaN is not known."""
    gains, n_parts = space.gains, len(space.shortlists)
    is_plain = (
        node.min_samples_leaf == 1 and not node.regularization.count_mask and not len(histogram)
    )
    is_plain &= node.luck == NO_LUCK
    n_bins = min(len(histogram) or node.n_rows * len(gains), binned.bins.offsets[-1])
    for column in drawn:
        gains[column] = np.nan
    for part in range(n_parts):
        space.found[part, 0] = -1
    if is_plain and has_two_sums(node) and node.n_rows <= few_rows.MOST_ROWS:
        few_rows.screen_few_rows(binned, drawn, batch, node, gains, scratch_of(space, 0))
    elif is_plain and node.criterion == GINI and _has_few_rows_for_its_classes(node):
        many_classes.screen_many_classes(binned, drawn, batch, node, gains, scratch_of(space, 0))
    elif n_parts > 1 and n_bins * len(drawn) > _BINS_FOR_THREADS * len(gains):
        _screen_parts(n_parts, n_parts > 1, binned, drawn, histogram, batch, node, space)
    best = 0.0
    for column in drawn:
        best = gains[column] if gains[column] > best else best
    floor, n_listed = _well_below(best, node), 0
    for column in drawn:
        space.shortlists[0, n_listed] = column
        n_listed += not gains[column] < floor
    return n_listed


@step
def _has_few_rows_for_its_classes(node: Node) -> bool:
    most = min(_ROWS_PER_CLASS * len(node.channels), many_classes.MOST_ROWS)
    return len(node.channels) > 2 and node.n_rows <= most


@routine
def _screen_part(
    part: int,
    n_parts: int,
    binned: Binned,
    drawn: Array,
    histogram: Ints,
    batch: Batch,
    node: Node,
    space: SplitSpace,
) -> None:
    """Each part takes the columns whose sums it wrote, in the order in which they lie."""
    own = columns_of(part, n_parts, binned.bins)
    listed, n_listed = space.shortlists[part], 0
    for position in range(len(drawn)):
        column = listed[n_listed] = position if len(drawn) == len(space.gains) else drawn[position]
        n_listed += own.start <= column < own.stop
    last = _best_of(
        binned, listed[:n_listed], histogram, batch, node, space.gains, scratch_of(space, part)
    )
    found = space.found[part]
    found[0], found[1], found[2], found[3] = (
        last.column,
        last.left_weight,
        last.missing_right,
        last.cut,
    )


_screen_parts = in_parts(_screen_part)


@routine
def _best_of(
    binned: Binned,
    columns: Array,
    histogram: Ints,
    batch: Batch,
    node: Node,
    gains: Floats,
    scratch: Scratch,
) -> Split:
    """The first of the best. Given `gains`, it notes all near the best, and returns the last."""
    best, bar = Split(-1, 0.0, 0, False, 0), lowest_bar(node)
    ceiling = np.inf
    if has_two_sums(node) and not len(batch.moment) and not len(gains):  # a perfect split
        ceiling = float(node.totals[node.channels[0]]) * node.totals[node.channels[1]] / node.weight
    for column in columns:
        found = try_column(binned, column, histogram, batch, node, bar, scratch)
        if len(gains):
            gains[column] = found.gain if found.column >= 0 else _RULED_OUT
        if found.column >= 0:
            best = found
            bar = (
                max(bar, _well_below(best.gain, node)) if len(gains) else bar_above(best.gain, node)
            )
            if bar > ceiling:
                break
    return best


@step
def _well_below(gain: float, node: Node) -> float:
    return gain - 1_000 * (bar_above(gain, node) - gain)
