"""Fit a boosted model, with or without a record of each round."""

import math
from collections.abc import Callable

import numpy as np

from app.ml.arrays import Floats, Rows, all_rows
from app.ml.compute import Compute
from app.ml.learners.adaboost.following import AdaFollower
from app.ml.learners.adaboost.rounds import AdaBooster
from app.ml.learners.boosting.booster import Booster, Follower, Watched
from app.ml.learners.boosting.ladder import with_step
from app.ml.learners.boosting.resuming import Stretches
from app.ml.learners.gradient.following import GradientFollower
from app.ml.learners.gradient.losses import Loss
from app.ml.learners.gradient.rounds import GradientBooster
from app.ml.learners.study import Fit
from app.ml.predictors import Ensemble
from app.ml.preparation.data import TrainingData
from app.ml.progress import Span
from app.ml.report import RoundReport
from app.ml.specs.learners import AdaBoost, Boosting, planned_size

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
    data: TrainingData,
    learner: Boosting,
    rows: Rows,
    threads: int,
    earlier: Ensemble | None = None,
    reporting: bool = False,
) -> Booster:
    if isinstance(learner, AdaBoost):
        return AdaBooster(data, learner, rows, threads, earlier, reporting)
    return GradientBooster(data, learner, rows, threads, earlier)


def start_follower(
    data: TrainingData, learner: Boosting, watched: Watched, threads: int
) -> Follower:
    if isinstance(learner, AdaBoost):
        return AdaFollower(watched, data.n_classes, threads)
    return GradientFollower(watched, Loss.of(learner, data.n_classes), threads)


def fit_quietly(data: TrainingData, learner: Boosting, rows: Rows, threads: int, span: Span) -> Fit:
    learner = settled(learner, data.n_classes)
    booster = start_booster(data, learner, rows, threads)
    ensemble = booster.play(learner.n_estimators or 0, span)
    return Fit(ensemble, learner, booster.stop_reason)


def fit_recording(
    data: TrainingData,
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
