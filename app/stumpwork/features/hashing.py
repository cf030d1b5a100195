"""Tell equal rows by their hashes."""

import numpy as np

from stumpwork.engine.arrays import Array
from stumpwork.reading.table import Table


def row_hashes(names: list[str], table: Table, like: Table) -> Array:
    """Of some columns, read with the types that they have in `like`.

    It is the sum of their `cell_hashes`, so a column can be taken out again.
    """
    hashes = np.zeros(len(table.frame), np.uint64)
    for place, name in enumerate(names):
        hashes += cell_hashes(name, place, table, like)
    return hashes


def cell_hashes(name: str, place: int, table: Table, like: Table) -> Array:
    hashes = table.series(name).cast(like.dtype(name), strict=False).hash().to_numpy()
    placed: Array = hashes * np.uint64(pow(0x9E3779B97F4A7C15, place, 2**64))
    return placed
