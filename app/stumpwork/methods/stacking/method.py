"""Stacking: a weighted average whose weights are fitted on rows that the members did not see."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, ClassVar, Literal

import numpy as np
from pydantic import Field

from stumpwork.engine.arrays import Floats, Rows, all_rows
from stumpwork.engine.seeds import Stream, seed_for
from stumpwork.execution.progress import Progress
from stumpwork.methods.base import Fit, Job, Method, Problem, invalid_spec
from stumpwork.methods.registry import Learner, TrainingSpec, register
from stumpwork.methods.stacking.mixture import Mixture
from stumpwork.model_selection.context import TrainingContext
from stumpwork.model_selection.drift import follow_drift
from stumpwork.model_selection.scheme import MIN_ROWS_TO_SPLIT
from stumpwork.model_selection.splits import Split
from stumpwork.model_selection.validation import ScoredFold, Validated
from stumpwork.predictors.base import Estimator, Predictor
from stumpwork.predictors.members import MemberEnsemble

MAX_STACK_MEMBERS = 32


class Stacked(Method):
    """What stacking and `auto` share: their model is a weighted average of their members."""

    def planned_size(self, is_validated: bool) -> int:
        return len(self.members) or MAX_STACK_MEMBERS

    def n_fitted(self, is_validated: bool) -> tuple[int, int]:
        counts = [member.n_fitted(is_validated=True) for member in self.members]
        return 1 + sum(n_models for n_models, _ in counts), sum(n_trees for _, n_trees in counts)

    def check_size(self) -> None:
        super().check_size()
        inner = (len(member.members) for member in self.members if isinstance(member, Stacked))
        if len(self.members) + sum(inner) > MAX_STACK_MEMBERS:
            raise ValueError(f"a stack has at most {MAX_STACK_MEMBERS} members in all")

    def refit(
        self, context: TrainingContext, final: Fit, rows: Rows, progress: Progress
    ) -> Predictor:
        """Refit the members, which keep their calibrators and weights."""
        stack = final.predictor
        assert isinstance(stack, MemberEnsemble)
        members = [
            replace(member, predictor=details["spec"].fit(context, rows, progress).predictor)
            for member, details in zip(stack.members, final.details["members"], strict=True)
        ]
        return replace(stack, members=members)


class Stacking(Stacked):
    """A weighted average of other models, with weights fitted on rows that they did not see."""

    calibrates_itself: ClassVar[bool] = True

    method: Literal["stacking"] = Field(description="A stack.")
    estimators: list[Learner] = Field(
        default=[{"method": "random_forest"}, {"method": "adaboost"}, {"method": "linear"}],
        validate_default=True,
        min_length=1,
        max_length=MAX_STACK_MEMBERS,
        description="The members: specs without the keys about data and validation.",
    )
    scheme: Literal["holdout", "out_of_fold"] = Field(
        "out_of_fold",
        description="`holdout` fits members on one part of the rows and weights on the rest. "
        "`out_of_fold` uses every row for both.",
    )
    holdout_size: float = Field(
        0.3, gt=0, lt=1, description="With scheme `holdout`, the share that sets the weights."
    )

    @property
    def members(self) -> Sequence[Method]:
        return self.estimators

    def check(self, problem: Problem) -> None:
        if (n_rows := problem.n_rows) < MIN_ROWS_TO_SPLIT:
            raise invalid_spec(f"Stacking needs {MIN_ROWS_TO_SPLIT} rows, and there are {n_rows}.")
        super().check(problem)

    def fit(self, context: TrainingContext, rows: Rows, progress: Progress) -> Fit:
        return self._fit(context, rows, progress)[0]

    def validation_splits(self, context: TrainingContext, job: Job) -> list[Split]:
        return [] if self._scores_itself(job) else job.scheme.splits()

    def _scores_itself(self, job: Job) -> bool:
        """Whether the folds that set its weights can score it too, or a test set will."""
        has_folds = self.scheme == "out_of_fold" and job.scheme.strategy == "folds"
        return has_folds or job.test is not None

    def final_fit(self, context: TrainingContext, job: Job, progress: Progress) -> Fit:
        fit, mixture = self._fit(context, all_rows(len(context.data.target)), progress)
        if self._scores_itself(job):
            folds = stacked_folds(mixture, Mixture.best_weights)
            fit.validated = Validated(self, mixture.cv, folds, None, fit.predictor)
        return fit

    def _fit(self, context: TrainingContext, rows: Rows, progress: Progress) -> tuple[Fit, Mixture]:
        refits, n_members = self.scheme == "out_of_fold", len(self.estimators)
        if refits:
            splits = context.splitter.warmed_up(context.splitter.k_fold(rows, context.n_splits))
        else:
            splits = [context.splitter.holdout(rows, self.holdout_size)]
        shared = context.shared_by(n_members)

        def fit_one(at: int, member: Method, share: Progress) -> tuple[Validated[Any], Estimator]:
            seeded = member.changed(seed=seed_for(self.seed ^ member.seed, Stream.MEMBER, at))
            validating, refitting = share.split([len(splits), refits])
            validated = seeded.cross_validate(shared, splits, validating)
            final = validated.learner.fit(shared, rows, refitting).predictor if refits else None
            return validated, Estimator(final or validated.first_split, validated.calibrator)

        members = context.compute.concurrently(
            fit_one, range(n_members), self.estimators, progress.split([1] * n_members)
        )
        validated, finals = [each for each, _ in members], [each for _, each in members]
        mixture = Mixture.of(context, validated)
        weights, kept = np.zeros(n_members), np.ones(n_members, bool)
        if mixture.drifts:
            kept = follow_drift(context, rows, [each.predictor for each in finals])
        weights[kept] = mixture.only(kept).best_weights()
        details = stack_details(mixture, weights, [each.learner for each in validated])
        return Fit(MemberEnsemble(finals, weights), self, details=details), mixture


@register
class StackingSpec(TrainingSpec, Stacking):
    """Train a stack."""


def stacked_folds(
    mixture: Mixture, weigh: Callable[[Mixture], Floats], calibrated: bool = False
) -> list[ScoredFold]:
    """Score each fold with weights from its tuning folds, which validates the whole stack."""
    folds = []
    for number, of_members in mixture.by_fold.items():
        others = mixture.tuning_set(number)
        weights = weigh(others) if others else mixture.equal
        stack = MemberEnsemble([member.estimator for member in of_members], weights)
        estimator = Estimator(stack, others.calibrator(stack) if others and calibrated else None)
        outputs = estimator.outputs(mixture.outputs(number, weights))
        folds.append(replace(of_members[0], estimator=estimator, outputs=outputs))
    return folds


def stack_details(mixture: Mixture, weights: Floats, learners: list[Method]) -> dict[str, Any]:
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
