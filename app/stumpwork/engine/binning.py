"""Turn encoded columns into small integer bins. Trees only ever see bins."""

import sys
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from stumpwork.engine.arrays import Array, Floats, Ints, Mask, Rows
from stumpwork.engine.compiling import kernel, step
from stumpwork.engine.seeds import Stream, generator
from stumpwork.engine.threads import map_row_ranges, map_threads

MISSING_BIN = 0
MAX_VALUE_BINS = 255
MAX_CATEGORIES = 65_535
LARGEST = sys.float_info.max
NARROW = -1
_BLOCK_ROWS = 512
_SUBSAMPLE_ROWS = 2**15
_CELLS_PER_THREAD = 50_000


class Bins(NamedTuple):
    """How each column is binned. Bin 0 of every column is for missing values."""

    offsets: Ints  # (n_columns + 1,): column c has a histogram's bins offsets[c]:offsets[c + 1]
    categorical: Mask  # (n_columns,)
    high: Ints  # (n_columns,): the row of codes with the column's high byte, or NARROW
    edges: Floats  # (n_columns, 256): for a number, the largest value of bin 1, 2, ...
    n_code_rows: int  # n_columns, and one more for each column of over 255 categories
    max_categories: int

    @classmethod
    def of(cls, n_categories: Sequence[int], edges: Floats) -> Bins:
        sizes = np.array(n_categories, np.int64)
        wide = sizes > MAX_VALUE_BINS
        high_rows = np.where(wide, len(sizes) + wide.cumsum() - 1, NARROW)
        n_bins = np.where(sizes, sizes, (edges < LARGEST).sum(axis=1) + 1) + 1
        offsets, n_code_rows = np.r_[0, n_bins.cumsum()], len(sizes) + int(wide.sum())
        return cls(offsets, sizes > 0, high_rows, edges, n_code_rows, int(sizes.max()))

    def empty_codes(self, n_rows: int) -> Array:
        return np.empty((self.n_code_rows, n_rows), np.uint8)

    def rows_of(self, column: int) -> list[int]:
        """The rows of codes that hold a column."""
        return [column] if self.high[column] == NARROW else [column, int(self.high[column])]


class Binned(NamedTuple):
    codes: Array  # uint8, (n_code_rows, n_rows): the columns' low bytes, then any high bytes
    bins: Bins

    def take(self, rows: Rows) -> Binned:
        return Binned(self.codes.take(rows, axis=1), self.bins)


