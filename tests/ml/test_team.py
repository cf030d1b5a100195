import threading

import numpy as np
import pytest

from stumpwork.engine import team
from stumpwork.engine.chunks import Chunks
from stumpwork.engine.running_scores import add_scores
from stumpwork.engine.threads import N_THREADS, pool
from tests.server import eventually

pytestmark = pytest.mark.skipif(N_THREADS < 2, reason="needs two cores")


def add_ones(n_times, n_rows=6_000):
    chunks, sums = Chunks.of(n_rows, 2), np.zeros((n_rows, 1))
    assert len(chunks.scratch) == 2
    for _ in range(n_times):
        chunks.run(add_scores, np.zeros(n_rows, np.uint32), np.ones((1, 1)), sums)
    return set(sums.ravel())


def test_each_shard_is_done_once_whoever_claims_it():
    found = []
    callers = [threading.Thread(target=lambda: found.append(add_ones(5_000))) for _ in range(3)]
    for caller in callers:
        caller.start()
    for caller in callers:
        caller.join()
    assert found == [{5_000}] * 3


def test_the_caller_does_not_wait_for_a_helper_that_cannot_start():
    released = threading.Event()
    for _ in range(N_THREADS):
        pool.submit(released.wait)
    try:
        assert add_ones(10) == {10}
    finally:
        released.set()


def test_an_idle_helper_goes_back_to_the_pool():
    add_ones(10)
    eventually(team.own_team()._helpers[1].done, seconds=20)
