"""Gradient boosting's keys, their defaults and their checks, and how a search varies them."""

import time
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from stumpwork.engine.arrays import Rows
from stumpwork.engine.criteria import CRITERIA
from stumpwork.execution.progress import Progress
from stumpwork.methods.base import Problem, invalid_spec
from stumpwork.methods.boosting.booster import boost
from stumpwork.methods.boosting.method import Boosting
from stumpwork.methods.boosting.settings import UNTUNED_ROUNDS, rounds_field
from stumpwork.methods.gradient_boosting.rounds import GradientBooster, Parameters
from stumpwork.methods.registry import TrainingSpec, register
from stumpwork.model_selection.context import TrainingContext
from stumpwork.model_selection.scheme import DEFAULT_SECONDS
from stumpwork.model_selection.time_budget import Cost, TimeBudget
from stumpwork.objectives.base import OBJECTIVES
from stumpwork.predictors.ensemble import Ensemble
from stumpwork.specs import Count, Share

SMALL_TABLE_ROWS = 5_000
_MAX_TUNED_ROUNDS = 3_200
_SLOWEST_RATE, _SLOW_RATE, _QUICK_RATE, _QUICKEST_RATE = 0.015, 0.05, 0.1, 0.4
_WANTED_ROUNDS, _MIN_USEFUL_ROUNDS = 300, 30
_WANTED_PATH = 25.0  # the learning rate times the rounds
_PILOT_SECONDS = 0.02

if TYPE_CHECKING:
    LossName = str
else:
    LossName = Literal[*OBJECTIVES]


