"""From a search's trials to one stack, with a leaderboard and a fair score."""

from collections.abc import Callable
from functools import partial
from itertools import compress

import numpy as np

from stumpwork.engine.arrays import Floats, all_rows
from stumpwork.execution.progress import Span
from stumpwork.methods.auto.search import Search, Trial
from stumpwork.methods.auto.selection import score, select, shortfall
from stumpwork.methods.mixture import Mixture
from stumpwork.methods.old_jobs import AUTO_SECONDS, AutoSpec
from stumpwork.methods.old_learners import RandomForest
from stumpwork.methods.stacking import stack_details, stacked_parts
from stumpwork.model_selection.context import Fit, TrainingContext
from stumpwork.model_selection.drift import keep_up
from stumpwork.model_selection.validation import Validated
from stumpwork.predictors.old import Ensemble, Estimator, Stack
from stumpwork.training.plan import Plan
from stumpwork.training.report import Entry

_SHARE_BESIDE_UNSEEN_IDS = 0.65  # of the time: scoring on those fits the stack twice more


def fit_auto(
    context: TrainingContext, spec: AutoSpec, plan: Plan, span: Span, enter: Callable[[str], None]
) -> tuple[Fit, Validated | None]:
    scheme, seconds = plan.scheme, spec.time_limit or AUTO_SECONDS
    if plan.id_column and not scheme.splitter.forward:
        seconds *= _SHARE_BESIDE_UNSEEN_IDS
    rows, splits = all_rows(len(context.data.target)), context.splitter.warmed_up(scheme.splits())
    if not splits:  # with too few rows to compare by, a forest is the safest guess
        forest = context.fit(RandomForest(method="random_forest", seed=spec.seed), rows, span)
        return Fit(Stack([Estimator(forest.predictor)], np.ones(1)), spec), None
    metric = spec.metric or ("log_loss" if context.data.n_classes else "rmse")
    searching, refitting = span.split([5, 1])
    enter("validating")
    search = Search(context, splits, metric, spec.seed, searching)
    if spec.estimators:
        search.try_all(spec.estimators)
    else:
        search.try_until(context.compute.started + seconds)
    searching.advance()

    enter("fitting")
    tried = [trial.held for trial in search.scored if trial.held]
    mixture = Mixture.of(context, tried)
    weights, members = _refit(context, mixture, tried, metric, refitting)
    chosen = [tried[at] for at in np.flatnonzero(weights)]
    stack, kept = Stack(members, weights[weights > 0]), Mixture.of(context, chosen)
    calibrator = kept.calibrator(stack)
    # Each part chooses afresh from every trial, or the score would be flattered by the choice.
    parts = stacked_parts(mixture, partial(select, metric=metric), calibrated=True)
    details = stack_details(kept, stack.weights, [each.learner for each in chosen])
    details["leaderboard"] = _leaderboard(search.trials, mixture, weights, metric)
    estimators = [trial.learner for trial in search.scored]
    resolved = spec.model_copy(
        update={
            "estimators": estimators,
            "metric": metric,
            "folds": scheme.shape == "folds",
            "time_limit": None,
        }
    )
    fit = Fit(stack, resolved, search.stop_reason, details=details)
    return fit, Validated(chosen[0].learner, mixture.folds, parts, calibrator, stack)


def _refit(
    context: TrainingContext, mixture: Mixture, tried: list[Validated], metric: str, span: Span
) -> tuple[Floats, list[Estimator]]:
    """Every trial's weight, and those that have any, fitted to all the rows."""
    rows, weights = all_rows(len(context.data.target)), select(mixture, metric)
    wanted = weights > 0
    if mixture.drifts:  # the largest trees are fitted too, in case the others have not kept up
        wanted[np.argmax([*map(_n_nodes, tried)])] = True
    shared = context.abreast(int(wanted.sum()))

    def refit(held: Validated, share: Span) -> Estimator:
        return Estimator(shared.fit(held.learner, rows, share).predictor, held.calibrator)

    places = np.flatnonzero(wanted)
    members = context.compute.concurrently(
        refit, compress(tried, wanted), span.split([1] * len(places))
    )
    if mixture.drifts:
        wanted[places] = keep_up(context, rows, [each.predictor for each in members])
        if weights[~wanted].any():
            weights = np.zeros(len(tried))
            weights[wanted] = select(mixture.only(wanted), metric)
    return weights, [*compress(members, weights[places] > 0)]


def _n_nodes(held: Validated) -> int:
    return len(held.first_split.trees.column) if isinstance(held.first_split, Ensemble) else 0


def _leaderboard(
    trials: list[Trial], mixture: Mixture, weights: Floats, metric: str
) -> list[Entry]:
    """Best first, and those that ran out of time last."""
    finished = [(trial.held.learner, trial.seconds) for trial in trials if trial.held]
    ranked = sorted(
        zip(finished, mixture.alone, weights, strict=True),
        key=lambda each: shortfall(mixture, each[1], metric),
    )
    return [
        Entry(spec=learner, score=score(mixture, alone, metric), weight=weight, seconds=seconds)
        for (learner, seconds), alone, weight in ranked
    ] + [
        Entry(spec=each.learner, score=None, weight=0, seconds=each.seconds)
        for each in trials
        if not each.held
    ]
