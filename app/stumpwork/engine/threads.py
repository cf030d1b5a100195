"""One pool of threads for work that releases the GIL. Any thread may use it, except its own."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context

import numba

from stumpwork.budget import current_budget, stop_if_abandoned

N_THREADS: int = numba.config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]
pool = ThreadPoolExecutor(N_THREADS)
_CHECK_INTERVAL = 256  # times min_rows, between checks for cancellation: under a second


def map_threads[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item], parallel: bool = True
) -> list[Result]:
    return list((pool.map if parallel and N_THREADS > 1 else map)(function, items))


def map_row_ranges(function: Callable[[int, int], None], n_rows: int, min_rows: int) -> None:
    """Call function(start, end) on ranges that cover the rows, with min_rows or more a thread."""
    if n_rows > 1:
        stop_if_abandoned()
    if n_rows < 2 or n_rows < 2 * min_rows:
        return function(0, n_rows)
    return _run_shards(function, n_rows, max(min_rows, 1))


def _run_shards(function: Callable[[int, int], None], n_rows: int, min_rows: int) -> None:
    n_shards = min(N_THREADS, n_rows // min_rows)
    size = n_rows if current_budget.get() is None else _CHECK_INTERVAL * min_rows

    def run(shard: int) -> None:
        end = n_rows * (shard + 1) // n_shards
        for start in range(n_rows * shard // n_shards, end, size):
            stop_if_abandoned()
            function(start, min(start + size, end))

    others = {shard: pool.submit(copy_context().run, run, shard) for shard in range(1, n_shards)}
    run(0)
    # Longer calls may have filled the pool. What it has not started is done here.
    for shard, future in others.items():
        if future.cancel():
            run(shard)
    for future in others.values():
        if not future.cancelled():
            future.result()
