"""Fit AdaBoost, with or without a record of each round."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from app.ml.arrays import Array, Floats, Rows, all_rows
from app.ml.compute import Compute
from app.ml.learners.adaboost.rounds import Booster
from app.ml.learners.resuming import Stretches
from app.ml.learners.study import Fit
from app.ml.predictors import Ensemble
from app.ml.preparation.data import TrainingData
from app.ml.progress import Span
from app.ml.report import RoundReport
from app.ml.specs import AdaBoost, planned_size
from app.ml.tally import new_tally, running_error
from app.ml.tree.predictor import Inputs, find_leaves
from app.ml.tree.trees import Trees

_LARGEST_LOG = math.log(1e300)
# A running median holds every round's output for every row, at 10 bytes each.
_MOST_MEDIAN_CELLS = 100_000_000


class Watched(NamedTuple):
    """Rows on which to follow the error round by round."""

    inputs: Inputs
    target: Floats
    weight: Floats


class Follower:
    """The ensemble's scores and error on some rows, as trees are added."""

    def __init__(self, watched: Watched, n_classes: int, n_rounds: int) -> None:
        n_cells = len(watched.target) * n_rounds
        self.every = slice(None, None, 1 if n_classes else math.ceil(n_cells / _MOST_MEDIAN_CELLS))
        self._inputs = watched.inputs._replace(rows=watched.inputs.rows[self.every].copy())
        self.target, self.weight = (
            watched.target[self.every].copy(),
            watched.weight[self.every].copy(),
        )
        self.tally = new_tally(len(self.target), n_classes)

    def add_tree(self, tree: Trees, alpha: float) -> float:
        return self._add(find_leaves(tree, self._inputs), tree.values, alpha)

    def add_leaves(self, leaves: Rows, values: Floats, alpha: float) -> float:
        return self._add(np.ascontiguousarray(leaves[None, self.every]), values, alpha)

    def _add(self, leaves: Rows, values: Floats, alpha: float) -> float:
        self.tally.add(leaves, values, np.array([alpha]))
        return running_error(self.tally.scores, self.target, self.weight)


def settled(learner: AdaBoost, n_classes: int) -> AdaBoost:
    """Fill in what validation did not."""
    depth = learner.max_depth
    if learner.tree_size_is_open:
        # Enough leaves to name every class a few times over. R2 needs strong trees to get far.
        depth = math.ceil(math.log2(n_classes)) + 2 if n_classes else 6
    n_rounds = planned_size(learner, validated=False)
    return learner.model_copy(
        update={"max_depth": depth, "n_estimators": n_rounds, "early_stopping": False}
    )


def fit_quietly(data: TrainingData, learner: AdaBoost, rows: Rows, span: Span) -> Fit:
    learner = settled(learner, data.n_classes)
    n_rounds = learner.n_estimators or 0
    booster = Booster(data, learner, rows, threads=1)
    for done, _ in enumerate(booster.rounds(n_rounds), 1):
        span.advance(done / n_rounds)
    span.advance()
    return Fit(booster.ensemble(), learner, booster.stop_reason)


def fit_recording(
    data: TrainingData,
    learner: AdaBoost,
    compute: Compute,
    span: Span,
    record: Callable[[RoundReport], None],
    validation: Array | Watched | None,
    earlier: Ensemble | None,
) -> Fit:
    """Fit to every row. validation is the folds' error by round, or test rows to measure it on."""
    learner = settled(learner, data.n_classes)
    n_rounds = learner.n_estimators or 0
    rows = all_rows(len(data.target))
    stretches = Stretches(compute.checkpoints, learner)
    known = [each for each in (earlier, stretches.recall()) if each is not None]
    longest = max(known, key=lambda each: len(each.weights), default=None)
    booster = Booster(data, learner, rows, compute.cores, longest)
    train = Follower(
        Watched(data.inputs(rows), data.target, data.fit_weight), data.n_classes, n_rounds
    )
    test = (
        Follower(validation, data.n_classes, n_rounds) if isinstance(validation, Watched) else None
    )
    log_bound = 0.0
    for number, played in enumerate(booster.rounds(n_rounds), 1):
        validation_error = None
        if test is not None:
            validation_error = test.add_tree(played.tree, played.alpha)
        elif isinstance(validation, np.ndarray):
            validation_error = float(validation[number - 1])
        log_bound += played.log_z or 0.0
        record(
            RoundReport(
                round=number,
                error=played.error,
                alpha=played.alpha,
                z=None if played.log_z is None else _finite_exp(played.log_z),
                bound=None if played.log_z is None else _finite_exp(log_bound),
                train_error=train.add_leaves(played.leaves, played.values, played.alpha),
                validation_error=validation_error,
                effective_sample_size=played.effective_sample_size,
            )
        )
        if stretches.is_due or span.is_stopped:
            stretches.keep(number, booster.ensemble)
        span.advance(number / n_rounds)
    scores = train.tally.scores if train.every.step == 1 else None
    return Fit(booster.ensemble(), learner, booster.stop_reason, scores)


def _finite_exp(exponent: float) -> float:
    return math.exp(min(exponent, _LARGEST_LOG))
