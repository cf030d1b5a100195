"""List one column's bins in the order in which they may be cut."""

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from stumpwork.engine.arrays import Array, Ints
from stumpwork.engine.compiling import routine, step
from stumpwork.engine.criteria import Node, weight_in

_SLOT_BITS = np.uint64(16)
_MOST_FOR_INSERTION = 64


@step
def list_distinct(codes: Array, n_bins: int, seen: Array, order: Array) -> int:
    """List a few codes in ascending order, without looking at the bins that none of them is in.

    `seen` has a bit per bin, and is all zero between calls.
    """
    for code in codes:
        seen[np.uint64(code >> 6)] |= np.uint64(1) << np.uint64(code & 63)
    n_listed = 0
    for word in range((n_bins + 63) // 64):
        bits = seen[word]
        seen[word] = 0
        while bits:
            bit: int = trailing_zeros(bits)  # type: ignore[call-arg]
            order[np.uint64(n_listed)] = word * 64 + np.int64(bit)
            n_listed += 1
            bits &= bits - np.uint64(1)
    return n_listed


@step
def list_occupied(sums: Ints, node: Node, order: Array) -> int:
    # Flags first and the list second, so that no write waits on a read.
    for slot in range(len(sums)):
        order[slot] = weight_in(sums, slot, node) > 0
    n_occupied = np.uint64(0)
    for slot in range(len(sums)):
        is_occupied = order[slot]
        order[n_occupied] = slot
        n_occupied += is_occupied
    return int(np.int64(n_occupied))


@step
def list_all(sums: Ints, node: Node, order: Array) -> int:
    """Where few bins are empty, it is quicker to scan those too. The missing bin must not be."""
    first = int(weight_in(sums, 0, node) == 0)
    for position in range(len(sums) - first):
        order[position] = position + first
    return len(sums) - first


@routine
def sort_by_share(
    order: Array, sums: Ints, channel: int, node: Node, keys: Array, counts: Ints
) -> None:
    """Sort by a channel's share of each bin. `keys` and `counts` are working memory."""
    unsorted, spare = keys[0, : len(order)], keys[1, : len(order)]
    # Measured from the node's own share, a float32 is enough to tell them apart.
    usual = node.totals[channel] / node.weight
    for i in range(len(order)):
        weight = weight_in(sums, order[i], node) + node.regularization.category_l2
        # A float's bits sort as it does once these are flipped.
        bits = np.float32(sums[order[i], channel] / weight - usual).view(np.int32)
        key = np.uint32(bits ^ (bits >> 31 | -(1 << 31)))
        unsorted[i] = np.uint64(key) << _SLOT_BITS | order[i]
    if len(order) <= _MOST_FOR_INSERTION:
        _insertion_sort(unsorted)
    else:
        for shift in range(16, 48, 8):
            _sort_by_byte(unsorted, spare, np.uint64(shift), counts)
            unsorted, spare = spare, unsorted
    for i in range(len(order)):
        order[i] = np.uint16(unsorted[i])


@routine
def group_by_best_pair(order: Array, sums: Ints, node: Node) -> None:
    """Find the two classes that get most weight right when each bin takes its heavier one.

    The bins of the first class are moved to the front, so one cut of `order` has the least error.
    """
    most, first, second = -1, node.channels[0], node.channels[1]
    for i in range(len(node.channels)):
        for j in range(i):
            one, other, correct = node.channels[i], node.channels[j], 0
            for slot in order:
                correct += max(sums[slot, one], sums[slot, other])
            if correct > most:
                most, first, second = correct, one, other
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
def _sort_by_byte(keys: Array, sorted_keys: Array, shift: np.uint64, places: Ints) -> None:
    """One pass of a radix sort. numba's own sorts allocate."""
    for byte in range(256):
        places[byte] = 0
    for key in keys:
        places[np.uint8(key >> shift)] += 1
    n_before = 0
    for byte in range(256):
        places[byte], n_before = n_before, n_before + places[byte]
    for key in keys:
        sorted_keys[np.uint64(places[np.uint8(key >> shift)])] = key
        places[np.uint8(key >> shift)] += 1
