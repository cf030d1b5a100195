"""A real `stumpwork` process, and short ways to call it."""

import os
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import httpx
import polars as pl
import psutil

STUMPWORK = Path(sys.executable).with_name("stumpwork")


def eventually(check, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := check()):
        assert time.monotonic() < deadline, f"Still not so after {seconds} s"
        time.sleep(0.02)
    return result


def environment(**settings):
    inherited = {name: value for name, value in os.environ.items() if "STUMPWORK_" not in name}
    given = {
        f"STUMPWORK_{name.upper()}": str(value)
        for name, value in settings.items()
        if value is not None
    }
    return inherited | given


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def problem(response, status, code=None):
    """Check an error's form, and return its text."""
    assert response.status_code == status, response.text
    assert response.headers["content-type"] == "application/problem+json"
    body = response.json()
    assert body["status"] == status
    assert code in (None, body["code"]), body
    return body["detail"]


class Server(httpx.Client):
    def __init__(self, folder, command=(STUMPWORK, "serve"), **settings):
        self.port = free_port()
        super().__init__(base_url=f"http://127.0.0.1:{self.port}", timeout=180)
        self.folder, self.command = folder, command
        self.settings = {"port": self.port, "data_dir": folder / "data", "workers": 1} | settings

    def __enter__(self):
        super().__enter__()
        self.start()
        return self

    def __exit__(self, *details):
        self.stop()
        super().__exit__(*details)

    def start(self):
        with (self.folder / "log").open("a") as log:
            self.process = psutil.Popen(
                self.command,
                env=environment(**self.settings),
                cwd=self.folder,
                stdout=log,
                stderr=subprocess.STDOUT,
            )
        eventually(self._answers)

    def stop(self):
        with suppress(psutil.NoSuchProcess):
            self.process.terminate()
        self.process.wait(30)

    def _answers(self):
        assert self.process.poll() is None, self.log
        with suppress(httpx.TransportError):
            return self.get("/health").is_success

    @property
    def log(self):
        return (self.folder / "log").read_text()

    def read(self, path, **params):
        response = self.get(path, params=params)
        assert response.status_code == 200, response.text
        return response.json()

    def read_all(self, path, **params):
        page = self.read(path, **{"limit": 1000} | params)
        if page["next_cursor"] is None:
            return page["items"]
        return page["items"] + self.read_all(path, **params | {"cursor": page["next_cursor"]})

    def upload(self, table, **params):
        """Upload bytes, text, or columns by name."""
        content = table if isinstance(table, bytes | str) else pl.DataFrame(table).write_csv()
        response = self.post("/v1/datasets", content=content, params=params)
        assert response.status_code == 201, response.text
        return response.json()

    def submit(self, **spec):
        response = self.post("/v1/jobs", json=spec)
        assert response.status_code == 202, response.text
        return response.json()["id"]

    def finish(self, path, body):
        response = self.post(path, params={"wait": 170}, json=body)
        assert response.status_code == 200, response.text
        assert response.json()["status"] == "succeeded", response.text
        return response.json()

    def train(self, **spec):
        return self.read(f"/v1/models/{self.finish('/v1/jobs', spec)['model_id']}")

    def predict(self, model, rows, **options):
        params = {f"${name}": value for name, value in options.items()}
        response = self.post(
            f"/v1/models/{model['id']}/predict", json={"rows": rows}, params=params
        )
        assert response.status_code == 200, response.text
        return response.json()
