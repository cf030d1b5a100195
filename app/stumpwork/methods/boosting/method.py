"""A boosting method's fits: plain, validated, and final, which records each round."""

import math
from typing import Self

from stumpwork.engine.arrays import Rows, all_rows
from stumpwork.execution.progress import Progress
from stumpwork.methods.base import Fit, Job, Problem, invalid_spec
from stumpwork.methods.boosting.booster import boost
from stumpwork.methods.boosting.resuming import RoundCheckpoints
from stumpwork.methods.boosting.settings import BoostingSettings
from stumpwork.methods.boosting.tuning import BoostingTrials
from stumpwork.methods.rounds import RoundReport
from stumpwork.model_selection.context import TrainingContext
from stumpwork.model_selection.cross_validation import CrossValidation
from stumpwork.model_selection.scheme import MIN_ROWS_TO_SPLIT
from stumpwork.model_selection.splits import Split
from stumpwork.model_selection.validation import Validated, score_folds
from stumpwork.predictors.ensemble import Ensemble


class Boosting(BoostingSettings):
    def check(self, problem: Problem) -> None:
        super().check(problem)
        if self.early_stopping and not problem.is_validated:
            raise invalid_spec(
                f"early_stopping needs validation, which needs {MIN_ROWS_TO_SPLIT} rows and a kind "
                "other than 'none'. A base learner is not validated."
            )

    def fit(self, context: TrainingContext, rows: Rows, progress: Progress) -> Fit:
        learner = self.settled(context.data.n_classes)
        return context.run(_fit, learner, rows, context.threads_each(1), progress)

    def validation_splits(self, context: TrainingContext, job: Job) -> list[Split]:
        return context.splitter.warmed_up(job.scheme.splits())

    @property
    def fits_per_split(self) -> int:
        return 3 if self.tree_size_is_open else 1

    def cross_validate(
        self, context: TrainingContext, splits: list[Split], progress: Progress
    ) -> Validated[Self]:
        cv = CrossValidation(context, splits)
        trials = BoostingTrials(context, self, cv, progress)
        choice = trials.choose(None)
        learner = trials.learner(choice)
        validated = score_folds(context, learner, cv, trials.predictor, trials.choose)
        validated.curve = trials.curve(choice)
        validated.stopped_early = choice.n_rounds < self.planned_size(is_validated=True)
        validated.details["tuning"] = trials.summary() or None
        return validated

    def final_fit(self, context: TrainingContext, job: Job, progress: Progress) -> Fit:
        data, learner = context.data, self.settled(context.data.n_classes)
        n_rounds = learner.n_estimators or 0
        saved = RoundCheckpoints(context.compute.checkpoints, learner)
        known = [each for each in (job.earlier, saved.recall()) if isinstance(each, Ensemble)]
        earlier = max(known, key=lambda each: each.size, default=None)
        rows, threads = all_rows(len(data.target)), context.compute.cores
        state = learner.start(context, rows, threads, progress, earlier, diagnose=True)
        test = None
        if job.test is not None:
            n_test = len(job.test.target)
            sampled = all_rows(n_test)[:: state.stride(n_test)].copy()
            test = state.add_evaluation_set(job.test.subset(sampled))
        error, loss, validated = math.nan, math.nan, job.validated
        for added in boost(state, n_rounds):
            if test is not None:
                error, loss = test.error, test.loss
            elif validated is not None and validated.curve is not None:
                error, loss = validated.curve[state.n_rounds - 1]
            job.observer.on_round(
                RoundReport(
                    round=state.n_rounds,
                    alpha=added.weights[0],
                    validation_error=None if math.isnan(error) else error,
                    validation_loss=None if math.isnan(loss) else loss,
                    **state.diagnostics,
                )
            )
            if saved.is_due or progress.is_stopped:
                saved.keep(state.n_rounds, state.ensemble)
            progress.advance(state.n_rounds / n_rounds)
        fit = Fit(state.ensemble(), learner, state.stop_reason, state.train_scores())
        if validated is not None:
            fit.details = validated.details
            if validated.stopped_early and fit.stop_reason == "completed":
                fit.stop_reason = "early_stopping"
        return fit


def _fit(
    context: TrainingContext, learner: Boosting, rows: Rows, threads: int, progress: Progress
) -> Fit:
    state, n_rounds = learner.start(context, rows, threads, progress), learner.n_estimators or 0
    for _ in boost(state, n_rounds):
        progress.advance(state.n_rounds / n_rounds)
    progress.advance()
    return Fit(state.ensemble(), learner, state.stop_reason)
