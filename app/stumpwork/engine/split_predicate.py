"""Whether a bin goes right at a split. `cut`, `flags` and `categories` are as in `Trees`."""

from typing import Any

import numpy as np

from stumpwork.engine.arrays import Array, Rows
from stumpwork.engine.binning import MAX_CATEGORIES
from stumpwork.engine.compiling import step
from stumpwork.engine.trees import CATEGORICAL, MISSING_RIGHT

BITSET_BINS = 32


def empty_category_table(*shape: int) -> Array:
    """Scratch for `route_codes`: a byte for any category, all zero between uses."""
    return np.zeros((*shape, MAX_CATEGORIES + 1), np.uint8)


@step
def number_goes_right(code: Any, cut: Any, missing_right: Any) -> bool:
    """Subtracting missing_right, 0 or 1, wraps the missing bin round from lowest to highest."""
    return bool(np.uint8(code - missing_right) > np.uint8(cut - missing_right))


@step
def category_goes_right(code: Any, cut: Any, flags: int, categories: Array) -> bool:
    """By a binary search of the split's categories."""
    at, remaining = np.uint64(cut + 1), np.uint64(categories[cut])
    while remaining > 1:
        half = remaining >> np.uint64(1)
        at += half * np.uint64(categories[at + half] <= code)
        remaining -= half
    return bool(categories[at] == code) != bool(flags & MISSING_RIGHT)


@step
def category_bitset(cut: Any, flags: int, categories: Array) -> np.uint32:
    """For a column of at most BITSET_BINS bins: a bit for each, set if it goes right."""
    bitset = 0
    for category in categories[cut + 1 : cut + 1 + categories[cut]]:
        bitset |= 1 << category % BITSET_BINS
    return np.uint32(bitset ^ -np.int64(flags & MISSING_RIGHT))


@step
def bitset_goes_right(code: Any, bitset: np.uint32) -> bool:
    return bool(np.uint32(bitset >> np.uint32(code & (BITSET_BINS - 1))) & np.uint32(1))


@step
def route_codes(
    codes: Rows, cut: Any, flags: int, categories: Array, category_table: Array
) -> None:
    """Overwrite each code with 1 for right or 0 for left. For many, a table beats a search."""
    missing_right = np.uint8(flags & MISSING_RIGHT)
    if not flags & CATEGORICAL:
        for i in range(len(codes)):
            codes[i] = number_goes_right(codes[i], cut, missing_right)
        return
    listed = categories[cut + 1 : cut + 1 + categories[cut]]
    for category in listed:
        category_table[category] = 1
    for i in range(len(codes)):
        codes[i] = category_table[codes[i]] ^ missing_right
    for category in listed:
        category_table[category] = 0
