"""Datasets as the API shows them."""

from datetime import datetime
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from app.errors import Notice
from app.paging import Page
from app.reading.table import Column


class Dataset(BaseModel):
    model_config = ConfigDict(from_attributes=True)

    id: str = Field(description="Give this as a spec's `dataset_id`.")
    name: str | None = Field(description="The name given, or the file's.")
    n_rows: int = Field(description="Rows, the header aside.")
    columns: list[Column] = Field(description="Its columns, in order.")
    reading: dict[str, Any] = Field(description="How the file was read.")
    warnings: list[Notice] = Field(description="What to check before training on it.")
    created_at: datetime = Field(description="When it was uploaded.")


Rows = Page[dict[str, Any]]


class Sample(BaseModel):
    name: str = Field(description="Load it with `POST /v1/samples/{name}`.")
    dataset_id: str = Field(description="Its id once loaded. A job that names it loads it.")
    target: str = Field(description="The column to predict.")
    description: str = Field(description="What it holds, and whose it is.")
