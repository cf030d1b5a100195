"""Turn encoded columns into small integer bins, once per job."""

import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from app.ml.arrays import Array, Floats, Ints, Mask, Rows
from app.ml.tree.compiling import kernel

MISSING_BIN = 0
MAX_VALUE_BINS = 255
MAX_CATEGORIES = 65_535
LARGEST = sys.float_info.max


class Binned(NamedTuple):
    """A binned table. Column c owns the slots offsets[c]:offsets[c + 1], one for each bin."""

    codes: Array  # (n_columns, n_rows); uint8, or uint16 if a column has over 255 categories
    offsets: Ints
    categorical: Mask
    upper: Floats  # per slot, the largest value in the bin: NaN if missing, a category's code

    def take(self, rows: Rows) -> "Binned":
        return self._replace(codes=self.codes.take(rows, axis=1))


def bin_table(
    column_at: Callable[[int], Floats], n_categories: Sequence[int], n_rows: int, threads: int = 1
) -> Binned:
    """Bin the columns one at a time, so that the table is never held as floats.

    column_at(c) gives finite values or NaN. Where n_categories[c] is not zero, the values are
    category codes from 1 to that number.
    """
    dtype = np.uint8 if max(n_categories) <= MAX_VALUE_BINS else np.uint16
    codes = np.empty((len(n_categories), n_rows), dtype)

    def bin_column(column: int) -> Floats:
        values = column_at(column)
        if n_categories[column]:
            codes[column] = np.nan_to_num(values, nan=MISSING_BIN)
            return np.append(np.nan, np.arange(1.0, n_categories[column] + 1))
        ordered = np.sort(values)
        edges = np.full(MAX_VALUE_BINS + 1, LARGEST)
        n_bins = _place_edges(ordered[: np.searchsorted(ordered, np.nan)], edges)
        _assign_bins(values, edges, codes[column])
        return np.append(np.nan, edges[:n_bins])

    with ThreadPoolExecutor(threads) as pool:
        uppers = list(pool.map(bin_column, range(len(n_categories))))
    offsets = np.cumsum([0, *map(len, uppers)], dtype=np.int64)
    return Binned(codes, offsets, np.array(n_categories) > 0, np.concatenate(uppers))


@kernel
def _place_edges(ordered: Floats, edges: Floats) -> int:
    """Write the edges between bins of about equal size, and return the number of bins.

    ordered is sorted and has no NaN. With few distinct values, each gets a bin of its own.
    """
    n_rows = len(ordered)
    gaps_left = 0
    for row in range(1, n_rows):
        gaps_left += ordered[row] != ordered[row - 1]
    n_edges = 0
    bin_start = 0
    bin_size = n_rows // MAX_VALUE_BINS
    for row in range(1, n_rows):
        below, above = ordered[row - 1], ordered[row]
        if below == above:
            continue
        edges_left = MAX_VALUE_BINS - 1 - n_edges
        if edges_left == 0:
            break
        next_value_fills_a_bin = ordered[min(row + bin_size, n_rows - 1)] == above
        bin_is_full = (row - bin_start) * (edges_left + 1) >= n_rows - bin_start
        if gaps_left <= edges_left or bin_is_full or (next_value_fills_a_bin and bin_size > 0):
            middle = below / 2 + above / 2
            # Between neighbouring floats, the middle can round onto the upper one.
            edges[n_edges] = middle if below <= middle < above else below
            n_edges += 1
            bin_start = row
        gaps_left -= 1
    return n_edges + 1


@kernel
def _assign_bins(values: Floats, edges: Floats, codes: Array) -> None:
    """Binary search without branches. edges has 256 entries, padded with LARGEST."""
    for row in range(len(values)):
        value = values[row]
        below = np.uint64(0)
        for power in range(7, -1, -1):
            stride = np.uint64(1 << power)
            below += stride * np.uint64(edges[below + stride - np.uint64(1)] < value)
        codes[row] = below + np.uint64(1) if value == value else np.uint64(MISSING_BIN)
