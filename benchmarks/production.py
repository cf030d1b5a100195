"""Scoring large tables, explaining, and predicting by alias."""

import argparse
import tempfile
import time
from functools import partial
from pathlib import Path
from urllib.parse import urlencode

import numpy as np
import xgboost
from peers import Peers
from predicting import _load
from scale import peak_memory
from service import Service, machine, running_service
from tables import Problem, made_up
from timing import heading, interleaved, row
from training import OURS, WORK

from stumpwork.features.inputs import Inputs
from stumpwork.inspection.contributions import explainer

PARQUET = "application/vnd.apache.parquet"


def score(service: Service, problem: Problem, sizes: list[int]) -> None:
    """The server restarts before each call, so that its peak is that call's own."""
    heading("200 trees of depth 3, 30 columns and an id", "Call", "Rows", "Seconds", "Peak, MiB")
    path = f"/v1/models/{service.train(**service.keys_for(problem), **WORK['AdaBoost, depth 3'])}"

    def fetch(method: str, url: str, accept: str, file: Path | None = None) -> None:
        content = file and file.open("rb")
        with service.client.stream(method, url, content=content, headers={"accept": accept}) as got:
            assert sum(map(len, got.raise_for_status().iter_raw()))

    def run_job(dataset_id: str) -> None:
        body = {"dataset_id": dataset_id, "keep": ["id"]}
        job = service.call("POST", f"{path}/scorings?wait=3600", json=body)
        fetch("GET", f"/v1/jobs/{job['id']}/predictions", "text/csv")

    def evaluate(dataset_id: str) -> None:
        body = {"dataset_id": dataset_id, "model_ids": [path.rpartition("/")[2]]}
        assert service.call("POST", "/v1/evaluations?wait=3600", json=body)["result"]

    post = partial(fetch, "POST", f"{path}/predict?$keep=id")
    for n_rows in sizes:
        with tempfile.TemporaryDirectory() as folder:
            frame = problem.train.sample(n_rows, with_replacement=True, seed=0).with_row_index("id")
            frame.write_csv(text := Path(folder, "csv"), float_precision=6)
            frame.write_parquet(packed := Path(folder, "parquet"))
            dataset_id = service.call("POST", "/v1/datasets", content=packed.open("rb"))["id"]
            del frame
            calls = {
                "None": partial(time.sleep, 0.2),
                "CSV to CSV": partial(post, "text/csv", text),
                "CSV to JSON": partial(post, "application/json", text),
                "Parquet to Parquet": partial(post, PARQUET, packed),
                "Scoring job, and its CSV": partial(run_job, dataset_id),
                "Evaluation": partial(evaluate, dataset_id),
            }
            for name, call in calls.items():
                service.restart()
                peak = peak_memory(service.process, call)
                row(name, f"{n_rows:,}", interleaved({name: call}, 1)[0][name], peak)


def explain(service: Service, problem: Problem) -> None:
    """Engine against engine. Each library explains its own trees, of the same number and size."""
    heading("TreeSHAP for 2,000 rows", "Model", "Seconds", "XGBoost", "LightGBM", "One row, ms")
    peers, keys = Peers(problem), service.keys_for(problem)
    rows = peers.test[:2_000]
    for name, spec in WORK.items():
        model_id, is_boosted = service.train(**keys, **spec), "boost" in spec["method"]
        model, values = service.stored_model(model_id), np.ascontiguousarray(rows.T, np.float64)
        found = explainer(model, model.estimator.predictor)
        work = {OURS: partial(found.explain, Inputs.from_values(values, model.bins))}
        if is_boosted:
            booster, matrix = peers.xgboost(spec)().get_booster(), xgboost.DMatrix(rows)
            work["XGBoost"] = partial(booster.predict, matrix, pred_contribs=True)
            work["LightGBM"] = partial(peers.lightgbm(spec)().predict, rows, pred_contrib=True)
        url = f"/v1/models/{model_id}/predict?{_query(problem)}&$explain=true"
        work["one"] = partial(service.call, "GET", url)
        work["one"]()
        seconds, _ = interleaved(work, 3)
        others = (seconds.get(peer, "") for peer in ("XGBoost", "LightGBM"))
        row(name, seconds[OURS], *others, 1_000 * seconds["one"])


def by_alias(service: Service, problem: Problem) -> None:
    heading("One row a request", "By", "Requests a second", "p99, ms")
    model_id = service.train(**service.keys_for(problem), **WORK["AdaBoost, depth 3"])
    service.call("PUT", "/v1/aliases/live", json={"model_id": model_id})
    base, query = service.client.base_url, _query(problem)
    runs = [
        [_load(f"{base}/v1/models/{name}/predict?{query}") for name in (model_id, "live")]
        for _ in range(3)
    ]
    for name, (rate, p99) in zip(("Id", "Alias"), np.median(runs, axis=0), strict=True):
        row(name, f"{rate:,.0f}", p99)


def _query(problem: Problem) -> str:
    return urlencode(problem.test.drop("y").row(0, named=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", default=["score", "explain", "alias"])
    parser.add_argument("--rows", nargs="+", type=int, default=[1_000_000, 4_000_000])
    options, problem = parser.parse_args(), made_up(100_000, 30)
    parts = {"score": partial(score, sizes=options.rows), "explain": explain, "alias": by_alias}
    print(machine())
    with running_service() as service:
        for part in options.parts:
            parts[part](service, problem)


if __name__ == "__main__":
    main()
