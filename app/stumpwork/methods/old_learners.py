"""Each method's settings, apart from any data. A stack's members are given in this form."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from stumpwork.specs import Count, Name, Seed, Share, Strict

MAX_ESTIMATORS = 50_000
MAX_STACK_MEMBERS = 32
MAX_STACK_TREES = 200_000
MAX_LANDMARKS = 5_000
MOST_TUNED_ROUNDS = 400
MOST_TUNED_STEPS = 3_200
UNTUNED_ROUNDS = 100


class _Learner(Strict):
    name: Name | None = Field(None, description="A name to know it by.")
    seed: Seed = Field(0, description="The same data, spec and seed give the same model.")


class TreeSettings(_Learner):
    max_depth: Count | None = Field(None, description="Splits from root to leaf. No limit if null.")
    max_leaf_nodes: int | None = Field(
        None, ge=2, le=32_768, description="Grow best split first, up to this many leaves."
    )
    min_samples_leaf: Count = Field(1, description="The fewest distinct rows in a leaf.")
    max_features: Count | Share | Literal["sqrt", "log2"] | None = Field(
        None, description="Columns tried at each split: a count, a share or a rule. All if null."
    )
    splitter: Literal["best", "random"] | None = Field(
        None,
        description="`random` tries one random cut of each column, which smooths an ensemble. If "
        "omitted, `best`; or in gradient boosting, picked with the size of the tree.",
    )
    criterion: Literal["gini", "entropy", "error", "squared_error"] | None = Field(
        None, description="What a split reduces. If omitted, `gini` or `squared_error` by task."
    )


class Tree(TreeSettings):
    """One decision tree, as a baseline."""

    method: Literal["tree"] = Field(description="One decision tree.")


class _BoostingSettings(TreeSettings):
    early_stopping: bool | None = Field(
        None,
        description="Keep only the rounds that lower the validation loss. If omitted, that is "
        "done when `n_estimators` is omitted too.",
    )

    @property
    def tree_size_is_open(self) -> bool:
        return self.max_depth is None and self.max_leaf_nodes is None


def _rounds_field(most_tuned: int) -> Any:
    return Field(
        None,
        ge=1,
        le=MAX_ESTIMATORS,
        description=f"Rounds. If omitted, validation picks up to {most_tuned:,}; with no "
        f"validation, {UNTUNED_ROUNDS}.",
    )


class AdaBoost(_BoostingSettings):
    """Trees in sequence, each fitted with more weight on the last one's mistakes."""

    method: Literal["adaboost"] = Field(
        description="AdaBoost: SAMME for many classes, AdaBoost.R2 for regression."
    )
    n_estimators: int | None = _rounds_field(MOST_TUNED_ROUNDS)
    max_depth: Count | None = Field(
        None,
        description="1 gives stumps. If this and `max_leaf_nodes` are omitted, validation picks.",
    )
    learning_rate: float = Field(1.0, gt=0, le=100, description="Multiplies each round's alpha.")
    variant: Literal["discrete", "real"] = Field(
        "discrete", description="`real` lets each leaf vote by its confidence. Classes only."
    )


class GradientBoosting(_BoostingSettings):
    """Trees in sequence, each a small step down the slope of a loss."""

    method: Literal["gradient_boosting"] = Field(description="Gradient-boosted trees.")
    loss: Literal["log_loss", "squared_error", "absolute_error", "poisson", "quantile"] | None = (
        Field(
            None,
            description="If omitted, `log_loss` or `squared_error`, by task.",
        )
    )
    quantile: float | None = Field(
        None, gt=0, lt=1, description="With loss `quantile`: the level to predict."
    )
    n_estimators: int | None = _rounds_field(MOST_TUNED_STEPS)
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


Boosting = AdaBoost | GradientBoosting


class BaggingSettings(TreeSettings):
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


class Bagging(BaggingSettings):
    """Trees fitted in parallel to random samples of the rows, and averaged."""

    method: Literal["bagging"] = Field(description="Bagged trees.")


