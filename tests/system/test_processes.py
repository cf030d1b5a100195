import subprocess
import sys

import pytest

from tests import tables
from tests.server import Server, eventually, stumpwork
from tests.system.disturbing import LONG, alive, freeze, under_way


def test_one_worker_or_many_give_the_same_model_and_many_share_the_work(tmp_path):
    table = tables.classes(12_000, 8)
    specs = [
        {"method": "random_forest", "n_estimators": 60},
        {"method": "adaboost", "n_estimators": 20, "max_depth": 4},
        {"method": "gradient_boosting", "n_estimators": 20, "max_depth": 5, "subsample": 0.8},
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


def test_cancel_kills_a_process_that_does_not_stop_by_itself(tmp_path):
    with Server(tmp_path) as server:
        dataset_id = server.upload(tables.classes(5_000))["id"]
        job_id = server.submit(dataset_id=dataset_id, **LONG)
        under_way(server, job_id)
        trainers = server.trainers()
        freeze(server, trainers[:1])  # as it would be inside one long kernel
        server.post(f"/v1/jobs/{job_id}/cancel")
        eventually(lambda: not alive(trainers), 5)
        server.train(dataset_id=dataset_id, target="y", method="tree")


def test_a_new_process_compiles_nothing_whatever_it_trains():
    script = """
from numba.core import event
from tests import tables
from tests.ml.fitting import Trained

with event.install_recorder("numba:compile") as compiles:
    for table in tables.mixed(), tables.amounts():
        for method in "adaboost", "gradient_boosting", "random_forest", "stacking":
            Trained(table, method, validation={"kind": "holdout"}).predict()
print([each.data["dispatcher"] for _, each in compiles.buffer])
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"


def test_a_runner_starts_without_the_libraries_that_few_jobs_need():
    script = "import sys, stumpwork.server.worker.runner; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert {"fastapi", "pandas", "pyarrow", "scipy.optimize", "sklearn"}.isdisjoint(loaded)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--database-url", "mysql://user:secret@host/name"], "use postgresql://"),
        (["--database-url", "sqlite:///no/such/folder/x.db"], "cannot be opened"),
        (["--workers", "-1"], "workers"),
        (["--store-url", "s3://user:secret@bucket"], "use s3://"),
        (["--host", "0.0.0.0"], "no API key"),
        (["--host", "::"], "no API key"),
    ],
)
def test_bad_settings_stop_the_command_with_the_cause(flags, cause):
    result = stumpwork("serve", *flags)
    assert result.returncode == 1
    assert cause in result.stderr
    assert "Traceback" not in result.stderr and "secret" not in result.stderr
