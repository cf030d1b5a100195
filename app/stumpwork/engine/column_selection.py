"""Find a node's best split: draw max_features columns, and choose among their splits.

Where it pays, columns are screened first, on threads or by the shortcuts in `screening`. That only
rules out columns that are well below the best, so it changes no choice.
"""

from typing import NamedTuple

import numpy as np

from stumpwork.engine.arrays import Array, Floats, Ints
from stumpwork.engine.binning import Binned, count_columns
from stumpwork.engine.compiling import glue, routine, step
from stumpwork.engine.criteria import (
    GINI,
    NOT_RANDOM,
    NodeStats,
    gain_to_beat,
    has_two_sums,
    is_gradient_boosting,
    min_split_gain,
    perfect_gain,
)
from stumpwork.engine.histogram import Batch, columns_of_shard
from stumpwork.engine.screening import (
    MAX_MULTICLASS_ROWS,
    MAX_RANKED_ROWS,
    screen_multiclass_node,
    screen_small_node,
)
from stumpwork.engine.split_finding import NO_SPLIT, Split, SplitScratch, find_column_split
from stumpwork.engine.team import in_shards

_MIN_BINS_FOR_THREADS = 300
_MAX_ROWS_PER_CLASS = 80
_RULED_OUT = -np.inf


class SplitWorkspace(NamedTuple):
    columns: Ints  # (n_columns,): the order in which they are tried
    gains: Floats  # (n_columns,): from screening; NaN if not known
    shortlists: Ints  # (n_shards, at least n_columns)
    found: Ints  # by shard, its last screened split: column, left_weight, missing_right, cut
    random_state: Array  # uint64, (1,)
    scratch: SplitScratch  # each array has a first axis of n_shards
    team: int