def kinds_of_tree(n_rows: int, is_forecast: bool = False) -> list[dict[str, Any]]:
    """Smooth trees, which suit few or noisy rows, and sharp ones, which suit many."""
    n_leaves = 31 if n_rows < 25_000 else 63 if n_rows < 200_000 else 127
    return [
        {"max_depth": 4, "splitter": "random", "min_samples_leaf": 1, "max_features": 0.5},
        {
            "max_leaf_nodes": n_leaves,
            "splitter": "best",
            "min_samples_leaf": min(10, max(1, n_rows // 40)),
            # A tree that may not split on the time mixes old levels into the latest one.
            "max_features": 1.0 if is_forecast else 0.5,
        },
    ]


class GradientBoosting(Boosting):
    """Trees in sequence, each a small step down the gradient of a loss."""

    horizon_growth: ClassVar[int] = 2
    effort_keys: ClassVar[set[str]] = {"n_estimators", "early_stopping", "learning_rate"}

    method: Literal["gradient_boosting"] = Field(description="Gradient-boosted trees.")
    loss: LossName | None = Field(
        None, description="If omitted, `log_loss` or `squared_error`, by task."
    )
    quantile: float | None = Field(
        None, gt=0, lt=1, description="With loss `quantile`: the level to predict."
    )
    n_estimators: int | None = rounds_field(_MAX_TUNED_ROUNDS)
    learning_rate: float | None = Field(
        None,
        gt=0,
        le=10,
        description="Multiplies each tree's values. If omitted, 0.1; or 0.05 where validation "
        "picks the rounds on a table of up to 5,000 rows.",
    )
    max_leaf_nodes: int | None = Field(
        None,
        ge=2,
        le=32_768,
        description="Grow best split first, up to this many leaves. If this and `max_depth` are "
        "omitted, validation picks; with no validation, 31.",
    )
    min_samples_leaf: Count | None = Field(  # type: ignore[assignment]
        None, description="The fewest rows in a leaf. If omitted, 20, or fewer below 800 rows."
    )
    subsample: Share = Field(1.0, description="Each row's chance of being used in a round.")
    l2_regularization: float | None = Field(
        None,
        ge=0,
        le=1e12,
        description="Added to each leaf's hessian, which shrinks small leaves. If omitted, 1; or "
        "4 / K for K classes above four, whose hessians are that much smaller.",
    )
    criterion: None = Field(None, description="Not used: `loss` decides the splits.")

    @model_validator(mode="after")
    def _quantile_goes_with_its_loss(self) -> Self:
        if (self.loss == "quantile") != (self.quantile is not None):
            raise ValueError("give loss 'quantile' and a quantile together, or neither")
        return self

    @property
    def implies_regression(self) -> bool:
        return self.loss is not None and OBJECTIVES[self.loss].task == "regression"

    @property
    def predicted_quantile(self) -> float | None:
        return self.quantile

    def check(self, problem: Problem) -> None:
        super().check(problem)
        if self.loss is None:
            return
        if OBJECTIVES[self.loss].task != (task := problem.target.task):
            raise invalid_spec(f"loss {self.loss!r} does not suit {task}. Omit it, or set task.")
        OBJECTIVES[self.loss].check_target(problem.target.name, problem.values)

    @property
    def seconds_to_spend(self) -> float:
        return DEFAULT_SECONDS

    def default_rounds(self, is_tuned: bool) -> int:
        return _MAX_TUNED_ROUNDS if is_tuned else UNTUNED_ROUNDS

    def with_defaults(self, n_classes: int) -> Self:
        sized = self.changed(max_leaf_nodes=31) if self.tree_size_is_open else self
        return sized._with_step(n_classes, _QUICK_RATE)

    def candidates(self, n_rows: int, n_classes: int, is_forecast: bool) -> list[Self]:
        is_slow = self.stops_early and self.n_estimators is None and n_rows <= SMALL_TABLE_ROWS
        learner = self._with_step(n_classes, _SLOW_RATE if is_slow else _QUICK_RATE)
        kinds = kinds_of_tree(n_rows, is_forecast) if self.tree_size_is_open else [{}]
        return [learner.filled(**kind) for kind in kinds]

    def _with_step(self, n_classes: int, rate: float) -> Self:
        return self.filled(learning_rate=rate, l2_regularization=4 / max(n_classes, 4))

    def start(
        self,
        context: TrainingContext,
        rows: Rows,
        threads: int,
        progress: Progress,
        earlier: Ensemble | None = None,
        diagnose: bool = False,
    ) -> GradientBooster:
        assert self.learning_rate is not None and self.l2_regularization is not None
        data = context.data
        loss = OBJECTIVES[self.loss or ("log_loss" if data.n_classes else "squared_error")]
        parameters = Parameters(
            loss.create(data.n_classes, self.quantile or 0.5),
            self.tree_params(data)._replace(criterion=CRITERIA["squared_error"]),
            self.learning_rate,
            self.l2_regularization,
            self.subsample,
            self.seed,
        )
        return GradientBooster(data.subset(rows, with_values=False), parameters, threads, earlier)

    def variations(self, n_rows: int) -> list[Self]:
        changes: list[dict[str, Any]] = [
            {"learning_rate": max((self.learning_rate or _QUICK_RATE) / 2.5, _SLOWEST_RATE)}
        ]
        if depth := self.max_depth:
            changes += [{"max_depth": each} for each in (min(depth + 2, 10), max(depth - 2, 2))]
        else:
            leaves = self.max_leaf_nodes or 31
            sizes = min(leaves * 3, 1_000), max(leaves // 3, 4)
            changes += [{"max_leaf_nodes": each} for each in sizes]
        changes.append({"splitter": "best" if self.splitter == "random" else "random"})
        return [self.changed(**each, n_estimators=None, early_stopping=None) for each in changes]

    @property
    def effort(self) -> float:
        return 1 / (self.learning_rate or 1)

    def within_budget(self, budget: TimeBudget) -> tuple[Self, Cost] | None:
        """Cap the rounds at what the time allows, and raise the learning rate to make up for it."""
        per_round = budget.measure(_time_a_round, self, budget.rows)
        affordable = budget.seconds_left / per_round.total
        # What would be left is of no use unless another model can have its rounds too.
        shared = max(budget.allowance / per_round.total, _WANTED_ROUNDS)
        n_rounds = int(max(shared if affordable > 2 * _WANTED_ROUNDS else affordable, 1))
        if n_rounds < _MIN_USEFUL_ROUNDS and not budget.is_first:
            return None
        if n_rounds >= _MAX_TUNED_ROUNDS:
            return self, per_round.times(_MAX_TUNED_ROUNDS)
        rate = max(self.learning_rate or 0, round(min(_WANTED_PATH / n_rounds, _QUICKEST_RATE), 3))
        shorter = self.changed(n_estimators=n_rounds, early_stopping=True, learning_rate=rate)
        return shorter, per_round.times(n_rounds)


@register
class GradientBoostingSpec(TrainingSpec, GradientBoosting):
    """Train gradient-boosted trees."""


def _time_a_round(
    context: TrainingContext, learner: Boosting, rows: Rows, threads: int, progress: Progress
) -> float:
    state = learner.settled(context.data.n_classes).start(context, rows, threads, progress)
    times = [time.monotonic()]
    for _ in boost(state, _MAX_TUNED_ROUNDS):
        times.append(time.monotonic())
        if times[-1] - times[0] > _PILOT_SECONDS * (1 if len(times) > 3 else 20):
            break
    return float(np.median(np.diff(times)))
