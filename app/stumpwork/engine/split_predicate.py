"""Which side of a split a bin goes to: 0 for left, 1 for right."""

from typing import Any

import numpy as np

from stumpwork.engine.arrays import Array, Rows
from stumpwork.engine.binning import MAX_CATEGORIES
from stumpwork.engine.compiling import step
from stumpwork.engine.trees import CATEGORICAL, MISSING_RIGHT

MASK_BITS = 32


def empty_marks(*shape: int) -> Array:
    """Working memory for `to_sides`: a byte for any category, all zero between uses."""
    return np.zeros((*shape, MAX_CATEGORIES + 1), np.uint8)


@step
def number_side(code: Any, cut: Any, missing_right: Any) -> bool:
    """Less one, the missing bin wraps round from lowest to highest."""
    return bool(np.uint8(code - missing_right) > np.uint8(cut - missing_right))


@step
def category_side(code: Any, cut: Any, flags: int, categories: Array) -> bool:
    at, remaining = np.uint64(cut + 1), np.uint64(categories[cut])
    while remaining > 1:
        half = remaining >> np.uint64(1)
        at += half * np.uint64(categories[at + half] <= code)
        remaining -= half
    return bool(categories[at] == code) != bool(flags & MISSING_RIGHT)


@step
def category_mask(cut: Any, flags: int, categories: Array) -> np.uint32:
    """For a column of at most MASK_BITS bins: a bit for each, which is its side."""
    mask = 0
    for category in categories[cut + 1 : cut + 1 + categories[cut]]:
        mask |= 1 << category % MASK_BITS
    return np.uint32(mask ^ -np.int64(flags & MISSING_RIGHT))


@step
def masked_side(code: Any, mask: np.uint32) -> bool:
    return bool(np.uint32(mask >> np.uint32(code & (MASK_BITS - 1))) & np.uint32(1))


@step
def to_sides(codes: Rows, cut: Any, flags: int, categories: Array, marks: Array) -> None:
    """Replace each code with its side. For many codes, a table is quicker than a search."""
    missing_right = np.uint8(flags & MISSING_RIGHT)
    if not flags & CATEGORICAL:
        for i in range(len(codes)):
            codes[i] = number_side(codes[i], cut, missing_right)
        return
    listed = categories[cut + 1 : cut + 1 + categories[cut]]
    for category in listed:
        marks[category] = 1
    for i in range(len(codes)):
        codes[i] = marks[codes[i]] ^ missing_right
    for category in listed:
        marks[category] = 0
