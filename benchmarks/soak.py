"""Run many jobs and steady predictions while processes are killed at random.

It fails if a job is lost, stuck or fails, if a model or a prediction differs from an undisturbed
one, if a process outlives its parent, or if memory grows.
"""

import argparse
import random
import statistics
import sys
import threading
import time
import uuid
from collections import Counter
from contextlib import suppress
from typing import Any

import httpx
import polars as pl
import psutil
from service import Service, machine, running_service
from sklearn.datasets import make_classification

SPECS = [
    {"method": "adaboost", "n_estimators": 600, "max_depth": 3, "validation": {"kind": "none"}},
    {"method": "adaboost", "n_estimators": 60, "max_depth": 2},
    {"method": "random_forest", "n_estimators": 40},
    {"method": "stacking", "estimators": [{"method": "linear"}, {"method": "tree"}]},
]
SETTINGS = {"checkpoint_seconds": 0.2, "model_cache_bytes": 2**24, "lease_seconds": 5}
MOST_GROWTH = 1.15


class Soak:
    def __init__(self, service: Service, seed: int) -> None:
        self.service, self.chance = service, random.Random(seed)
        features, labels = make_classification(10_000, 12, flip_y=0.1, random_state=seed)
        frame = pl.DataFrame(features)
        self.rows = frame.head(50).to_dicts()
        self.keys = {"dataset_id": service.upload(frame.with_columns(y=labels)), "target": "y"}
        self.models = {service.train(**self.keys, **spec): at for at, spec in enumerate(SPECS)}
        self.expected = [self.contents(model_id) for model_id in self.models]
        self.counts: Counter[str] = Counter()
        self.faults: list[str] = []
        self.recoveries: list[float] = []
        self.finished = threading.Event()

    def call(self, method: str, path: str, **arguments: Any) -> Any:
        """As a careful client would: again until the service is back."""
        for _ in range(600):
            with suppress(httpx.TransportError):
                return self.service.call(method, path, **arguments)
            time.sleep(0.1)
        raise TimeoutError("The service did not come back.")

    def predict(self, model_id: str) -> list[list[float]]:
        answer = self.call("POST", f"/v1/models/{model_id}/predict", json={"rows": self.rows})
        return answer["probabilities"]

    def contents(self, model_id: str) -> tuple[Any, ...]:
        rounds = self.call("GET", f"/v1/models/{model_id}/rounds?limit=1000")
        return self.predict(model_id), rounds, self.call("GET", f"/v1/models/{model_id}")["metrics"]

    def keep_predicting(self) -> None:
        while not self.finished.wait(0.02):
            model_id, kind = random.choice(list(self.models.items()))
            try:
                if self.predict(model_id) != self.expected[kind][0]:
                    self.faults.append(f"Model {model_id} gave a wrong prediction.")
            except (RuntimeError, TimeoutError) as error:
                self.faults.append(f"A prediction failed: {error}")
            self.counts["predictions"] += 1

    def run_job(self, n_kills: int) -> None:
        kind = self.chance.randrange(len(SPECS))
        once = {"Idempotency-Key": uuid.uuid4().hex}
        job = self.call("POST", "/v1/jobs", json=self.keys | SPECS[kind], headers=once)
        for _ in range(n_kills):
            time.sleep(self.chance.uniform(0, 0.6))
            self.kill(job["id"])
        job = self.call("GET", f"/v1/jobs/{job['id']}?wait=120")
        self.counts["jobs"] += 1
        self.counts["jobs started again"] += job["attempt"] > 1
        if job["status"] != "succeeded":
            self.faults.append(f"Job {job['id']} is {job['status']}: {job['error']}")
        elif self.contents(job["model_id"]) != self.expected[kind]:
            self.faults.append(f"Job {job['id']} gave another model.")
        else:
            self.models[job["model_id"]] = kind

    def kill(self, job_id: str) -> None:
        server = self.service.process
        runner = next(child for child in server.children() if child.children())
        victims = {"service": server, "runner": runner, "pool process": runner.children()[0]}
        name = self.chance.choice(list(victims))
        doomed = (
            server.children(recursive=True) if name == "service" else [runner, *runner.children()]
        )
        attempt = self.call("GET", f"/v1/jobs/{job_id}")["attempt"]
        victims[name].kill()
        killed_at = time.monotonic()
        self.counts[f"kills of the {name}"] += 1
        while orphans := list(filter(is_alive, doomed)):
            if time.monotonic() - killed_at > 5:
                raise RuntimeError(f"{orphans} outlived the {name}.")
            time.sleep(0.05)
        if name == "service":
            server.wait()
            self.service.start()
        time.sleep(0.3)  # until the worker has noticed
        self.service.wait_for("worker", "ready")
        while (job := self.call("GET", f"/v1/jobs/{job_id}"))["attempt"] == attempt:
            if job["finished_at"] or time.monotonic() - killed_at > 60:
                return
            time.sleep(0.05)
        self.recoveries.append(time.monotonic() - killed_at)

    def memory(self) -> float:
        server = self.service.process
        return sum(each.memory_full_info().pss for each in (server, *server.children(True))) / 2**20


def is_alive(process: psutil.Process) -> bool:
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=200)
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--database-url", help="An empty Postgres database; else SQLite.")
    options = parser.parse_args()
    with running_service(**SETTINGS, database_url=options.database_url) as service:
        soak = Soak(service, options.seed)
        # A kill resets memory, so the last jobs run undisturbed, where a leak can show.
        n_disturbed = options.jobs * 3 // 5
        kills = Counter(soak.chance.randrange(n_disturbed) for _ in range(options.kills))
        threading.Thread(target=soak.keep_predicting, daemon=True).start()
        sizes = []
        for number in range(options.jobs):
            soak.run_job(kills[number])
            if number >= n_disturbed:
                sizes.append(soak.memory())
        soak.finished.set()
        n_stored = len(soak.call("GET", "/v1/jobs?limit=1000")["items"]) - len(SPECS)

    quarter = max(1, len(sizes) // 4)
    early, late = (
        statistics.median(sizes[quarter : 2 * quarter]),
        statistics.median(sizes[-quarter:]),
    )
    if late > early * MOST_GROWTH:
        soak.faults.append("Memory grew.")
    if n_stored != min(options.jobs, 1_000 - len(SPECS)):
        soak.faults.append(f"{n_stored} jobs are in the history.")
    print(
        machine(), *(f"{count:,} {what}" for what, count in sorted(soak.counts.items())), sep="\n"
    )
    print(f"Slowest return to running after a kill: {max(soak.recoveries, default=0):.1f} s")
    print(f"Memory over all processes: {early:.0f} MiB, and later {late:.0f} MiB")
    print(*soak.faults or ["No faults."], sep="\n")
    sys.exit(bool(soak.faults))


if __name__ == "__main__":
    main()
