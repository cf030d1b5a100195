"""Stacking: a weighted average whose weights are fitted on rows that the members did not see."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from stumpwork.engine.arrays import Floats, Rows
from stumpwork.engine.seeds import Stream, seed_for
from stumpwork.execution.progress import Span
from stumpwork.methods.mixture import Mixture
from stumpwork.methods.old_learners import Learner, Stacking
from stumpwork.model_selection.context import Fit, Part, TrainingContext
from stumpwork.model_selection.drift import keep_up
from stumpwork.model_selection.validation import Validated, validate
from stumpwork.predictors.old import Estimator, Stack


def fit_stacking(context: TrainingContext, learner: Stacking, rows: Rows, span: Span) -> Fit:
    refit = learner.scheme == "out_of_fold"
    if refit:
        splits = context.splitter.warmed_up(context.splitter.folds(rows, context.n_splits))
    else:
        splits = [context.splitter.holdout(rows, learner.holdout_size)]

    def fit_member(index: int, member: Learner, share: Span) -> tuple[Validated, Estimator]:
        seed = seed_for(learner.seed ^ member.seed, Stream.MEMBER, index)
        validating, refitting = share.split([len(splits), refit])
        shared = context.abreast(n_members)
        held = validate(shared, member.model_copy(update={"seed": seed}), splits, validating)
        served = shared.fit(held.learner, rows, refitting).predictor if refit else held.first_split
        return held, Estimator(served, held.calibrator)

    n_members = len(learner.estimators)
    members = context.compute.concurrently(
        fit_member, range(n_members), learner.estimators, span.split([1] * n_members)
    )
    held, served = [each for each, _ in members], [each for _, each in members]
    mixture = Mixture.of(context, held)
    weights, kept = np.zeros(n_members), np.ones(n_members, bool)
    if mixture.drifts:
        kept = keep_up(context, rows, [each.predictor for each in served])
    weights[kept] = mixture.only(kept).best_weights()
    return Fit(
        Stack(served, weights),
        learner,
        parts=stacked_parts(mixture, Mixture.best_weights),
        details=stack_details(mixture, weights, [each.learner for each in held]),
    )


def stacked_parts(
    mixture: Mixture, weigh: Callable[[Mixture], Floats], calibrated: bool = False
) -> list[Part]:
    """Score each part with weights from its tuning parts, which validates the whole stack."""
    parts = []
    for number, of_members in mixture.by_part.items():
        others = mixture.tuning_set(number)
        weights = weigh(others) if others else mixture.equal
        stack = Stack([member.estimator for member in of_members], weights)
        estimator = Estimator(stack, others.calibrator(stack) if others and calibrated else None)
        outputs = estimator.outputs(mixture.outputs(number, weights))
        parts.append(replace(of_members[0], estimator=estimator, outputs=outputs))
    return parts


def stack_details(mixture: Mixture, weights: Floats, learners: list[Learner]) -> dict[str, Any]:
    losses = [mixture.loss(alone) for alone in mixture.alone]
    return {
        "weights": weights.tolist(),
        "members": [
            {"spec": learner, "weight": weight, "loss": loss}
            for learner, weight, loss in zip(learners, weights.tolist(), losses, strict=True)
        ],
        "comparison": {
            "metric": "mse" if mixture.is_regression else "log_loss",
            "n_rows": len(mixture.rows),
            "stacked": mixture.loss(weights),
            "equal_weights": mixture.loss(mixture.equal),
            "best_member": min(losses),
        },
    }