class RandomForest(BaggingSettings):
    """Bagging in which each split tries a random few of the columns."""

    method: Literal["random_forest"] = Field(description="A random forest.")
    max_features: Count | Share | Literal["sqrt", "log2"] | None = Field(
        None,
        description="Columns tried at each split: a count, a share or a rule. If omitted, `sqrt` "
        "for classes and 0.5 for regression.",
    )


class Linear(_Learner):
    """Ridge or logistic regression, on standardised numbers and one-hot categories."""

    method: Literal["linear"] = Field(description="Regularised linear or logistic regression.")
    alpha: float = Field(
        1.0, ge=1e-8, le=1e12, description="The L2 penalty. Logistic regression's `C` is 1 / alpha."
    )


class Kernel(_Learner):
    """A smooth model, unlike trees: a weighted sum of a row's closeness to some landmarks."""

    method: Literal["kernel"] = Field(description="Kernel ridge regression, for classes too.")
    alpha: float = Field(0.1, ge=1e-4, le=1e6, description="The L2 penalty.")
    n_landmarks: int = Field(
        2_000,
        ge=10,
        le=MAX_LANDMARKS,
        description="The most points to compare a row with. Each is a mean of five training rows.",
    )
    n_refinements: int = Field(
        1,
        ge=0,
        le=10,
        description="Times that it learns which directions matter, and stretches those.",
    )


class Stacking(_Learner):
    """A weighted average of other models, with weights fitted on rows that they did not see."""

    method: Literal["stacking"] = Field(description="A stack.")
    estimators: list[Learner] = Field(
        default=[
            RandomForest(method="random_forest"),
            AdaBoost(method="adaboost"),
            Linear(method="linear"),
        ],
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

    @model_validator(mode="after")
    def _is_of_bounded_size(self) -> Self:
        _check_size(self)
        return self


Learner = Annotated[
    AdaBoost | GradientBoosting | Bagging | RandomForest | Tree | Linear | Kernel | Stacking,
    Field(discriminator="method"),
]
Stacking.model_rebuild()


class Auto(_Learner):
    """Validates many models, and stacks those that earn a place."""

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

    @model_validator(mode="after")
    def _is_of_bounded_size(self) -> Self:
        _check_size(self)
        return self


def _check_size(stack: Stacking | Auto) -> None:
    inner = [member for member in stack.estimators or [] if isinstance(member, Stacking)]
    if any(isinstance(member, Stacking) for each in inner for member in each.estimators):
        raise ValueError("stacks nest at most two deep")
    if len(learners_in(stack)) - 1 > MAX_STACK_MEMBERS:
        raise ValueError(f"a stack has at most {MAX_STACK_MEMBERS} members in all")
    if sum(planned_size(member, True) for member in learners_in(stack)) > MAX_STACK_TREES:
        raise ValueError(f"a stack has at most {MAX_STACK_TREES:,} trees in all")


def learners_in(learner: Learner | Auto) -> list[Learner | Auto]:
    """The learner itself, and every member beneath it."""
    members = learner.estimators or [] if isinstance(learner, Stacking | Auto) else []
    return [learner, *(inner for member in members for inner in learners_in(member))]


def needs_amounts(spec: Any) -> bool:
    """Whether it or a member has a loss, criterion or metric that only suits regression."""
    choices = {getattr(spec, key, None) for key in ("loss", "criterion", "metric")}
    is_for_amounts = choices - {None, "log_loss", "gini", "entropy", "error", "auc"}
    return bool(is_for_amounts) or any(map(needs_amounts, getattr(spec, "estimators", None) or ()))


def planned_size(learner: Learner | Auto, validated: bool) -> int:
    """The rounds or members asked for, or the most that validation may choose."""
    if isinstance(learner, Boosting):
        tuned = validated and learner.early_stopping is not False
        most = MOST_TUNED_ROUNDS if isinstance(learner, AdaBoost) else MOST_TUNED_STEPS
        return learner.n_estimators or (most if tuned else UNTUNED_ROUNDS)
    if isinstance(learner, Stacking | Auto):
        return len(learner.estimators or ()) or MAX_STACK_MEMBERS
    return learner.n_estimators if isinstance(learner, BaggingSettings) else 1
