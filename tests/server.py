"""A real `stumpwork` process, and short ways to call it."""

import hashlib
import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import polars as pl
import psutil

from stumpwork.server.settings import Settings
from stumpwork.server.storage.database import Database
from stumpwork.server.storage.model_store import read_model
from tests.forking import Forked

STUMPWORK = Path(sys.executable).with_name("stumpwork")
_OUTCOMES = {}


def eventually(check, seconds=60):
    started = time.monotonic()
    while not (result := check()):
        waited = time.monotonic() - started
        assert waited < seconds, f"Still not so after {seconds} s"
        time.sleep(0.02 if waited < 0.2 else 0.06)  # each look takes time from what is awaited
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


def stumpwork(*arguments, variables=None, **settings):
    given = environment(**settings) | (variables or {})
    with tempfile.TemporaryDirectory() as folder:
        stdout, stderr = Path(folder, "stdout"), Path(folder, "stderr")
        code = Forked(arguments, given, folder, stdout, stderr).wait(120)
        return subprocess.CompletedProcess(arguments, code, stdout.read_text(), stderr.read_text())


class Process:
    """A command that runs within a `with` block, and logs to a file in its folder."""

    subcommand = "worker"  # of `stumpwork`, if no command is given

    def __init__(self, folder, command=None, variables=None, **settings):
        folder.mkdir(exist_ok=True)
        self.folder, self.command, self.variables = folder, command, variables or {}
        self.settings = {"data_dir": folder / "data", "workers": 1} | settings

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *details):
        self.stop()

    def start(self):
        env, path = environment(**self.settings) | self.variables, self.folder / "log"
        with path.open("a") as log:
            self.process = (
                psutil.Popen(self.command, env=env, cwd=self.folder, stdout=log, stderr=log)
                if self.command
                else Forked([self.subcommand], env, self.folder, path, path)
            )

    def stop(self):
        with suppress(psutil.NoSuchProcess):
            self.process.terminate()
        return self.process.wait(30)

    def trainers(self):
        """The runner, and then its pool if it has one."""
        spawned = self.process.children(recursive=True)
        return [
            each
            for each in spawned
            if each.status() != psutil.STATUS_ZOMBIE and "spawn_main" in " ".join(each.cmdline())
        ]

    @property
    def log(self):
        return (self.folder / "log").read_text()

    def logged(self, message):
        lines = (json.loads(line) for line in self.log.splitlines() if line.startswith("{"))
        return [line for line in lines if line["message"] == message]

    def faults(self):
        return [line for line in self.log.splitlines() if '"frames"' in line or "Traceback" in line]


class Server(Process, httpx.Client):
    subcommand = "serve"

    def __init__(self, folder, command=None, **settings):
        self.port = free_port()
        super().__init__(folder, command, port=self.port, **settings)
        httpx.Client.__init__(self, base_url=f"http://127.0.0.1:{self.port}", timeout=180)
        if key := settings.get("api_key"):
            self.headers["authorization"] = f"Bearer {key}"

    def __exit__(self, *details):
        self.close()
        self.stop()

    def start(self):
        super().start()
        eventually(self._answers)

    def _answers(self):
        assert self.process.poll() is None, self.log
        with suppress(httpx.TransportError):
            return self.get("/health").is_success

    def run(self, *arguments):
        """A `stumpwork` command on this server's data."""
        return stumpwork(*arguments, variables=self.variables, **self.settings)

    @contextmanager
    def database(self):
        settings = Settings(
            data_dir=self.settings["data_dir"], database_url=self.settings.get("database_url")
        )
        database = Database(settings.database)
        with database.transaction() as session:
            yield session
        database.engine.dispose()

    def outcome(self, job_id):
        """What a finished job stored: its model's bytes, rounds and scores."""
        job = self.read(f"/v1/jobs/{job_id}", wait=170)
        assert job["status"] == "succeeded", job
        path = f"/v1/models/{job['model_id']}"
        with self.database() as session:
            digest = hashlib.sha256(read_model(session, job["model_id"])).hexdigest()
        return digest, self.read_all(f"{path}/rounds"), self.read(path)["metrics"]

    def undisturbed_outcome(self, dataset_id, spec):
        """Trained once for each table and spec, since every server must give the same."""
        dataset = self.read(f"/v1/datasets/{dataset_id}")
        key = json.dumps([dataset["n_rows"], dataset["columns"], spec])
        if key not in _OUTCOMES:
            _OUTCOMES[key] = self.outcome(self.submit(dataset_id=dataset_id, **spec))
        return _OUTCOMES[key]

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
