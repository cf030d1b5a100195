"""A real server for the benchmarks to call."""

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
import polars as pl
import psutil


class Service:
    def __init__(self, client: httpx.Client, settings: dict[str, Any]) -> None:
        self.client = client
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
        return self.call("POST", "/v1/datasets", content=frame.write_csv())["id"]

    def train(self, **spec: Any) -> str:
        job = self.call("POST", "/v1/jobs?wait=3600", json=spec)
        if job["status"] != "succeeded":
            raise RuntimeError(job)
        return job["model_id"]

    def predict(self, model_id: str, frame: pl.DataFrame) -> dict[str, Any]:
        return self.call("POST", f"/v1/models/{model_id}/predict", content=frame.write_csv())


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