def bin_table(
    column_at: Callable[[int], Floats],
    n_categories: Sequence[int],
    n_rows: int,
    known: Bins | None = None,
) -> Binned:
    """Bin the columns one at a time, so that the table is never held as floats.

    column_at(c) gives finite values or NaN. Where n_categories[c] is not zero, the values are
    category codes from 1 to that number. The edges are placed afresh unless `known`.
    """
    edges = known.edges if known else np.full((len(n_categories), MAX_VALUE_BINS + 1), LARGEST)
    bins = Bins.of(n_categories, edges)
    codes = bins.empty_codes(n_rows)
    n_sampled = max(_SUBSAMPLE_ROWS, n_rows // 20) if n_rows > 2 * _SUBSAMPLE_ROWS else 0
    # One random row from each of n_sampled equal runs, so that the rows' order cannot bias edges.
    jitter = generator(0, Stream.BINS).random(n_sampled)
    spacing = (n_rows - 1) / max(n_sampled, 1)
    sampled = ((np.arange(n_sampled) + jitter) * spacing).astype(np.int64)

    def bin_column(column: int) -> None:
        values = column_at(column)
        if not n_categories[column] and not known:
            ordered = np.sort(values.take(sampled)) if len(sampled) else np.empty(0)
            if np.count_nonzero(ordered[1:] > ordered[:-1]) < _SUBSAMPLE_ROWS // 8:
                ordered = np.sort(values)  # a rare value may need a bin of its own
            ordered = ordered[: np.searchsorted(ordered, np.nan)]
            tails = _tail_edges(ordered, values)
            _place_edges(ordered, edges[column, : MAX_VALUE_BINS - 1 - len(tails)])
            if len(tails):
                placed = np.union1d(edges[column], tails)
                edges[column, : len(placed)] = placed
        _assign_bins(values[None], column, 0, n_rows, Binned(codes, bins))

    map_threads(bin_column, range(len(n_categories)), n_rows * len(edges) > _CELLS_PER_THREAD)
    return Binned(codes, Bins.of(n_categories, edges))


def _tail_edges(ordered: Floats, values: Floats) -> Floats:
    """Edges that leave 1, 2, 4, ... rows beyond them, within the outermost bins of equal size.

    A long tail would otherwise share one bin. ordered is a sorted sample of the values, or all.
    """
    size = len(ordered) // MAX_VALUE_BINS
    if size < 2 or np.count_nonzero(ordered[1:] > ordered[:-1]) < MAX_VALUE_BINS:
        return np.empty(0)
    low, high = ordered[size], ordered[-size - 1]
    lowest = np.append(np.sort(values[values < low]), low)
    highest = np.append(np.sort(values[values > high])[::-1], high)
    from_low, from_high = (
        2 ** np.arange((len(each) - 1).bit_length()) for each in (lowest, highest)
    )
    below = np.r_[lowest[from_low - 1], highest[from_high]]
    above = np.r_[lowest[from_low], highest[from_high - 1]]
    middle = below / 2 + above / 2
    edges: Floats = np.where((below <= middle) & (middle < above), middle, below)
    return edges


def apply_bins(bins: Bins, values: Floats) -> Binned:
    """Bin new rows. values has shape (n_columns, n_rows)."""
    binned = Binned(bins.empty_codes(values.shape[1]), bins)
    values = np.ascontiguousarray(values)
    map_row_ranges(
        lambda start, end: _assign_bins(values, 0, start, end, binned),
        values.shape[1],
        _CELLS_PER_THREAD // len(values),
    )
    return binned


@step
def read_codes(binned: Binned, column: int, rows: Rows, codes: Rows) -> None:
    """Write the bin of rows[i] in one column to codes[i]."""
    low = binned.codes[column]
    for i in range(len(rows)):
        codes[i] = low[rows[i]]
    if binned.bins.high[column] != NARROW:
        high = binned.codes[binned.bins.high[column]]
        for i in range(len(rows)):
            codes[i] += high[rows[i]] << 8


@step
def bin_slice(bins: Bins, column: int) -> slice:
    """Where a column's bins are in a histogram."""
    return slice(bins.offsets[column], bins.offsets[column + 1])


@step
def count_columns(bins: Bins) -> int:
    return len(bins.categorical)


@kernel
def _place_edges(ordered: Floats, edges: Floats) -> None:
    """Write up to len(edges) edges between bins of about equal size.

    ordered is sorted and has no NaN. With few distinct values, each gets a bin of its own.
    """
    n_rows = len(ordered)
    gaps_left = 0
    for row in range(n_rows - 1):
        gaps_left += ordered[row] != ordered[row + 1]
    n_edges = 0
    bin_start = 0
    bin_size = n_rows // MAX_VALUE_BINS
    for row in range(1, n_rows):
        below, above = ordered[row - 1], ordered[row]
        if below == above:
            continue
        edges_left = len(edges) - n_edges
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


@kernel
def _assign_bins(values: Floats, first_column: int, start: int, end: int, binned: Binned) -> None:
    """Write binned.codes[:, start:end] for the columns that `values` has.

    values is (some columns, n_rows), and starts at first_column.
    """
    for column in range(first_column, first_column + len(values)):
        cells, codes = values[column - first_column, start:end], binned.codes[column, start:end]
        if not binned.bins.categorical[column]:
            _search_edges(cells, binned.bins.edges[column], codes)
            continue
        for row in range(len(cells)):
            code = int(cells[row]) if cells[row] > 0 else MISSING_BIN
            codes[row] = code
            if binned.bins.high[column] != NARROW:
                binned.codes[binned.bins.high[column], start + row] = code >> 8


@step
def _search_edges(values: Floats, edges: Floats, codes: Array) -> None:
    """Write each value's bin to `codes` (uint8), given one column's 256 edges.

    A binary search without branches, two halvings at a time for a whole block of rows, so that the
    processor overlaps the reads of different rows.
    """
    for start in range(0, len(values), _BLOCK_ROWS):
        block, below = values[start : start + _BLOCK_ROWS], codes[start : start + _BLOCK_ROWS]
        first, second, third = edges[63], edges[127], edges[191]
        for i in range(len(block)):
            below[i] = 64 * ((first < block[i]) + (second < block[i]) + (third < block[i]))
        for stride in (np.uint64(32), np.uint64(8), np.uint64(2)):
            upper, lower = (
                edges[stride - np.uint64(1) :],
                edges[stride // np.uint64(2) - np.uint64(1) :],
            )
            for i in range(len(block)):
                at = np.uint64(below[i])
                at += stride * np.uint64(upper[at] < block[i])
                below[i] = at + stride // np.uint64(2) * np.uint64(lower[at] < block[i])
        for i in range(len(block)):
            below[i] = (below[i] + 1) * (block[i] == block[i])
