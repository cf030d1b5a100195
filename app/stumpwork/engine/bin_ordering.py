"""List one column's bins in the order in which they are scanned for a cut.

`sums` is the column's histogram, (n_bins, n_channels). The list goes in `order` (uint16), and the
functions that start one return its length.
"""

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from stumpwork.engine.arrays import Array, Ints
from stumpwork.engine.compiling import routine, step
from stumpwork.engine.criteria import NodeStats, bin_weight

_BIN_BITS = np.uint64(16)
_MAX_INSERTION_SORT = 64


@step
def list_distinct_bins(codes: Array, n_bins: int, bitset: Array, order: Array) -> int:
    """List the distinct codes in ascending order, without visiting the empty bins.

    `bitset` (uint64) has a bit per bin, and is all zero between calls.
    """
    for code in codes:
        bitset[np.uint64(code >> 6)] |= np.uint64(1) << np.uint64(code & 63)
    n_listed = 0
    for word in range((n_bins + 63) // 64):
        bits = bitset[word]
        bitset[word] = 0
        while bits:
            bit: int = trailing_zeros(bits)  # type: ignore[call-arg]
            order[np.uint64(n_listed)] = word * 64 + np.int64(bit)
            n_listed += 1
            bits &= bits - np.uint64(1)
    return n_listed


@step
def list_nonempty_bins(sums: Ints, node: NodeStats, order: Array) -> int:
    # Flags first and the list second, so that no write waits on a read.
    for bin_idx in range(len(sums)):
        order[bin_idx] = bin_weight(sums, bin_idx, node) > 0
    n_occupied = np.uint64(0)
    for bin_idx in range(len(sums)):
        is_occupied = order[bin_idx]
        order[n_occupied] = bin_idx
        n_occupied += is_occupied
    return int(np.int64(n_occupied))


@step
def list_all_bins(sums: Ints, node: NodeStats, order: Array) -> int:
    """List every bin but an empty missing one. Scanning empty bins is quicker than skipping."""
    first = int(bin_weight(sums, 0, node) == 0)
    for position in range(len(sums) - first):
        order[position] = position + first
    return len(sums) - first


@routine
def sort_categories(
    order: Array, sums: Ints, channel: int, node: NodeStats, keys: Array, counts: Ints
) -> None:
    """Sort `order` by a channel's sum over the bin's weight: a class's share, or the mean.

    `keys` (uint64, (2, n_bins)) and `counts` (256) are scratch.
    """
    unsorted, buffer = keys[0, : len(order)], keys[1, : len(order)]
    # Measured from the node's own ratio, a float32 is enough to tell them apart.
    node_ratio = node.totals[channel] / node.weight
    for i in range(len(order)):
        weight = bin_weight(sums, order[i], node) + node.regularization.category_l2
        # A float's bits sort as it does once these are flipped.
        bits = np.float32(sums[order[i], channel] / weight - node_ratio).view(np.int32)
        key = np.uint32(bits ^ (bits >> 31 | -(1 << 31)))
        unsorted[i] = np.uint64(key) << _BIN_BITS | order[i]
    if len(order) <= _MAX_INSERTION_SORT:
        _insertion_sort(unsorted)
    else:
        for shift in range(16, 48, 8):
            _sort_by_byte(unsorted, buffer, np.uint64(shift), counts)
            unsorted, buffer = buffer, unsorted
    for i in range(len(order)):
        order[i] = np.uint16(unsorted[i])


@routine
def group_by_best_class_pair(order: Array, sums: Ints, node: NodeStats) -> None:
    """Find the two classes that get most weight right when each bin takes its heavier one.

    The bins of the first class are moved to the front, so one cut of `order` has the least error.
    """
    max_correct, first, second = -1, node.channels[0], node.channels[1]
    for i in range(len(node.channels)):
        for j in range(i):
            one, other, correct = node.channels[i], node.channels[j], 0
            for bin_idx in order:
                correct += max(sums[bin_idx, one], sums[bin_idx, other])
            if correct > max_correct:
                max_correct, first, second = correct, one, other
    n_moved = 0
    for i in range(len(order)):
        if sums[order[i], first] >= sums[order[i], second]:
            order[i], order[n_moved] = order[n_moved], order[i]
            n_moved += 1


@step
def _insertion_sort(keys: Array) -> None:
    for i in range(1, len(keys)):
        key, hole = keys[i], i
        while hole and keys[hole - 1] > key:
            keys[hole] = keys[hole - 1]
            hole -= 1
        keys[hole] = key


@step
def _sort_by_byte(keys: Array, sorted_keys: Array, shift: np.uint64, starts: Ints) -> None:
    """One pass of a radix sort. numba's own sorts allocate."""
    for byte in range(256):
        starts[byte] = 0
    for key in keys:
        starts[np.uint8(key >> shift)] += 1
    n_before = 0
    for byte in range(256):
        starts[byte], n_before = n_before, n_before + starts[byte]
    for key in keys:
        sorted_keys[np.uint64(starts[np.uint8(key >> shift)])] = key
        starts[np.uint8(key >> shift)] += 1
