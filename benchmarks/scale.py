"""How time and memory grow with the job and the cores, and what the other calls cost at size."""

import argparse
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
import psutil
from peers import CORES
from service import Service, machine, running_service
from sqlalchemy import insert, select
from tables import made_up
from timing import heading, interleaved, row
from training import WORK

from stumpwork.server.settings import Settings
from stumpwork.server.storage.database import Database
from stumpwork.server.storage.tables import JobRow, new_id

SCALED = ["AdaBoost, depth 3", "Gradient boosting", "Random forest"]
LIGHTGBM = """
import sys, time, lightgbm, numpy as np
features, target = np.load(sys.argv[1]), np.load(sys.argv[2])
started = time.perf_counter()
lightgbm.LGBMClassifier(n_estimators=50, verbose=-1).fit(features, target)
print(time.perf_counter() - started)
"""


def growth() -> None:
    heading(
        "Growth",
        "Work",
        "100,000 x 30, s",
        "10 times the rows",
        "10 times the trees",
        f"{CORES} cores over one",
    )
    small, large = made_up(100_000, 30), made_up(1_000_000, 30)
    with running_service() as service, running_service(workers=1) as narrow:
        keys, large_keys, narrow_keys = (
            service.keys_for(small),
            service.keys_for(large),
            narrow.keys_for(large),
        )
        for name in SCALED:
            spec = WORK[name] | {"n_estimators": WORK[name]["n_estimators"] // 2}
            work = {
                "base": partial(service.train, **keys, **spec),
                "rows": partial(service.train, **large_keys, **spec),
                "trees": partial(
                    service.train, **keys, **spec | {"n_estimators": 10 * spec["n_estimators"]}
                ),
                "one core": partial(narrow.train, **narrow_keys, **spec),
            }
            base, rows, trees, one_core = interleaved(work, 3)[0].values()
            row(name, base, rows / base, trees / base, one_core / rows)


def memory(n_rows: int) -> None:
    heading(f"{n_rows:,} x 30, 50 rounds", "Library", "Seconds", "Peak memory, MiB")
    random = np.random.default_rng(0)
    features = random.standard_normal((n_rows, 30))
    target = (features[:, :10].sum(axis=1) * features[:, 10] + random.normal(size=n_rows) > 0) * 1
    with tempfile.TemporaryDirectory() as folder, running_service() as service:
        paths = [Path(folder, name) for name in ("table.parquet", "features.npy", "target.npy")]
        pl.DataFrame(features).with_columns(y=target).write_parquet(
            paths[0], compression="uncompressed"
        )
        with paths[0].open("rb") as file:
            keys = {
                "dataset_id": service.call("POST", "/v1/datasets", content=file)["id"],
                "target": "y",
            }
        service.restart()  # uploading has a benchmark of its own
        for name in SCALED[:2]:
            spec = WORK[name] | keys | {"n_estimators": 50, "validation": {"kind": "none"}}
            started = time.perf_counter()
            peak = peak_memory(service.process, partial(service.train, **spec))
            row(f"Stumpwork: {name}", time.perf_counter() - started, peak)
        for kind in (np.float64, np.float32):
            np.save(paths[1], features.astype(kind, copy=False))
            np.save(paths[2], target)
            peer = psutil.Popen(
                [sys.executable, "-c", LIGHTGBM, *paths[1:]], stdout=subprocess.PIPE
            )
            peak = peak_memory(peer, peer.wait)
            row(f"LightGBM, from {kind.__name__}", float(peer.stdout.read()), peak)


def peak_memory(process: psutil.Process, run: Callable[[], object]) -> str:
    """Of the process and its children, with shared pages counted once."""
    peak, runner = 0, threading.Thread(target=run)
    runner.start()
    while runner.is_alive():
        with suppress(psutil.Error):
            family = process, *process.children(recursive=True)
            peak = max(peak, sum(each.memory_full_info().pss for each in family))
        time.sleep(0.1)
    return f"{peak / 2**20:,.0f}"


def calls(database_url: str | None) -> None:
    heading(
        f"Calls on {'Postgres' if database_url else 'SQLite'}, 100,000 x 30",
        "Call",
        "First, s",
        "Again, s",
    )
    problem = made_up(100_000, 30)
    with running_service(database_url=database_url) as service:
        keys = service.keys_for(problem)
        long = WORK["AdaBoost, depth 3"] | {"n_estimators": 1_000}
        boosted = f"/v1/models/{service.train(**keys, **long)}"
        forest = f"/v1/models/{service.train(**keys, method='random_forest', n_estimators=200)}"
        add_history(service, 100_000)
        rows, csv = problem.test.head(1_000).to_dicts(), problem.train.write_csv()
        analysed = {"dataset_id": keys["dataset_id"], "target": "y"}
        get, post = partial(service.call, "GET"), partial(service.call, "POST")
        work = {
            "Weights of round 1,000": partial(get, f"{boosted}/rounds/1000/weights"),
            "Margins of round 1,000": partial(get, f"{boosted}/rounds/1000/margins"),
            "Hardest rows": partial(get, f"{boosted}/hardest-rows"),
            "1,000 rounds": partial(get, f"{boosted}/rounds?limit=1000"),
            "One row from a forest of 200": partial(
                post, f"{forest}/predict", json={"rows": rows[:1]}
            ),
            "A member's counts": partial(get, f"{forest}/members/200/counts"),
            "1,000 JSON rows": partial(post, f"{boosted}/predict", json={"rows": rows}),
            "A CSV of 100,000 rows": partial(post, f"{boosted}/predict", content=csv),
            "A page of 1,000 of 100,000 jobs": partial(get, "/v1/jobs?limit=1000&cursor=50000"),
            "A job by name": partial(get, "/v1/jobs?name=none"),
            "Jobs before a date": partial(get, "/v1/jobs?created_before=2000-01-01T00:00:00Z"),
            "Metrics": partial(service.client.get, "/metrics"),
            "A forest of 50, with scores and importance": partial(
                service.train, **analysed, **WORK["Random forest"]
            ),
            "Bias and variance of 20 trees": partial(
                post,
                "/v1/analyses/bias-variance?wait=600",
                json=analysed | {"estimators": [{"method": "tree"}]},
            ),
            "The weak-learner test": partial(
                post, "/v1/analyses/weak-learner?wait=600", json=analysed
            ),
        }
        for name, call in work.items():
            row(name, *(interleaved({name: call}, 1)[0][name] for _ in range(2)))


def add_history(service: Service, n_jobs: int) -> None:
    """Copies of a real job's record."""
    with Database(Settings(**service.settings).database).engine.begin() as connection:
        job = dict(connection.execute(select(JobRow).limit(1)).mappings().one())
        del job["seq"]
        connection.execute(insert(JobRow), [job | {"id": new_id()} for _ in range(n_jobs)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", default=["growth", "memory", "calls"])
    parser.add_argument("--rows", type=int, default=10_000_000, help="For memory.")
    parser.add_argument("--database-url", help="For calls: an empty Postgres database.")
    options = parser.parse_args()
    parts = {
        "growth": growth,
        "memory": partial(memory, options.rows),
        "calls": partial(calls, options.database_url),
    }
    print(machine())
    for part in options.parts:
        parts[part]()


if __name__ == "__main__":
    main()
