"""Sum rows by bin: for one column, or for many at once.

A histogram is int64, shape (n_slots, n_channels). When leaves have a minimum size that the sample
does not count itself, one more channel at the end counts rows.

Every loop here reads its bins some time before it adds to them. That is twice as fast on
processors that hold back a read until they know where earlier writes go.
"""

from typing import Any, NamedTuple

import numpy as np

from stumpwork.engine.arrays import Array, Ints, Rows
from stumpwork.engine.binning import NARROW, Binned, Bins, read_codes, slots_of
from stumpwork.engine.compiling import in_parts, routine, step
from stumpwork.engine.intrinsics import add_pair, prefetch
from stumpwork.engine.sample import Sample

# Rows that stay in a core's own cache while every column takes its turn with them.
BLOCK = 2_048
LANES = 8  # columns in a word
_STAGED_WORDS = 4
_STAGED_ROWS = BLOCK + 8  # so that the words do not compete for the same cache sets
_PREFETCH_ROWS = 12
_CLASSES, _TWO_CLASSES, _PAIRS, _COUNTS = range(4)


class Batch(NamedTuple):
    """Some rows, with their part of the sample in the same order. The arrays may be longer."""

    rows: Rows
    channel: Array
    amount: Ints
    moment: Ints  # empty for classes
    counting: bool


class Packed(NamedTuple):
    """The table again, row by row, and each part's working memory for filling from it."""

    words: Array  # uint64, (n_rows, n_words): a byte for each column
    staged: Array  # (n_parts, _STAGED_WORDS, _STAGED_ROWS): a block's words
    batches: Batch  # with a row of each array for each part
    codes: Rows


def empty_batch(shape: tuple[int, ...], regression: bool, counting: bool) -> Batch:
    moment = np.empty(shape if regression else (*shape[:-1], 0), np.int64)
    rows, channel, amount = (np.empty(shape, kind) for kind in (np.uint32, np.uint16, np.int64))
    return Batch(rows, channel, amount, moment, counting)


