"""Fall back to one thread while the machine is crowded.

A tree's threads meet hundreds of times. If one has lost its core to another program, each meeting
waits for the scheduler, and a run takes many times as long as on one thread, for the same trees.
"""

import time
from collections import deque
from collections.abc import Iterator

import numba

_WINDOW_SECONDS = 0.05
_WINDOWS_TO_TELL = 3  # an idle machine has a slow one now and then
_WINDOWS_TO_STAY = 20  # with the faster way, before the other is tried again
_SHORT_OF_CORES = 0.7  # as a share of the threads


def giving_way[Item](rounds: Iterator[Item], threads: int) -> Iterator[Item]:
    if threads == 1:
        yield from rounds
        return
    usual, is_alone, next_try = numba.get_num_threads(), False, 0.0
    short_paces: deque[float] = deque(maxlen=_WINDOWS_TO_TELL)
    started, worked, n_rounds = time.monotonic(), time.process_time(), 0
    try:
        for played in rounds:
            yield played
            n_rounds += 1
            if (seconds := (now := time.monotonic()) - started) < _WINDOW_SECONDS:
                continue
            later = now + _WINDOWS_TO_STAY * seconds
            if is_alone and n_rounds / seconds < max(short_paces):
                is_alone, next_try = False, later
            elif is_alone:
                is_alone = now < next_try
            elif time.process_time() - worked < _SHORT_OF_CORES * threads * seconds:
                short_paces.append(n_rounds / seconds)
                if len(short_paces) == _WINDOWS_TO_TELL and now >= next_try:
                    is_alone, next_try = True, later
            else:
                short_paces.clear()
            numba.set_num_threads(1 if is_alone else usual)
            started, worked, n_rounds = now, time.process_time(), 0
    finally:
        numba.set_num_threads(usual)
