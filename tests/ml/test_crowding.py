from types import SimpleNamespace

import numba
import pytest

from app.ml.learners.boosting import crowding


@pytest.mark.parametrize(
    ("seconds_alone", "seconds_threaded", "cores_had", "share_alone"),
    [(0.02, 0.011, 2, (0, 0)), (0.02, 0.2, 1, (0.9, 1)), (0.02, 0.015, 1, (0.2, 0.5))],
    ids=["idle", "crowded", "threads still pay"],
)
def test_one_thread_takes_over_only_while_it_is_faster(
    monkeypatch, seconds_alone, seconds_threaded, cores_had, share_alone
):
    machine = SimpleNamespace(threads=2, wall=1.0, worked=0.0)
    clocks = SimpleNamespace(monotonic=lambda: machine.wall, process_time=lambda: machine.worked)
    monkeypatch.setattr(crowding, "time", clocks)
    monkeypatch.setattr(numba, "get_num_threads", lambda: machine.threads)
    monkeypatch.setattr(numba, "set_num_threads", lambda n: setattr(machine, "threads", n))

    def rounds():
        for _ in range(1_000):
            seconds = seconds_alone if machine.threads == 1 else seconds_threaded
            machine.wall += seconds
            machine.worked += seconds * min(cores_had, machine.threads)
            yield machine.threads

    used = list(crowding.giving_way(rounds(), 2))
    assert share_alone[0] <= used.count(1) / 1_000 <= share_alone[1]
    assert machine.threads == 2
