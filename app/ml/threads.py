"""One pool of threads for work that releases the GIL. Any thread may use it, except its own."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numba

Item = TypeVar("Item")
Result = TypeVar("Result")

_N_THREADS: int = numba.config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]
_threads = ThreadPoolExecutor(_N_THREADS)


def map_threads(
    function: Callable[[Item], Result], items: Iterable[Item], is_worth_it: bool = True
) -> list[Result]:
    return list((_threads.map if is_worth_it and _N_THREADS > 1 else map)(function, items))


def over_rows(function: Callable[[int, int], None], n_rows: int, fewest_rows: int) -> None:
    """Call function(start, end) on ranges that cover the rows."""
    n_parts = min(_N_THREADS, n_rows // max(fewest_rows, 1))
    if n_parts <= 1:
        return function(0, n_rows)
    edges = [n_rows * part // n_parts for part in range(n_parts + 1)]
    map_threads(lambda part: function(edges[part], edges[part + 1]), range(n_parts))
    return None
