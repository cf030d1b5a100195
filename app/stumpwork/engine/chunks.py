"""Passes over all the rows, on any number of threads.

Rows are cut into chunks of a fixed size, and the chunks' sums are added up in order. So no sum
depends on the number of threads.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numba
import numpy as np

from stumpwork.engine.arrays import Floats
from stumpwork.engine.compiling import step

CHUNK = 1_024
_ROWS_PER_THREAD = 2_500
_ONES = np.ones(CHUNK)


class Chunks(NamedTuple):
    sums: Floats  # (2, n_chunks): for a pass to fill
    scratch: Floats  # (n_parts, 2, CHUNK)

    @classmethod
    def of(cls, n_rows: int, threads: int) -> Chunks:
        n_parts = usable_threads(min(threads, n_rows // _ROWS_PER_THREAD))
        return cls(np.zeros((2, -(-n_rows // CHUNK))), np.empty((n_parts, 2, CHUNK)))

    def run(self, task: Callable[..., None], *arguments: Any) -> list[float]:
        """Call an `in_parts` kernel with these chunks, and return the totals of `sums`."""
        task(len(self.scratch), True, self, *arguments)
        totals: list[float] = np.add.reduce(self.sums, axis=1).tolist()
        return totals


def usable_threads(wanted: int) -> int:
    return max(1, min(wanted, numba.config.NUMBA_NUM_THREADS))  # type: ignore[attr-defined]


@step
def chunks_of(part: int, n_parts: int, chunks: Chunks) -> range:
    n_chunks = chunks.sums.shape[1]
    return range(n_chunks * part // n_parts, n_chunks * (part + 1) // n_parts)


@step
def rows_in(chunk: int) -> slice:
    return slice(chunk * CHUNK, (chunk + 1) * CHUNK)


@step
def dot(left: Floats, right: Floats) -> float:
    """Over the length of `right`. Four sums in a fixed order are quick, and the same everywhere."""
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
    """Of at most a chunk."""
    return dot(_ONES, values)
