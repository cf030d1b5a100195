"""HTTP routes for predictions. They read their own parameters, since a model's columns vary."""

import re
from urllib.parse import parse_qsl

from fastapi import APIRouter, Request, Response
from fastapi.concurrency import run_in_threadpool

from app.ml.model import Model
from app.models import service as models
from app.predictions import service
from app.predictions.schemas import Options, Predictions, RowsBody
from app.reading.options import ReadOptions
from app.web.body_limit import is_json
from app.web.options import parse_options, query_parameters, single_values, validated
from app.web.parameters import IdOrAlias, resources_of
from app.web.uploads import FILE_CONTENT, received_file

router = APIRouter(prefix="/v1/models", tags=["Predictions"])

ONE_ROW = router.prefix + "/{model_id}/predict"

_NO_OPTIONS = Options()
# About a row or two. Handing so little to a thread would cost more than the work.
_INLINE_BYTES = 2_048
_RECORDS_FILE = re.compile(rb"\s*\[")
_IRIS_ROW = {"sepal_length": 5.1, "sepal_width": 3.5, "petal_length": 1.4, "petal_width": 0.2}
_OPTIONS = query_parameters(Options)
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
async def predict_one_row(model_id: IdOrAlias, request: Request) -> Response:
    """Predict for one row, given as `?column=value&...` in any order."""
    return answer_query(*await served_model(request, model_id), request.scope["query_string"])


def answer_query(model_id: str, model: Model, query: bytes) -> Response:
    text = query.decode("latin-1")
    if "%" in text or "+" in text:
        pairs = parse_qsl(text, keep_blank_values=True)
    else:  # nothing to unescape, which is most of the standard parser's time
        pairs = [part.partition("=")[::2] for part in text.split("&") if part]
    given, options = single_values(pairs), _NO_OPTIONS
    if "$" in text or "%24" in text:
        names = [name for name in given if name[:1] == "$" and name not in model.encoder.names]
        options = parse_options(Options, [(name, given.pop(name)) for name in names])
    return _answer(service.predict_records(model_id, model, [given], options))


@router.post(
    "/{model_id}/predict",
    response_model=Predictions,
    openapi_extra={
        "parameters": _OPTIONS + query_parameters(ReadOptions),
        "requestBody": {"required": True, "content": _BODY},
    },
)
async def predict(model_id: IdOrAlias, request: Request) -> Response:
    """Predict for JSON rows or for a file. Columns are matched by name."""
    model_id, model = await served_model(request, model_id)
    pairs = request.query_params.multi_items()
    body = await request.body() if is_json(request.headers) else None
    if body is not None and not _RECORDS_FILE.match(body):
        options = parse_options(Options, pairs)

        def answer() -> Response:
            rows = validated(RowsBody.model_validate_json, body, "body").rows
            return _answer(service.predict_records(model_id, model, rows, options))

        return answer() if len(body) <= _INLINE_BYTES else await run_in_threadpool(answer)

    settings = (await resources_of(request)).settings
    async with received_file(request, settings.upload_dir) as upload:
        pairs += upload.fields
        options = parse_options(Options, [pair for pair in pairs if pair[0].startswith("$")])
        reading = parse_options(
            ReadOptions, [pair for pair in pairs if not pair[0].startswith("$")]
        )
        return await run_in_threadpool(
            lambda: _answer(
                service.predict_file(model_id, model, upload.path, reading, settings, options)
            )
        )


async def served_model(request: Request, name: str) -> tuple[str, Model]:
    """The model with this id or alias, and its id. One in memory costs no database call."""
    resources = await resources_of(request)
    return resources.held_model(name) or await run_in_threadpool(models.serving, resources, name)


def _answer(predictions: bytes) -> Response:
    return Response(predictions, media_type="application/json")
