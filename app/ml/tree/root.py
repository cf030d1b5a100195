"""The histogram of all rows, kept up to date from the rows whose weight changed.

Discrete AdaBoost only moves the weights of its mistakes, so this saves most of the work.
"""

import numpy as np
from numba import prange

from app.ml.arrays import Ints
from app.ml.tree.binning import Binned
from app.ml.tree.compiling import kernel, parallel_kernel, step
from app.ml.tree.histogram import Batch, empty_batch, fill_columns, part_of
from app.ml.tree.sample import Sample

_ROWS_PER_THREAD = 5_000


class RootHistogram:
    """Each thread keeps the sums of its own rows: handing rows between cores costs more."""

    def __init__(self, binned: Binned, n_channels: int, counting: bool, threads: int) -> None:
        n_rows = binned.codes.shape[1]
        threads = max(1, min(threads, n_rows // _ROWS_PER_THREAD))
        self._binned = binned
        self._sums = np.zeros((threads, binned.offsets[-1], n_channels), np.int64)
        self._included = np.zeros(n_rows, np.int64)
        self._space = empty_batch(n_rows, regression=False, counting=counting, threads=threads)

    def write(self, sample: Sample, histogram: Ints) -> None:
        _update(self._sums, self._binned, sample, self._included, self._space)
        # The first update counted every row.
        self._space = self._space._replace(counting=False)
        self._sums.sum(axis=0, out=histogram)


@kernel
def _update(sums: Ints, binned: Binned, sample: Sample, included: Ints, space: Batch) -> None:
    if len(sums) > 1:
        _update_on_threads(sums, binned, sample, included, space)
    else:
        _update_part(sums, binned, sample, included, space, 0)


@parallel_kernel
def _update_on_threads(
    sums: Ints, binned: Binned, sample: Sample, included: Ints, space: Batch
) -> None:
    # numba cannot pass a tuple of arrays into a parallel loop whole.
    codes, offsets, categorical, upper = binned
    row_channel, row_amount, row_moment, target = sample
    rows, channel, amount, moment, counting, cells = space
    for part in prange(len(sums)):
        _update_part(
            sums,
            Binned(codes, offsets, categorical, upper),
            Sample(row_channel, row_amount, row_moment, target),
            included,
            Batch(rows, channel, amount, moment, counting, cells),
            int(np.int64(part)),
        )


@step
def _update_part(
    sums: Ints, binned: Binned, sample: Sample, included: Ints, space: Batch, part: int
) -> None:
    """Add what has changed since `included` in one thread's rows, and bring that up to date."""
    first, last = len(included) * part // len(sums), len(included) * (part + 1) // len(sums)
    end = np.uint64(first)
    for row in range(np.uint64(first), np.uint64(last)):
        change = sample.amount[row] - included[row]
        included[row] = sample.amount[row]
        space.rows[end] = row
        space.channel[end] = sample.channel[row]
        space.amount[end] = change
        end += np.uint64(change != 0)
    changes = part_of(space, first, int(np.int64(end)))
    fill_columns(sums[part], binned, changes, 0, len(binned.codes), space.cells[part])
