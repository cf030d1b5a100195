"""Training specs. Each is at once the request body, its documentation and a learner's settings."""

from typing import Annotated, Literal, Self, TypeAlias, get_args

from pydantic import BaseModel, ConfigDict, Field, model_validator

from app.reading.cells import Label

MAX_ESTIMATORS = 50_000
MAX_STACK_MEMBERS = 32
MAX_STACK_TREES = 200_000
MAX_LANDMARKS = 5_000
MAX_NAMED = 100_000  # columns in a list
MOST_TUNED_ROUNDS = 400
MOST_TUNED_STEPS = 3_200
UNTUNED_ROUNDS = 100
AUTO_SECONDS = 60

Task: TypeAlias = Literal["classification", "regression"]
Name: TypeAlias = Annotated[str, Field(min_length=1, max_length=200, pattern=r"^[^\x00]*$")]
Count: TypeAlias = Annotated[int, Field(ge=1, le=2**31 - 1)]
Share: TypeAlias = Annotated[float, Field(gt=0, le=1)]
Seed: TypeAlias = Annotated[int, Field(ge=0, le=2**63 - 1)]


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, frozen=True, allow_inf_nan=False)


class Validation(Strict):
    """How to score the model on rows that it has not seen."""

    kind: Literal["auto", "none", "holdout", "kfold", "group", "time", "column", "dataset"] = Field(
        "auto",
        description="`auto`: out-of-bag rows for bagging, else five folds up to 20,000 rows and a "
        "20% holdout above; forward in time if the rows are in date order. `group` keeps rows "
        "that share `column` together. `time` tests on later values of `column` than it trains "
        "on. `column` and `dataset` name a test set, which is only ever scored.",
    )
    n_splits: int | None = Field(
        None, ge=2, le=20, description="Folds, for `kfold`, `group` and `time`. 5 if omitted."
    )
    test_size: float | None = Field(
        None,
        gt=0,
        lt=1,
        description="The share held out, for `holdout`, `group` and `time`. 0.2 if omitted.",
    )
    column: str | None = Field(
        None, description="For `group`, `time` and `column`: the column that decides the split."
    )
    test_value: Label | None = Field(
        None, description="For `column`: the value that marks a test row."
    )
    dataset_id: str | None = Field(None, description="For `dataset`: the test set.")

    @model_validator(mode="after")
    def _keys_suit_the_kind(self) -> Self:
        sizes = {"n_splits", "test_size"}
        required, optional = {
            "holdout": (set(), {"test_size"}),
            "kfold": (set(), {"n_splits"}),
            "group": ({"column"}, sizes),
            "time": ({"column"}, sizes),
            "column": ({"column", "test_value"}, set()),
            "dataset": ({"dataset_id"}, set()),
        }.get(self.kind, (set[str](), set[str]()))
        given = {key for key, value in self if value is not None} - {"kind"}
        if missing := sorted(required - given):
            raise ValueError(f"kind {self.kind!r} needs {' and '.join(missing)}")
        if unused := sorted(given - required - optional):
            raise ValueError(f"kind {self.kind!r} does not use {' or '.join(unused)}; remove it")
        if sizes <= given:
            raise ValueError("give n_splits or test_size, not both")
        return self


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


class AdaBoost(_BoostingSettings):
    """Trees in sequence, each fitted with more weight on the last one's mistakes."""

    method: Literal["adaboost"] = Field(
        description="AdaBoost: SAMME for many classes, AdaBoost.R2 for regression."
    )
    n_estimators: int | None = Field(
        None,
        ge=1,
        le=MAX_ESTIMATORS,
        description=f"Rounds. If omitted, validation picks up to {MOST_TUNED_ROUNDS}; with no "
        f"validation, {UNTUNED_ROUNDS}.",
    )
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
    n_estimators: int | None = Field(
        None,
        ge=1,
        le=MAX_ESTIMATORS,
        description=f"Rounds. If omitted, validation picks up to {MOST_TUNED_STEPS:,}; with no "
        f"validation, {UNTUNED_ROUNDS}.",
    )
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


