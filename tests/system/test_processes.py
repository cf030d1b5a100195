import signal
import subprocess
import sys
import time

import httpx
import psutil
import pytest

from tests import tables
from tests.server import STUMPWORK, Server, environment, eventually

LONG = {
    "target": "y",
    "method": "adaboost",
    "n_estimators": 2_500,
    "max_depth": 3,
    "validation": {"kind": "none"},
}


def alive(processes):
    return [
        each for each in processes if each.is_running() and each.status() != psutil.STATUS_ZOMBIE
    ]


def under_way(server, job_id):
    return eventually(lambda: server.read(f"/v1/jobs/{job_id}")["progress"]["done"] > 0)


def test_one_worker_or_many_give_the_same_model_and_many_share_the_work(tmp_path):
    table = tables.classes(12_000, 8)
    specs = [
        {"method": "random_forest", "n_estimators": 60},
        {"method": "adaboost", "n_estimators": 20, "max_depth": 4},
        {
            "method": "stacking",
            "estimators": [{"method": "linear"}, {"method": "bagging", "n_estimators": 3}],
        },
    ]
    results, n_processes = [], []
    for workers in (1, 3):
        with Server(tmp_path, workers=workers) as server:
            dataset_id = server.upload(table)["id"]
            models = [server.train(dataset_id=dataset_id, target="y", **spec) for spec in specs]
            rows = tables.records(table)[:200]
            results.append(
                [(m["metrics"], server.predict(m, rows)["probabilities"]) for m in models]
            )
            n_processes.append(models[0]["n_processes"])
    assert results[0] == results[1]
    assert n_processes[0] == 1 < n_processes[1]


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGKILL], ids=["term", "kill"])
def test_a_restart_loses_nothing_and_predicts_the_same(tmp_path, database_url, stop):
    with Server(tmp_path, database_url=database_url, lease_seconds=2) as server:
        model = server.train(
            dataset_id=server.upload(tables.mixed())["id"], target="y", method="stacking"
        )
        rows = tables.records(tables.mixed(seed=1))
        answer, dataset_id = server.predict(model, rows), server.upload(tables.classes(5_000))["id"]
        running, queued = (
            server.submit(dataset_id=dataset_id, **LONG),
            server.submit(dataset_id=dataset_id, **LONG),
        )
        under_way(server, running)

        children = server.process.children(recursive=True)
        server.process.send_signal(stop)
        server.process.wait(30)
        eventually(lambda: not alive(children), 5)
        server.settings["data_dir"] = (tmp_path / "data").rename(tmp_path / "moved [1]")
        server.start()

        assert server.read(f"/v1/models/{model['id']}") == model
        assert server.predict(model, rows) == answer
        jobs = [server.read(f"/v1/jobs/{job_id}", wait=120) for job_id in (running, queued)]
        assert [(job["status"], job["attempt"]) for job in jobs] == [
            ("succeeded", 2),
            ("succeeded", 1),
        ]
        disturbed, undisturbed = (
            server.read_all(f"/v1/models/{job['model_id']}/rounds") for job in jobs
        )
        assert disturbed == undisturbed
        eventually(lambda: not list((tmp_path / "moved [1]/scratch").iterdir()), 5)
    assert "Traceback" not in server.log


def test_a_job_that_keeps_losing_its_process_fails_and_the_queue_moves_on(tmp_path):
    with Server(tmp_path) as server:
        keys = {"dataset_id": server.upload(tables.classes(5_000))["id"], "target": "y"}
        doomed, after = (
            server.submit(**keys, method="bagging", n_estimators=50_000),
            server.submit(**keys, method="tree"),
        )
        for attempt in (1, 2, 3):
            eventually(lambda n=attempt: server.read(f"/v1/jobs/{doomed}")["attempt"] == n)
            under_way(server, doomed)
            runner = next(child for child in server.process.children() if child.children())
            (runner if attempt == 1 else runner.children()[0]).kill()
        assert server.read(f"/v1/jobs/{after}", wait=60)["status"] == "succeeded"
        assert server.read(f"/v1/jobs/{doomed}")["error"]["code"] == "worker_died"


def test_cancel_kills_a_process_that_does_not_stop_by_itself(tmp_path):
    with Server(tmp_path) as server:
        dataset_id = server.upload(tables.classes(5_000))["id"]
        job_id = server.submit(dataset_id=dataset_id, **LONG)
        under_way(server, job_id)
        runner = next(child for child in server.process.children() if child.children())
        trainers = [runner, *runner.children()]
        # Frozen between two of its writes, as it would be inside one long kernel.
        while True:
            runner.suspend()
            try:
                server.post(f"/v1/jobs/{job_id}/cancel", timeout=0.5)
                break
            except httpx.TimeoutException:
                runner.resume()
                time.sleep(0.01)
        eventually(lambda: not alive(trainers), 5)
        server.train(dataset_id=dataset_id, target="y", method="tree")


def test_a_worker_can_run_apart_from_the_api(tmp_path, database_url):
    with Server(tmp_path, database_url=database_url, workers=0) as server:
        job_id = server.submit(dataset_id="sample-iris", target="species", method="tree")
        assert server.read(f"/v1/jobs/{job_id}", wait=0.5)["status"] == "queued"
        assert server.process.children() == []
        with subprocess.Popen(
            [STUMPWORK, "worker"], env=environment(**server.settings | {"workers": 1})
        ) as worker:
            status = server.read(f"/v1/jobs/{job_id}", wait=60)["status"]
            worker.terminate()
        assert (status, worker.returncode) == ("succeeded", 0)


def test_a_new_process_compiles_nothing_whatever_it_trains():
    script = """
from numba.core import event
from tests import tables
from tests.ml.fitting import Trained

with event.install_recorder("numba:compile") as compiles:
    for table in tables.mixed(), tables.amounts():
        for method in "adaboost", "random_forest", "stacking":
            Trained(table, method, validation={"kind": "holdout"}).predict()
print([each.data["dispatcher"] for _, each in compiles.buffer])
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--database-url", "mysql://user:secret@host/name"], "use postgresql://"),
        (["--database-url", "sqlite:///no/such/folder/x.db"], "cannot be opened"),
        (["--workers", "-1"], "workers"),
    ],
)
def test_bad_settings_stop_the_command_with_the_cause(tmp_path, flags, cause):
    result = subprocess.run(
        [STUMPWORK, "serve", *flags], cwd=tmp_path, capture_output=True, text=True
    )
    assert result.returncode == 1
    assert cause in result.stderr
    assert "Traceback" not in result.stderr and "secret" not in result.stderr
