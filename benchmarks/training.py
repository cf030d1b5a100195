"""Training time beside the fastest peers.

Ours is timed over HTTP from POST to `succeeded`, with binning, diagnostics and storing. A peer's
time is its `fit`.
"""

import statistics
from collections.abc import Callable
from functools import partial
from typing import Any

from peers import CORES, Peers
from service import Service
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import cross_val_score
from tables import Problem, made_up
from timing import SLOW_SECONDS, heading, interleaved, row

OURS = "Stumpwork"
GRADIENT = {
    "max_leaf_nodes": 31,
    "learning_rate": 0.1,
    "min_samples_leaf": 20,
    "l2_regularization": 1.0,
}
WORK: dict[str, dict[str, Any]] = {
    "AdaBoost, stumps": {"method": "adaboost", "n_estimators": 200, "max_depth": 1},
    "AdaBoost, depth 3": {"method": "adaboost", "n_estimators": 200, "max_depth": 3},
    "AdaBoost, depth 6": {"method": "adaboost", "n_estimators": 200, "max_depth": 6},
    "Gradient boosting": {"method": "gradient_boosting", "n_estimators": 200, **GRADIENT},
    "Random forest": {"method": "random_forest", "n_estimators": 50},
    "Bagging": {"method": "bagging", "n_estimators": 10},
}


def compare_shapes(
    service: Service,
    shapes: dict[str, Callable[[], Problem]],
    work: list[str],
    repeats: int,
    slow_peer: bool,
) -> None:
    heading(
        "Training",
        "Table",
        "Work",
        "Seconds",
        "Peer",
        "Its seconds",
        "Speed-up",
        "Test loss: ours, its",
    )
    ratios: dict[str, dict[str, float]] = {name: {} for name in work}
    for shape, make in shapes.items():
        problem = make()
        peers, keys = Peers(problem), service.keys_for(problem)
        for name in work:
            spec = _sized(WORK[name], problem)
            ours, n_trees = partial(service.train, **keys, **spec), spec["n_estimators"]
            # AdaBoost.R2 often stops early, and then the peers get no more rounds than it took.
            if spec["method"] == "adaboost" and problem.task == "regression":
                n_trees = service.call("GET", f"/v1/models/{ours()}")["n_estimators"]
            fits = peers.fits(spec | {"n_estimators": n_trees}, slow_peer)
            seconds, models = interleaved(
                {OURS: ours, **fits}, repeats, 10 if slow_peer else SLOW_SECONDS
            )
            assert service.call("GET", f"/v1/models/{models[OURS]}")["n_estimators"] == n_trees
            loss = partial(problem.loss, probabilistic=WORK[name]["method"] == "gradient_boosting")
            our_loss = loss(service.outputs(models[OURS], problem.test))
            fastest = min(fits, key=seconds.__getitem__)
            for peer in fits if slow_peer else [fastest]:
                losses = f"{our_loss:.4g}, {loss(peers.outputs(models[peer])):.4g}"
                row(
                    shape,
                    name,
                    seconds[OURS],
                    peer,
                    seconds[peer],
                    seconds[peer] / seconds[OURS],
                    losses,
                )
            ratios[name][shape] = seconds[fastest] / seconds[OURS]
    if len(shapes) > 1:
        heading("Speed-up over the fastest peer", "Table", *work)
        for shape in shapes:
            row(shape, *(f"{ratios[name][shape]:.1f}" for name in work))
        row(
            "Geometric mean",
            *(f"{statistics.geometric_mean(each.values()):.1f}" for each in ratios.values()),
        )


def _sized(spec: dict[str, Any], problem: Problem) -> dict[str, Any]:
    """Boosting gets half the rounds on the tables where the peers would take many minutes."""
    has_many_classes = problem.task != "regression" and problem.train["y"].n_unique() > 2
    is_heavy = has_many_classes or problem.train.height * problem.train.width > 5_000_000
    return spec | {"n_estimators": 100} if is_heavy and spec["n_estimators"] > 100 else spec


def compare_small_job(service: Service, repeats: int) -> None:
    heading(
        "A forest of 100 on 1,000 x 20, with five folds", "Library", "Seconds", "Its time over ours"
    )
    problem = made_up(1_000, 20)
    features, target = problem.matrix(problem.train), problem.train["y"].to_numpy()
    spec = service.keys_for(problem) | {"method": "random_forest", "validation": {"kind": "kfold"}}

    def theirs(over_folds: int, over_trees: int) -> None:
        forest = RandomForestClassifier(100, n_jobs=over_trees, random_state=0)
        cross_val_score(forest, features, target, cv=5, n_jobs=over_folds)
        forest.fit(features, target)

    work = {
        OURS: partial(service.train, **spec),
        "scikit-learn, folds in parallel": partial(theirs, CORES, 1),
        "scikit-learn, trees in parallel": partial(theirs, 1, CORES),
    }
    seconds, _ = interleaved(work, max(repeats, 5), slow_seconds=60)
    for name, taken in seconds.items():
        row(name, taken, taken / seconds[OURS])
