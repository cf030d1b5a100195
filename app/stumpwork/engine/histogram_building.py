"""Build a node's whole histogram on several threads.

Each shard owns a fixed range of the rows. For a large node it sums those, and the shards'
histograms are merged. For a small one, where merging would cost more, it sums all the rows for some
of the columns.
"""

from typing import NamedTuple

import numpy as np

from stumpwork.engine.arrays import Ints, Rows
from stumpwork.engine.binning import Binned, Bins, count_columns
from stumpwork.engine.chunks import shard_bounds
from stumpwork.engine.compiling import Repeated, glue, kernel, routine, step
from stumpwork.engine.histogram import (
    BATCH_ROWS,
    PackedBins,
    accumulate_columns,
    batch_of,
    columns_of_shard,
    gather,
)
from stumpwork.engine.sample import RowStats
from stumpwork.engine.team import in_shards

_MIN_CELLS_FOR_THREADS = 1_000


class HistogramWorkspace(NamedTuple):
    packed: PackedBins
    shard_histograms: Ints  # (n_shards, n_bins, n_channels)
    team: int


@glue
def build_histogram(
    histogram: Ints,
    parent: Ints,
    binned: Binned,
    stats: RowStats,
    rows: Rows,
    row_ranges: Ints,
    builder: HistogramWorkspace,
) -> None:
    """Overwrite `histogram` with the sums of rows[start:end] over row_ranges, (n_shards, 2).

    Unless `parent` is empty, the result is subtracted from it in place, leaving the sibling's.
    """
    n_rows, n_shards = 0, len(row_ranges)
    for shard in range(n_shards):
        n_rows += row_ranges[shard, 1] - row_ranges[shard, 0]
    n_columns = count_columns(binned.bins)
    team = builder.team * (n_rows * n_columns + histogram.size > _MIN_CELLS_FOR_THREADS)
    by_rows = n_shards > 1 and 2 * n_rows > histogram.size
    _build(n_shards, team, histogram, binned, stats, rows, row_ranges, by_rows, builder)
    shard_histograms = builder.shard_histograms[: n_shards * by_rows]
    if by_rows or len(parent):
        _merge(n_shards, team, histogram, parent, shard_histograms, binned.bins)


@routine
def _build_shard(
    shard: int,
    n_shards: int,
    histogram: Ints,
    binned: Binned,
    stats: RowStats,
    rows: Rows,
    row_ranges: Ints,
    by_rows: bool,
    builder: HistogramWorkspace,
) -> None:
    """Sum the shard's rows into its own histogram if by_rows, else its columns into `histogram`."""
    bins = binned.bins
    columns = range(count_columns(bins)) if by_rows else columns_of_shard(shard, n_shards, bins)
    sums = builder.shard_histograms[shard] if by_rows else histogram
    cells = sums[_bin_range(bins, columns)]
    for cell in range(cells.size):
        cells.flat[cell] = 0
    for owner in range(shard, shard + 1) if by_rows else range(n_shards):
        owned = rows[row_ranges[owner, 0] : row_ranges[owner, 1]]
        for start in range(0, len(owned), BATCH_ROWS):
            batch = batch_of(builder.packed, shard, owned[start : start + BATCH_ROWS])
            gather(stats, batch)
            accumulate_columns(sums, binned, builder.packed, shard, batch, columns)


@routine
def _merge_shard(
    shard: int, n_shards: int, histogram: Ints, parent: Ints, shard_histograms: Ints, bins: Bins
) -> None:
    """In the shard's columns: histogram = sum of shard_histograms, if any; parent -= histogram."""
    own_bins = _bin_range(bins, columns_of_shard(shard, n_shards, bins))
    sums = histogram[own_bins]
    for index in range(len(shard_histograms)):
        addend, keep_mask = shard_histograms[index][own_bins], -np.int64(index > 0)
        for cell in range(sums.size):
            sums.flat[cell] = (sums.flat[cell] & keep_mask) + addend.flat[cell]
    sibling = parent[own_bins]
    for cell in range(sibling.size):
        sibling.flat[cell] -= sums.flat[cell]


@step
def _bin_range(bins: Bins, columns: range) -> slice:
    return slice(bins.offsets[columns.start], bins.offsets[max(columns.start, columns.stop)])


class RootHistogram:
    """The histogram of all rows, kept up to date from the rows whose weight changed.

    Discrete AdaBoost only moves the weights of its mistakes, so this saves most of the work.
    """

    def __init__(self, binned: Binned, builder: HistogramWorkspace) -> None:
        self._binned, self._packed, self._team = binned, builder.packed, builder.team
        self._sums = np.zeros(builder.shard_histograms.shape, np.int64)
        self._last_weights = np.zeros(binned.codes.shape[1], np.int64)
        self._update = Repeated(_update_root)

    def write(self, stats: RowStats, histogram: Ints) -> None:
        """Overwrite `histogram` with the root's. Assumes the same labels on every call."""
        self._update.call(
            histogram, self._sums, self._binned, stats, self._last_weights, self._packed, self._team
        )
        if self._packed.batches.counts_rows:  # the first update counted every row
            counted = self._packed.batches._replace(counts_rows=False)
            self._packed = self._packed._replace(batches=counted)


@kernel
def _update_root(
    histogram: Ints,
    sums: Ints,
    binned: Binned,
    stats: RowStats,
    last_weights: Ints,
    packed: PackedBins,
    team: int,
) -> None:
    """Bring `sums`, (n_shards, n_bins, n_channels), up to date, and total them in `histogram`."""
    _add_changes(len(sums), team, sums, binned, stats, last_weights, packed)
    _merge(len(sums), team, histogram, histogram[:0], sums, binned.bins)


@routine
def _add_changes_shard(
    shard: int,
    n_shards: int,
    sums: Ints,
    binned: Binned,
    stats: RowStats,
    last_weights: Ints,
    packed: PackedBins,
) -> None:
    """Add the changes since last_weights to sums[shard], and update last_weights."""
    rows, columns = packed.batches.rows[shard], range(count_columns(binned.bins))
    row, end = shard_bounds(len(last_weights), shard, n_shards)
    while row < end:
        n_changed = np.uint64(0)
        while row < end and n_changed < BATCH_ROWS * 3 // 4:
            stop = min(end, row + BATCH_ROWS - int(np.int64(n_changed)))
            for each in range(np.uint64(row), np.uint64(stop)):
                has_changed = stats.hessians[each] != last_weights[each]
                rows[n_changed] = each
                n_changed += np.uint64(has_changed)
            row = stop
        batch = batch_of(packed, shard, rows[:n_changed])
        gather(stats, batch)
        for i in range(len(batch.rows)):
            batch.hessians[i] -= last_weights[rows[i]]
        for i in range(len(batch.rows)):
            last_weights[rows[i]] = stats.hessians[rows[i]]
        accumulate_columns(sums[shard], binned, packed, shard, batch, columns)


_build, _merge = in_shards(_build_shard), in_shards(_merge_shard)
_add_changes = in_shards(_add_changes_shard)
