"""Score a learner on rows that it has not seen, for every method alike."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import numpy as np

from stumpwork.engine.arrays import Floats, Mask, Rows
from stumpwork.features.dataset import Dataset
from stumpwork.model_selection import calibration
from stumpwork.model_selection.context import TrainingContext
from stumpwork.model_selection.cross_validation import CrossValidation
from stumpwork.predictors.base import Calibrator, Estimator, Predictor, evidence

_MAX_SCORES_AT_ONCE = 1_000_000  # past this, folds are calibrated in turn, to save memory


@dataclass(frozen=True)
class ScoredFold:
    """A fold's rows, an estimator that was neither fitted nor tuned on them, and its outputs."""

    rows: Rows
    estimator: Estimator
    outputs: Floats
    train: Rows  # what a baseline for these rows may learn from
    known: Mask  # by row: whether the estimator had the chance to learn its class
    is_warm_up: bool = False


@dataclass
class Validated[Learner]:
    learner: Learner  # with what validation settled
    cv: CrossValidation
    folds: list[ScoredFold]
    calibrator: Calibrator | None  # from every held-out row, for the final model
    first_split: Predictor  # the settled learner as fitted to the first split
    curve: Floats | None = None  # boosting: the mean error and loss by round, shape (n_rounds, 2)
    stopped_early: bool = False
    details: dict[str, Any] = field(default_factory=dict)  # fields of the model's report


def score_folds[Learner, Choice: Hashable](
    context: TrainingContext,
    learner: Learner,
    cv: CrossValidation,
    predictor_for: Callable[[Choice, int], Predictor],
    choose: Callable[[int | None], Choice],
    known_scores: Floats | None = None,
) -> Validated[Learner]:
    """Predict each fold with the settings and the calibrator that its tuning folds give.

    choose(fold) gives those settings, and predictor_for(settings, split) the model that has them.
    """
    data, numbers = context.data, range(len(cv.folds))

    @cache
    def scored(choice: Choice, fold: int) -> tuple[Predictor, Floats]:
        own = cv.folds[fold]
        predictor = predictor_for(choice, own.split)
        if known_scores is not None:
            return predictor, known_scores[own.rows]
        return predictor, predictor.scores(data.inputs(own.rows))

    def calibrator(choice: Choice, fold: int | None) -> Calibrator | None:
        if not context.calibrate:
            return None
        by_fold = {other: scored(choice, other) for other in cv.tuning_folds(fold)}
        return calibrate(data, cv, by_fold, data.class_costs)

    def score_fold(fold: int) -> ScoredFold:
        choice, own = choose(fold), cv.folds[fold]
        predictor, scores = scored(choice, fold)
        estimator = Estimator(predictor, calibrator(choice, fold) if final_calibrator else None)
        outputs, train = estimator.outputs(scores), cv.splits[own.split].train
        if final_calibrator and not estimator.calibrator:
            outputs = _normalised(outputs / data.class_costs)
        if own.new_classes.any():
            # By the rule of succession, a class that a fit never saw is unlikely, not impossible.
            outputs = _normalised(np.maximum(outputs, own.new_classes / (len(train) + 1)))
        return ScoredFold(own.rows, estimator, outputs, train, own.known, own.is_warm_up)

    final = choose(None)
    context.compute.concurrently(lambda fold: scored(final, fold), numbers)
    final_calibrator = calibrator(final, None)
    if len(data.target) * data.n_classes > _MAX_SCORES_AT_ONCE:
        folds = [*map(score_fold, numbers)]
    else:
        folds = context.compute.concurrently(score_fold, numbers)
    return Validated(learner, cv, folds, final_calibrator, predictor_for(final, 0))


def calibrate(
    data: Dataset,
    cv: CrossValidation,
    scored: Mapping[int, tuple[Predictor, Floats]],
    costs: Floats,
) -> Calibrator | None:
    """Fit a calibrator to some folds' scores, from models that were fitted with these class costs.

    Its biases make up for whatever a fit missed about the classes' shares. Where the folds are
    unlike the final fit, that would not carry over, so they only undo the costs, and the calibrator
    leaves the predicted class as it was.
    """
    held_out = [cv.folds[fold] for fold in scored]
    if sum(each.known.sum() for each in held_out) < calibration.MIN_ROWS:
        return None
    rows = np.concatenate([each.rows for each in held_out])
    usable = np.flatnonzero(np.concatenate([each.known for each in held_out]))
    target, weight = data.target[rows[usable]], data.weight[rows[usable]]
    kept, weight = calibration.subsample(target, weight, data.n_classes)
    starts = np.cumsum([0, *(len(each.rows) for each in held_out)])
    by_fold = np.split(usable[kept], np.searchsorted(usable[kept], starts[1:-1]))
    pieces = zip(scored.values(), by_fold, starts, strict=False)
    terms = np.concatenate(
        [evidence(scores[at - start], of.total_vote) for (of, scores), at, start in pieces], axis=2
    )
    biases = -np.log(costs) if cv.are_unlike([*scored]) else None
    return calibration.fit_calibrator(terms, target[kept], weight, fixed_biases=biases)[0]


def _normalised(shares: Floats) -> Floats:
    probabilities: Floats = shares / shares.sum(axis=1, keepdims=True)
    return probabilities
