"""The loops that add rows to a histogram: for one column, or for eight at once.

A histogram is int64, (the bins of all columns, n_channels). If leaves have a minimum size and the
hessians do not count rows, one more channel at the end does.

Every loop here reads its bins some time before it adds to them. That is twice as fast on processors
that hold back a read until they know where earlier writes go.
"""

from typing import Any, NamedTuple

import numpy as np

from stumpwork.engine.arrays import Array, Ints, Rows
from stumpwork.engine.binning import NARROW, Binned, Bins, bin_slice, count_columns, read_codes
from stumpwork.engine.chunks import shard_bounds
from stumpwork.engine.compiling import routine, step
from stumpwork.engine.intrinsics import add_pair, prefetch
from stumpwork.engine.sample import RowStats
from stumpwork.engine.team import in_shards, own_team

# Rows that stay in a core's own cache while every column takes its turn with them.
BATCH_ROWS = 2_048
LANES = 8  # columns in a word
_STAGED_WORDS = 4
_STAGED_ROWS = BATCH_ROWS + 8  # so that the words do not compete for the same cache sets
_PREFETCH_ROWS = 12
_CLASSES, _TWO_CLASSES, _GRADIENTS, _COUNTS = range(4)  # what `_accumulate_lanes` adds


class Batch(NamedTuple):
    """Some rows, with their `RowStats` entries in the same order. Those arrays may be longer."""

    rows: Rows
    labels: Array  # uint16
    hessians: Ints
    gradients: Ints  # empty for classes
    counts_rows: bool  # whether the histogram's last channel counts rows


class PackedBins(NamedTuple):
    """A row-major copy of the codes, and each shard's scratch for building histograms from it."""

    words: Array  # uint64, (n_rows, n_words): a byte, or lane, for each column
    staged: Array  # uint64, (n_shards, _STAGED_WORDS, _STAGED_ROWS): a batch's words
    batches: Batch  # each array is (n_shards, BATCH_ROWS)
    codes: Rows  # (n_shards, BATCH_ROWS)


def empty_batch(shape: tuple[int, ...], regression: bool, counts_rows: bool) -> Batch:
    gradients = np.empty(shape if regression else (*shape[:-1], 0), np.int64)
    rows, labels, hessians = (np.empty(shape, kind) for kind in (np.uint32, np.uint16, np.int64))
    return Batch(rows, labels, hessians, gradients, counts_rows)


