"""Sum a node's rows by bin.

A histogram is int64, shape (n_slots, n_channels). When leaves have a minimum size, one more
channel at the end counts rows.
"""

from typing import NamedTuple

import numpy as np
from numba import prange

from app.ml.arrays import Array, Ints, Rows
from app.ml.tree.binning import Binned
from app.ml.tree.compiling import parallel_kernel, step
from app.ml.tree.sample import Sample

_CHUNK = 512
# Rows that stay in a core's own cache while every column takes its turn with them.
_BLOCK = 4_096
_MIN_CELLS_FOR_THREADS = 20_000


class Batch(NamedTuple):
    """The rows of one node, with their part of the sample laid out in the same order."""

    rows: Rows
    channel: Array
    amount: Ints
    moment: Ints  # empty for classes
    counting: bool
    cells: Rows  # working memory, a row for each thread


def empty_batch(n_rows: int, regression: bool, counting: bool, threads: int) -> Batch:
    return Batch(
        np.empty(n_rows, np.uint32),
        np.empty(n_rows, np.uint16),
        np.empty(n_rows, np.int64),
        np.empty(n_rows if regression else 0, np.int64),
        counting,
        np.empty((threads, _CHUNK), np.uint32),
    )


@step
def gather(sample: Sample, rows: Rows, space: Batch) -> Batch:
    for i in range(len(rows)):
        space.channel[i] = sample.channel[rows[i]]
        space.amount[i] = sample.amount[rows[i]]
    if len(sample.moment):
        for i in range(len(rows)):
            space.moment[i] = sample.moment[rows[i]]
    return Batch(rows, space.channel, space.amount, space.moment, space.counting, space.cells)


@step
def part_of(batch: Batch, start: int, end: int) -> Batch:
    rows, channel, amount, moment, counting, cells = batch
    part = slice(start, end)
    return Batch(rows[part], channel[part], amount[part], moment[part], counting, cells)


@step
def sum_channels(totals: Ints, batch: Batch, channels: int) -> None:
    """Add up the whole batch. Two channels, the usual case, are summed in registers."""
    n_rows = len(batch.rows)
    if channels == 2:
        amount = second = 0
        for i in range(n_rows):
            amount += batch.amount[i]
            second += batch.amount[i] * batch.channel[i]
        totals[0] += amount - second
        totals[1] += second
    else:
        for i in range(n_rows):
            totals[batch.channel[i]] += batch.amount[i]
    for moment in batch.moment[:n_rows]:
        totals[1] += moment


@step
def fill_column(sums: Ints, codes: Array, batch: Batch, cells: Rows) -> None:
    """Add the batch to one column's bins.

    Addresses are worked out for a chunk of rows before any is written to. That is twice as fast
    on processors that hold back a read until they know where earlier writes go.
    """
    width = np.uint32(sums.shape[1])
    for start in range(0, len(batch.rows), _CHUNK):
        rows, channel, amount, moment, _, _ = part_of(batch, start, start + _CHUNK)
        for i in range(len(rows)):
            cells[i] = codes[rows[i]] * width + channel[i]
        for i in range(len(rows)):
            sums.flat[cells[i]] += amount[i]
        if len(moment):
            for i in range(len(rows)):
                sums.flat[cells[i] + np.uint32(1)] += moment[i]
        if batch.counting:
            for i in range(len(rows)):
                sums.flat[cells[i] - channel[i] + width - np.uint32(1)] += 1


@step
def slots_of(binned: Binned, column: int) -> slice:
    return slice(binned.offsets[column], binned.offsets[column + 1])


@step
def fill_columns(
    histogram: Ints, binned: Binned, batch: Batch, first: int, last: int, cells: Rows
) -> None:
    for start in range(0, len(batch.rows), _BLOCK):
        block = part_of(batch, start, start + _BLOCK)
        for column in range(first, last):
            fill_column(histogram[slots_of(binned, column)], binned.codes[column], block, cells)


@parallel_kernel
def _fill_on_threads(histogram: Ints, binned: Binned, batch: Batch) -> None:
    # numba cannot pass a tuple of arrays into a parallel loop whole.
    codes, offsets, categorical, upper = binned
    rows, channel, amount, moment, counting, cells = batch
    for part in prange(len(cells)):
        fill_columns(
            histogram,
            Binned(codes, offsets, categorical, upper),
            Batch(rows, channel, amount, moment, counting, cells),
            len(codes) * int(np.int64(part)) // len(cells),
            len(codes) * int(np.int64(part) + 1) // len(cells),
            cells[part],
        )


@step
def fill(histogram: Ints, binned: Binned, batch: Batch) -> None:
    """Add the batch to every column's bins."""
    if len(batch.cells) > 1 and len(batch.rows) * len(binned.codes) >= _MIN_CELLS_FOR_THREADS:
        _fill_on_threads(histogram, binned, batch)
    else:
        fill_columns(histogram, binned, batch, 0, len(binned.codes), batch.cells[0])
