"""Jobs as the API shows them."""

from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Any, Literal

from fastapi import Query
from pydantic import BaseModel, Field

from stumpwork.analyses.evaluation import EvaluationResult
from stumpwork.analyses.specs import BiasVarianceResult, WeakLearnerResult
from stumpwork.server.http.parameters import OfDataset, OfMethod
from stumpwork.server.predictions.schemas import ScoringResult
from stumpwork.specs import MAX_ESTIMATORS, Name, Strict

Status = Literal["queued", "running", "succeeded", "failed", "cancelled"]
Kind = Literal["training", "weak_learner", "bias_variance", "scoring", "evaluation"]


class Progress(BaseModel):
    done: int = Field(description="`fraction` of `total`. It ends at the served model's size.")
    total: int = Field(description="The rounds, members, repeats, rows or models asked for.")
    fraction: float = Field(description="The share of the work that is done, validation included.")
    stage: str | None = Field(
        description="While running: `preparing`, `validating`, `fitting` or `scoring`."
    )


class JobError(BaseModel):
    code: str = Field(description="A fixed name for this kind of failure.")
    detail: str = Field(description="The cause, and what to do about it.")


class Job(BaseModel):
    id: str = Field(description="The job's id.")
    kind: Kind = Field(description="What it does.")
    name: str | None = Field(description="The spec's name.")
    status: Status = Field(description="The last three are final.")
    spec: dict[str, Any] = Field(description="What was asked for, with defaults filled in.")
    progress: Progress = Field(description="How far it has come.")
    model_id: str | None = Field(
        description="Set once training starts, so that rounds can be read. Null if it fails."
    )
    result: WeakLearnerResult | BiasVarianceResult | ScoringResult | EvaluationResult | None = (
        Field(description="Of every kind of job but training.")
    )
    error: JobError | None = Field(description="Why it failed.")
    attempt: int = Field(
        description="Times started. A job whose worker stops resumes from a checkpoint."
    )
    created_at: datetime = Field(description="When it was submitted.")
    started_at: datetime | None = Field(description="When its latest attempt began.")
    finished_at: datetime | None = Field(description="When it ended.")

    @property
    def has_ended(self) -> bool:
        return self.finished_at is not None


@dataclass
class JobFilter:
    """The query parameters that narrow the list of jobs."""

    status: Annotated[list[Status] | None, Query(description="Any of these.")] = None
    kind: Annotated[Kind | None, Query(description="Only of this kind.")] = None
    method: OfMethod = None
    dataset_id: OfDataset = None
    name: Annotated[Name | None, Query(description="Only with this name.")] = None
    created_after: Annotated[datetime | None, Query(description="UTC if it has no zone.")] = None
    created_before: Annotated[datetime | None, Query(description="UTC if it has no zone.")] = None


class Continuation(Strict):
    more_rounds: int = Field(ge=1, le=MAX_ESTIMATORS, description="Rounds to add.", examples=[100])
