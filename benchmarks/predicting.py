"""Prediction speed: batches engine against engine, and single rows server against server."""

import re
import shutil
import subprocess
import sys
import tempfile
from contextlib import suppress
from functools import partial
from pathlib import Path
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

PEER_SERVER = """
import numpy as np, xgboost
from fastapi import FastAPI, Request

app, booster = FastAPI(), xgboost.Booster({"nthread": 1}, model_file="model.json")

@app.get("/predict")
async def predict(request: Request):
    row = np.array([[float(value) for value in request.query_params.values()]], np.float32)
    return {"probability": float(booster.inplace_predict(row)[0])}
"""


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
    if not shutil.which("wrk"):
        return print("\nInstall wrk to time one-row predictions.")
    heading("One row a request: 200 trees of depth 3", "Server", "Requests a second", "p99, ms")
    spec, keys = WORK["AdaBoost, depth 3"], service.keys_for(problem)
    query, port = urlencode(problem.test.drop("y").row(0, named=True)), free_port()
    ours = f"{service.client.base_url}/v1/models/{service.train(**keys, **spec)}/predict?{query}"
    theirs = f"http://127.0.0.1:{port}/predict?{query}"
    with tempfile.TemporaryDirectory() as folder:
        Peers(problem).xgboost(spec)().get_booster().save_model(Path(folder, "model.json"))
        Path(folder, "peer.py").write_text(PEER_SERVER)
        command = [
            sys.executable,
            "-m",
            "uvicorn",
            "peer:app",
            f"--port={port}",
            "--log-level=error",
        ]
        with subprocess.Popen(command, cwd=folder) as server:
            try:
                while not _answers(ours) or not _answers(theirs):
                    assert server.poll() is None
                runs = [(_load(ours), _load(theirs)) for _ in range(repeats)]
            finally:
                server.terminate()
    for name, figures in zip(
        (OURS, "FastAPI around XGBoost"), np.median(runs, axis=0), strict=True
    ):
        row(name, f"{figures[0]:,.0f}", figures[1])
    job = service.call("POST", "/v1/jobs", json=keys | spec | {"n_estimators": 50_000})
    rate, p99 = _load(ours)
    row(f"{OURS}, while a job trains", f"{rate:,.0f}", p99)
    service.call("POST", f"/v1/jobs/{job['id']}/cancel")
    return None


def _answers(url: str) -> bool:
    with suppress(httpx.TransportError):
        return httpx.get(url).raise_for_status().is_success
    return False


def _load(url: str) -> tuple[float, float]:
    """Requests a second, and the 99th percentile in milliseconds."""
    report = subprocess.check_output(["wrk", "-t1", "-c8", "-d3s", "--latency", url], text=True)
    assert "Non-2xx" not in report, report
    amount, unit = re.search(r"99%\s+([\d.]+)(\w+)", report).groups()
    rate = float(re.search(r"Requests/sec:\s+([\d.]+)", report)[1])
    return rate, float(amount) * {"us": 1e-3, "ms": 1, "s": 1e3}[unit]
