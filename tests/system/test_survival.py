import json
import time
from concurrent.futures import ThreadPoolExecutor

from tests import tables
from tests.server import Process, Server, eventually
from tests.system.disturbing import (
    BAGGING,
    BOOSTING,
    GRADIENT,
    LONG,
    QUICK_TO_RESUME,
    alive,
    freeze,
    under_way,
)

TABLE = tables.classes(10_000, 8)


def n_workers(database_url):
    """A pool takes seconds to start, so the runs on Postgres do without one."""
    return 1 if database_url else 2


def test_killing_any_process_loses_nothing_and_the_job_resumes(tmp_path, database_url):
    with Server(tmp_path, database_url=database_url, **QUICK_TO_RESUME) as server:
        dataset_id = server.upload(TABLE)["id"]
        specs = GRADIENT, BOOSTING, BAGGING
        gradient, boosting = (server.submit(dataset_id=dataset_id, **spec) for spec in specs[:2])
        doomed = []

        def kill(choose, job_id, fraction, attempt):
            job = under_way(server, job_id, fraction, attempt)
            eventually(lambda: list(tmp_path.glob(f"*/checkpoints/{job_id}*.safetensors")))
            doomed.extend(server.trainers())
            choose().kill()
            return job

        kill(lambda: server.trainers()[0], gradient, 0.3, 1)
        before = kill(lambda: server.trainers()[0], boosting, 0.2, 1)
        kill(lambda: server.process, boosting, 0.5, 2)
        eventually(lambda: not alive(doomed), 5)
        server.settings["data_dir"] = data = (tmp_path / "data").rename(tmp_path / "moved [1]")
        server.start()
        assert under_way(server, boosting, 0.5, 3)["model_id"] == before["model_id"]
        expected = [server.undisturbed_outcome(dataset_id, spec) for spec in specs]
        assert [server.outcome(gradient), server.outcome(boosting)] == expected[:2]

        server.stop()
        server.settings["workers"] = 2  # for a pool
        server.start()
        bagging = server.submit(dataset_id=dataset_id, **BAGGING)
        kill(lambda: server.trainers()[1], bagging, 0.2, 1)
        eventually(lambda: not alive(doomed), 5)
        assert server.outcome(bagging) == expected[2]
        resumed = [line["job_id"] for line in server.logged("Job resumed.")]
        assert resumed == [gradient, boosting, boosting, bagging]
        eventually(lambda: not [*data.glob("scratch/*"), *data.glob("checkpoints/*")], 5)
    assert server.faults() == []


def test_a_stale_worker_that_wakes_up_cannot_write(tmp_path, database_url):
    settings = {"database_url": database_url, "data_dir": tmp_path / "data", **QUICK_TO_RESUME}
    with (
        Server(tmp_path, workers=0, **settings) as server,
        Process(tmp_path / "stale", **settings) as stale,
    ):
        assert server.process.children() == []
        job_id = server.submit(dataset_id=server.upload(TABLE)["id"], **BOOSTING)
        under_way(server, job_id, 0.1)
        freeze(server, frozen := [stale.process, *stale.trainers()])
        with Process(tmp_path / "fresh", **settings) as fresh:
            under_way(server, job_id, attempt=2)
            for process in frozen:
                process.resume()
            _, rounds, _ = server.outcome(job_id)
            assert fresh.stop() == 0
        assert [each["round"] for each in rounds] == list(range(1, BOOSTING["n_estimators"] + 1))
        assert server.read(f"/v1/jobs/{job_id}")["attempt"] == 2
        assert [len(worker.logged("Job succeeded.")) for worker in (stale, fresh)] == [0, 1]
        assert len(server.read_all("/v1/models")) == 1


def test_a_job_that_breaks_a_limit_fails_alone_with_the_cause(tmp_path, database_url):
    limits = {"max_crashes": 2, "max_job_bytes": 900 * 2**20}
    with Server(
        tmp_path, database_url=database_url, workers=n_workers(database_url), **limits
    ) as server:
        dataset_id = server.upload(TABLE)["id"]
        many_classes = server.upload(tables.classes(20_000, 2, n_classes=1_000))["id"]
        crashing = server.submit(dataset_id=dataset_id, **BAGGING | {"n_estimators": 50_000})
        slow = server.submit(dataset_id=dataset_id, **LONG, time_limit=0.5)
        greedy = server.submit(
            dataset_id=many_classes, task="classification", **BAGGING, max_depth=14
        )
        harmless = server.submit(dataset_id=dataset_id, target="y", method="tree", time_limit=30)
        for attempt in (1, 2):
            under_way(server, crashing, attempt=attempt)
            server.trainers()[-1].kill()
        server.outcome(harmless)
        errors = [server.read(f"/v1/jobs/{each}")["error"] for each in (crashing, slow, greedy)]
        codes = [error["code"] for error in errors]
        assert codes == ["worker_died", "time_limit_exceeded", "out_of_memory"]
        assert "SIGKILL" in errors[0]["detail"]
        assert len(server.read_all("/v1/models")) == 1


def test_sigterm_finishes_requests_and_puts_the_job_down(tmp_path, database_url):
    settings = {"workers": n_workers(database_url), "max_crashes": 1, "checkpoint_seconds": 600}
    with (
        Server(tmp_path, database_url=database_url, **settings) as server,
        ThreadPoolExecutor() as threads,
    ):
        job_id = server.submit(dataset_id=server.upload(TABLE)["id"], **LONG)
        waiting = threads.submit(server.read, f"/v1/jobs/{job_id}", wait=170)
        streaming = threads.submit(server.get, f"/v1/jobs/{job_id}/events")
        under_way(server, job_id, 0.005)
        trainers = server.trainers()

        def slow_file():
            yield b"a,b\n"
            time.sleep(0.3)
            for process in (server.process, *trainers):  # as systemd does
                process.terminate()
            time.sleep(1)
            yield b"1,2\n"

        uploaded = server.post("/v1/datasets", content=slow_file()).json()
        assert server.process.wait(10) == 0
        assert not alive(trainers)
        assert waiting.result()["finished_at"] is None
        assert "event: round" in streaming.result().text
        assert len(list((tmp_path / "data/checkpoints").iterdir())) == 1

        server.settings["workers"] = 0
        server.start()
        assert server.read(f"/v1/jobs/{job_id}")["status"] == "queued"
        assert server.read(f"/v1/datasets/{uploaded['id']}") == uploaded
    assert {json.loads(line)["level"] for line in server.log.splitlines()} == {"info"}