def split_workspace(binned: Binned, n_channels: int, n_shards: int, team: int) -> SplitWorkspace:
    # With room to spare, so that no two shards write to one cache line.
    n_bins = int(np.diff(binned.bins.offsets).max()) + 64
    scratch = SplitScratch(
        sums=np.zeros((n_shards, n_bins, n_channels), np.int64),
        codes=np.empty((n_shards, max(binned.codes.shape[1], n_bins)), np.uint32),
        bitset=np.zeros((n_shards, n_bins // 64 + 16), np.uint64),
        order=np.empty((n_shards, n_bins), np.uint16),
        keys=np.empty((n_shards, 2, n_bins), np.uint64),
        work=np.zeros((n_shards, 3, max(n_channels, n_bins, 256)), np.int64),
        purities=np.empty((n_shards, 2, MAX_MULTICLASS_ROWS)),
        categories=np.empty((n_shards, max(n_bins, MAX_MULTICLASS_ROWS)), np.uint16),
    )
    n_columns = count_columns(binned.bins)
    return SplitWorkspace(
        np.arange(n_columns),
        np.empty(n_columns),
        np.empty((n_shards, n_columns + 8), np.int64),
        np.empty((n_shards, 16), np.int64),
        np.empty(1, np.uint64),
        scratch,
        team,
    )


@step
def scratch_of(space: SplitWorkspace, shard: int) -> SplitScratch:
    sums, codes, bitset, order, keys, work, purities, categories = space.scratch
    return SplitScratch(
        sums[shard],
        codes[shard],
        bitset[shard],
        order[shard],
        keys[shard],
        work[shard],
        purities[shard],
        categories[shard],
    )


@glue
def find_best_split(
    binned: Binned,
    histogram: Ints,
    batch: Batch,
    node: NodeStats,
    max_features: int,
    shuffle: bool,
    space: SplitWorkspace,
) -> Split:
    """The best split of max_features columns, or of more if none of those can be split.

    `histogram` and `batch` are as in `find_column_split`. Shuffles space.columns, and leaves a
    categorical split's categories in space.scratch.categories[0].
    """
    columns, scratch = space.columns, scratch_of(space, 0)
    n_drawn = min(max_features, len(columns))
    for position in range(n_drawn * shuffle):
        _draw_next(columns, position, space.random_state)
    n_listed = _screen(binned, histogram, batch, node, columns[:n_drawn], space)
    candidates = space.shortlists[0, :n_listed]
    for shard in range(len(space.found) * (n_listed == 1)):
        if space.found[shard, 0] == candidates[0]:
            return _screened_split(shard, binned, space)
    best = _best_among(binned, candidates, histogram, batch, node, space.gains[:0], scratch)
    while best.column < 0 and n_drawn < len(columns) and not is_gradient_boosting(node):
        _draw_next(columns, n_drawn, space.random_state)
        n_drawn += 1
        best = _best_among(
            binned, columns[n_drawn - 1 : n_drawn], histogram, batch, node, space.gains[:0], scratch
        )
    return best


@step
def _screened_split(shard: int, binned: Binned, space: SplitWorkspace) -> Split:
    """The split that a shard found in screening. A clear winner need not be scanned again."""
    found, categories = space.found[shard], space.scratch.categories
    for i in range(found[3] * binned.bins.categorical[found[0]]):
        categories[0, i] = categories[shard, i]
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
def _screen(
    binned: Binned,
    histogram: Ints,
    batch: Batch,
    node: NodeStats,
    drawn: Array,
    space: SplitWorkspace,
) -> int:
    """List the columns that may be best in space.shortlists[0], as drawn, and count them."""
    gains, n_shards = space.gains, len(space.shortlists)
    can_screen_by_row = (
        node.min_samples_leaf == 1 and not is_gradient_boosting(node) and not len(histogram)
    )
    can_screen_by_row &= node.cut_seed == NOT_RANDOM
    n_bins = min(len(histogram) or node.n_rows * len(gains), binned.bins.offsets[-1])
    for column in drawn:
        gains[column] = np.nan
    for shard in range(n_shards):
        space.found[shard, 0] = -1
    if can_screen_by_row and has_two_sums(node) and node.n_rows <= MAX_RANKED_ROWS:
        screen_small_node(binned, drawn, batch, node, gains, scratch_of(space, 0))
    elif can_screen_by_row and node.criterion == GINI and _has_few_rows_for_its_classes(node):
        screen_multiclass_node(binned, drawn, batch, node, gains, scratch_of(space, 0))
    elif n_shards > 1 and n_bins * len(drawn) > _MIN_BINS_FOR_THREADS * len(gains):
        _screen_in_parallel(n_shards, space.team, binned, drawn, histogram, batch, node, space)
    best = 0.0
    for column in drawn:
        best = gains[column] if gains[column] > best else best
    floor, n_listed = _screening_floor(best, node), 0
    for column in drawn:
        space.shortlists[0, n_listed] = column
        n_listed += not gains[column] < floor
    return n_listed


@step
def _has_few_rows_for_its_classes(node: NodeStats) -> bool:
    max_rows = min(_MAX_ROWS_PER_CLASS * len(node.channels), MAX_MULTICLASS_ROWS)
    return len(node.channels) > 2 and node.n_rows <= max_rows


@routine
def _screen_shard(
    shard: int,
    n_shards: int,
    binned: Binned,
    drawn: Array,
    histogram: Ints,
    batch: Batch,
    node: NodeStats,
    space: SplitWorkspace,
) -> None:
    """Write space.gains and space.found for the shard's columns, whose sums are in its cache."""
    own = columns_of_shard(shard, n_shards, binned.bins)
    candidates, n_listed = space.shortlists[shard], 0
    for position in range(len(drawn)):
        column = position if len(drawn) == len(space.gains) else drawn[position]
        candidates[n_listed] = column
        n_listed += own.start <= column < own.stop
    last = _best_among(
        binned, candidates[:n_listed], histogram, batch, node, space.gains, scratch_of(space, shard)
    )
    found = space.found[shard]
    found[0], _, found[1], found[2], found[3] = last


_screen_in_parallel = in_shards(_screen_shard)


@routine
def _best_among(
    binned: Binned,
    columns: Array,
    histogram: Ints,
    batch: Batch,
    node: NodeStats,
    gains: Floats,
    scratch: SplitScratch,
) -> Split:
    """The best split of `columns`, with ties going to the first.

    To screen, pass `gains`: every gain near the best is written there, and the last such split is
    returned.
    """
    best, min_gain = NO_SPLIT, min_split_gain(node)
    bound = np.inf
    if has_two_sums(node) and not len(batch.gradients) and not len(gains):
        bound = perfect_gain(node)
    for column in columns:
        found = find_column_split(binned, column, histogram, batch, node, min_gain, scratch)
        if len(gains):
            gains[column] = found.gain if found.column >= 0 else _RULED_OUT
        if found.column >= 0:
            best = found
            if len(gains):
                min_gain = max(min_gain, _screening_floor(best.gain, node))
            else:
                min_gain = gain_to_beat(best.gain, node)
            if min_gain > bound:
                break
    return best


@step
def _screening_floor(gain: float, node: NodeStats) -> float:
    """A column that screens below this cannot tie with `gain`, whatever the rounding."""
    return gain - 1_000 * (gain_to_beat(gain, node) - gain)
