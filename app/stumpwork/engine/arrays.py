"""The array types that cross module boundaries, and helpers for arrays of row numbers."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[Any]
type Floats = NDArray[np.float64]
type Ints = NDArray[np.int64]
type Mask = NDArray[np.bool_]
# Unsigned, so that compiled loops skip the check for a negative index.
type Rows = NDArray[np.uint32]


def all_rows(n_rows: int) -> Rows:
    return np.arange(n_rows, dtype=np.uint32)


def rows_where(mask: Mask) -> Rows:
    return np.flatnonzero(mask).astype(np.uint32)


def at_rows(values: Floats, rows: Rows) -> Floats:
    """values[rows], for distinct ascending rows. If those are all the rows, there is no copy."""
    return values if len(rows) == len(values) else values.take(rows)


def is_among(values: Array, known: Array) -> Mask:
    """np.isin, for known values that are not empty. That takes twenty times as long on hashes."""
    ordered = np.sort(known)
    found: Mask = ordered.take(np.searchsorted(ordered, values), mode="clip") == values
    return found
