"""`Method`: a way to learn, with its settings. It is the spec, its checks and its fit."""

import time
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, ClassVar, Protocol, Self

from pydantic import ConfigDict, Field, model_validator

from stumpwork.engine.arrays import Floats, Rows, all_rows
from stumpwork.errors import InvalidInputError, Notice
from stumpwork.execution.checkpoints import resumable
from stumpwork.execution.progress import Progress
from stumpwork.features.dataset import Dataset
from stumpwork.features.target import Target
from stumpwork.methods.rounds import RoundReport
from stumpwork.model_selection.context import TrainingContext
from stumpwork.model_selection.cross_validation import CrossValidation
from stumpwork.model_selection.scheme import MAX_ROWS_FOR_FOLDS, Scheme, Strategy, strategy_for_time
from stumpwork.model_selection.splits import Split
from stumpwork.model_selection.time_budget import Cost, TimeBudget
from stumpwork.model_selection.validation import Validated, score_folds
from stumpwork.predictors.base import Predictor
from stumpwork.specs import Name, Seed, Strict

MAX_DEPTH, MAX_MODELS, _MAX_TREES = 2, 2_000, 200_000
_MAX_PILOT_ROWS = 2_000


@dataclass(frozen=True)
class Problem:
    """The facts about the data that a spec is checked against, before any model is fitted."""

    target: Target
    values: Floats  # the target's
    n_rows: int
    n_features: int
    warnings: list[Notice]  # to add to
    is_validated: bool = True


class Observer(Protocol):
    def on_stage(self, stage: str) -> None: ...

    def on_round(self, boosting_round: RoundReport) -> None: ...


@dataclass(frozen=True)
class Job:
    """The inputs to `train` and the final fit that other fits do not need."""

    scheme: Scheme
    observer: Observer
    test: Dataset | None  # a named test set
    earlier: Predictor | None  # a boosted model whose rounds are carried on
    is_refitted: bool  # whether scoring will fit the model again, to score unseen ids
    validated: Validated[Any] | None = None  # set once validation has run


@resumable
@dataclass
class Fit:
    predictor: Predictor
    learner: Method  # with everything that was left open filled in
    stop_reason: str = "completed"
    train_scores: Floats | None = None  # where fitting gave them for free
    details: dict[str, Any] = field(default_factory=dict)  # fields of the model's report
    validated: Validated[Any] | None = None