Boosting: TypeAlias = AdaBoost | GradientBoosting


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
    estimators: list["Learner"] = Field(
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


Learner: TypeAlias = Annotated[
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


def planned_size(learner: Learner | Auto, validated: bool) -> int:
    """The rounds or members asked for, or the most that validation may choose."""
    if isinstance(learner, Boosting):
        tuned = validated and learner.early_stopping is not False
        most = MOST_TUNED_ROUNDS if isinstance(learner, AdaBoost) else MOST_TUNED_STEPS
        return learner.n_estimators or (most if tuned else UNTUNED_ROUNDS)
    if isinstance(learner, Stacking | Auto):
        return len(learner.estimators or ()) or MAX_STACK_MEMBERS
    return learner.n_estimators if isinstance(learner, BaggingSettings) else 1


class JobKeys(Strict):
    """What every kind of job takes."""

    time_limit: float | None = Field(
        None,
        gt=0,
        le=1e9,
        description="Seconds of running, over all attempts, after which the job fails.",
    )

    @property
    def fails_after(self) -> float | None:
        return self.time_limit


class DataKeys(JobKeys):
    """Which rows and columns to learn from."""

    dataset_id: str = Field(description="The dataset to train on.")
    target: str = Field(description="The column to predict. Rows that lack it are left out.")
    task: Task | None = Field(None, description="Inferred from the target if omitted.")
    features: list[str] | None = Field(
        None,
        min_length=1,
        max_length=MAX_NAMED,
        description="Columns to learn from. If omitted, all but `text` ones.",
    )
    ignore: list[str] | None = Field(
        None, max_length=MAX_NAMED, description="Columns not to learn from."
    )
    weight: str | None = Field(
        None, description="A column of row weights, used in fitting, calibration and metrics."
    )


class ScoringKeys(Strict):
    """How to score the model and turn its probabilities into predictions."""

    validation: Validation = Field(Validation(), description="How to score it on unseen rows.")
    calibration: Literal["auto", "none"] = Field(
        "auto", description="`auto` calibrates probabilities from the validation predictions."
    )
    class_weight: (
        Literal["balanced"] | dict[str, Annotated[float, Field(ge=1e-9, le=1e9)]] | None
    ) = Field(
        None, description="The cost of missing each class, by label. Classes not named get 1."
    )
    positive_class: Label | None = Field(
        None, description="Of two classes, the one that thresholds refer to. The last if omitted."
    )
    threshold: float | None = Field(
        None, ge=0, le=1, description="Predict `positive_class` from this probability up."
    )


class AdaBoostSpec(ScoringKeys, AdaBoost, DataKeys):
    """Train AdaBoost."""


class GradientBoostingSpec(ScoringKeys, GradientBoosting, DataKeys):
    """Train gradient-boosted trees."""


class BaggingSpec(ScoringKeys, Bagging, DataKeys):
    """Train bagged trees."""


class RandomForestSpec(ScoringKeys, RandomForest, DataKeys):
    """Train a random forest."""


class TreeSpec(ScoringKeys, Tree, DataKeys):
    """Train one decision tree."""


class LinearSpec(ScoringKeys, Linear, DataKeys):
    """Train a linear model."""


class KernelSpec(ScoringKeys, Kernel, DataKeys):
    """Train kernel ridge regression."""


class StackingSpec(ScoringKeys, Stacking, DataKeys):
    """Train a stack."""


class AutoSpec(ScoringKeys, Auto, DataKeys):
    """Train the best model that the time allows."""

    time_limit: float | None = Field(
        None,
        gt=0,
        le=1e9,
        description=f"Seconds to spend in all, at most. {AUTO_SECONDS} if omitted.",
    )

    @property
    def fails_after(self) -> None:
        """Here the limit is a budget, and the job ends with what it has."""

    @model_validator(mode="after")
    def _keys_suit_a_search(self) -> Self:
        if self.estimators and self.time_limit:
            raise ValueError("give estimators or time_limit, not both: every estimator is tried")
        if self.validation.kind == "none":
            raise ValueError("auto chooses by validation, so its kind cannot be 'none'")
        return self


Spec: TypeAlias = Annotated[
    AutoSpec
    | AdaBoostSpec
    | GradientBoostingSpec
    | BaggingSpec
    | RandomForestSpec
    | TreeSpec
    | LinearSpec
    | KernelSpec
    | StackingSpec,
    Field(discriminator="method"),
]

_SPECS = get_args(get_args(Spec)[0])
METHODS: tuple[str, ...] = tuple(
    get_args(spec.model_fields["method"].annotation)[0] for spec in _SPECS
)
SPEC_KEYS = {key for spec in (*_SPECS, Validation) for key in spec.model_fields}
