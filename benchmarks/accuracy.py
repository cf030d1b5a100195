"""Test loss at the defaults, over the peers' on public tables.

The folder holds the tables, their manifest.json, and peers.json with the peers' recorded scores.
CatBoost is also fitted here, for its time. AutoGluon is, if asked for and installed.
"""

import argparse
import json
import subprocess
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import geometric_mean
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from peers import CORES
from service import Service, machine, running_service
from tables import Problem, public
from timing import heading, row
from uv import find_uv_bin

WORK: dict[str, tuple[dict[str, Any], str]] = {
    "adaboost": ({"method": "adaboost"}, "sklearn_random_forest"),
    "random_forest": ({"method": "random_forest"}, "sklearn_random_forest"),
    "gradient_boosting": ({"method": "gradient_boosting"}, "catboost"),
    "auto-10": ({"method": "auto", "time_limit": 10}, "autogluon"),
    "auto-100": ({"method": "auto", "time_limit": 100}, "autogluon"),
}


class Result(NamedTuple):
    loss: float
    seconds: float
    note: str = ""


def ours(service: Service, spec: dict[str, Any], problem: Problem) -> Result:
    keys = {"dataset_id": service.upload(problem.train), "target": "y", "task": problem.task}
    started = time.perf_counter()
    model_id = service.train(**keys, **spec)
    seconds = time.perf_counter() - started
    model = service.call("GET", f"/v1/models/{model_id}")
    tried = f" of {len(model['leaderboard'])}" if model["leaderboard"] else ""
    loss = problem.loss(service.outputs(model_id, problem.test))
    service.call("DELETE", f"/v1/models/{model_id}")
    return Result(loss, seconds, f"{model['n_estimators']}{tried}")


def catboost(problem: Problem) -> Result:
    def cells(frame: pl.DataFrame) -> dict[str, list[Any]]:
        filled = frame.with_columns(pl.col(pl.String).fill_null(""))
        return filled.select(pl.all().to_physical()).to_dict(as_series=False)

    asked = cells(problem.train), cells(problem.test), problem.categorical, problem.task, CORES
    command = [
        find_uv_bin(),
        "run",
        "--quiet",
        "--script",
        Path(__file__).with_name("with_catboost.py"),
    ]
    outputs, seconds = json.loads(
        subprocess.check_output(command, input=json.dumps(asked).encode())
    )
    return Result(problem.loss(np.array(outputs)), seconds)


def autogluon(problem: Problem) -> Result:
    """Set up as it was for its recorded scores."""
    from autogluon.tabular import TabularPredictor

    is_regression = problem.task == "regression"
    train, test = _to_pandas(problem.train), _to_pandas(problem.test)
    with tempfile.TemporaryDirectory() as folder:
        model = TabularPredictor(
            "y",
            problem_type="regression" if is_regression else None,
            eval_metric="rmse" if is_regression else "log_loss",
            path=folder,
            verbosity=0,
        )
        started = time.perf_counter()
        model.fit(
            train,
            presets="best_quality",
            time_limit=100,
            num_stack_levels=0,
            dynamic_stacking=False,
            excluded_model_types=["NN_TORCH", "FASTAI"],
            ag_args_ensemble={"fold_fitting_strategy": "sequential_local"},
        )
        seconds = time.perf_counter() - started
        outputs = model.predict(test) if is_regression else model.predict_proba(test)
        return Result(problem.loss(np.asarray(outputs)), seconds)


def _to_pandas(frame: pl.DataFrame) -> Any:
    import pandas as pd

    return pd.DataFrame({series.name: series.to_numpy() for series in frame})


def compare(
    title: str,
    fits: dict[str, Callable[[Problem], Result]],
    tables: dict[str, Callable[[], Problem]],
    recorded: dict[str, float],
    halves: dict[str, list[str]],
) -> None:
    heading(title, "Table", *(f"{name}: loss over recorded, seconds" for name in fits), "Size")
    results: dict[str, list[Result]] = {}
    for name, make in tables.items():
        found = [fit(make()) for fit in fits.values()]
        results[name] = [each._replace(loss=each.loss / recorded[name]) for each in found]
        row(
            name, *(f"{each.loss:.3f}, {each.seconds:.1f}" for each in results[name]), found[0].note
        )
    for half, names in halves.items():
        if by_table := [results[name] for name in names if name in results]:
            means = [
                [geometric_mean(each[at] for each in of_fit) for at in (0, 1)]
                for of_fit in zip(*by_table, strict=True)
            ]
            row(
                f"Geometric mean, {half}",
                *(f"{ratio:.3f}, {seconds:.2f}" for ratio, seconds in means),
                "",
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--work", nargs="+", choices=WORK, default=list(WORK))
    parser.add_argument("--tables", nargs="+", default=[""], help="The starts of their names.")
    parser.add_argument("--autogluon", action="store_true", help="Fit it beside auto-10.")
    asked = parser.parse_args()
    scores = json.loads((asked.folder / "peers.json").read_text())
    tables = {
        name: make for name, make in public(asked.folder) if name.startswith(tuple(asked.tables))
    }
    # The defaults and the portfolio were chosen on every other table, and only run on the rest.
    names = list(scores)
    halves = {"chosen on": names[::2], "confirmed on": names[1::2], "all": names}
    print(machine())
    with running_service() as service:
        for work in asked.work:
            spec, peer = WORK[work]
            fits: dict[str, Callable[[Problem], Result]] = {work: partial(ours, service, spec)}
            if peer == "catboost":
                fits["CatBoost"] = catboost
            if work == "auto-10" and asked.autogluon:
                fits["AutoGluon"] = autogluon
            recorded = {name: scores[name][peer]["loss"] for name in tables}
            compare(f"{work}, against {peer}", fits, tables, recorded, halves)


if __name__ == "__main__":
    main()
