"""Bagging and random forests: their keys, their samples and their out-of-bag validation."""

from functools import lru_cache
from typing import ClassVar, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from stumpwork.engine.arrays import Ints, Rows, all_rows
from stumpwork.engine.growing import TreeParams
from stumpwork.engine.seeds import Stream, generator
from stumpwork.errors import counted
from stumpwork.execution.progress import Progress
from stumpwork.features.dataset import Dataset
from stumpwork.features.target import Decision
from stumpwork.methods.bagging.members import Bagged
from stumpwork.methods.bagging.out_of_bag import OutOfBagScores
from stumpwork.methods.base import Fit, Job, Problem, invalid_spec, time_a_fit
from stumpwork.methods.base_learner import HasBaseLearner
from stumpwork.methods.registry import TrainingSpec, register
from stumpwork.metrics import scoring
from stumpwork.metrics.scoring import ScoredRows
from stumpwork.model_selection.context import TrainingContext
from stumpwork.model_selection.cross_validation import CrossValidation
from stumpwork.model_selection.scheme import Strategy
from stumpwork.model_selection.splits import Split
from stumpwork.model_selection.time_budget import Cost, TimeBudget
from stumpwork.model_selection.validation import score_folds
from stumpwork.predictors.ensemble import Ensemble
from stumpwork.specs import MAX_ESTIMATORS, Count, Share

_MIN_USEFUL_TREES = 30
_PILOT_ROWS = 5_000


class BaggingSettings(Bagged):
    effort_keys: ClassVar[set[str]] = {"n_estimators"}

    n_estimators: int = Field(100, ge=1, le=MAX_ESTIMATORS, description="Members.")
    sampling: Literal["bootstrap", "subsample", "partition"] = Field(
        "bootstrap",
        description="How each member gets its rows: with replacement, without it, or as one of "
        "`n_estimators` parts that do not overlap.",
    )
    max_samples: Count | Share | None = Field(
        None,
        description="Rows drawn per member: a count or a share. If omitted, 1.0 for `bootstrap` "
        "and 0.5 for `subsample`.",
    )

    @model_validator(mode="after")
    def _partition_sets_its_own_size(self) -> Self:
        if self.sampling == "partition" and self.max_samples is not None:
            raise ValueError(
                "with sampling 'partition', n_estimators sets the size: remove max_samples"
            )
        return self

    def planned_size(self, is_validated: bool) -> int:
        return self.n_estimators

    def check(self, problem: Problem) -> None:
        super().check(problem)
        n_rows = problem.n_rows
        if isinstance(self.max_samples, int) and self.max_samples > n_rows:
            raise invalid_spec(f"max_samples is {self.max_samples}; there are only {n_rows} rows.")
        if self.sampling == "partition" and self.n_estimators > n_rows:
            raise invalid_spec(
                f"{counted(n_rows, 'row')} cannot make {self.n_estimators} parts. "
                "Lower n_estimators, or use another sampling."
            )

    def tree_params(self, data: Dataset) -> TreeParams:
        return super().tree_params(data)._replace(shuffle_root=True)

    def sample_counts(self, member: int, n_rows: int) -> Ints:
        random = generator(self.seed, Stream.SAMPLE, member)
        if self.sampling == "bootstrap":
            drawn = random.integers(n_rows, size=self._sample_size(n_rows))
        elif self.sampling == "subsample":
            drawn = random.choice(n_rows, self._sample_size(n_rows), replace=False, shuffle=False)
        else:
            # A fold can have fewer rows than there are members; then the parts come round again.
            drawn = _shuffled(self.seed, n_rows)[member % n_rows :: self.n_estimators]
        return np.bincount(drawn, minlength=n_rows)

    def _sample_size(self, n_rows: int) -> int:
        if self.sampling == "partition":
            return n_rows // self.n_estimators
        size = self.max_samples or (1.0 if self.sampling == "bootstrap" else 0.5)
        return min(size, n_rows) if isinstance(size, int) else max(1, round(size * n_rows))

    def default_strategy(self, problem: Problem, divided_by: str | None) -> Strategy:
        n_rows = problem.n_rows
        if not divided_by and (self.sampling == "bootstrap" or self._sample_size(n_rows) < n_rows):
            return "out_of_bag"
        return super().default_strategy(problem, divided_by)

    def final_fit(self, context: TrainingContext, job: Job, progress: Progress) -> Fit:
        data, rows = context.data, all_rows(len(context.data.target))
        running = OutOfBagScores(data, self.n_estimators)
        fit = self.fit(context, rows, progress, running)
        fit.train_scores, covered = running.train_scores(), running.covered_rows()
        # Where rows belong to groups or to a time line, a row out of bag is not truly unseen.
        if not len(covered) or job.scheme.column:
            return fit
        scores = running.out_of_bag_scores()
        scored = ScoredRows(scores[covered], data.target[covered], data.weight[covered])
        fit.details["out_of_bag"] = {
            "n_rows": len(covered),
            "metrics": scoring.measure(scored, Decision()),
            "curve": running.curve,
        }
        if job.scheme.strategy == "out_of_bag":
            assert isinstance(fit.predictor, Ensemble)
            unseen = running.predictor(fit.predictor)
            cv = CrossValidation(context, [Split(rows, context.splitter.partition(covered))])
            fit.validated = score_folds(
                context, self, cv, lambda *_: unseen, lambda _: None, scores
            )
        return fit


