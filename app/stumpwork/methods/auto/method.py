"""`auto`'s keys, and the way from a search's trials to one stack with a fair score."""

from collections.abc import Sequence
from functools import partial
from itertools import compress
from typing import Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from stumpwork.engine.arrays import Floats, Rows, all_rows
from stumpwork.execution.progress import Progress
from stumpwork.methods.auto.search import Search, Trial
from stumpwork.methods.auto.selection import metric_loss, score, select
from stumpwork.methods.bagging.method import RandomForest
from stumpwork.methods.base import Fit, Job, Method, Problem, invalid_spec
from stumpwork.methods.registry import Learner, TrainingSpec, register
from stumpwork.methods.stacking.method import (
    MAX_STACK_MEMBERS,
    Stacked,
    stack_details,
    stacked_folds,
)
from stumpwork.methods.stacking.mixture import Mixture
from stumpwork.model_selection.context import TrainingContext
from stumpwork.model_selection.drift import follow_drift
from stumpwork.model_selection.scheme import DEFAULT_SECONDS, MIN_ROWS_TO_SPLIT, Strategy
from stumpwork.model_selection.validation import Validated
from stumpwork.predictors.base import Estimator
from stumpwork.predictors.members import MemberEnsemble

_SHARE_BESIDE_UNSEEN_IDS = 0.65  # of the time: scoring on those fits the stack twice more
_MAX_CELLS_TO_TRY_UNBINNED = 5_000_000
_CLASS_METRICS = "log_loss", "error", "auc"


@register
class AutoSpec(TrainingSpec, Stacked):
    """Train the best model that the time allows: validate many, and stack those that help."""

    method: Literal["auto"] = Field(description="The best stack that the time allows.")
    metric: Literal["log_loss", "error", "auc", "rmse", "mse", "mae", "r2"] | None = Field(
        None, description="What members are chosen by. If omitted, `log_loss` or `rmse`, by task."
    )
    folds: bool | None = Field(
        None,
        description="Whether validation of kind `auto` uses five folds or a holdout. If omitted, "
        "folds where the table is small for the time.",
    )
    estimators: list[Learner] | None = Field(
        None,
        min_length=1,
        max_length=MAX_STACK_MEMBERS,
        description="The models to try, however long that takes. If omitted, it chooses.",
    )
    time_limit: float | None = Field(
        None,
        gt=0,
        le=1e9,
        description=f"Seconds to spend in all, at most. {DEFAULT_SECONDS} if omitted.",
    )

    @property
    def fails_after(self) -> None:
        """None: the limit is a budget here, and the job ends with what it has."""

    @model_validator(mode="after")
    def _keys_suit_a_search(self) -> Self:
        if self.estimators and self.time_limit:
            raise ValueError("give estimators or time_limit, not both: every estimator is tried")
        if self.validation.kind == "none":
            raise ValueError("auto chooses by validation, so its kind cannot be 'none'")
        return self

    @property
    def members(self) -> Sequence[Method]:
        return self.estimators or []

    @property
    def implies_regression(self) -> bool:
        return self.metric not in (None, *_CLASS_METRICS) or super().implies_regression

    def needs_values(self, n_cells: int) -> bool:
        if self.estimators:
            return super().needs_values(n_cells)
        return n_cells <= _MAX_CELLS_TO_TRY_UNBINNED

    def check(self, problem: Problem) -> None:
        task, n_rows = problem.target.task, problem.n_rows
        if self.metric and (self.metric in _CLASS_METRICS) != (task == "classification"):
            raise invalid_spec(
                f"metric {self.metric!r} does not suit {task}. Omit it, or set task."
            )
        if self.estimators and n_rows < MIN_ROWS_TO_SPLIT:
            raise invalid_spec(f"Comparing needs {MIN_ROWS_TO_SPLIT} rows, and there are {n_rows}.")
        super().check(problem)

    @property
    def seconds_to_spend(self) -> float:
        return self.time_limit or DEFAULT_SECONDS

    def default_strategy(self, problem: Problem, divided_by: str | None) -> Strategy:
        if self.folds is None:
            return super().default_strategy(problem, divided_by)
        return "folds" if self.folds else "holdout"

    def fit(self, context: TrainingContext, rows: Rows, progress: Progress) -> Fit:
        """Fit a forest, which is the safest guess when there are too few rows to compare by."""
        forest = RandomForest(method="random_forest", seed=self.seed).fit(context, rows, progress)
        return Fit(MemberEnsemble([Estimator(forest.predictor)], np.ones(1)), self)

    def train(self, context: TrainingContext, job: Job, progress: Progress) -> Fit:
        if not (splits := context.splitter.warmed_up(job.scheme.splits())):
            return self.fit(context, all_rows(len(context.data.target)), progress)
        metric = self.metric or ("log_loss" if context.data.n_classes else "rmse")
        searching, refitting = progress.split([5, 1])
        job.observer.on_stage("validating")
        search = Search(context, splits, metric, self.seed, searching)
        if self.estimators:
            search.try_all([*self.estimators])
        else:
            share = _SHARE_BESIDE_UNSEEN_IDS if job.is_refitted else 1
            search.try_until(context.compute.started + share * self.seconds_to_spend)
        searching.advance()

        job.observer.on_stage("fitting")
        tried = search.results
        mixture = Mixture.of(context, tried)
        weights, members = _refit(mixture, tried, metric, refitting)
        chosen = [tried[at] for at in np.flatnonzero(weights)]
        stack, kept = MemberEnsemble(members, weights[weights > 0]), Mixture.of(context, chosen)
        # Each fold chooses afresh from every trial, or the score would be flattered by the choice.
        folds = stacked_folds(mixture, partial(select, metric=metric), calibrated=True)
        details = stack_details(kept, stack.weights, [each.learner for each in chosen])
        details["leaderboard"] = _leaderboard(search.trials, mixture, weights, metric)
        resolved = self.changed(
            estimators=[trial.learner for trial in search.scored],
            metric=metric,
            folds=job.scheme.strategy == "folds",
            time_limit=None,
        )
        result = Validated(resolved, mixture.cv, folds, kept.calibrator(stack), stack)
        return Fit(stack, resolved, search.stop_reason, details=details, validated=result)


