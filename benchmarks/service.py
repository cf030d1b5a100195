"""A real server for the benchmarks to call."""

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
    def __init__(
        self, client: httpx.Client, process: psutil.Popen, seconds_to_answer: float
    ) -> None:
        self.client = client
        self.process = process
        self.seconds_to_answer = seconds_to_answer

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
def running_service() -> Iterator[Service]:
    """Yields once the worker is warm."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [Path(sys.executable).with_name("stumpwork"), "serve", "--port", str(port)]
    with (
        tempfile.TemporaryDirectory() as folder,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=3600) as client,
    ):
        started = time.perf_counter()
        server = psutil.Popen([*command, "--data-dir", folder], stderr=subprocess.DEVNULL)
        try:
            _wait_for(client, "status", "ok")
            service = Service(client, server, time.perf_counter() - started)
            _wait_for(client, "worker", "ready")
            yield service
        finally:
            server.terminate()
            server.wait()


def _wait_for(client: httpx.Client, key: str, value: str) -> None:
    for _ in range(6_000):
        with suppress(httpx.TransportError):
            if client.get("/health").json()[key] == value:
                return
        time.sleep(0.02)
    raise TimeoutError("The server did not start. Run `stumpwork serve` to see why.")


def machine() -> str:
    return f"{joblib.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}"
