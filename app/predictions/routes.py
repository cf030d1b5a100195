"""HTTP routes for predictions. They read their own parameters, since a model's columns vary."""

import re
from collections.abc import Collection, Iterable
from contextlib import ExitStack
from functools import partial
from typing import Annotated, Any
from urllib.parse import parse_qsl

from fastapi import APIRouter, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse

from app.errors import Notice
from app.ml.model import Model
from app.models import service as models
from app.predictions import dependence, service
from app.predictions.batches import Batch, of_file, of_records
from app.predictions.formats import MEDIA_TYPES, SPOOL_BYTES, Format, spooled
from app.predictions.schemas import Dependence, Options, Predictions, RowsBody
from app.reading.options import ReadOptions
from app.web.body_limit import is_json
from app.web.downloads import BINARY, answered_by, chunks_of, named, negotiated
from app.web.options import parse_options, query_parameters, single_values, validated
from app.web.parameters import IdOrAlias, ModelId, Shared, resources_of
from app.web.uploads import FILE_CONTENT, received_file

router = APIRouter(prefix="/v1/models", tags=["Predictions"])

ONE_ROW = router.prefix + "/{model_id}/predict"
AS_FILES: dict[int | str, dict[str, Any]] = {
    200: {"content": {MEDIA_TYPES["csv"]: BINARY, MEDIA_TYPES["parquet"]: BINARY}}
}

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
    model_id, model = await served_model(request, model_id)
    pairs, names = query_pairs(request.scope["query_string"]), model.encoder.names
    options = parse_options(Options, [each for each in pairs if _is_option(each[0], names)])
    row = [each for each in pairs if not _is_option(each[0], names)]
    if options.explain:
        return await run_in_threadpool(answer_row, model_id, model, row, options)
    return answer_row(model_id, model, row, options)


def query_pairs(query: bytes) -> list[tuple[str, str]]:
    text = query.decode("latin-1")
    if "%" in text or "+" in text:
        return parse_qsl(text, keep_blank_values=True)
    # There is nothing to unescape, which is most of the standard parser's time.
    return [part.partition("=")[::2] for part in text.split("&") if part]


def answer_row(
    model_id: str, model: Model, row: list[tuple[str, str]], options: Options = _NO_OPTIONS
) -> Response:
    return _json(service.predict_records(model_id, model, [single_values(row)], options))


@router.post(
    "/{model_id}/predict",
    response_model=Predictions,
    responses=AS_FILES,
    openapi_extra={
        "parameters": _OPTIONS + query_parameters(ReadOptions),
        "requestBody": {"required": True, "content": _BODY},
    },
)
async def predict(model_id: IdOrAlias, request: Request) -> Response:
    """Predict for JSON rows or for a file. `Accept` chooses JSON, CSV or Parquet."""
    file_format = negotiated(request, MEDIA_TYPES)
    model_id, model = await served_model(request, model_id)
    settings = (await resources_of(request)).settings
    pairs = request.query_params.multi_items()
    warnings: list[Notice] = []

    def answer(rows: Iterable[Batch], options: Options) -> Response:
        folder = settings.upload_dir
        folder.mkdir(exist_ok=True)
        rows = service.within_request_limit(model, rows, options)
        with ExitStack() as closing:
            file = closing.enter_context(spooled(folder))
            service.write_predictions(
                model_id, model, rows, options, warnings, file_format, file, folder
            )
            if file_format == "json" and file.tell() < SPOOL_BYTES:
                return _json(b"".join(chunks_of(file)))
            closing.pop_all()
            return predictions_file(chunks_of(file), file_format, model_id, warnings)

    body = await request.body() if is_json(request.headers) else None
    if body is not None and not _RECORDS_FILE.match(body):
        options = parse_options(Options, pairs)
        records = partial(validated, RowsBody.model_validate_json, body, "body")
        if len(body) <= _INLINE_BYTES and file_format == "json" and not options.explain:
            return _json(service.predict_records(model_id, model, records().rows, options))
        return await run_in_threadpool(
            lambda: answer([of_records(model, records().rows, options.keep, warnings)], options)
        )

    async with received_file(request, settings.upload_dir) as upload:
        pairs += upload.fields
        options = parse_options(Options, [pair for pair in pairs if _is_option(pair[0])])
        reading = parse_options(ReadOptions, [pair for pair in pairs if not _is_option(pair[0])])
        rows = of_file(model, upload.path, reading, settings, options.keep, warnings)
        return await run_in_threadpool(answer, rows, options)


@router.get("/{model_id}/partial-dependence")
def get_partial_dependence(
    model_id: ModelId,
    shared: Shared,
    column: Annotated[str, Query(description="The feature to vary.", examples=["petal_width"])],
    dataset_id: Annotated[
        str | None, Query(description="The rows to average over. If omitted, the model's dataset.")
    ] = None,
    rows: Annotated[int, Query(ge=1, le=10_000, description="Sample this many of them.")] = 1_000,
    points: Annotated[int, Query(ge=2, le=100, description="At most this many values.")] = 20,
) -> Dependence:
    """How the mean prediction moves as one column is set to each of its values."""
    return dependence.of_column(shared, model_id, column, dataset_id, rows, points)


def predictions_file(
    chunks: Iterable[bytes], file_format: Format, model_id: str, warnings: list[Notice]
) -> Response:
    headers = named(f"predictions-{model_id}.{file_format}") | answered_by(model_id, warnings)
    return StreamingResponse(
        chunks, 200, None if file_format == "json" else headers, MEDIA_TYPES[file_format]
    )


async def served_model(request: Request, name: str) -> tuple[str, Model]:
    """The model with this id or alias, and its id. One in memory costs no database call."""
    resources = await resources_of(request)
    return resources.held_model(name) or await run_in_threadpool(models.serving, resources, name)


def _is_option(name: str, features: Collection[str] = ()) -> bool:
    return name.startswith("$") and name not in features


def _json(predictions: bytes) -> Response:
    return Response(predictions, media_type="application/json")