@lru_cache(maxsize=1)
def _shuffled(seed: int, n_rows: int) -> Ints:
    return generator(seed, Stream.PARTITION).permutation(n_rows)


class Bagging(HasBaseLearner, BaggingSettings):
    """Members fitted in parallel to random samples of the rows, and averaged."""

    method: Literal["bagging"] = Field(description="Bagged trees, or any `estimator`.")

    def check(self, problem: Problem) -> None:
        super().check(problem)
        if self.base_learner:
            self.check_base_learner(problem, int((self.sample_counts(0, problem.n_rows) > 0).sum()))


class RandomForest(BaggingSettings):
    """Bagging in which each split tries a random few of the columns."""

    method: Literal["random_forest"] = Field(description="A random forest.")
    max_features: Count | Share | Literal["sqrt", "log2"] | None = Field(
        None,
        description="Columns tried at each split: a count, a share or a rule. If omitted, `sqrt` "
        "for classes and 0.5 for regression.",
    )

    def tree_params(self, data: Dataset) -> TreeParams:
        if self.max_features is None:
            return self.changed(max_features="sqrt" if data.n_classes else 0.5).tree_params(data)
        return super().tree_params(data)

    def fit(
        self,
        context: TrainingContext,
        rows: Rows,
        progress: Progress,
        scores: OutOfBagScores | None = None,
    ) -> Fit:
        if self.max_features is None and context.splitter.forward and not context.data.n_classes:
            # A tree that may not split on the time mixes old levels into the latest one.
            return self.changed(max_features=1.0).fit(context, rows, progress, scores)
        return super().fit(context, rows, progress, scores)

    def variations(self, n_rows: int) -> list[Self]:
        return [self.changed(splitter="random", max_features=0.5), self.changed(n_estimators=300)]

    def within_budget(self, budget: TimeBudget) -> tuple[Self, Cost] | None:
        few = self.changed(n_estimators=max(1, _PILOT_ROWS // len(budget.rows)))
        cost = budget.measure(time_a_fit, few, budget.rows, is_parallel=True)
        n_trees = min(self.n_estimators, int(few.n_estimators * budget.allowance / cost.total))
        if n_trees < _MIN_USEFUL_TREES:
            return None
        return self.changed(n_estimators=n_trees), cost.times(n_trees / few.n_estimators)


@register
class BaggingSpec(TrainingSpec, Bagging):
    """Train bagged trees, or any base learner."""


@register
class RandomForestSpec(TrainingSpec, RandomForest):
    """Train a random forest."""