def _refit(
    mixture: Mixture, tried: list[Validated[Method]], metric: str, progress: Progress
) -> tuple[Floats, list[Estimator]]:
    """Every trial's weight, and those that have any, fitted to all the rows."""
    context, weights = mixture.context, select(mixture, metric)
    rows, wanted = all_rows(len(context.data.target)), weights > 0
    if mixture.drifts:  # the largest trees are fitted too, in case the others have not kept up
        wanted[np.argmax([each.first_split.n_nodes for each in tried])] = True
    shared = context.shared_by(int(wanted.sum()))

    def refit(validated: Validated[Method], share: Progress) -> Estimator:
        return Estimator(validated.learner.fit(shared, rows, share).predictor, validated.calibrator)

    indices = np.flatnonzero(wanted)
    members = context.compute.concurrently(
        refit, compress(tried, wanted), progress.split([1] * len(indices))
    )
    if mixture.drifts:
        wanted[indices] = follow_drift(context, rows, [each.predictor for each in members])
        if weights[~wanted].any():
            weights = np.zeros(len(tried))
            weights[wanted] = select(mixture.only(wanted), metric)
    return weights, [*compress(members, weights[indices] > 0)]


def _leaderboard(
    trials: list[Trial], mixture: Mixture, weights: Floats, metric: str
) -> list[dict[str, Any]]:
    """A row for each trial: best first, and those that ran out of time last."""
    finished = [(trial.validated.learner, trial.seconds) for trial in trials if trial.validated]
    ranked = sorted(
        zip(finished, mixture.alone, weights, strict=True),
        key=lambda each: metric_loss(mixture, each[1], metric),
    )
    return [
        {"spec": spec, "score": score(mixture, alone, metric), "weight": weight, "seconds": seconds}
        for (spec, seconds), alone, weight in ranked
    ] + [
        {"spec": each.learner, "score": None, "weight": 0, "seconds": each.seconds}
        for each in trials
        if not each.validated
    ]
