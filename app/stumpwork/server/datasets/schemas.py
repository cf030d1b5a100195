"""Datasets as the API shows them."""

from datetime import datetime
from typing import Any

from pydantic import BaseModel, Field

from stumpwork.errors import Notice
from stumpwork.reading.options import CellOptions, ReadOptions
from stumpwork.reading.table import Profile
from stumpwork.server.paging import Page
from stumpwork.specs import Name, Strict

MAX_LISTED_COLUMNS = 100


class Reading(BaseModel):
    """How the file was read. Each guess has an option of the same name that overrides it."""

    format: str = Field(description="The file's, such as `delimited`; or `joined` or `sample`.")
    compression: str | None = Field(None, description="`gzip`, if it was compressed.")
    encoding: str | None = Field(None, description="Of text.")
    delimiter: str | None = Field(None, description="Of delimited text with several columns.")
    sheet: str | None = Field(None, description="Of a workbook.")
    skip_rows: int | None = Field(None, description="Lines above the table.")
    header: bool | None = Field(None, description="Whether the table started with names.")
    index_column: str | None = Field(None, description="`drop`, if row numbers were left out.")
    joined: list[str] | None = Field(None, description="The datasets that it was joined from.")
    options: dict[str, Any] = Field({}, description="The options that were given.")
    columns: dict[str, dict[str, Any]] = Field(
        {},
        description="By column, where there is something to say: its `decimal`, `thousands`, "
        "`unit`, `percent_as_fraction`, `date_order`, `two_digit_year_max`, `flags`, "
        "`missing_values` and `letter_case`.",
    )


class UploadOptions(ReadOptions):
    name: Name | None = Field(None, description="A name to know it by.")
    like: str | None = Field(
        None, description="An earlier dataset's id, to read this with its types and options."
    )


class Correction(CellOptions):
    """What is left out stays as it is."""

    name: Name | None = Field(None, description="A new name to know it by.")


class Join(Strict):
    dataset_ids: list[str] = Field(min_length=2, max_length=1_000, description="In order.")
    name: Name | None = Field(None, description="A name for the new dataset.")


class Dataset(BaseModel):
    id: str = Field(description="Give this as a spec's `dataset_id`.")
    name: str | None = Field(description="The name given, or the file's.")
    n_rows: int = Field(description="Rows, the header aside.")
    n_columns: int = Field(description="How many columns it has.")
    columns: list[Profile] | None = Field(
        description=f"Its columns, in order. In a list, null if it has over {MAX_LISTED_COLUMNS}, "
        "and then `reading` and `warnings` say nothing of single columns."
    )
    reading: Reading = Field(description="How the file was read.")
    warnings: list[Notice] = Field(description="What to check before training on it.")
    created_at: datetime = Field(description="When it was uploaded.")


Rows = Page[dict[str, Any]]


class Distribution(BaseModel):
    column: str = Field(description="The column. Missing and infinite cells are left out.")
    edges: list[Any] | None = Field(None, description="Of equal bins, for numbers or dates.")
    values: list[Any] | None = Field(
        None, description="In place of `edges`: the 12 commonest, or so few numbers in order."
    )
    counts: list[int] = Field(description="Rows for each bin or value.")
    typical: Any = Field(description="The median, or the commonest value.")


class Sample(BaseModel):
    name: str = Field(description="Load it with `POST /v1/samples/{name}`.")
    dataset_id: str = Field(description="Its id once loaded. A job that names it loads it.")
    target: str = Field(description="The column to predict.")
    description: str = Field(description="What it holds, and whose it is.")
