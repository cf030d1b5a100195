from itertools import cycle, islice
from types import SimpleNamespace

import numba
import pytest

from stumpwork.methods.boosting import crowding


@pytest.mark.parametrize(
    ("threaded_rounds", "share_alone"),
    [
        ([(0.011, 2)], (0, 0)),
        ([(0.011, 2)] * 50 + [(0.2, 1)], (0, 0)),
        ([(0.2, 1)], (0.9, 1)),
        ([(0.015, 1)], (0.01, 0.06)),
    ],
    ids=["idle", "a slow round now and then", "crowded", "threads still pay"],
)
def test_one_thread_takes_over_only_while_it_is_faster(monkeypatch, threaded_rounds, share_alone):
    """A round is its seconds and the cores that it had."""
    machine = SimpleNamespace(threads=2, wall=1.0, worked=0.0)
    clocks = SimpleNamespace(monotonic=lambda: machine.wall, process_time=lambda: machine.worked)
    monkeypatch.setattr(crowding, "time", clocks)
    monkeypatch.setattr(numba, "get_num_threads", lambda: machine.threads)
    monkeypatch.setattr(numba, "set_num_threads", lambda n: setattr(machine, "threads", n))

    def rounds():
        for threaded in islice(cycle(threaded_rounds), 1_000):
            seconds, cores_had = (0.02, 1) if machine.threads == 1 else threaded
            machine.wall += seconds
            machine.worked += seconds * cores_had
            yield machine.threads

    used = list(crowding.giving_way(rounds(), 2))
    assert share_alone[0] <= used.count(1) / 1_000 <= share_alone[1]
    assert machine.threads == 2
