"""Training time beside scikit-learn and XGBoost, in one run on the same cores.

Ours is timed over HTTP from POST to `succeeded`, with binning, diagnostics and storing. A peer's
time is its `fit`. Runs are interleaved, and each time is a median.
"""

import argparse
import statistics
import time
from collections.abc import Callable

import numpy as np
import polars as pl
from service import Service, machine, running_service
from sklearn.datasets import make_classification
from sklearn.ensemble import AdaBoostClassifier, RandomForestClassifier
from xgboost import XGBClassifier

TEST_ROWS = 50_000
# A peer that takes this long is run once: its noise is small beside the ratio.
SLOW_SECONDS = 20

WORK = {
    "200 boosted stumps": (
        {"method": "adaboost", "n_estimators": 200, "max_depth": 1},
        {
            "XGBoost": lambda: XGBClassifier(n_estimators=200, max_depth=1, tree_method="hist"),
            "scikit-learn": lambda: AdaBoostClassifier(n_estimators=200),
        },
    ),
    "200 boosted trees of depth 3": (
        {"method": "adaboost", "n_estimators": 200, "max_depth": 3},
        {"XGBoost": lambda: XGBClassifier(n_estimators=200, max_depth=3, tree_method="hist")},
    ),
    "Forest of 50": (
        {"method": "random_forest", "n_estimators": 50},
        {"scikit-learn": lambda: RandomForestClassifier(50, n_jobs=-1, random_state=0)},
    ),
}

Predict = Callable[[], np.ndarray]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=100_000)
    parser.add_argument("--columns", type=int, default=30)
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    features, labels = make_classification(
        options.rows + TEST_ROWS,
        options.columns,
        n_informative=options.columns // 2,
        flip_y=0.05,
        random_state=options.seed,
    )
    with running_service() as service:
        print(f"{options.rows:,} x {options.columns}; {machine()}")
        print(f"The API answered {service.seconds_to_answer:.1f} s after its start.\n")
        print("| Work | Library | Seconds | Test error | Its time over ours |")
        print("| --- | --- | --- | --- | --- |")
        compare(service, features, labels, options.repeats)


def compare(service: Service, features: np.ndarray, labels: np.ndarray, repeats: int) -> None:
    train, test = slice(TEST_ROWS, None), slice(TEST_ROWS)
    frame = pl.DataFrame(features).with_columns(label=labels)
    common = {"dataset_id": service.upload(frame[train]), "target": "label"}

    def ours(spec: dict) -> Predict:
        model_id = service.train(**common, **spec, validation={"kind": "none"})
        return lambda: np.array(service.predict(model_id, frame[test])["predictions"])

    def theirs(make: Callable) -> Predict:
        model = make().fit(features[train], labels[train])
        return lambda: model.predict(features[test])

    for work, (spec, peers) in WORK.items():
        fits = {"Stumpwork": (ours, spec)} | {name: (theirs, make) for name, make in peers.items()}
        seconds: dict[str, list[float]] = {name: [] for name in fits}
        predictors = {}
        for _ in range(repeats):
            for name, (fit, settings) in fits.items():
                if not seconds[name] or seconds[name][0] < SLOW_SECONDS:
                    time.sleep(0.5)  # lets the last run's threads stop spinning
                    started = time.perf_counter()
                    predictors[name] = fit(settings)
                    seconds[name].append(time.perf_counter() - started)
        for name, predict in predictors.items():
            median, error = statistics.median(seconds[name]), np.mean(predict() != labels[test])
            ratio = median / statistics.median(seconds["Stumpwork"])
            print(f"| {work} | {name} | {median:.2f} | {error:.2%} | {ratio:.1f} |", flush=True)


if __name__ == "__main__":
    main()
