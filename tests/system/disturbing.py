"""Ways to catch a job in the middle."""

import time

import httpx
import psutil

from tests.server import eventually

NONE = {"kind": "none"}
LONG = {
    "target": "y",
    "method": "adaboost",
    "n_estimators": 50_000,
    "max_depth": 3,
    "validation": NONE,
}
# A few seconds each on a table of 10,000 rows.
BOOSTING = LONG | {"n_estimators": 3_500, "max_depth": 4}
GRADIENT = BOOSTING | {"method": "gradient_boosting", "n_estimators": 3_000, "subsample": 0.8}
BAGGING = {"target": "y", "method": "bagging", "n_estimators": 800, "validation": NONE}
QUICK_TO_RESUME = {"lease_seconds": 2, "checkpoint_seconds": 0.1}


def alive(processes):
    def lives(process):
        try:
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    return list(filter(lives, processes))


def under_way(server, job_id, fraction=0.0, attempt=1):
    def reached():
        job = server.read(f"/v1/jobs/{job_id}")
        assert job["finished_at"] is None, job
        is_running = job["status"] == "running" and job["attempt"] >= attempt
        return is_running and job["progress"]["fraction"] > fraction and job

    return eventually(reached)


def freeze(server, processes):
    """Suspend processes between two of their writes: SQLite has one lock for all writers."""
    while True:
        for process in processes:
            process.suspend()
        try:
            return server.post("/v1/datasets", content="a,b\n1,2\n", timeout=2)
        except httpx.TimeoutException:
            for process in processes:
                process.resume()
            time.sleep(0.03)
