"""Find the best split of one node."""

from typing import NamedTuple

import numpy as np

from app.ml.arrays import Array, Floats, Ints, Rows
from app.ml.tree.binning import MISSING_BIN, Binned, slots_of
from app.ml.tree.compiling import glue, in_parts, routine, step
from app.ml.tree.criteria import Cut, Node, bar_above, best_cut, has_two_sums, lowest_bar, weight_in
from app.ml.tree.histogram import Batch, columns_of, fill_column
from app.ml.tree.ordering import list_all, list_distinct, list_occupied, sort_by_share

# With many classes, categories are ordered by the share of each of the commoner ones.
_MAX_CATEGORY_ORDERS = 8
# Zeroing a run of cells is about this much faster than zeroing scattered ones.
_CLEARED_WHOLE = 12
_BINS_FOR_THREADS = 4_000
_MOST_ROWS_FOR_A_CEILING = 10
_NOT_TRIED = -np.inf


class Split(NamedTuple):
    column: int  # -1 if there is no split
    gain: float
    left_weight: int
    missing_right: bool
    cut: int  # the last bin on the left, or how many categories go the other way than missing ones


class Scratch(NamedTuple):
    """Working memory for one column. `sums` and `seen` are all zero between uses."""

    sums: Ints  # its histogram
    codes: Rows
    seen: Array
    order: Array
    keys: Array
    work: Ints
    listed: Array  # the categories of the last split that was found, ascending


class SplitSpace(NamedTuple):
    columns: Array  # the order in which columns are tried
    gains: Floats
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
        listed=np.empty((n_parts, n_bins), np.uint16),
    )
    n_columns = len(binned.bins.high)
    return SplitSpace(np.arange(n_columns), np.empty(n_columns), np.empty(1, np.uint64), scratch)


