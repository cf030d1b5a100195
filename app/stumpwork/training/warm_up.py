"""Run every kernel once on a tiny table, which compiles it or loads it from the cache."""

import gc
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from pydantic import TypeAdapter

from stumpwork.execution.compute import Compute
from stumpwork.execution.progress import Progress
from stumpwork.features.inputs import Inputs
from stumpwork.inspection.contributions import explainer
from stumpwork.methods.registry import Spec
from stumpwork.objectives.base import OBJECTIVES
from stumpwork.reading.reader import table_of
from stumpwork.training.train import NullObserver, Sources, train

_SPECS: list[dict[str, Any]] = [
    {"target": "label", "method": "adaboost", "n_estimators": 3, "max_depth": 1, "variant": "real"},
    {"target": "amount", "method": "adaboost", "n_estimators": 3, "max_depth": 3},
    {"target": "category", "method": "gradient_boosting", "n_estimators": 2, "max_depth": 2},
    *(
        {"target": "amount" if loss.task == "regression" else "label", "loss": name}
        | {"method": "gradient_boosting", "n_estimators": 2, "validation": {"kind": "none"}}
        | ({"quantile": 0.5} if name == "quantile" else {})
        for name, loss in OBJECTIVES.items()
    ),
    {"target": "label", "method": "adaboost", "n_estimators": 2, "max_depth": 1},
    {"target": "label", "method": "random_forest", "n_estimators": 3},
    {"target": "label", "method": "kernel"},
    {"target": "amount", "method": "bagging", "n_estimators": 3},
]


def load_kernels() -> None:
    exercise_kernels()
    # The libraries' objects live for ever; without this, each full collection walks them all.
    gc.collect()
    gc.freeze()


def exercise_kernels() -> None:
    rows = np.arange(60)
    random = np.random.default_rng(0)
    amount = random.normal(size=len(rows))
    columns = {
        "number": pl.Series(amount + random.normal(size=len(rows))),
        "category": pl.Series(rows % 6).cast(pl.String),
        "label": pl.Series(amount + random.normal(size=len(rows)) > 0),
        "amount": pl.Series(np.exp(amount)),
    }
    sources = Sources(table_of(columns))
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(1) as executor:
        for spec in TypeAdapter(list[Spec]).validate_python(
            [{"dataset_id": "", **s} for s in _SPECS]
        ):
            compute, progress = Compute(executor, 1, Path(folder)), Progress.create(Path(folder))
            model, _ = train(spec, sources, compute, progress, NullObserver())
    one_row = Inputs.from_values(np.zeros((len(model.encoder.layout), 1)), model.bins)
    explainer(model, model.estimator.predictor).explain(one_row)
