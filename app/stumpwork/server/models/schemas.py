"""Models as the API shows them."""

from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, Field

from stumpwork.inspection.readable import ReadableTree
from stumpwork.inspection.replay import Margins
from stumpwork.methods.rounds import RoundReport
from stumpwork.specs import Name, Strict
from stumpwork.training.report import Report


class Record(BaseModel):
    id: str = Field(description="The model's id.")
    name: str | None = Field(description="Its name, at first the spec's.")
    status: Literal["training", "ready"] = Field(description="Only a ready model predicts.")
    job_id: str | None = Field(description="The job that trained it. Null if it was uploaded.")
    dataset_id: str | None = Field(description="The dataset that it was trained on. Likewise.")
    threshold: float | None = Field(description="Two classes: the threshold kept with it.")
    explainable: bool = Field(description="Whether it is a sum, so that `$explain` works.")
    created_at: datetime = Field(description="When its training began, or it was uploaded.")


class Model(Report, Record):
    """A model and what is known of it. Fields about results are null until it is ready."""


class ModelUpload(BaseModel):
    name: Name | None = Field(None, description="A name, in place of the one in the file.")


class ModelChange(Strict):
    name: Name | None = Field(None, description="A new name.")
    threshold: float | None = Field(
        None,
        ge=0,
        le=1,
        description="Predict `positive_class` from this probability up. Null removes it.",
        examples=[0.3],
    )


class RoundDetail(RoundReport):
    tree: ReadableTree | None = Field(
        None, description="Its tree. Null until the model is ready, and for other base learners."
    )
    trees: list[ReadableTree] | None = Field(
        None, description="In place of `tree`, for gradient boosting on over two classes: one each."
    )


class RowWeight(BaseModel):
    row: int = Field(description="The dataset's row, from 0.")
    weight: float = Field(description="Its weight in D_t. The weights sum to one.")


class SampledRow(BaseModel):
    row: int = Field(description="The dataset's row, from 0.")
    weight: float = Field(description="Its weight in D_t, as a multiple of the sample's mean.")
    data: dict[str, Any] = Field(description="Its cells in the columns asked for, and the target.")


class RoundSample(BaseModel):
    round: int = Field(description="The round.")
    n_rows: int = Field(description="All the training rows, of which these are a sample.")
    items: list[SampledRow] = Field(description="The same rows for every round.")


class HardRow(BaseModel):
    row: int = Field(description="The dataset's row, from 0.")
    hardness: float = Field(
        description="Its mean weight over the rounds, as a multiple of its first."
    )
    weight: float = Field(description="Its weight after the last round.")
    margin: float | None = Field(description="Its margin, from -1 to 1. Null for regression.")
    data: dict[str, Any] = Field(description="The row itself.")


class RoundMargins(Margins):
    round: int = Field(description="The margins are of the vote after this round.")


class Member(BaseModel):
    member: int = Field(description="The member, from 1.")
    n_leaves: int | None = Field(description="Leaves in its tree. Null if it is not a tree.")


class MemberDetail(Member):
    n_drawn: int = Field(description="The size of its sample, counting repeats.")
    n_in_bag: int = Field(description="Distinct rows in its sample.")
    n_out_of_bag: int = Field(description="Training rows that it never saw.")
    tree: ReadableTree | None = Field(description="Its tree. Null if it is not one.")


class RowCount(BaseModel):
    row: int = Field(description="The dataset's row, from 0.")
    count: int = Field(description="Times drawn for this member. 0 is out of bag.")