@step
def scratch_of(space: SplitSpace, part: int) -> Scratch:
    sums, codes, seen, order, keys, work, listed = space.scratch
    return Scratch(
        sums[part], codes[part], seen[part], order[part], keys[part], work[part], listed[part]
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
    tried is summed from the batch. Threads only rule columns out, so they change no choice.
    """
    columns, n_parts, scratch = space.columns, len(space.scratch.sums), scratch_of(space, 0)
    n_drawn = min(max_features, len(columns))
    for position in range(n_drawn * shuffle):
        _draw_next(columns, position, space.random_state)
    n_bins = min(len(histogram) or node.n_rows * len(columns), binned.bins.offsets[-1])
    is_screened = n_parts > 1 and n_bins * n_drawn > _BINS_FOR_THREADS * len(columns)
    floor = _screen(binned, histogram, batch, node, n_drawn, space) if is_screened else 0.0

    best, bar = Split(-1, 0.0, 0, False, 0), lowest_bar(node)
    ceiling = _highest_gain(len(histogram) == 0, batch, node, scratch)
    for position in range(len(columns)):
        if bar > ceiling:
            break
        if position >= n_drawn:
            if best.column >= 0 or node.restraint.count_mask:
                break
            _draw_next(columns, position, space.random_state)
        elif is_screened and space.gains[columns[position]] < floor:
            continue
        found = _try_column(binned, columns[position], histogram, batch, node, bar, scratch)
        if found.column >= 0:
            best, bar = found, bar_above(found.gain, node)
    return best


@step
def _highest_gain(has_batch: bool, batch: Batch, node: Node, scratch: Scratch) -> float:
    """What no split can beat, where that is quick to find. Small nodes often reach it at once."""
    if not has_two_sums(node) or node.restraint.count_mask:
        return np.inf
    if not len(batch.moment):
        return (
            float(node.totals[node.channels[0]])
            * float(node.totals[node.channels[1]])
            / node.weight
        )
    if not has_batch or node.n_rows > _MOST_ROWS_FOR_A_CEILING or batch.counting:
        return np.inf
    return _gain_by_target(batch, node, scratch)


@routine
def _gain_by_target(batch: Batch, node: Node, scratch: Scratch) -> float:
    """The gain of a column in which every row were a category of its own."""
    sums, order = scratch.sums[: node.n_rows], scratch.order[: node.n_rows]
    for i in range(node.n_rows):
        sums[i, 0], sums[i, 1], order[i] = batch.amount[i], batch.moment[i], i
    sort_by_share(order, sums, node.channels[1], node, scratch.keys, scratch.work[0])
    cut = best_cut(sums, order, node, 0.0, -1.0, scratch.work)
    for cell in range(sums.size):
        sums.flat[cell] = 0
    return cut.gain


@step
def _draw_next(columns: Array, position: int, state: Array) -> None:
    """One step of a Fisher-Yates shuffle, from Knuth's 64-bit congruential generator."""
    state[0] = state[0] * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    high_bits = np.int64(state[0] >> np.uint64(33))
    other = position + (high_bits * (len(columns) - position) >> 31)
    columns[position], columns[other] = columns[other], columns[position]


@glue
def _screen(
    binned: Binned, histogram: Ints, batch: Batch, node: Node, n_drawn: int, space: SplitSpace
) -> float:
    """Note the gain of each drawn column that comes near the best. Return what counts as near."""
    for position in range(len(space.columns)):
        space.gains[space.columns[position]] = 0.0 if position < n_drawn else _NOT_TRIED
    _screen_parts(
        len(space.scratch.sums), len(space.gains) > 0, binned, histogram, batch, node, space
    )
    best = 0.0
    for gain in space.gains:
        best = max(best, gain)
    return _well_below(best, node)


@routine
def _screen_part(
    part: int,
    n_parts: int,
    binned: Binned,
    histogram: Ints,
    batch: Batch,
    node: Node,
    space: SplitSpace,
) -> None:
    bar, scratch = lowest_bar(node), scratch_of(space, part)
    for column in columns_of(part, n_parts, len(space.gains)):
        if space.gains[column] != _NOT_TRIED:
            found = _try_column(binned, column, histogram, batch, node, bar, scratch)
            space.gains[column] = found.gain if found.column >= 0 else _NOT_TRIED
            if found.column >= 0:
                bar = max(bar, _well_below(found.gain, node))


_screen_parts = in_parts(_screen_part)


@step
def _well_below(gain: float, node: Node) -> float:
    return gain - 1_000 * (bar_above(gain, node) - gain)


@routine
def _try_column(
    binned: Binned,
    column: int,
    histogram: Ints,
    batch: Batch,
    node: Node,
    bar: float,
    scratch: Scratch,
) -> Split:
    categorical = binned.bins.categorical[column]
    n_bins = binned.bins.offsets[column + 1] - binned.bins.offsets[column]
    sums = histogram[slots_of(binned.bins, column)] if len(histogram) else scratch.sums[:n_bins]
    if not len(histogram):
        fill_column(sums, binned, column, batch, scratch.codes)
    if not len(histogram) and 2 * node.n_rows < n_bins:
        n_listed = list_distinct(scratch.codes[: node.n_rows], n_bins, scratch.seen, scratch.order)
    elif has_two_sums(node) and not categorical:
        n_listed = list_all(sums, node, scratch.order)
    else:
        n_listed = list_occupied(sums, node, scratch.order)
    found = Split(-1, 0.0, 0, False, 0)
    if n_listed > 1:
        found = _cut_column(column, categorical, sums, n_listed, node, bar, scratch)
    if not len(histogram):
        _clear(sums, scratch.order[:n_listed], node)
    return found


@step
def _clear(sums: Ints, occupied: Array, node: Node) -> None:
    if sums.size <= _CLEARED_WHOLE * len(occupied) * len(node.channels):
        for cell in range(sums.size):
            sums.flat[cell] = 0
        return
    for slot in occupied:
        for channel in node.channels:
            sums[slot, channel] = 0
        sums[slot, sums.shape[1] - 1] = 0


@step
def _cut_column(
    column: int,
    categorical: bool,
    sums: Ints,
    n_listed: int,
    node: Node,
    bar: float,
    scratch: Scratch,
) -> Split:
    """Cut each useful ordering of the column's bins, which scratch.order lists in ascending order.

    Numbers with missing values have two orderings: missing first and missing last. Categories
    are ordered by a channel's share, which is exact for two classes and for regression.
    """
    best = Split(-1, 0.0, 0, False, 0)
    has_missing = scratch.order[0] == MISSING_BIN
    scratch.order[n_listed] = MISSING_BIN
    n_channels = len(node.channels)
    n_orderings = (1 if n_channels == 2 else n_channels) if categorical else 1 + has_missing
    l2 = node.restraint.l2 + categorical * node.restraint.category_l2
    n_tried = 0
    for ordering in range(n_orderings):
        order = scratch.order[:n_listed]
        if categorical:
            channel = node.channels[n_channels - 1 - ordering]
            rare = node.totals[channel] < node.weight // n_channels
            if n_channels > _MAX_CATEGORY_ORDERS and (rare or n_tried == _MAX_CATEGORY_ORDERS):
                continue
            n_tried += 1
            sort_by_share(order, sums, channel, node, scratch.keys, scratch.work[0])
        elif has_missing and ordering == 0:
            order = scratch.order[1 : n_listed + 1]
        cut = best_cut(sums, order, node, l2, bar, scratch.work)
        if cut.n_left == 0:
            continue
        missing_right = _missing_goes_right(order, cut, has_missing, node)
        if categorical:
            others = order[: cut.n_left] if missing_right else order[cut.n_left :]
            where = list_distinct(others, len(sums), scratch.seen, scratch.listed)
        else:
            where = _last_left_bin(sums, order, cut.n_left, node)
        best = Split(column, cut.gain, cut.left_weight, missing_right, where)
        bar = bar_above(cut.gain, node)
    return best


@step
def _last_left_bin(sums: Ints, order: Array, n_left: int, node: Node) -> int:
    """Values that the node never saw go to the nearer side of the gap."""
    first_right = n_left
    while weight_in(sums, order[first_right], node) == 0:
        first_right += 1
    below, above = np.int64(order[n_left - 1]), np.int64(order[first_right])
    return len(sums) - 1 if above == MISSING_BIN else int(below + above - 1) // 2


@step
def _missing_goes_right(order: Array, cut: Cut, has_missing: bool, node: Node) -> bool:
    if not has_missing:
        return cut.left_weight < node.weight * (0.5 - 1e-10)
    on_left = False
    for slot in order[: cut.n_left]:
        on_left |= slot == MISSING_BIN
    return not on_left
