"""The keys that specs share: which data to learn from, and how to score the result."""

from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from stumpwork.reading.cells import Label

MAX_NAMED = 100_000  # columns in a list
MAX_ESTIMATORS = 50_000

Task = Literal["classification", "regression"]
Name = Annotated[str, Field(min_length=1, max_length=200, pattern=r"^[^\x00]*$")]
Count = Annotated[int, Field(ge=1, le=2**31 - 1)]
Share = Annotated[float, Field(gt=0, le=1)]
Seed = Annotated[int, Field(ge=0, le=2**63 - 1)]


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

    @property
    def is_automatic(self) -> bool:
        """Whether it leaves open how the training rows are divided."""
        return self.kind in ("auto", "column", "dataset")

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

    @property
    def implies_regression(self) -> bool:
        """Whether it asks for a loss, criterion or metric that only suits regression."""
        return False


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
        None,
        description="Of two classes, the one that thresholds refer to. If omitted, 1, true or yes; "
        "or else the rarer.",
    )
    threshold: float | None = Field(
        None, ge=0, le=1, description="Predict `positive_class` from this probability up."
    )
