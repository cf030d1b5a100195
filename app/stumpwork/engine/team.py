"""Threads that help one caller with the shards of its kernels.

A tree's threads meet over a hundred times, often a few microseconds apart. That is less than it
takes to wake a thread, so a helper spins on its mailbox, and goes back to the pool once idle. The
caller never waits for a helper to arrive: it does any shard that has not been claimed. A spinning
thread keeps offering its core, so on a busy machine the work falls back to one thread, with the
same result.
"""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

import numpy as np

from stumpwork.engine.arrays import Ints
from stumpwork.engine.compiling import cached, kernel, routine, step
from stumpwork.engine.intrinsics import bind, call_bound, exchange_if, load, store, yield_core
from stumpwork.engine.threads import N_THREADS, pool

# Between two offers of its core, a waiting thread looks at a mailbox this many times.
_SPINS = 2_000
_IDLE_YIELDS = 300  # some hundreds of microseconds, which bridges the Python between two kernels
# A mailbox's first word is its state. The task follows, at these byte offsets.
_EMPTY, _POSTED, _CLAIMED = range(3)
_ENTRY, _BOUND, _N_SHARDS = 8, 16, 24
_MAILBOX_BYTES = 256  # so that no two share a cache line
_of_thread = threading.local()


class Team:
    def __init__(self) -> None:
        self._mailboxes = np.zeros((N_THREADS, _MAILBOX_BYTES // 8), np.int64)
        self._helpers: dict[int, Future[None]] = {}
        self.address: int = self._mailboxes.ctypes.data  # what kernels take as their `team`

    def wake(self, n_shards: int) -> int:
        """Start any of these shards' helpers that have stopped, and return the address."""
        for shard in range(1, n_shards):
            if (helper := self._helpers.get(shard)) is None or helper.done():
                self._helpers[shard] = pool.submit(_help, self._mailboxes, shard)
        return self.address


def own_team() -> Team:
    """The calling thread's team, which no other thread may use."""
    if not hasattr(_of_thread, "team"):
        _of_thread.team = Team()
    team: Team = _of_thread.team
    return team


def usable_threads(wanted: int) -> int:
    return max(1, min(wanted, N_THREADS))


def in_shards(task: Callable[..., None], *modules: str) -> Callable[..., None]:
    """From the routine task(shard, n_shards, ...), make a kernel(n_shards, team, ...).

    It does every shard, and if `team` is 0, with no help. A shard keeps to one thread if it can, so
    that what it wrote last time is still in that core's cache. `modules` hold code that the task
    reaches through `method`, and so without importing it.
    """

    def run(n_shards: int, team: int, *arguments: Any) -> None:
        entry, bound = bind(task, arguments)
        _run_shards(entry, bound, n_shards, team)

    return cached(run, task, __name__, *modules)


@routine
def _run_shards(entry: int, bound: int, n_shards: int, team: int) -> None:
    for shard in range(1, n_shards if team else 0):
        mailbox = team + shard * _MAILBOX_BYTES
        store(mailbox + _ENTRY, entry)
        store(mailbox + _BOUND, bound)
        store(mailbox + _N_SHARDS, n_shards)
        store(mailbox, _POSTED)
    for shard in range(n_shards):
        if not (team and shard) or exchange_if(team + shard * _MAILBOX_BYTES, _POSTED, _EMPTY):
            call_bound(entry, shard, n_shards, bound)
    for shard in range(1, n_shards if team else 0):
        while not _comes_to(team + shard * _MAILBOX_BYTES, _EMPTY):
            yield_core()


@kernel
def _help(mailboxes: Ints, shard: int) -> None:
    """Do one shard of each task that is posted, until none has come for a while."""
    mailbox, n_idle = int(np.int64(mailboxes.ctypes.data)) + shard * _MAILBOX_BYTES, 0
    while n_idle < _IDLE_YIELDS:
        if _comes_to(mailbox, _POSTED) and exchange_if(mailbox, _POSTED, _CLAIMED):
            n_shards = load(mailbox + _N_SHARDS)
            call_bound(load(mailbox + _ENTRY), shard, n_shards, load(mailbox + _BOUND))
            store(mailbox, _EMPTY)
            n_idle = 0
        else:
            yield_core()
            n_idle += 1


@step
def _comes_to(mailbox: int, state: int) -> bool:
    """Whether the mailbox is in this state within about a microsecond."""
    for _ in range(_SPINS):  # noqa: SIM110 (numba compiles no generator)
        if load(mailbox) == state:
            return True
    return False