class Method(Strict):
    """A subclass has its keys as fields, among them `method`, and writes `fit`.

    The other methods have defaults that suit any learner.
    """

    # Members may be of any method, so no schema is built until all have been registered.
    model_config = ConfigDict(defer_build=True)

    reads_values: ClassVar[bool] = True  # or only bins, which take an eighth of the memory
    is_single_tree: ClassVar[bool] = False  # bagging and AdaBoost grow those themselves
    calibrates_itself: ClassVar[bool] = False  # so validation adds no calibrator
    effort_keys: ClassVar[set[str]] = set()  # the keys that only change `effort`

    if TYPE_CHECKING:
        method: str
    name: Name | None = Field(None, description="A name to know it by.")
    seed: Seed = Field(0, description="The same data, spec and seed give the same model.")

    @classmethod
    def __pydantic_init_subclass__(cls, **keys: Any) -> None:
        resumable(cls)

    def changed(self, **keys: Any) -> Self:
        return self.model_copy(update=keys)

    # What it is made of, and what it supports.

    @property
    def members(self) -> Sequence[Method]:
        """The specs that it holds."""
        return ()

    @property
    def title(self) -> str:
        return self.method

    @property
    def depth(self) -> int:
        return max((member.depth + 1 for member in self.members), default=0)

    def planned_size(self, is_validated: bool) -> int:
        """The rounds or members asked for, or the most that validation may choose."""
        return 1

    def n_fitted(self, is_validated: bool) -> tuple[int, int]:
        """The most models that it holds, itself among them, and the most trees in those."""
        return 1, self.planned_size(is_validated)

    def needs_values(self, n_cells: int) -> bool:
        if self.members:
            return any(member.needs_values(n_cells) for member in self.members)
        return self.reads_values

    @property
    def implies_regression(self) -> bool:
        return any(member.implies_regression for member in self.members)

    @property
    def predicted_quantile(self) -> float | None:
        """The level of the quantile that it predicts, if any."""
        return None

    # Checks.

    @model_validator(mode="after")
    def _is_of_bounded_size(self) -> Self:
        self.check_size()
        return self

    def check_size(self) -> None:
        """Raise ValueError if it nests too deep, or holds too many models or trees."""
        n_models, n_trees = self.n_fitted(is_validated=True)
        if self.depth > MAX_DEPTH:
            raise ValueError("estimators and stacks nest at most two deep")
        if n_models - 1 > MAX_MODELS:
            raise ValueError(
                f"it would hold {n_models - 1:,} models other than single trees, and the limit is "
                f"{MAX_MODELS:,}: lower n_estimators"
            )
        if n_trees > _MAX_TREES:
            raise ValueError(f"a model has at most {_MAX_TREES:,} trees in all: lower n_estimators")

    def check(self, problem: Problem) -> None:
        """Raise InvalidInputError if its keys do not suit the data."""
        for member in self.members:
            member.check(replace(problem, is_validated=True))

    def warnings(self, fit: Fit) -> Iterator[Notice]:
        """Warnings about the final fit of this spec."""
        return iter(())

    # Fitting.

    @abstractmethod
    def fit(self, context: TrainingContext, rows: Rows, progress: Progress) -> Fit:
        """Fit to some rows of context.data, under its `fit_weight`."""

    @property
    def seconds_to_spend(self) -> float | None:
        """The time by which to choose between folds and a holdout. None goes by rows alone."""
        return None

    def default_strategy(self, problem: Problem, divided_by: str | None) -> Strategy:
        """How to validate it where the spec does not say. divided_by is "group", "time" or None."""
        # In time order, a holdout would be a single season: too little to choose by.
        if (seconds := self.seconds_to_spend) and divided_by != "time":
            n_classes = len(problem.target.classes)
            return strategy_for_time(seconds, problem.n_rows, problem.n_features, n_classes)
        return "folds" if problem.n_rows <= MAX_ROWS_FOR_FOLDS else "holdout"

    def cross_validate(
        self, context: TrainingContext, splits: list[Split], progress: Progress
    ) -> Validated[Self]:
        """Fit it to each split's training rows, and score that split's folds."""
        shared, cv = context.shared_by(len(splits)), CrossValidation(context, splits)
        fitted = context.compute.concurrently(
            lambda split, share: self.fit(shared, split.train, share).predictor,
            splits,
            progress.split([len(split.train) for split in splits]),
        )
        context = replace(context, calibrate=context.calibrate and not self.calibrates_itself)
        return score_folds(context, self, cv, lambda _, split: fitted[split], lambda _: None)

    def train(self, context: TrainingContext, job: Job, progress: Progress) -> Fit:
        """Validate first, since that settles what the spec left open, then fit to every row."""
        splits = self.validation_splits(context, job)
        validating, fitting = progress.split([len(splits) * self.fits_per_split, 1])
        learner, validated = self, None
        if splits:
            job.observer.on_stage("validating")
            validated = self.cross_validate(context, splits, validating)
            learner = validated.learner
        job.observer.on_stage("fitting")
        fit = learner.final_fit(context, replace(job, validated=validated), fitting)
        # A copy, since a fit that came from a task is also held as its checkpoint.
        return replace(fit, validated=fit.validated or validated)

    def validation_splits(self, context: TrainingContext, job: Job) -> list[Split]:
        splits = job.scheme.splits()
        return context.splitter.warmed_up(splits) if context.calibrate else splits

    @property
    def fits_per_split(self) -> int:
        """About how many times as long as a fit its validation on one split takes."""
        return 1

    def final_fit(self, context: TrainingContext, job: Job, progress: Progress) -> Fit:
        return self.fit(context, all_rows(len(context.data.target)), progress)

    def refit(
        self, context: TrainingContext, final: Fit, rows: Rows, progress: Progress
    ) -> Predictor:
        """Fit the final model's settings to other rows, and choose nothing anew."""
        return self.fit(context, rows, progress).predictor

    # For `auto`'s search.

    def variations(self, n_rows: int) -> list[Self]:
        """Specs worth trying if this one did well, likeliest first."""
        return []

    @property
    def effort(self) -> float:
        """How large a fit it asks for. A search skips a spec that differs only by being smaller."""
        return self.planned_size(is_validated=True)

    def within_budget(self, budget: TimeBudget) -> tuple[Self, Cost] | None:
        """Itself or a smaller version that fits the time, with its cost. None if none does."""
        rows = budget.rows[:: len(budget.rows) // _MAX_PILOT_ROWS + 1]
        cost = budget.measure(_time_a_second_fit, self, rows)
        return (self, cost) if cost.total <= budget.allowance else None


def time_a_fit(
    context: TrainingContext, learner: Method, rows: Rows, threads: int, progress: Progress
) -> float:
    started = time.monotonic()
    learner.fit(context, rows, progress)
    return time.monotonic() - started


def _time_a_second_fit(
    context: TrainingContext, learner: Method, rows: Rows, threads: int, progress: Progress
) -> float:
    """The first in a process may have libraries to import, which is not a cost by the row."""
    learner.fit(context, rows[:20], progress)
    return time_a_fit(context, learner, rows, threads, progress)


def invalid_spec(message: str) -> InvalidInputError:
    return InvalidInputError("invalid_spec", message)
