"""The `estimator` key, by which bagging and AdaBoost take any base learner."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Self

from pydantic import Field, model_validator

from stumpwork.engine.arrays import Rows
from stumpwork.engine.seeds import Stream, seed_for
from stumpwork.errors import InvalidInputError
from stumpwork.execution.progress import Progress
from stumpwork.methods.base import Method, Problem
from stumpwork.methods.registry import Learner
from stumpwork.methods.tree_settings import TREE_KEYS, TreeSettings
from stumpwork.model_selection.context import TrainingContext
from stumpwork.predictors.base import Estimator


class HasBaseLearner(TreeSettings):
    estimator: Learner | None = Field(
        None,
        description="The base learner: a spec without the keys about data and validation, such as "
        '`{"method": "linear"}`. A tree if omitted.',
    )

    @model_validator(mode="after")
    def _tree_keys_suit_the_estimator(self) -> Self:
        """Copy a tree estimator's keys out of it, and refuse tree keys beside any other."""
        if self.estimator is None:
            return self
        for key in TREE_KEYS:
            default, outer = TreeSettings.model_fields[key].default, getattr(self, key)
            if self.base_learner and outer != default:
                inside = ", or move it into the estimator" * hasattr(self.estimator, key)
                raise ValueError(
                    f"{key} is for the trees that {self.method} grows when it has no estimator: "
                    f"remove it{inside}"
                )
            if not self.base_learner and (inner := getattr(self.estimator, key)) != default:
                if outer not in (default, inner):
                    raise ValueError(f"{key} is {outer!r}, but {inner!r} in estimator: remove one")
                vars(self)[key] = inner
        return self

    @property
    def base_learner(self) -> Method | None:
        """The `estimator`, or None for trees, which have a faster path."""
        return None if self.estimator is None or self.estimator.is_single_tree else self.estimator

    @property
    def members(self) -> Sequence[Method]:
        return [self.base_learner] if self.base_learner else []

    @property
    def title(self) -> str:
        return f"{self.method} of {self.base_learner.title}" if self.base_learner else self.method

    @property
    def members_seed(self) -> int:
        return self.seed ^ (self.estimator.seed if self.estimator else 0)

    @property
    def predicted_quantile(self) -> float | None:
        return self.estimator.predicted_quantile if self.estimator else None

    def n_fitted(self, is_validated: bool) -> tuple[int, int]:
        if self.base_learner is None:
            return super().n_fitted(is_validated)
        size = self.planned_size(is_validated)
        n_models, n_trees = self.base_learner.n_fitted(is_validated=False)
        return 1 + size * n_models, size * n_trees

    def check_base_learner(self, problem: Problem, n_rows: int) -> None:
        """Check the base learner against the n_rows that each member gets."""
        if self.base_learner is None:
            return
        try:
            self.base_learner.check(replace(problem, n_rows=n_rows, is_validated=False))
        except InvalidInputError as error:
            if n_rows == problem.n_rows or "rows" not in error.message:
                raise
            share = f"Each member of {self.method} gets {n_rows} of the {problem.n_rows} rows."
            raise InvalidInputError(error.code, f"{share} In estimator: {error}") from None


def fit_member(
    weighted: TrainingContext,
    learner: Method,
    seed: int,
    number: int,
    rows: Rows,
    progress: Progress,
) -> Estimator:
    """Fit a base learner with the seed for this member or round. It leaves progress as it is."""
    seeded = learner.changed(seed=seed_for(seed, Stream.MEMBER, number))
    return Estimator(seeded.fit(weighted, rows, replace(progress, end=progress.start)).predictor)
