"""Fit the model that is served, after the validation that settles its settings."""

from typing import Protocol

import numpy as np

from stumpwork.engine.arrays import Floats, all_rows
from stumpwork.errors import InvalidInputError, Notice
from stumpwork.execution.progress import Span
from stumpwork.features.target import Decision
from stumpwork.methods.auto.fitting import fit_auto
from stumpwork.methods.bagging import fit_bagging
from stumpwork.methods.boosting.booster import Watched
from stumpwork.methods.boosting.fitting import fit_recording
from stumpwork.methods.old_jobs import AutoSpec, Spec
from stumpwork.methods.old_learners import (
    AdaBoost,
    Bagging,
    Boosting,
    Learner,
    RandomForest,
    Stacking,
)
from stumpwork.methods.out_of_bag import BagTally
from stumpwork.metrics import scoring
from stumpwork.metrics.scoring import Scored
from stumpwork.model import Model
from stumpwork.model_selection.context import Fit, TrainingContext
from stumpwork.model_selection.folds import Folds
from stumpwork.model_selection.splits import Split
from stumpwork.model_selection.validation import Validated, only_choice, score_parts, validate
from stumpwork.predictors.old import Ensemble
from stumpwork.training.plan import Plan
from stumpwork.training.report import Report, RoundReport


class Observer(Protocol):
    def planned(self, report: Report) -> None: ...

    def entered(self, stage: str) -> None: ...

    def played(self, boosting_round: RoundReport) -> None: ...


def develop(
    context: TrainingContext,
    spec: Spec,
    plan: Plan,
    test: Watched | None,
    earlier: Model | None,
    span: Span,
    observer: Observer,
) -> tuple[Fit, Validated | None]:
    """Validate first, since that settles what the spec left open, then fit to every row."""
    if isinstance(spec, AutoSpec):
        return fit_auto(context, spec, plan, span, observer.entered)
    learner: Learner = spec
    rows, shape = all_rows(len(context.data.target)), plan.scheme.shape
    # An out-of-fold stack scores its own folds; with a test set, a stack needs nothing more.
    scores_itself = isinstance(learner, Stacking) and (
        (learner.scheme == "out_of_fold" and shape == "folds") or test is not None
    )
    splits = [] if scores_itself else plan.scheme.splits()
    if isinstance(learner, Boosting) or (context.calibrate and not isinstance(learner, Stacking)):
        splits = context.splitter.warmed_up(splits)
    searches = isinstance(learner, Boosting) and learner.tree_size_is_open
    validating, fitting = span.split([len(splits) * (3 if searches else 1), 1])
    validated = None
    if splits:
        observer.entered("validating")
        validated = validate(context, learner, splits, validating)
        learner = validated.learner

    observer.entered("fitting")
    if isinstance(learner, Boosting):
        fit = _serve_boosting(context, learner, validated, test, earlier, fitting, observer)
        return fit, validated
    if isinstance(learner, Bagging | RandomForest):
        return _serve_bagging(context, learner, plan, validated, fitting)
    fit = context.fit(learner, rows, fitting)
    if scores_itself:
        validated = Validated(learner, Folds(context, []), fit.parts, None, fit.predictor)
    return fit, validated


def _serve_boosting(
    context: TrainingContext,
    learner: Boosting,
    validated: Validated | None,
    test: Watched | None,
    earlier: Model | None,
    span: Span,
    observer: Observer,
) -> Fit:
    if test is not None:  # its loss is to be read beside the training loss, so they weigh alike
        test = test._replace(weight=_with_costs(test, context.data.class_costs))
    errors = test or (validated.round_errors() if validated and validated.round_errors else None)
    start = earlier.estimator.predictor if earlier else None
    assert start is None or isinstance(start, Ensemble)
    fit = fit_recording(
        context.data, learner, context.compute, span, observer.played, errors, start
    )
    if fit.predictor.total_vote == 0:
        raise InvalidInputError(
            "no_weak_learner",
            "The first tree is no better than chance, so there is nothing to boost. Raise "
            "max_depth, or check that the features say something about the target.",
        )
    if validated is not None:
        fit.details["tuning"] = validated.ladder or None
        if validated.stopped_early and fit.stop_reason == "completed":
            fit.stop_reason = "early_stopping"
    return fit


def _with_costs(test: Watched, costs: Floats) -> Floats:
    if not len(costs):
        return test.weight
    # The target is -1 for a class that training never saw.
    weight: Floats = test.weight * np.append(costs, 1.0)[test.target.astype(np.int64)]
    return weight


def _serve_bagging(
    context: TrainingContext,
    learner: Bagging | RandomForest,
    plan: Plan,
    validated: Validated | None,
    span: Span,
) -> tuple[Fit, Validated | None]:
    data, rows = context.data, all_rows(len(context.data.target))
    tally = BagTally(data, learner.n_estimators)
    fit = fit_bagging(context, learner, rows, span, tally)
    fit.train_scores = tally.train_scores()
    covered = tally.covered_rows()
    # Where rows belong to groups or to a time line, a row out of bag is not truly unseen.
    if not len(covered) or plan.scheme.column:
        return fit, validated
    scores = tally.out_of_bag_scores()
    scored = Scored(scores[covered], data.target[covered], data.weight[covered])
    fit.details["out_of_bag"] = {
        "n_rows": len(covered),
        "metrics": scoring.measure(scored, Decision()),
        "curve": tally.curve,
    }
    if plan.scheme.shape == "out_of_bag":
        assert isinstance(fit.predictor, Ensemble)
        predictor = tally.predictor(fit.predictor)
        folds = Folds(context, [Split(rows, context.splitter.parts(covered))])
        validated = score_parts(context, learner, folds, only_choice, lambda *_: predictor, scores)
    return fit, validated


def fit_warnings(spec: Spec, fit: Fit, validated: Validated | None) -> list[Notice]:
    notices = []
    if isinstance(spec, AdaBoost) and isinstance(fit.learner, AdaBoost):
        depth = fit.learner.max_depth
        if depth != spec.max_depth and validated:
            message = f"Validation chose a max_depth of {depth}. The model lists the others tried."
            notices.append(Notice(code="depth_chosen", message=message))
        elif depth != spec.max_depth:
            message = f"With no validation to choose max_depth, it was set to {depth}."
            notices.append(Notice(code="depth_assumed", message=message))
    if isinstance(fit.predictor, Ensemble) and not np.any(fit.predictor.weights):
        message = (
            "The first tree's mean loss was over one half, where AdaBoost.R2 cannot go on. "
            "The model is that one tree: raise max_depth, or try another method."
        )
        notices.append(Notice(code="no_weak_learner", message=message))
    if fit.stop_reason == "iteration_limit":
        message = "Logistic regression did not converge. Raise alpha."
        notices.append(Notice(code="not_converged", message=message))
    return notices
