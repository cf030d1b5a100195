"""Gradient boosting's test loss beside LightGBM's, at equal settings."""

import statistics
from collections.abc import Callable

from peers import Peers
from service import Service
from sklearn import metrics
from tables import Problem
from timing import heading, row
from training import GRADIENT

SPEC = {"method": "gradient_boosting", "n_estimators": 100, **GRADIENT}
OTHER_LOSSES = {
    "absolute_error": metrics.mean_absolute_error,
    "poisson": metrics.mean_poisson_deviance,
    "quantile": lambda truth, said: metrics.mean_pinball_loss(truth, said, alpha=0.9),
}


def compare_losses(service: Service, tables: dict[str, Callable[[], Problem]]) -> None:
    heading("Test loss at equal settings", "Table", "Loss", "Ours", "LightGBM's", "Ratio")
    ratios: dict[str, list[float]] = {}
    for name, make in tables.items():
        problem = make()
        peers, keys = Peers(problem), service.keys_for(problem)
        losses = ["log_loss"] if problem.task != "regression" else ["squared_error", *OTHER_LOSSES]
        for loss in losses:
            if loss == "poisson" and min(problem.train["y"].min(), problem.test["y"].min()) < 0:
                continue
            spec = SPEC | {"loss": loss} | ({"quantile": 0.9} if loss == "quantile" else {})
            outputs = (
                service.outputs(service.train(**keys, **spec), problem.test),
                peers.outputs(peers.lightgbm(spec)()),
            )
            ours, theirs = (
                OTHER_LOSSES[loss](problem.test["y"], each)
                if loss in OTHER_LOSSES
                else problem.loss(each)
                for each in outputs
            )
            row(name, loss, f"{ours:.4g}", f"{theirs:.4g}", f"{ours / theirs:.3f}")
            ratios.setdefault(loss, []).append(ours / theirs)
    heading("Our loss over LightGBM's", "Loss", "Tables", "Geometric mean", "Lowest", "Highest")
    for loss, each in ratios.items():
        row(loss, len(each), *(f"{of(each):.3f}" for of in (statistics.geometric_mean, min, max)))
