"""AdaBoost's keys, their defaults and their checks."""

import math
from collections.abc import Iterator
from itertools import pairwise
from typing import ClassVar, Literal, Self

from pydantic import Field

from stumpwork.engine.arrays import Rows
from stumpwork.engine.sample import Targets
from stumpwork.errors import InvalidInputError, Notice
from stumpwork.execution.progress import Progress
from stumpwork.methods.adaboost.rounds import AdaBooster
from stumpwork.methods.adaboost.weak_learners import AnyLearner, TreeLearner, WeakLearner
from stumpwork.methods.base import Fit, Job, Problem, invalid_spec
from stumpwork.methods.base_learner import HasBaseLearner
from stumpwork.methods.boosting.method import Boosting
from stumpwork.methods.boosting.settings import UNTUNED_ROUNDS, rounds_field
from stumpwork.methods.registry import TrainingSpec, register
from stumpwork.model_selection.context import TrainingContext
from stumpwork.predictors.ensemble import Ensemble
from stumpwork.specs import Count

_MAX_TUNED_ROUNDS = 400
_BASE_LEARNER_ROUNDS = 50  # each is a whole model, and strong learners need few
_DEPTHS = 1, 3, 6, 10, 16


class AdaBoost(HasBaseLearner, Boosting):
    """Members in sequence, each fitted with more weight on the last one's mistakes."""

    horizon_growth: ClassVar[int] = 4

    method: Literal["adaboost"] = Field(
        description="AdaBoost: SAMME for many classes, AdaBoost.R2 for regression."
    )
    n_estimators: int | None = rounds_field(
        _MAX_TUNED_ROUNDS,
        f" For an `estimator` other than a tree, both are {_BASE_LEARNER_ROUNDS}.",
    )
    max_depth: Count | None = Field(
        None,
        description="1 gives stumps. If this and `max_leaf_nodes` are omitted, validation picks.",
    )
    learning_rate: float = Field(1.0, gt=0, le=100, description="Multiplies each round's alpha.")
    variant: Literal["discrete", "real"] = Field(
        "discrete", description="`real` lets each member vote by its confidence. Classes only."
    )

    def check(self, problem: Problem) -> None:
        super().check(problem)
        self.check_base_learner(problem, problem.n_rows)
        if self.variant == "real" and not problem.target.classes:
            raise invalid_spec("variant 'real' is for classification. Omit it for regression.")
        if self.learning_rate >= 2:
            message = (
                f"With a learning_rate of {self.learning_rate:g}, each round overshoots and "
                "the bound cannot fall. Use 1 or less."
            )
            problem.warnings.append(Notice(code="high_learning_rate", message=message))

    def default_rounds(self, is_tuned: bool) -> int:
        if self.base_learner:
            return _BASE_LEARNER_ROUNDS
        return _MAX_TUNED_ROUNDS if is_tuned else UNTUNED_ROUNDS

    def with_defaults(self, n_classes: int) -> Self:
        # Enough leaves to name every class a few times over. R2 needs strong trees to get far.
        depth = math.ceil(math.log2(n_classes)) + 2 if n_classes else 6
        return self.changed(max_depth=depth) if self.tree_size_is_open else self

    def candidates(self, n_rows: int, n_classes: int, is_forecast: bool) -> list[Self]:
        if not self.tree_size_is_open:
            return [self]
        # Past a depth with a leaf for every row, a deeper tree has nothing to add.
        depths = [depth for below, depth in pairwise((0, *_DEPTHS)) if 2**below <= n_rows]
        return [self.changed(max_depth=each) for each in depths]

    def start(
        self,
        context: TrainingContext,
        rows: Rows,
        threads: int,
        progress: Progress,
        earlier: Ensemble | None = None,
        diagnose: bool = False,
    ) -> AdaBooster:
        base, real, seed = self.base_learner, self.variant == "real", self.members_seed
        data = context.data.subset(rows, with_values=base is not None)
        targets = Targets(data.target, data.n_classes)
        weak: WeakLearner
        if base is None:
            weak = TreeLearner(data, targets, self.tree_params(context.data), real, seed, threads)
        else:
            weak = AnyLearner(context, rows, base, real, seed, threads, progress)
        return AdaBooster(data, targets, weak, self.learning_rate, real, threads, earlier, diagnose)

    def train(self, context: TrainingContext, job: Job, progress: Progress) -> Fit:
        fit = super().train(context, job, progress)
        if fit.predictor.total_vote == 0:
            member, remedy = self._member_and_remedy
            raise InvalidInputError(
                "no_weak_learner",
                f"The first {member} is no better than chance, so there is nothing to boost. "
                f"{remedy.capitalize()}, or check that the features say something about the "
                "target.",
            )
        return fit

    def warnings(self, fit: Fit) -> Iterator[Notice]:
        assert isinstance(fit.learner, AdaBoost) and isinstance(fit.predictor, Ensemble)
        if (depth := fit.learner.max_depth) != self.max_depth and fit.validated:
            message = f"Validation chose a max_depth of {depth}. The model lists the others tried."
            yield Notice(code="depth_chosen", message=message)
        elif depth != self.max_depth:
            message = f"With no validation to choose max_depth, it was set to {depth}."
            yield Notice(code="depth_assumed", message=message)
        if not fit.predictor.weights.any():
            member, remedy = self._member_and_remedy
            message = (
                f"The first {member}'s mean loss was over one half, where AdaBoost.R2 cannot go "
                f"on. The model is that one {member}: {remedy}, or try another method."
            )
            yield Notice(code="no_weak_learner", message=message)

    @property
    def _member_and_remedy(self) -> tuple[str, str]:
        if self.base_learner:
            return "member", "use a stronger estimator"
        return "tree", "raise max_depth"


@register
class AdaBoostSpec(TrainingSpec, AdaBoost):
    """Train AdaBoost."""