def pack(
    binned: Binned, n_rows: int, regression: bool, counts_rows: bool, n_shards: int
) -> PackedBins:
    """Pack the first n_rows rows: all, or none if no whole histogram will be built."""
    n_columns = count_columns(binned.bins)
    # Staging reads a fixed number of words, which may run on into spare rows.
    words = np.empty((n_rows + _STAGED_WORDS, -(-n_columns // LANES)), np.uint64)[:n_rows]
    _pack(n_shards, own_team().wake(n_shards), binned.codes[:n_columns], words)
    staged = np.zeros((n_shards, _STAGED_WORDS, _STAGED_ROWS), np.uint64)
    batches = empty_batch((n_shards, BATCH_ROWS), regression, counts_rows)
    return PackedBins(words, staged, batches, np.empty((n_shards, BATCH_ROWS), np.uint32))


@routine
def _pack_shard(shard: int, n_shards: int, codes: Array, words: Array) -> None:
    """Transpose codes (uint8, (n_columns, n_rows)) into `words`."""
    first, end = shard_bounds(len(words), shard, n_shards)
    for start in range(first, end, 256):
        block = words[start : min(start + 256, end)]
        for word in range(words.shape[1]):
            lanes = codes[word * LANES : (word + 1) * LANES, start:]
            for row in range(len(block)):
                packed = np.uint64(0)
                for lane in range(LANES):
                    code = np.uint64(lanes[np.uint64(min(lane, len(lanes) - 1)), row])
                    packed |= code << np.uint64(8 * lane)
                block[row, word] = packed


_pack = in_shards(_pack_shard)


@step
def batch_of(packed: PackedBins, shard: int, rows: Rows) -> Batch:
    _, labels, hessians, gradients, counts_rows = packed.batches
    return Batch(rows, labels[shard], hessians[shard], gradients[shard], counts_rows)


@step
def gather(stats: RowStats, batch: Batch) -> None:
    """Copy the statistics of batch.rows into the batch."""
    rows, labels, hessians, gradients, _ = batch
    if len(gradients):
        for i in range(len(rows)):
            hessians[i], gradients[i] = stats.hessians[rows[i]], stats.gradients[rows[i]]
    else:
        for i in range(len(rows)):
            hessians[i], labels[i] = stats.hessians[rows[i]], stats.labels[rows[i]]


@step
def sum_channels(totals: Ints, batch: Batch) -> None:
    """Add the batch to `totals`, (n_channels,). The usual two channels are summed in registers."""
    rows, labels, hessians, gradients, counts_rows = batch
    first = second = 0
    if len(gradients):
        for i in range(len(rows)):
            first, second = first + hessians[i], second + gradients[i]
    elif len(totals) - counts_rows == 2:
        for i in range(len(rows)):
            of_second = hessians[i] & -np.int64(labels[i])
            first, second = first + hessians[i] - of_second, second + of_second
    else:
        for i in range(len(rows)):
            totals[labels[i]] += hessians[i]
    totals[0] += first
    totals[1] += second
    totals[len(totals) - 1] += len(rows) * counts_rows


@step
def accumulate_column(sums: Ints, binned: Binned, column: int, batch: Batch, codes: Rows) -> None:
    """Add the batch to one column's `sums`, (n_bins, n_channels). Leaves its bins in `codes`."""
    rows, labels, hessians, gradients, counts_rows = batch
    width = np.uint64(sums.shape[1])
    read_codes(binned, column, rows, codes)
    if len(gradients):
        for i in range(len(rows)):
            add_pair(sums, codes[i] * width, hessians[i], gradients[i])
    else:
        for i in range(len(rows)):
            sums.flat[codes[i] * width + labels[i]] += hessians[i]
    if counts_rows:
        for i in range(len(rows)):
            sums.flat[codes[i] * width + width - np.uint64(1)] += 1


@routine
def accumulate_columns(
    histogram: Ints, binned: Binned, packed: PackedBins, shard: int, batch: Batch, columns: range
) -> None:
    """Add a batch of up to BATCH_ROWS rows to some columns of `histogram`."""
    bins = binned.bins
    first_word, end_word = columns.start // LANES, (columns.stop + LANES - 1) // LANES
    for word in range(first_word, end_word):
        staged = packed.staged[shard, (word - first_word) % _STAGED_WORDS]
        if (word - first_word) % _STAGED_WORDS == 0:
            _stage_words(packed.words, batch.rows, word, packed.staged[shard])
        lane_mask = 0
        for column in range(
            max(word * LANES, columns.start), min((word + 1) * LANES, columns.stop)
        ):
            if bins.high[column] == NARROW:
                lane_mask |= 1 << column % LANES
            else:
                sums = histogram[bin_slice(bins, column)]
                accumulate_column(sums, binned, column, batch, packed.codes[shard])
        _accumulate_word(histogram, bins.offsets[word * LANES :], lane_mask, staged, batch)


@routine
def _stage_words(words: Array, rows: Rows, first_word: int, staged: Array) -> None:
    """Copy the rows' next _STAGED_WORDS words into `staged`, so that each is contiguous."""
    width, first = np.uint64(words.shape[1]), np.uint64(first_word)
    for i in range(len(rows)):
        prefetch(words, rows[np.uint64(min(i + _PREFETCH_ROWS, len(rows) - 1))] * width + first)
        at = rows[i] * width + first
        for word in range(_STAGED_WORDS):
            staged.flat[word * _STAGED_ROWS + i] = words.flat[at + np.uint64(word)]


@step
def _lane_starts(offsets: Ints, width: int) -> tuple[Any, ...]:
    """Each lane's first cell in the flat histogram, as a tuple, which stays in registers."""

    def at(lane: int) -> Any:
        return np.uint64(offsets[min(lane, len(offsets) - 1)] * width)

    return at(0), at(1), at(2), at(3), at(4), at(5), at(6), at(7)


@routine
def _accumulate_word(
    histogram: Ints, offsets: Ints, lane_mask: int, staged: Array, batch: Batch
) -> None:
    """Add the batch to the columns of one word that have a bit in lane_mask."""
    starts = _lane_starts(offsets, histogram.shape[1])
    # Constant arguments let the compiler drop the tests from the commonest loops.
    if lane_mask == 255 and len(batch.gradients):
        _accumulate_lanes(histogram, starts, 255, staged, batch, _GRADIENTS)
    elif len(batch.gradients):
        _accumulate_lanes(histogram, starts, lane_mask, staged, batch, _GRADIENTS)
    elif histogram.shape[1] == 2 and lane_mask == 255:
        _accumulate_lanes(histogram, starts, 255, staged, batch, _TWO_CLASSES)
    elif histogram.shape[1] == 2:
        _accumulate_lanes(histogram, starts, lane_mask, staged, batch, _TWO_CLASSES)
    else:
        _accumulate_lanes(histogram, starts, lane_mask, staged, batch, _CLASSES)
    if batch.counts_rows:
        _accumulate_lanes(histogram, starts, lane_mask, staged, batch, _COUNTS)


@step
def _accumulate_lanes(
    histogram: Ints, starts: Any, lane_mask: int, staged: Array, batch: Batch, mode: int
) -> None:
    width, next_word = np.uint64(histogram.shape[1]), staged[0]
    for i in range(len(batch.rows)):
        word, next_word = next_word, staged[i + 1]
        first = 1 if mode == _COUNTS else batch.hessians[i]
        second = batch.gradients[i] if mode == _GRADIENTS else 0
        if mode == _TWO_CLASSES:  # adding a zero to the other class is quicker than choosing one
            second = first & -np.int64(batch.labels[i])
            first -= second
        channel = np.uint64(batch.labels[i] if mode == _CLASSES else histogram.shape[1] - 1)
        for lane in range(LANES):
            if lane_mask >> lane & 1:
                cell = starts[lane] + (word >> np.uint64(8 * lane) & np.uint64(255)) * width
                if mode in (_GRADIENTS, _TWO_CLASSES):
                    add_pair(histogram, cell, first, second)
                else:
                    histogram.flat[cell + channel] += first


@step
def columns_of_shard(shard: int, n_shards: int, bins: Bins) -> range:
    """The columns that a shard owns."""
    return range(_first_column(shard, n_shards, bins), _first_column(shard + 1, n_shards, bins))


@step
def _first_column(shard: int, n_shards: int, bins: Bins) -> int:
    n_columns, offsets = count_columns(bins), bins.offsets
    if bins.n_code_rows == n_columns:  # whole words, where there are enough to go round
        grain = LANES if n_columns >= 12 * n_shards else 1
        return min((n_columns + grain - 1) // grain * shard // n_shards * grain, n_columns)
    column = 0  # some columns have far more bins than others, so balance the bins
    while (
        column < n_columns
        and (offsets[column] + offsets[column + 1]) * n_shards < 2 * shard * offsets[-1]
    ):
        column += 1
    return column
