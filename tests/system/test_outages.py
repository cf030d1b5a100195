import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import httpx
import polars as pl
import psycopg
import pytest

from tests import tables
from tests.server import Server, eventually, problem
from tests.system.disturbing import BAGGING, BOOSTING, under_way
from tests.system.programs import Postgres, small_disk

TABLE = tables.classes(10_000, 8)
ROW = tables.records(TABLE)[:1]


def test_a_crash_of_postgres_is_ridden_out(tmp_path):
    with (
        Postgres() as postgres,
        Server(tmp_path, database_url=postgres.url, api_key="key") as server,
        ThreadPoolExecutor() as threads,
    ):
        dataset_id = server.upload(TABLE)["id"]
        undisturbed = server.finish("/v1/jobs", {"dataset_id": dataset_id, **BOOSTING})
        model = {"id": undisturbed["model_id"]}
        answer = server.predict(model, ROW)
        job_id = server.submit(dataset_id=dataset_id, **BOOSTING)
        waiting = threads.submit(server.read, f"/v1/jobs/{job_id}", wait=120)
        under_way(server, job_id, 0.6)

        postgres.crash()
        refused = server.get("/v1/jobs")
        assert str(postgres.folder) not in problem(refused, 503, "database_unavailable")
        assert refused.headers["retry-after"]
        problem(server.get("/ready"), 503)
        assert "stumpwork_database_up 0" in server.get("/metrics").text
        assert server.get("/health").is_success
        assert server.predict(model, ROW) == answer
        time.sleep(2)
        postgres.start()

        assert (waiting.result()["status"], waiting.result()["attempt"]) == ("succeeded", 1)
        assert server.outcome(job_id) == server.outcome(undisturbed["id"])
        assert server.get("/ready").is_success
    assert server.faults() == []


def test_a_sqlite_file_that_is_locked_for_longer_than_a_lease_is_ridden_out(tmp_path):
    with Server(tmp_path, lease_seconds=1) as server:
        job_id = server.submit(dataset_id=server.upload(TABLE)["id"], **BOOSTING)
        under_way(server, job_id, 0.1)
        with closing(sqlite3.connect(tmp_path / "data/stumpwork.db", timeout=60)) as other:
            other.execute("BEGIN EXCLUSIVE")
            time.sleep(2)
            assert server.read(f"/v1/jobs/{job_id}")["status"] == "running"
        assert len(server.outcome(job_id)[1]) == BOOSTING["n_estimators"]
        assert server.read(f"/v1/jobs/{job_id}")["attempt"] == 1


def test_a_call_that_cannot_be_interrupted_does_not_hold_up_a_stop(tmp_path):
    with (
        Server(tmp_path, workers=0, drain_seconds=0) as server,
        closing(sqlite3.connect(tmp_path / "data/stumpwork.db", timeout=60)) as other,
    ):
        server.upload("a,b\n1,2\n")
        other.execute("BEGIN EXCLUSIVE")  # the next upload's thread waits a minute for this
        with pytest.raises(httpx.ReadTimeout):
            server.post("/v1/datasets", content="a,b\n1,2\n", timeout=1)
        assert server.stop() == 0


@pytest.fixture(params=["sqlite", "postgres"])
def cramped(request, tmp_path):
    """A server whose data folder has 16 MB, and whose tables have as little."""
    with small_disk(tmp_path / "data", 16):
        if request.param == "sqlite":
            with Server(tmp_path) as server:
                yield server
            return
        with Postgres() as postgres, small_disk(postgres.folder / "small", 24) as disk:
            postgres.give(disk)
            postgres.sql(f"CREATE TABLESPACE small LOCATION '{disk}'")
            postgres.sql("CREATE DATABASE cramped TABLESPACE small")
            url = postgres.url.replace("/postgres?", "/cramped?")
            with Server(tmp_path, database_url=url) as server:
                yield server


def test_a_full_disk_gives_a_clear_error_and_leaves_nothing_half_written(cramped, tmp_path):
    dataset_id = cramped.upload(tables.amounts(10_000))["id"]
    kept = cramped.train(dataset_id=dataset_id, target="y", method="tree")
    if url := cramped.settings.get("database_url"):
        # As autovacuum soon would: a table's first vacuum needs a few pages of its own.
        with psycopg.connect(url, autocommit=True) as connection:
            connection.execute("VACUUM model_chunks")
    # The first does not fit as it arrives, and the second only until it is stored.
    for n_rows in (200_000, 130_000):
        content = pl.DataFrame(tables.noise(n_rows)).write_csv()
        assert "disk is full" in problem(cramped.post("/v1/datasets", content=content), 507)
        eventually(lambda: not list((tmp_path / "data/uploads").iterdir()), 5)
    assert len(list((tmp_path / "data/datasets").iterdir())) == 1

    # Its leaves hold 20 MB of numbers that Postgres cannot compress.
    job_id = cramped.submit(dataset_id=dataset_id, **BAGGING | {"n_estimators": 400})
    assert cramped.read(f"/v1/jobs/{job_id}", wait=120)["error"]["code"] == "disk_full"
    assert len(cramped.read_all("/v1/datasets")) == 1
    [listed] = cramped.read_all("/v1/models")
    assert cramped.read(f"/v1/models/{listed['id']}") == kept
    cramped.train(dataset_id=dataset_id, target="y", method="linear")
    assert cramped.faults() == []
