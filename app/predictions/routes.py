"""HTTP routes for predictions. They read their own parameters, since a model's columns vary."""

from collections import Counter
from collections.abc import Callable
from typing import Any, TypeVar

from fastapi import APIRouter, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.exceptions import RequestValidationError
from pydantic import ValidationError

from app.errors import InvalidInputError, listing
from app.ml.model import Model
from app.models import service as models
from app.predictions import service
from app.predictions.schemas import Options, Predictions, RowsBody
from app.web.body_limit import is_json
from app.web.parameters import ModelId, resources_of
from app.web.uploads import FILE_CONTENT, receive_file

router = APIRouter(prefix="/v1/models", tags=["Predictions"])

Parsed = TypeVar("Parsed")

# About a row or two. Handing so little to a thread would cost more than the work.
_INLINE_BYTES = 2_048
_IRIS_ROW = {"sepal_length": 5.1, "sepal_width": 3.5, "petal_length": 1.4, "petal_width": 0.2}
_OPTIONS = [
    {
        "name": name,
        "in": "query",
        "description": schema["description"],
        "schema": schema.get("anyOf", [schema])[0],
    }
    for name, schema in Options.model_json_schema()["properties"].items()
]
_ROW = {
    "name": "row",
    "in": "query",
    "description": "One parameter per column. An empty value is a missing one.",
    "style": "form",
    "explode": True,
    "schema": {"type": "object", "additionalProperties": True},
    "example": _IRIS_ROW,
}
_BODY = {
    "application/json": {"schema": RowsBody.model_json_schema(), "example": {"rows": [_IRIS_ROW]}},
    **FILE_CONTENT,
}


@router.get(
    "/{model_id}/predict",
    response_model=Predictions,
    openapi_extra={"parameters": [_ROW, *_OPTIONS]},
)
async def predict_one_row(model_id: ModelId, request: Request) -> Response:
    """Predict for one row, given as `?column=value&...` in any order."""
    model = await _model(request, model_id)
    given = _query(request)
    columns = {feature.name for feature in model.encoder.features}
    options = {
        name: given.pop(name) for name in list(given) if name[:1] == "$" and name not in columns
    }
    return _answer(service.predict_records(model_id, model, [given], _options(options)))


@router.post(
    "/{model_id}/predict",
    response_model=Predictions,
    openapi_extra={"parameters": _OPTIONS, "requestBody": {"required": True, "content": _BODY}},
)
async def predict(model_id: ModelId, request: Request) -> Response:
    """Predict for JSON rows or for a file. Columns are matched by name."""
    model = await _model(request, model_id)
    options = _options(_query(request))
    if not is_json(request.headers):
        content = (await receive_file(request)).content
        return await run_in_threadpool(
            lambda: _answer(service.predict_file(model_id, model, content, options))
        )
    body = await request.body()

    def answer() -> Response:
        rows = _parsed(RowsBody.model_validate_json, body, "body").rows
        return _answer(service.predict_records(model_id, model, rows, options))

    return answer() if len(body) <= _INLINE_BYTES else await run_in_threadpool(answer)


async def _model(request: Request, model_id: str) -> Model:
    resources = await resources_of(request)
    return resources.models.peek(model_id) or await run_in_threadpool(
        models.load, resources, model_id
    )


def _query(request: Request) -> dict[str, str]:
    pairs = request.query_params.multi_items()
    given = dict(pairs)
    if len(given) < len(pairs):
        repeated = [name for name, count in Counter(name for name, _ in pairs).items() if count > 1]
        raise InvalidInputError(
            "repeated_parameter",
            f"The query repeats {listing(repeated)}. Give each once; POST takes many rows.",
        )
    return given


def _options(given: dict[str, str]) -> Options:
    known = [option["name"] for option in _OPTIONS]
    if unknown := [name for name in given if name not in known]:
        raise InvalidInputError(
            "invalid_option", f"There is no option {listing(unknown)}. There are {listing(known)}."
        )
    return _parsed(Options.model_validate, given, "query")


def _parsed(validate: Callable[[Any], Parsed], given: object, place: str) -> Parsed:
    try:
        return validate(given)
    except ValidationError as error:
        errors = [{**each, "loc": (place, *each["loc"])} for each in error.errors()]
        raise RequestValidationError(errors) from None


def _answer(predictions: Predictions) -> Response:
    return Response(predictions.model_dump_json(exclude_unset=True), media_type="application/json")
