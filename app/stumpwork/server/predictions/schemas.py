"""Prediction requests and responses."""

from typing import Any

from pydantic import BaseModel, ConfigDict, Field, InstanceOf

from stumpwork.errors import Notice
from stumpwork.inspection.partial_dependence import Point
from stumpwork.predictors.explainer import Scale
from stumpwork.reading.cells import Label
from stumpwork.reading.table import ColumnType
from stumpwork.server.paging import Page
from stumpwork.specs import JobKeys, Name

# InstanceOf keeps pydantic from copying a dict that is already parsed.
JsonObject = InstanceOf[dict[str, Any]]


class RowsBody(BaseModel):
    model_config = ConfigDict(extra="forbid")

    rows: list[JsonObject] = Field(
        fail_fast=True,
        description="Each a `{column: value}` with every feature. Null is a missing value.",
    )


class Options(BaseModel):
    """Query parameters. They start with `$`, so that they cannot be taken for columns."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, alias_generator="${}".format
    )

    round: int | None = Field(
        None,
        ge=1,
        description="Boosting: predict as of this round. Earlier ones are not calibrated.",
    )
    votes: bool = Field(False, description="Boosting for classes: add the raw vote.")
    members: bool = Field(False, description="Add what each tree or stack member says.")
    threshold: float | None = Field(
        None, ge=0, le=1, description="Two classes: predict the positive one from this probability."
    )
    interval: float | None = Field(
        None, gt=0, lt=1, description="Regression: add intervals that hold this share of outcomes."
    )
    explain: bool = Field(False, description="Add each column's contribution to the raw score.")
    keep: list[str] = Field([], description="A column to carry along, such as an id. Repeatable.")


class Explanation(BaseModel):
    """For each row and output, `base` and the contributions add up to the raw score."""

    scale: Scale = Field(description="What the raw score is. It comes before any calibration.")
    features: list[str] = Field(description="In the order that contributions come in.")
    classes: list[Label] | None = Field(
        description="What each output is for. Of two classes, only the positive. Null for "
        "regression, which has one output."
    )
    base: list[float] = Field(description="By output: the score with no feature known.")
    contributions: list[list[list[float]]] = Field(description="By row, output and feature.")
    raw_scores: list[list[float]] = Field(description="By row and output.")


class MemberVotes(BaseModel):
    member: int = Field(description="The member or round, from 1.")
    weight: float = Field(description="Its weight in the model.")
    predictions: list[Label] = Field(description="Its class or value for each row.")
    values: list[list[float]] | None = Field(
        description="For each row, by class: its probabilities, its vote or its confidences."
    )


class Predictions(BaseModel):
    model_id: str = Field(description="The model that answered.")
    predictions: list[Label] = Field(description="A class or value for each row, in order.")
    classes: list[Label] | None = Field(description="The classes. Null for regression.")
    probabilities: list[list[float]] | None = Field(description="For each row, by class.")
    warnings: list[Notice] = Field(description="What was odd about the rows.")
    votes: list[list[float]] | None = Field(
        None,
        description="With `$votes`: by row and class, the sum of alphas or half the log odds.",
    )
    scores: list[float] | None = Field(
        None, description="With `$votes` and two classes: F, the second's vote less the first's."
    )
    members: list[MemberVotes] | None = Field(None, description="With `$members`.")
    intervals: list[list[float]] | None = Field(
        None, description="With `$interval`: for each row, the lower and upper end."
    )
    explanation: Explanation | None = Field(None, description="With `$explain`.")
    kept: dict[str, list[Label | None]] | None = Field(
        None, description="With `$keep`: by column, its value in each row."
    )


class Scoring(JobKeys):
    """Predict for every row of a dataset, and keep the predictions with the job."""

    name: Name | None = Field(None, description="A name to know it by.")
    dataset_id: str = Field(description="The dataset to score.")
    keep: list[str] = Field([], description="Columns to carry along, such as an id.")
    explain: bool = Field(False, description="Add each column's contribution to the raw score.")
    threshold: float | None = Field(None, ge=0, le=1, description="As `$threshold`.")
    interval: float | None = Field(None, gt=0, lt=1, description="As `$interval`.")

    @property
    def options(self) -> Options:
        shared = self.model_dump(include={*Options.model_fields})
        return Options.model_validate(shared, by_name=True)


class ScoringSpec(Scoring):
    model_id: str


class ScoringResult(BaseModel):
    model_id: str = Field(description="The model that answered.")
    n_rows: int = Field(description="Rows that were scored: all of the dataset's, in order.")
    columns: list[str] = Field(description="The columns of its predictions.")
    warnings: list[Notice] = Field(description="What was odd about the rows.")


class ScoredRows(Page[dict[str, Any]]):
    model_id: str = Field(description="The model that answered.")


class Dependence(BaseModel):
    model_id: str = Field(description="The model that answered.")
    column: str = Field(description="The column that was varied.")
    type: ColumnType = Field(description="Its type.")
    classes: list[Label] | None = Field(description="What each point's lists are by.")
    n_rows: int = Field(description="Rows in the sample that each point is taken over.")
    points: list[Point] = Field(description="Ascending, or commonest first. Missing comes last.")
    warnings: list[Notice] = Field(description="What was odd about the rows of `dataset_id`.")