def pack(binned: Binned, n_rows: int, regression: bool, counting: bool, n_parts: int) -> Packed:
    """Of the first n_rows rows: all, or none if no whole histogram will be filled."""
    # Staging reads a fixed number of words, which may run on into spare rows.
    words = np.empty((n_rows + _STAGED_WORDS, -(-len(binned.bins.high) // LANES)), np.uint64)[
        :n_rows
    ]
    _pack_parts(n_parts, True, binned.codes[: len(binned.bins.high)], words)
    staged = np.zeros((n_parts, _STAGED_WORDS, _STAGED_ROWS), np.uint64)
    batches = empty_batch((n_parts, BLOCK), regression, counting)
    return Packed(words, staged, batches, np.empty((n_parts, BLOCK), np.uint32))


@routine
def _pack_part(part: int, n_parts: int, codes: Array, words: Array) -> None:
    end = len(words) * (part + 1) // n_parts
    for start in range(len(words) * part // n_parts, end, 256):
        block = words[start : min(start + 256, end)]
        for word in range(words.shape[1]):
            lanes = codes[word * LANES : (word + 1) * LANES, start:]
            for row in range(len(block)):
                packed = np.uint64(0)
                for lane in range(LANES):
                    code = np.uint64(lanes[np.uint64(min(lane, len(lanes) - 1)), row])
                    packed |= code << np.uint64(8 * lane)
                block[row, word] = packed


_pack_parts = in_parts(_pack_part)


@step
def batch_of(packed: Packed, part: int, rows: Rows) -> Batch:
    _, channel, amount, moment, counting = packed.batches
    return Batch(rows, channel[part], amount[part], moment[part], counting)


@step
def gather(sample: Sample, batch: Batch) -> None:
    """Copy in the sample of the batch's rows."""
    rows, channel, amount, moment, _ = batch
    if len(moment):
        for i in range(len(rows)):
            amount[i], moment[i] = sample.amount[rows[i]], sample.moment[rows[i]]
    else:
        for i in range(len(rows)):
            amount[i], channel[i] = sample.amount[rows[i]], sample.channel[rows[i]]


@step
def sum_channels(totals: Ints, batch: Batch) -> None:
    """Add up the whole batch. Two channels, the usual case, are summed in registers."""
    rows, channel, amount, moment, counting = batch
    first = second = 0
    if len(moment):
        for i in range(len(rows)):
            first, second = first + amount[i], second + moment[i]
    elif len(totals) - counting == 2:
        for i in range(len(rows)):
            of_second = amount[i] & -np.int64(channel[i])
            first, second = first + amount[i] - of_second, second + of_second
    else:
        for i in range(len(rows)):
            totals[channel[i]] += amount[i]
    totals[0] += first
    totals[1] += second
    totals[len(totals) - 1] += len(rows) * counting


@step
def fill_column(sums: Ints, binned: Binned, column: int, batch: Batch, codes: Rows) -> None:
    """Add the batch to one column's bins, and leave its rows' bins in `codes`."""
    rows, channel, amount, moment, counting = batch
    width = np.uint64(sums.shape[1])
    read_codes(binned, column, rows, codes)
    if len(moment):
        for i in range(len(rows)):
            add_pair(sums, codes[i] * width, amount[i], moment[i])
    else:
        for i in range(len(rows)):
            sums.flat[codes[i] * width + channel[i]] += amount[i]
    if counting:
        for i in range(len(rows)):
            sums.flat[codes[i] * width + width - np.uint64(1)] += 1


@routine
def fill_columns(
    histogram: Ints, binned: Binned, packed: Packed, part: int, batch: Batch, columns: range
) -> None:
    """Add a batch of up to BLOCK rows to the bins of some columns."""
    bins = binned.bins
    first_word, end_word = columns.start // LANES, (columns.stop + LANES - 1) // LANES
    for word in range(first_word, end_word):
        staged = packed.staged[part, (word - first_word) % _STAGED_WORDS]
        if (word - first_word) % _STAGED_WORDS == 0:
            _stage(packed.words, batch.rows, word, packed.staged[part])
        lanes = 0
        for column in range(
            max(word * LANES, columns.start), min((word + 1) * LANES, columns.stop)
        ):
            if bins.high[column] == NARROW:
                lanes |= 1 << column % LANES
            else:
                sums = histogram[slots_of(bins, column)]
                fill_column(sums, binned, column, batch, packed.codes[part])
        _fill_word(histogram, bins.offsets[word * LANES :], lanes, staged, batch)


@routine
def _stage(words: Array, rows: Rows, first_word: int, staged: Array) -> None:
    width, first = np.uint64(words.shape[1]), np.uint64(first_word)
    for i in range(len(rows)):
        prefetch(words, rows[np.uint64(min(i + _PREFETCH_ROWS, len(rows) - 1))] * width + first)
        at = rows[i] * width + first
        for word in range(_STAGED_WORDS):
            staged.flat[word * _STAGED_ROWS + i] = words.flat[at + np.uint64(word)]


@step
def _lane_starts(offsets: Ints, width: int) -> tuple[Any, ...]:
    """As a tuple, which stays in registers. Lanes past the last column are never used."""

    def at(lane: int) -> Any:
        return np.uint64(offsets[min(lane, len(offsets) - 1)] * width)

    return at(0), at(1), at(2), at(3), at(4), at(5), at(6), at(7)


@routine
def _fill_word(histogram: Ints, offsets: Ints, lanes: int, staged: Array, batch: Batch) -> None:
    """`lanes` has a bit for each of the word's columns that is to be filled."""
    starts = _lane_starts(offsets, histogram.shape[1])
    # Constant arguments let the compiler drop the tests from the commonest loops.
    if lanes == 255 and len(batch.moment):
        _fill_lanes(histogram, starts, 255, staged, batch, _PAIRS)
    elif len(batch.moment):
        _fill_lanes(histogram, starts, lanes, staged, batch, _PAIRS)
    elif histogram.shape[1] == 2 and lanes == 255:
        _fill_lanes(histogram, starts, 255, staged, batch, _TWO_CLASSES)
    elif histogram.shape[1] == 2:
        _fill_lanes(histogram, starts, lanes, staged, batch, _TWO_CLASSES)
    else:
        _fill_lanes(histogram, starts, lanes, staged, batch, _CLASSES)
    if batch.counting:
        _fill_lanes(histogram, starts, lanes, staged, batch, _COUNTS)


@step
def _fill_lanes(
    histogram: Ints, starts: Any, lanes: int, staged: Array, batch: Batch, what: int
) -> None:
    width, upcoming = np.uint64(histogram.shape[1]), staged[0]
    for i in range(len(batch.rows)):
        word, upcoming = upcoming, staged[i + 1]
        amount = 1 if what == _COUNTS else batch.amount[i]
        moment = batch.moment[i] if what == _PAIRS else 0
        if what == _TWO_CLASSES:  # adding a zero to the other class is quicker than choosing one
            moment = amount & -np.int64(batch.channel[i])
            amount -= moment
        channel = np.uint64(batch.channel[i] if what == _CLASSES else histogram.shape[1] - 1)
        for lane in range(LANES):
            if lanes >> lane & 1:
                cell = starts[lane] + (word >> np.uint64(8 * lane) & np.uint64(255)) * width
                if what in (_PAIRS, _TWO_CLASSES):
                    add_pair(histogram, cell, amount, moment)
                else:
                    histogram.flat[cell + channel] += amount


@step
def columns_of(part: int, n_parts: int, bins: Bins) -> range:
    """A part's share of the columns."""
    return range(_first_column(part, n_parts, bins), _first_column(part + 1, n_parts, bins))


@step
def _first_column(part: int, n_parts: int, bins: Bins) -> int:
    n_columns, offsets = len(bins.high), bins.offsets
    if bins.n_code_rows == n_columns:  # whole words, where there are enough to go round
        grain = LANES if n_columns >= 12 * n_parts else 1
        return min((n_columns + grain - 1) // grain * part // n_parts * grain, n_columns)
    column = 0  # some columns have far more bins than others, so share out the bins
    while (
        column < n_columns
        and (offsets[column] + offsets[column + 1]) * n_parts < 2 * part * offsets[-1]
    ):
        column += 1
    return column
