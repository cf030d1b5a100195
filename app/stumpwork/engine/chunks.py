"""Passes over all the rows, on any number of threads.

Rows are cut into chunks of a fixed size, and the chunks' sums are added up in order. So no sum
depends on the number of threads.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from stumpwork.engine.arrays import Floats
from stumpwork.engine.compiling import step
from stumpwork.engine.team import own_team, usable_threads

CHUNK_ROWS = 1_024
_ROWS_PER_THREAD = 2_500
_ONES = np.ones(CHUNK_ROWS)


class Chunks(NamedTuple):
    """The memory for one pass."""

    sums: Floats  # (2, n_chunks): each chunk's results, which the pass writes
    scratch: Floats  # (n_shards, 2, CHUNK_ROWS)

    @classmethod
    def of(cls, n_rows: int, threads: int) -> Chunks:
        n_shards = usable_threads(min(threads, n_rows // _ROWS_PER_THREAD))
        return cls(np.zeros((2, -(-n_rows // CHUNK_ROWS))), np.empty((n_shards, 2, CHUNK_ROWS)))

    def apply(self, task: Callable[..., None], *arguments: Any) -> None:
        """Call an `in_shards` kernel with these chunks."""
        n_shards = len(self.scratch)
        task(n_shards, own_team().wake(n_shards) if n_shards > 1 else 0, self, *arguments)

    def run(self, task: Callable[..., None], *arguments: Any) -> list[float]:
        """Apply a kernel, and return the totals of `sums`."""
        self.apply(task, *arguments)
        totals: list[float] = np.add.reduce(self.sums, axis=1).tolist()
        return totals


@step
def shard_bounds(n_items: int, shard: int, n_shards: int) -> tuple[int, int]:
    """The start and end of a shard's equal share of the items."""
    return n_items * shard // n_shards, n_items * (shard + 1) // n_shards


@step
def chunks_of(shard: int, n_shards: int, chunks: Chunks) -> range:
    """The numbers of the chunks that a shard owns."""
    first, end = shard_bounds(chunks.sums.shape[1], shard, n_shards)
    return range(first, end)


@step
def rows_in(chunk: int) -> slice:
    return slice(chunk * CHUNK_ROWS, (chunk + 1) * CHUNK_ROWS)


@step
def dot(left: Floats, right: Floats) -> float:
    """The dot product over len(right). Four sums in a fixed order are fast and reproducible."""
    first = second = third = fourth = 0.0
    for group in range(len(right) // 4):
        i = 4 * group
        first += left[i] * right[i]
        second += left[i + 1] * right[i + 1]
        third += left[i + 2] * right[i + 2]
        fourth += left[i + 3] * right[i + 3]
    for i in range(len(right) // 4 * 4, len(right)):
        first += left[i] * right[i]
    return (first + second) + (third + fourth)


@step
def total(values: Floats) -> float:
    """The sum of at most CHUNK_ROWS values."""
    return dot(_ONES, values)
