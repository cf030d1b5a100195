"""Fit a boosted model, with or without a record of each round."""

import math
from collections.abc import Callable

import numpy as np

from stumpwork.engine.arrays import Floats, Rows, all_rows
from stumpwork.execution.compute import Compute
from stumpwork.execution.progress import Span
from stumpwork.features.dataset import Dataset
from stumpwork.methods.adaboost.following import AdaFollower
from stumpwork.methods.adaboost.rounds import AdaBooster
from stumpwork.methods.boosting.booster import Booster, Follower, Watched
from stumpwork.methods.boosting.ladder import with_step
from stumpwork.methods.boosting.resuming import Stretches
from stumpwork.methods.gradient_boosting.following import GradientFollower
from stumpwork.methods.gradient_boosting.rounds import GradientBooster
from stumpwork.methods.old_learners import AdaBoost, Boosting, planned_size
from stumpwork.model_selection.context import Fit
from stumpwork.objectives.losses import Loss
from stumpwork.predictors.old import Ensemble
from stumpwork.training.report import RoundReport

_GRADIENT_LEAVES = 31


def settled(learner: Boosting, n_classes: int) -> Boosting:
    """Fill in what validation did not."""
    known = {
        "n_estimators": planned_size(learner, validated=False),
        "early_stopping": False,
    }
    if learner.tree_size_is_open and isinstance(learner, AdaBoost):
        # Enough leaves to name every class a few times over. R2 needs strong trees to get far.
        known["max_depth"] = math.ceil(math.log2(n_classes)) + 2 if n_classes else 6
    elif learner.tree_size_is_open:
        known["max_leaf_nodes"] = _GRADIENT_LEAVES
    return with_step(learner.model_copy(update=known), n_classes, is_slow=False)


def start_booster(
    data: Dataset,
    learner: Boosting,
    rows: Rows,
    threads: int,
    earlier: Ensemble | None = None,
    reporting: bool = False,
) -> Booster:
    if isinstance(learner, AdaBoost):
        return AdaBooster(data, learner, rows, threads, earlier, reporting)
    return GradientBooster(data, learner, rows, threads, earlier)


def start_follower(data: Dataset, learner: Boosting, watched: Watched, threads: int) -> Follower:
    if isinstance(learner, AdaBoost):
        return AdaFollower(watched, data.n_classes, threads)
    return GradientFollower(watched, Loss.of(learner, data.n_classes), threads)


def fit_quietly(data: Dataset, learner: Boosting, rows: Rows, threads: int, span: Span) -> Fit:
    learner = settled(learner, data.n_classes)
    booster = start_booster(data, learner, rows, threads)
    ensemble = booster.play(learner.n_estimators or 0, span)
    return Fit(ensemble, learner, booster.stop_reason)


def fit_recording(
    data: Dataset,
    learner: Boosting,
    compute: Compute,
    span: Span,
    record: Callable[[RoundReport], None],
    validation: Floats | Watched | None,
    earlier: Ensemble | None,
) -> Fit:
    """Fit to every row. validation is the folds' error and loss by round, or rows to measure on."""
    learner = settled(learner, data.n_classes)
    n_rounds = learner.n_estimators or 0
    stretches = Stretches(compute.checkpoints, learner)
    known = [each for each in (earlier, stretches.recall()) if each is not None]
    longest = max(known, key=lambda each: len(each.weights), default=None)
    rows = all_rows(len(data.target))
    booster = start_booster(data, learner, rows, compute.cores, longest, reporting=True)
    test = None
    if isinstance(validation, Watched):
        test = start_follower(data, learner, validation, compute.cores)
    error = loss = math.nan
    for number, played in enumerate(booster.rounds(n_rounds), 1):
        if test is not None:
            test.add(played)
            error, loss = test.error, test.loss
        elif isinstance(validation, np.ndarray):
            error, loss = validation[number - 1]
        record(
            RoundReport(
                round=number,
                alpha=played.alpha,
                validation_error=None if math.isnan(error) else error,
                validation_loss=None if math.isnan(loss) else loss,
                **played.figures,
            )
        )
        if stretches.is_due or span.is_stopped:
            stretches.keep(number, booster.ensemble)
        span.advance(number / n_rounds)
    return Fit(booster.ensemble(), learner, booster.stop_reason, booster.train_scores())
