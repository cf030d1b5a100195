"""Row hashes, for finding equal rows. They differ between versions of polars: never store them."""

from collections.abc import Iterable

import numpy as np
import polars as pl

from stumpwork.engine.arrays import Array


def hash_rows(columns: Iterable[pl.Series | Array]) -> Array:
    """A uint64 for each row: the sum of its `hash_cells`, so a column can be subtracted again."""
    return np.asarray(sum(hash_cells(column, at) for at, column in enumerate(columns)))


def hash_cells(column: pl.Series | Array, position: int) -> Array:
    """A uint64 for each cell, which depends on the column's position in the row."""
    hashes: Array = pl.Series(column).hash().to_numpy()
    return hashes * np.uint64(pow(0x9E3779B97F4A7C15, position, 2**64))
