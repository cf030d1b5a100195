"""Prediction speed: batches engine against engine, and single rows server against server."""

import json
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlencode

import httpx
import numpy as np
from peers import Peers
from service import Service, free_port
from tables import Problem
from timing import heading, interleaved, row
from training import OURS, WORK

from stumpwork.features.inputs import Inputs
from stumpwork.model import Model


class Call(NamedTuple):
    path: str
    body: dict[str, Any] | None = None  # to POST as JSON


def compare_batches(service: Service, problem: Problem, repeats: int) -> None:
    """From an array of numbers to probabilities. Ours includes binning them."""
    heading(
        f"Predicting {len(problem.train):,} rows",
        "Model",
        "Seconds",
        "Peer",
        "Its seconds",
        "Speed-up",
    )
    peers, keys = Peers(problem), service.keys_for(problem)
    values = np.ascontiguousarray(peers.train.T, np.float64)

    def ours(model: Model) -> np.ndarray:
        return model.estimator.predict(Inputs.from_values(values, model.bins))

    for name, spec in WORK.items():
        work = {
            peer: partial(peers.outputs, fit(), peers.train)
            for peer, fit in peers.fits(spec).items()
        }
        model = service.stored_model(service.train(**keys, **spec))
        seconds, _ = interleaved({OURS: partial(ours, model), **work}, max(repeats, 5))
        peer = min(work, key=seconds.__getitem__)
        row(name, seconds[OURS], peer, seconds[peer], seconds[peer] / seconds[OURS])


def compare_servers(service: Service, problem: Problem, repeats: int) -> None:
    """Both servers get the same requests."""
    if not shutil.which("wrk"):
        return print("\nInstall wrk to time one-row predictions.")
    heading(
        "One row a request: 200 trees of depth 3",
        "Call",
        "Requests a second",
        "p99, ms",
        "FastAPI around XGBoost",
        "Its p99, ms",
        "Speed-up",
    )
    spec, keys = WORK["AdaBoost, depth 3"], service.keys_for(problem)
    calls = _calls(service.train(**keys, **spec), problem.test.drop("y").row(0, named=True))
    ours = str(service.client.base_url)
    with _peer_server(Peers(problem).xgboost(spec)().get_booster()) as theirs:
        for name, call in calls.items():
            runs = [(*_load(ours, call), *_load(theirs, call)) for _ in range(repeats)]
            rate, p99, peer_rate, peer_p99 = np.median(runs, axis=0)
            row(name, f"{rate:,.0f}", p99, f"{peer_rate:,.0f}", peer_p99, rate / peer_rate)
    job = service.call("POST", "/v1/jobs", json=keys | spec | {"n_estimators": 50_000})
    rate, p99 = _load(ours, calls["GET"])
    row("GET, while a job trains", f"{rate:,.0f}", p99, "", "", "")
    service.call("POST", f"/v1/jobs/{job['id']}/cancel")
    return None


def _calls(model_id: str, record: dict[str, float]) -> dict[str, Call]:
    model, values = f"/v1/models/{model_id}", list(record.values())
    tensor = {"name": "rows", "shape": [1, len(values)], "datatype": "FP64", "data": values}
    split = {"columns": list(record), "data": [values]}
    return {
        "GET": Call(f"{model}/predict?{urlencode(record)}"),
        "GET with options": Call(f"{model}/predict?{urlencode(record)}&$threshold=0.3"),
        "POST": Call(f"{model}/predict", {"rows": [record]}),
        "/v2": Call(f"/v2/models/{model_id}/infer", {"inputs": [tensor]}),
        "/invocations": Call(f"{model}/invocations", {"dataframe_split": split}),
    }


@contextmanager
def _peer_server(booster: Any) -> Iterator[str]:
    """Yield its URL once it answers."""
    port = free_port()
    url, options = f"http://127.0.0.1:{port}", [f"--port={port}", "--log-level=error"]
    command = [sys.executable, "-m", "uvicorn", "peer_server:app", *options]
    with tempfile.TemporaryDirectory() as folder:
        booster.save_model(Path(folder, "model.json"))
        here = Path(__file__).parent.resolve()
        with subprocess.Popen([*command, f"--app-dir={here}"], cwd=folder) as server:
            try:
                while not _answers(f"{url}/docs"):
                    assert server.poll() is None
                    time.sleep(0.1)
                yield url
            finally:
                server.terminate()


def _answers(url: str) -> bool:
    with suppress(httpx.TransportError):
        return httpx.get(url).raise_for_status().is_success
    return False


def _load(server: str, call: Call) -> tuple[float, float]:
    """Requests a second, and the 99th percentile in milliseconds."""
    url, method = server.rstrip("/") + call.path, "POST" if call.body else "GET"
    httpx.request(method, url, json=call.body, timeout=60).raise_for_status()  # loads the model
    with tempfile.NamedTemporaryFile("w", suffix=".lua") as script:
        if call.body:
            script.write(
                f'wrk.method, wrk.body = "POST", [=[{json.dumps(call.body)}]=]\n'
                'wrk.headers["Content-Type"] = "application/json"'
            )
            script.flush()
        command = ["wrk", "-t1", "-c8", "-d3s", "--latency", "-s", script.name, url]
        report = subprocess.check_output(command, text=True)
    assert "Non-2xx" not in report, report
    amount, unit = re.search(r"99%\s+([\d.]+)(\w+)", report).groups()
    rate = float(re.search(r"Requests/sec:\s+([\d.]+)", report)[1])
    return rate, float(amount) * {"us": 1e-3, "ms": 1, "s": 1e3}[unit]
