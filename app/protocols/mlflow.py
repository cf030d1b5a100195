"""The protocol of MLflow's scoring server, under each model's path."""

import tempfile
from importlib.metadata import version
from pathlib import Path
from typing import Any, Literal, Self

from fastapi import APIRouter, Depends, Request, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel, ConfigDict, Field, model_validator
from pydantic_core import to_json
from python_multipart.multipart import parse_options_header
from starlette.exceptions import HTTPException

from app.errors import InvalidInputError, Notice, counted, listing
from app.ml.model import Model
from app.predictions.rows import Encoded, encode_file, encode_records
from app.protocols.bodies import answer_to, json_body, read_body
from app.protocols.columns import (
    cells_of,
    check_size,
    encode_by_name,
    encode_by_position,
    wrong_shape,
)
from app.protocols.outputs import Choices, Served, outputs_for, served
from app.reading.options import ReadOptions
from app.settings import Settings
from app.web.dialects import error_responses
from app.web.options import validated
from app.web.parameters import IdOrAlias, Shared

router = APIRouter(
    prefix="/v1/models/{model_id}", responses=error_responses("error_code", "message")
)

_FORMS = ("dataframe_split", "dataframe_records", "instances", "inputs")
_IRIS = {
    "columns": ["sepal_length", "sepal_width", "petal_length", "petal_width"],
    "data": [[5.1, 3.5, 1.4, 0.2]],
}


class Split(BaseModel):
    model_config = ConfigDict(extra="forbid")

    data: list[Any]
    columns: list[str | int] | None = Field(None, fail_fast=True)
    index: Any = None


class Params(Choices):
    model_config = ConfigDict(extra="allow")

    predict_method: Literal["predict", "predict_proba"] = "predict"


class Invocation(BaseModel):
    dataframe_split: Split | None = None
    dataframe_records: list[dict[str, Any]] | None = Field(None, fail_fast=True)
    instances: list[Any] | dict[str, Any] | None = None
    inputs: list[Any] | dict[str, Any] | None = None
    params: Params | None = None

    @model_validator(mode="after")
    def _has_one_form(self) -> Self:
        if sum(getattr(self, form) is not None for form in _FORMS) != 1:
            raise ValueError(f"give exactly one of {', '.join(_FORMS)}")
        return self


@router.post("/invocations", openapi_extra=json_body({"dataframe_split": _IRIS}))
async def invoke(model_id: IdOrAlias, request: Request, shared: Shared) -> Response:
    """Predict as MLflow's scoring server does, for JSON in any of its four forms or for CSV."""
    found, settings = await served(model_id, request), shared.settings
    is_csv = _media_type(request) == b"text/csv"
    body = await read_body(request, settings)
    if is_csv:
        return await run_in_threadpool(
            lambda: _answer(found, _encode_csv(found.model, body, settings), Params())
        )

    def answer() -> Response:
        asked = validated(Invocation.model_validate_json, body, "body")
        return _answer(found, _encode(found.model, asked, settings), asked.params or Params())

    return await answer_to(body, answer)


@router.get("/ping", include_in_schema=False, dependencies=[Depends(served)])
@router.get("/health", include_in_schema=False, dependencies=[Depends(served)])
async def ping() -> Response:
    return Response("\n", media_type="application/json")


@router.get("/version", include_in_schema=False, dependencies=[Depends(served)])
def server_version() -> Response:
    return Response(version("stumpwork"), media_type="application/json")


def _media_type(request: Request) -> bytes:
    media_type, parameters = parse_options_header(request.headers.get("content-type", "").lower())
    is_plain = parameters in ({}, {b"charset": b"utf-8"})
    if media_type not in (b"application/json", b"text/csv") or not is_plain:
        raise HTTPException(415, "Send the Content-Type application/json or text/csv, in UTF-8.")
    return media_type


def _encode(model: Model, asked: Invocation, settings: Settings) -> Encoded:
    given = next(value for form in _FORMS if (value := getattr(asked, form)) is not None)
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
    return encode_by_name(model, names, list(cells.reshape(-1, len(names)).T), settings)


def _encode_csv(model: Model, body: bytes, settings: Settings) -> Encoded:
    settings.upload_dir.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=settings.upload_dir) as folder:
        (path := Path(folder, "upload")).write_bytes(body)
        values, warnings = encode_file(model, path, ReadOptions(format="delimited"), settings)
    check_size(model, values.shape[1], settings)
    return values, warnings


def _answer(found: Served, encoded: Encoded, params: Params) -> Response:
    values, warnings = encoded
    outputs = outputs_for(found.model, values, params)
    if params.predict_method not in outputs:
        raise InvalidInputError("invalid_option", "predict_proba is for a model of classes.")
    output = outputs[params.predict_method]
    if params.model_extra:
        message = (
            f"Ignored {listing(params.model_extra)}. Params are {listing(Params.model_fields)}."
        )
        warnings = [*warnings, Notice(code="unknown_param", message=message)]
    answer = {
        "predictions": (output[:, 0] if params.predict_method == "predict" else output).tolist(),
        "model_id": found.id,
        "warnings": warnings,
    }
    return Response(to_json(answer, inf_nan_mode="null"), media_type="application/json")
