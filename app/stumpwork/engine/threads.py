"""One pool of threads for work that releases the GIL. Any thread may use it, except its own."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context

import numba

from stumpwork.budget import current_budget, stop_if_abandoned

_N_THREADS: int = numba.config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]
_threads = ThreadPoolExecutor(_N_THREADS)
_STRETCH = 256  # times the fewest rows that are worth a thread: a fraction of a second


def map_threads[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item], is_worth_it: bool = True
) -> list[Result]:
    return list((_threads.map if is_worth_it and _N_THREADS > 1 else map)(function, items))


def over_rows(function: Callable[[int, int], None], n_rows: int, fewest_rows: int) -> None:
    """Call function(start, end) on ranges that cover the rows."""
    if n_rows > 1:
        stop_if_abandoned()
    if n_rows < 2 or n_rows < 2 * fewest_rows:
        return function(0, n_rows)
    return _in_parts(function, n_rows, max(fewest_rows, 1))


def _in_parts(function: Callable[[int, int], None], n_rows: int, fewest_rows: int) -> None:
    n_parts = min(_N_THREADS, n_rows // fewest_rows)
    size = n_rows if current_budget.get() is None else _STRETCH * fewest_rows

    def run(part: int) -> None:
        end = n_rows * (part + 1) // n_parts
        for start in range(n_rows * part // n_parts, end, size):
            stop_if_abandoned()
            function(start, min(start + size, end))

    others = {part: _threads.submit(copy_context().run, run, part) for part in range(1, n_parts)}
    run(0)
    # Longer calls may have filled the pool. What it has not started is done here.
    for part, future in others.items():
        if future.cancel():
            run(part)
    for future in others.values():
        if not future.cancelled():
            future.result()
