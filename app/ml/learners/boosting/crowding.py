"""Fall back to one thread while the machine is crowded.

A tree's threads meet hundreds of times. If one has lost its core to another program, each meeting
waits for the scheduler, and a run takes many times as long as on one thread, for the same trees.
"""

import time
from collections.abc import Iterator
from typing import TypeVar

import numba

Item = TypeVar("Item")

_WINDOW_SECONDS = 0.05
_WINDOWS_ALONE = 20  # between tries at threads
_SHORT_OF_CORES = 0.7  # as a share of the threads


def giving_way(rounds: Iterator[Item], threads: int) -> Iterator[Item]:
    if threads == 1:
        yield from rounds
        return
    usual = numba.get_num_threads()
    alone_until, threaded_pace = 0.0, 0.0
    started, worked, n_rounds = time.monotonic(), time.process_time(), 0
    try:
        for played in rounds:
            yield played
            n_rounds += 1
            if (seconds := (now := time.monotonic()) - started) < _WINDOW_SECONDS:
                continue
            if alone_until:
                is_slower = n_rounds / seconds < threaded_pace
                alone_until = 0.0 if is_slower or now > alone_until else alone_until
            elif time.process_time() - worked < _SHORT_OF_CORES * threads * seconds:
                alone_until, threaded_pace = now + _WINDOWS_ALONE * seconds, n_rounds / seconds
            numba.set_num_threads(1 if alone_until else usual)
            started, worked, n_rounds = now, time.process_time(), 0
    finally:
        numba.set_num_threads(usual)
