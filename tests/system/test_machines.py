from contextlib import ExitStack

from obstore.store import S3Store

from tests import tables
from tests.server import Process, Server, eventually, problem
from tests.system.disturbing import BAGGING, BOOSTING, LONG, QUICK_TO_RESUME, under_way
from tests.system.programs import dask_cluster, s3_server

TABLE = tables.classes(10_000, 8)


def test_apis_and_workers_share_nothing_but_the_database_and_a_bucket(tmp_path, database_url):
    with ExitStack() as running:
        s3, variables = running.enter_context(s3_server(tmp_path / "s3"))
        settings = {
            "database_url": database_url or f"sqlite:///{tmp_path}/shared.db",
            "store_url": "s3://tables/ours",
            "variables": variables,
            **QUICK_TO_RESUME,
        }
        workers = [running.enter_context(Process(tmp_path / name, **settings)) for name in "ab"]
        one, other = (
            running.enter_context(Server(tmp_path / name, workers=0, **settings)) for name in "cd"
        )
        options = {name.lower(): value for name, value in variables.items()}
        bucket = S3Store("tables", client_options={"allow_http": True}, **options)

        def stored():
            return [each["path"].rpartition("/")[0] for each in bucket.list().collect()]

        dataset_id = one.upload(TABLE)["id"]
        rows = other.read(f"/v1/datasets/{dataset_id}/rows", limit=2)["items"]
        assert rows == tables.records(TABLE)[:2]
        eventually(lambda: all("engine is ready" in worker.log for worker in workers))
        disturbed = other.submit(dataset_id=dataset_id, **BOOSTING)
        eventually(lambda: "ours/checkpoints" in stored())
        first, second = sorted(workers, key=lambda worker: not worker.logged("Job started."))
        first.process.kill()
        assert one.outcome(disturbed) == other.undisturbed_outcome(dataset_id, BOOSTING)
        assert second.logged("Job resumed.")

        model = {"id": one.read(f"/v1/jobs/{disturbed}")["model_id"]}
        assert one.predict(model, rows) == other.predict(model, rows)
        one.patch(f"/v1/models/{model['id']}", json={"threshold": 0})
        eventually(
            lambda: other.predict(model, tables.records(TABLE)[:50])["predictions"] == [1] * 50, 3
        )
        one.delete(f"/v1/models/{model['id']}")
        eventually(lambda: other.get(f"/v1/models/{model['id']}/predict").status_code == 404, 3)

        assert one.run("backup", tmp_path / "backup.zip").returncode == 0
        other.delete(f"/v1/datasets/{dataset_id}")
        eventually(lambda: stored() == [], 5)
        assert one.run("restore", "--replace", tmp_path / "backup.zip").returncode == 0
        assert other.read(f"/v1/datasets/{dataset_id}/rows", limit=2)["items"] == rows
        assert list(tmp_path.glob("[abcd]/data/**/*.parquet")) == []

        s3.kill()
        problem(one.get("/ready"), 503, "store_unavailable")
        problem(one.post("/v1/datasets", content="a,b\n1,2\n"), 503, "store_unavailable")
        assert len(one.read_all("/v1/datasets")) == 1
        assert variables["AWS_SECRET_ACCESS_KEY"] not in one.log


def test_dask_gives_the_same_models_even_when_one_of_its_workers_dies(
    tmp_path, plain_api, database_url
):
    specs = [
        BAGGING,
        {
            "target": "y",
            "method": "stacking",
            "estimators": [
                {"method": "linear"},
                {"method": "adaboost", "n_estimators": 20, "max_depth": 2},
                {"method": "bagging", "n_estimators": 2, "estimator": {"method": "linear"}},
            ],
        },
    ]
    with (
        dask_cluster(tmp_path / "dask", 2) as (address, workers),
        Server(tmp_path, database_url=database_url, dask_scheduler=address) as server,
    ):
        dataset_id, local_id = server.upload(TABLE)["id"], plain_api.upload(TABLE)["id"]
        bagging, stacking = (server.submit(dataset_id=dataset_id, **spec) for spec in specs)
        under_way(server, bagging, 0.3)
        workers[0].kill()
        for job_id, spec in zip((bagging, stacking), specs, strict=True):
            assert server.outcome(job_id) == plain_api.undisturbed_outcome(local_id, spec)
        job = server.read(f"/v1/jobs/{bagging}")
        assert server.read(f"/v1/models/{job['model_id']}")["n_processes"] == 2
        assert (job["attempt"], len(server.trainers())) == (1, 1)

        def is_busy():
            return workers[1].cpu_percent(0.3) > 20

        endless = server.submit(dataset_id=dataset_id, **LONG | {"validation": {"kind": "holdout"}})
        eventually(is_busy)
        server.post(f"/v1/jobs/{endless}/cancel")
        eventually(lambda: not is_busy(), 5)
    assert server.faults() == []
