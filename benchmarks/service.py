"""A real server for the benchmarks to call."""

import io
import os
import platform
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import httpx
import joblib
import numpy as np
import polars as pl
import psutil
from tables import Problem

from stumpwork.model import Model
from stumpwork.server.settings import Settings
from stumpwork.server.storage.database import Database
from stumpwork.server.storage.model_store import read_model
from stumpwork.training import model_file


class Service:
    def __init__(self, client: httpx.Client, settings: dict[str, Any]) -> None:
        self.client, self.settings = client, settings
        given = {
            f"STUMPWORK_{name.upper()}": str(value)
            for name, value in settings.items()
            if value is not None
        }
        self._environment = os.environ | given

    def start(self) -> None:
        started = time.perf_counter()
        command = [Path(sys.executable).with_name("stumpwork"), "serve"]
        self.process = psutil.Popen(command, env=self._environment, stderr=subprocess.DEVNULL)
        self.wait_for("status", "ok")
        self.seconds_to_answer = time.perf_counter() - started

    def restart(self) -> None:
        self.process.terminate()
        self.process.wait()
        self.start()
        self.wait_for("worker", "ready")

    def wait_for(self, key: str, value: str) -> None:
        for _ in range(12_000):
            with suppress(httpx.TransportError):
                if self.client.get("/health").json()[key] == value:
                    return
            time.sleep(0.02)
        raise TimeoutError("The server did not start. Run `stumpwork serve` to see why.")

    def call(self, method: str, path: str, **arguments: Any) -> Any:
        response = self.client.request(method, path, **arguments)
        if response.is_error:
            raise RuntimeError(response.text)
        return response.json() if response.content else None

    def upload(self, frame: pl.DataFrame) -> str:
        return self.call("POST", "/v1/datasets", content=_parquet(frame))["id"]

    def keys_for(self, problem: Problem) -> dict[str, Any]:
        """Upload its training rows, and return what a spec with no validation needs."""
        keys = {"target": "y", "task": problem.task, "validation": {"kind": "none"}}
        return keys | {"dataset_id": self.upload(problem.train)}

    def train(self, **spec: Any) -> str:
        job = self.call("POST", "/v1/jobs?wait=3600", json=spec)
        if job["status"] != "succeeded":
            raise RuntimeError(job)
        return job["model_id"]

    def predict(self, model_id: str, frame: pl.DataFrame) -> dict[str, Any]:
        return self.call("POST", f"/v1/models/{model_id}/predict", content=_parquet(frame))

    def outputs(self, model_id: str, frame: pl.DataFrame) -> np.ndarray:
        answer = self.predict(model_id, frame)
        return np.array(answer["probabilities"] or answer["predictions"])

    def stored_model(self, model_id: str) -> Model:
        with Database(Settings(**self.settings).database).transaction() as session:
            return model_file.load(read_model(session, model_id))


def _parquet(frame: pl.DataFrame) -> bytes:
    frame.write_parquet(buffer := io.BytesIO(), compression="uncompressed")
    return buffer.getvalue()


@contextmanager
def running_service(**settings: Any) -> Iterator[Service]:
    """Yields once the worker is warm."""
    port = free_port()
    with (
        tempfile.TemporaryDirectory() as folder,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=3600) as client,
    ):
        service = Service(client, settings | {"port": port, "data_dir": folder})
        try:
            service.start()
            service.wait_for("worker", "ready")
            yield service
        finally:
            service.process.terminate()
            service.process.wait()


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def machine() -> str:
    return f"{joblib.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}"
