"""Fill a node's whole histogram on several threads.

Each part of the work owns a fixed share of the rows. For a large node it sums those, and the
parts' sums are merged. For a small one, where merging would cost more, it takes some columns.
"""

from typing import NamedTuple

import numpy as np

from stumpwork.engine.arrays import Ints, Rows
from stumpwork.engine.binning import Binned, Bins
from stumpwork.engine.compiling import Repeated, glue, in_parts, kernel, routine, step
from stumpwork.engine.histogram import BLOCK, Packed, batch_of, columns_of, fill_columns, gather
from stumpwork.engine.sample import Sample

_CELLS_FOR_THREADS = 5_000


class Filling(NamedTuple):
    packed: Packed
    partial: Ints  # a histogram for each part


@glue
def fill_node(
    histogram: Ints,
    parent: Ints,
    binned: Binned,
    sample: Sample,
    rows: Rows,
    shares: Ints,
    filling: Filling,
) -> None:
    """Sum rows[start:end], for each (start, end) in shares. Take that from any `parent`."""
    n_rows, n_parts = 0, len(shares)
    for part in range(n_parts):
        n_rows += shares[part, 1] - shares[part, 0]
    n_columns = len(binned.bins.high)
    threaded = n_rows * n_columns + histogram.size > _CELLS_FOR_THREADS
    by_rows = n_parts > 1 and 2 * n_rows > histogram.size
    _add_parts(n_parts, threaded, histogram, binned, sample, rows, shares, by_rows, filling)
    partial = filling.partial[: n_parts * by_rows]
    if by_rows or len(parent):
        _settle_parts(n_parts, threaded, histogram, parent, partial, binned.bins)


@routine
def _add_part(
    part: int,
    n_parts: int,
    histogram: Ints,
    binned: Binned,
    sample: Sample,
    rows: Rows,
    shares: Ints,
    by_rows: bool,
    filling: Filling,
) -> None:
    columns = range(len(binned.bins.high)) if by_rows else columns_of(part, n_parts, binned.bins)
    sums = filling.partial[part] if by_rows else histogram
    cells = sums[_slots(binned.bins, columns)]
    for cell in range(cells.size):
        cells.flat[cell] = 0
    for share in range(part, part + 1) if by_rows else range(n_parts):
        shared = rows[shares[share, 0] : shares[share, 1]]
        for start in range(0, len(shared), BLOCK):
            batch = batch_of(filling.packed, part, shared[start : start + BLOCK])
            gather(sample, batch)
            fill_columns(sums, binned, filling.packed, part, batch, columns)


@routine
def _settle_part(
    part: int, n_parts: int, histogram: Ints, parent: Ints, partial: Ints, bins: Bins
) -> None:
    slots = _slots(bins, columns_of(part, n_parts, bins))
    sums = histogram[slots]
    for index in range(len(partial)):
        more, kept = partial[index][slots], -np.int64(index > 0)
        for cell in range(sums.size):
            sums.flat[cell] = (sums.flat[cell] & kept) + more.flat[cell]
    rest = parent[slots]
    for cell in range(rest.size):
        rest.flat[cell] -= sums.flat[cell]


@step
def _slots(bins: Bins, columns: range) -> slice:
    return slice(bins.offsets[columns.start], bins.offsets[max(columns.start, columns.stop)])


class RootHistogram:
    """The histogram of all rows, kept up to date from the rows whose weight changed.

    Discrete AdaBoost only moves the weights of its mistakes, so this saves most of the work.
    """

    def __init__(self, binned: Binned, filling: Filling) -> None:
        self._binned, self._packed = binned, filling.packed
        self._sums = np.zeros(filling.partial.shape, np.int64)
        self._included = np.zeros(binned.codes.shape[1], np.int64)
        self._update = Repeated(_update)

    def write(self, sample: Sample, histogram: Ints) -> None:
        self._update.call(histogram, self._sums, self._binned, sample, self._included, self._packed)
        if self._packed.batches.counting:  # the first update counted every row
            counted = self._packed.batches._replace(counting=False)
            self._packed = self._packed._replace(batches=counted)


@kernel
def _update(
    histogram: Ints, sums: Ints, binned: Binned, sample: Sample, included: Ints, packed: Packed
) -> None:
    threaded = len(sums) > 1
    _update_parts(len(sums), threaded, sums, binned, sample, included, packed)
    _settle_parts(len(sums), threaded, histogram, histogram[:0], sums, binned.bins)


@routine
def _update_part(
    part: int,
    n_parts: int,
    sums: Ints,
    binned: Binned,
    sample: Sample,
    included: Ints,
    packed: Packed,
) -> None:
    """Add what has changed since `included` in one part's rows, and bring that up to date."""
    rows, columns = packed.batches.rows[part], range(len(binned.bins.high))
    row, end = len(included) * part // n_parts, len(included) * (part + 1) // n_parts
    while row < end:
        n_changed = np.uint64(0)
        while row < end and n_changed < BLOCK * 3 // 4:
            stop = min(end, row + BLOCK - int(np.int64(n_changed)))
            for each in range(np.uint64(row), np.uint64(stop)):
                has_changed = sample.amount[each] != included[each]
                rows[n_changed] = each
                n_changed += np.uint64(has_changed)
            row = stop
        batch = batch_of(packed, part, rows[:n_changed])
        gather(sample, batch)
        for i in range(len(batch.rows)):
            batch.amount[i] -= included[rows[i]]
        for i in range(len(batch.rows)):
            included[rows[i]] = sample.amount[rows[i]]
        fill_columns(sums[part], binned, packed, part, batch, columns)


_add_parts, _settle_parts = in_parts(_add_part), in_parts(_settle_part)
_update_parts = in_parts(_update_part)
