"""What the service holds. Fields that are not declared here are kept as attributes too."""

from collections.abc import Iterator
from datetime import datetime
from typing import TYPE_CHECKING, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

if TYPE_CHECKING:
    from stumpwork.client._client import Client

Label = bool | int | float | str
Scores = dict[str, float | None]
Status = Literal["queued", "running", "succeeded", "failed", "cancelled"]


class Record(BaseModel):
    model_config = ConfigDict(extra="allow", frozen=True, defer_build=True)

    def __repr_args__(self) -> Iterator[tuple[str, Any]]:
        """A whole model would fill a screen."""
        return (
            (name, getattr(self, name)) for name, of in type(self).model_fields.items() if of.repr
        )


class Notice(Record):
    code: str
    message: str


class Column(Record):
    name: str
    type: Literal["number", "category", "boolean", "datetime", "text"]
    n_missing: int
    n_distinct: int


class Dataset(Record):
    id: str
    name: str | None
    n_rows: int
    columns: list[Column] | None  # None in a list, for a wide table
    warnings: list[Notice]
    created_at: datetime


class Progress(Record):
    done: int
    total: int
    fraction: float
    stage: str | None


class Failure(Record):
    code: str
    detail: str


class Job(Record):
    id: str
    kind: str
    name: str | None
    status: Status
    spec: dict[str, Any]
    progress: Progress
    model_id: str | None
    result: dict[str, Any] | None
    error: Failure | None
    created_at: datetime
    finished_at: datetime | None


class Metrics(Record):
    train: Scores
    validation: Scores | None
    standard_error: Scores | None
    baseline: Scores | None


class Model(Record):
    # A slot is no field, so equality, copies and pickles leave out the client and its key.
    __slots__ = ("_client",)

    id: str
    name: str | None
    method: str
    task: Literal["classification", "regression"]
    target: str
    classes: list[Label] | None
    features: list[str]
    columns: list[str] | None = Field(None, repr=False)
    spec: dict[str, Any] = Field(repr=False)
    n_rows: int
    n_estimators: int | None
    metrics: Metrics | None
    warnings: list[Notice]
    created_at: datetime

    @classmethod
    def from_answer(cls, answer: dict[str, Any], client: Client) -> Model:
        object.__setattr__(model := cls(**answer), "_client", client)
        return model

    def predict(self, data: Any, **options: Any) -> Any:
        """`Client.predict`, through the client that this record came from."""
        if (client := getattr(self, "_client", None)) is None:
            raise TypeError("A copied or unpickled record has no client. Use client.predict.")
        return client.predict(self, data, **options)


class Alias(Record):
    name: str
    model_id: str
    updated_at: datetime
