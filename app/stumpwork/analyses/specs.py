"""What the analyses are asked, and what they answer."""

from typing import Annotated, Self

from pydantic import BaseModel, Field, model_validator

from stumpwork.errors import Notice
from stumpwork.methods.adaboost.method import AdaBoostSpec
from stumpwork.methods.registry import Learner
from stumpwork.specs import MAX_NAMED, DataKeys, JobKeys, Name, Seed

MAX_MISTAKE_CELLS = 4_000_000
# Only the first bad cell is reported, since there may be millions.
_Mistakes = Annotated[list[Annotated[int, Field(ge=0, le=1)]], Field(fail_fast=True)]


class WeakLearnerSpec(JobKeys):
    """Give `dataset_id` and `target` to ask about stumps, or `mistakes` for any hypotheses."""

    name: Name | None = Field(None, description="A name to know it by.")
    dataset_id: str | None = Field(None, description="The dataset.")
    target: str | None = Field(None, description="Its column of classes.")
    features: list[str] | None = Field(
        None, min_length=1, max_length=MAX_NAMED, description="Columns that stumps may use."
    )
    ignore: list[str] | None = Field(
        None, max_length=MAX_NAMED, description="Columns that they may not."
    )
    mistakes: list[_Mistakes] | None = Field(
        None,
        fail_fast=True,
        min_length=1,
        description="A row per hypothesis and a column per example: 1 where it is wrong.",
    )

    @model_validator(mode="after")
    def _asks_one_question(self) -> Self:
        if self.mistakes is None:
            if self.dataset_id is None or self.target is None:
                raise ValueError("give dataset_id and target, or mistakes")
        elif any(
            key is not None for key in (self.dataset_id, self.target, self.features, self.ignore)
        ):
            raise ValueError("give mistakes or a dataset, not both")
        elif not self.mistakes[0] or any(
            len(row) != len(self.mistakes[0]) for row in self.mistakes
        ):
            raise ValueError("every row of mistakes needs the same length, of at least one")
        elif len(self.mistakes) * len(self.mistakes[0]) > MAX_MISTAKE_CELLS:
            raise ValueError(f"mistakes may have at most {MAX_MISTAKE_CELLS:,} cells")
        return self


class WeakLearnerResult(BaseModel):
    exists: bool | None = Field(
        description="Whether some hypothesis is better than one half under every distribution. "
        "Null if the bounds do not settle it."
    )
    edge: float | None = Field(
        description="1/2 less the best error under the worst distribution. Null unless `exact`."
    )
    exact: bool = Field(description="Whether the game was solved, and not just bounded.")
    edge_lower: float = Field(description="A weighted vote was found with this edge on every row.")
    edge_upper: float = Field(description="No hypothesis has more edge under `distribution`.")
    distribution: list[float] = Field(
        description="The worst distribution found, a weight per row: the proof, if none exists."
    )
    rounds: int | None = Field(
        description="Rounds that guarantee no training error, if each takes the hypothesis of "
        "least error, as `spec` does."
    )
    spec: AdaBoostSpec | None = Field(
        None,
        description="For `POST /v1/jobs`: boosted stumps that end with no training error. Null "
        "for `mistakes`, or if no model can be promised that.",
    )
    warnings: list[Notice] = Field(description="What to know about the result.")


class BiasVarianceSpec(DataKeys):
    """Each estimator is fitted to many samples of the rows, and tested on rows in none of them."""

    name: Name | None = Field(None, description="A name to know it by.")
    estimators: list[Learner] = Field(
        min_length=1, max_length=16, description="Specs without the keys about data and validation."
    )
    repeats: int = Field(20, ge=2, le=1_000, description="Samples that each is fitted to.")
    test_size: float = Field(0.3, gt=0, lt=1, description="The share of the rows kept for testing.")
    sample_size: float = Field(
        0.5, gt=0, lt=1, description="The share of the other rows in each sample, without repeats."
    )
    truth: str | None = Field(
        None,
        description="A column with the target free of noise: its value, its class, or of two "
        "classes the probability of the last. It is never a feature.",
    )
    seed: Seed = Field(0, description="The same data, spec and seed give the same result.")

    @property
    def implies_regression(self) -> bool:
        return any(learner.implies_regression for learner in self.estimators)


class Decomposition(BaseModel):
    name: str = Field(description="The estimator's name, or else its method and any base learner.")
    method: str = Field(description="Its method.")
    mse: float = Field(description="Its mean squared error: `variance` + `bias2_plus_noise`.")
    variance: float = Field(description="How much its predictions move from sample to sample.")
    bias2_plus_noise: float = Field(description="The squared error of its mean prediction.")
    bias2: float | None = Field(description="With `truth`: that of its mean prediction against it.")
    noise: float | None = Field(description="With `truth`: the rest of `bias2_plus_noise`.")


class BiasVarianceResult(BaseModel):
    estimators: list[Decomposition] = Field(description="In the order asked for.")
    n_train_rows: int = Field(description="Rows in each sample.")
    n_test_rows: int = Field(description="Rows tested on.")
    warnings: list[Notice] = Field(description="What to know about the result.")
