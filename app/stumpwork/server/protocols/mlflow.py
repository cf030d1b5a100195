"""The protocol of MLflow's scoring server, under each model's path."""

from functools import lru_cache
from importlib.metadata import version
from operator import attrgetter
from typing import Annotated, Any, Literal, Self

import numpy as np
from fastapi import APIRouter, Depends, Request, Response
from pydantic import BaseModel, ConfigDict, Field, model_validator
from python_multipart.multipart import parse_options_header
from starlette.exceptions import HTTPException

from stumpwork.budget import charge, stop_if_abandoned
from stumpwork.errors import InvalidInputError, Notice, counted, listing
from stumpwork.model import Model
from stumpwork.reading.options import ReadOptions
from stumpwork.server.http.headers import header
from stumpwork.server.http.json_bodies import parse_body
from stumpwork.server.http.parameters import IdOrAlias, resources_of
from stumpwork.server.http.protocol_errors import error_responses
from stumpwork.server.http.uploads import as_file
from stumpwork.server.predictions.batches import file_batches
from stumpwork.server.predictions.costs import SECONDS_PER_COLUMN_READ
from stumpwork.server.predictions.encoding import Encoded, encode_records
from stumpwork.server.predictions.formats import listed_if_short
from stumpwork.server.predictions.routes import Served, served_model
from stumpwork.server.predictions.schemas import JsonObject
from stumpwork.server.protocols.bodies import handle_body, json_body, respond
from stumpwork.server.protocols.columns import (
    cells_of,
    check_size,
    encode_by_name,
    encode_by_position,
    wrong_shape,
)
from stumpwork.server.protocols.outputs import DecisionOptions, outputs_for
from stumpwork.server.settings import Settings

router = APIRouter(
    prefix="/v1/models/{model_id}", responses=error_responses("error_code", "message")
)

_FORMS = ("dataframe_split", "dataframe_records", "instances", "inputs")
_forms_of = attrgetter(*_FORMS)
_IRIS = {
    "columns": ["sepal_length", "sepal_width", "petal_length", "petal_width"],
    "data": [[5.1, 3.5, 1.4, 0.2]],
}


class Split(BaseModel):
    model_config = ConfigDict(extra="forbid")

    data: list[Any]
    columns: list[Annotated[str | int, Field(union_mode="left_to_right")]] | None = Field(
        None, fail_fast=True
    )
    index: Any = None


class Params(DecisionOptions):
    model_config = ConfigDict(extra="allow")

    predict_method: Literal["predict", "predict_proba"] = "predict"


_NO_PARAMS = Params()


class Invocation(BaseModel):
    dataframe_split: Split | None = None
    dataframe_records: list[JsonObject] | None = Field(None, fail_fast=True)
    instances: list[Any] | dict[str, Any] | None = None
    inputs: list[Any] | dict[str, Any] | None = None
    params: Params | None = None

    @model_validator(mode="after")
    def _has_one_form(self) -> Self:
        if _forms_of(self).count(None) != len(_FORMS) - 1:
            raise ValueError(f"give exactly one of {', '.join(_FORMS)}")
        return self


@router.post("/invocations", openapi_extra=json_body({"dataframe_split": _IRIS}))
async def invoke(model_id: IdOrAlias, request: Request) -> Response:
    """Predict as MLflow's scoring server does, for JSON in any of its four forms or for CSV."""
    found, settings = await served_model(model_id, request), resources_of(request).settings
    is_csv = _media_type(header(request.scope, b"content-type", "")) == b"text/csv"

    def handle(body: bytes) -> Response:
        if is_csv:
            return _respond(found, _encode_csv(found.model, body, settings), _NO_PARAMS, settings)
        payload = parse_body(Invocation, body, settings)
        encoded = _encode(found.model, payload, settings)
        return _respond(found, encoded, payload.params or _NO_PARAMS, settings)

    return await handle_body(request, settings, handle, is_csv)


@router.get("/ping", include_in_schema=False, dependencies=[Depends(served_model)])
@router.get("/health", include_in_schema=False, dependencies=[Depends(served_model)])
async def ping() -> Response:
    return Response("\n", media_type="application/json")


@router.get("/version", include_in_schema=False, dependencies=[Depends(served_model)])
def server_version() -> Response:
    return Response(version("stumpwork"), media_type="application/json")


@lru_cache(8)
def _media_type(content_type: str) -> bytes:
    media_type, parameters = parse_options_header(content_type.lower())
    is_plain = parameters in ({}, {b"charset": b"utf-8"})
    if media_type not in (b"application/json", b"text/csv") or not is_plain:
        raise HTTPException(415, "Send the Content-Type application/json or text/csv, in UTF-8.")
    return media_type


def _encode(model: Model, payload: Invocation, settings: Settings) -> Encoded:
    [given] = [form for form in _forms_of(payload) if form is not None]
    if isinstance(given, Split):
        return _encode_rows(model, given.data, given.columns, settings)
    if isinstance(given, dict):
        settings.check("max_columns", len(given), "The number of columns")
        columns = [cells_of(each if isinstance(each, list) else [each]) for each in given.values()]
        return encode_by_name(model, list(given), columns, settings)
    if given and all(isinstance(row, dict) for row in given):
        check_size(model, len(given), settings)
        return encode_records(model, given)
    return _encode_rows(model, given, None, settings)


def _encode_rows(
    model: Model, rows: list[Any], columns: list[str | int] | None, settings: Settings
) -> Encoded:
    cells = cells_of(rows)
    if cells.ndim == 1 and any(isinstance(row, list) for row in rows):
        raise wrong_shape("The rows differ in length. Give each one a value for every column.")
    names = [*map(str, columns or [])]
    settings.check("max_columns", len(names), "The number of columns")
    # pandas numbers the columns of a frame that was made from an array.
    is_unnamed = columns == list(range(len(names))) and not model.encoder.names <= set(names)
    if not names or is_unnamed:
        return encode_by_position(model, cells, settings)
    if rows and cells.shape[1:] != (len(names),):
        raise wrong_shape(f"Each row must be a list of {counted(len(names), 'value')}.")
    return encode_by_name(model, names, cells.reshape(-1, len(names)).T, settings)


def _encode_csv(model: Model, body: bytes, settings: Settings) -> Encoded:
    charge(len(model.columns) * SECONDS_PER_COLUMN_READ)
    warnings: list[Notice] = []
    chunks = []
    with as_file(body, settings.upload_dir) as path:
        for batch in file_batches(
            model, path, ReadOptions(format="delimited"), settings, [], warnings
        ):
            stop_if_abandoned()
            chunks.append(batch.values)
            check_size(model, sum(chunk.shape[1] for chunk in chunks), settings)
    return np.hstack(chunks), warnings


def _respond(found: Served, encoded: Encoded, params: Params, settings: Settings) -> Response:
    values, warnings = encoded
    if params.predict_method == "predict_proba" and not found.model.target.classes:
        raise InvalidInputError("invalid_option", "predict_proba is for a model of classes.")
    [output] = outputs_for(found.model, values, params, [params.predict_method], settings).values()
    if params.model_extra:
        message = (
            f"Ignored {listing(params.model_extra)}. Params are {listing(Params.model_fields)}."
        )
        warnings = [*warnings, Notice(code="unknown_param", message=message)]
    document = {
        "predictions": listed_if_short(
            output[:, 0] if params.predict_method == "predict" else output
        ),
        "model_id": found.id,
        "warnings": warnings,
    }
    return respond(document, output.size, settings)
