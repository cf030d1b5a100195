"""HTTP routes for predictions. They read their own parameters, since a model's columns vary."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from fastapi import APIRouter, Query, Request, Response
from fastapi.concurrency import run_in_threadpool

from stumpwork.budget import charge
from stumpwork.errors import Notice
from stumpwork.model import Model
from stumpwork.reading.options import ReadOptions
from stumpwork.server.http.downloads import (
    BINARY,
    attachment,
    file_response,
    model_headers,
    negotiate,
    response_file,
)
from stumpwork.server.http.headers import is_json
from stumpwork.server.http.json_bodies import parse_body
from stumpwork.server.http.lanes import INLINE_SECONDS, in_lane
from stumpwork.server.http.options import (
    parse_options,
    query_pairs,
    query_parameters,
    single_values,
)
from stumpwork.server.http.parameters import IdOrAlias, ModelId, ResourcesDep, resources_of
from stumpwork.server.http.uploads import FILE_CONTENT, Body, as_file, received_body, stored_file
from stumpwork.server.models import service as models
from stumpwork.server.predictions import costs, service
from stumpwork.server.predictions.batches import Batch, file_batches, kept_cells
from stumpwork.server.predictions.encoding import encode_records
from stumpwork.server.predictions.formats import MEDIA_TYPES, Format
from stumpwork.server.predictions.limits import check_response_size, within_limits
from stumpwork.server.predictions.partial_dependence import dependence_on_column
from stumpwork.server.predictions.results import response_seconds
from stumpwork.server.predictions.schemas import (
    Dependence,
    Options,
    Predictions,
    RowsBody,
)
from stumpwork.server.settings import Settings

router = APIRouter(prefix="/v1/models", tags=["Predictions"])

FILE_RESPONSES: dict[int | str, dict[str, Any]] = {
    200: {"content": {MEDIA_TYPES["csv"]: BINARY, MEDIA_TYPES["parquet"]: BINARY}}
}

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
    model_id, model = await served_model(model_id, request)
    options, row = _split_options(query_pairs(request), model.encoder.names)
    call = _PredictCall(model_id, model, "json", resources_of(request).settings)
    work = partial(call.for_records, [single_values(row)], options)
    return await in_lane(request, work, inline=_is_cheap(options))


@router.post(
    "/{model_id}/predict",
    response_model=Predictions,
    responses=FILE_RESPONSES,
    openapi_extra={
        "parameters": _OPTIONS + query_parameters(ReadOptions),
        "requestBody": {"required": True, "content": _BODY},
    },
)
async def predict(model_id: IdOrAlias, request: Request) -> Response:
    """Predict for JSON rows or for a file. `Accept` chooses JSON, CSV or Parquet."""
    file_format = negotiate(request, MEDIA_TYPES)
    model_id, model = await served_model(model_id, request)
    settings = resources_of(request).settings
    pairs = query_pairs(request)
    if not is_json(request.scope):
        async with stored_file(request, settings.upload_dir) as upload:
            call = _PredictCall(model_id, model, file_format, settings, upload.path.stat().st_size)
            work = partial(call.for_file, upload.path, pairs + upload.fields)
            return await in_lane(request, work, upload.seconds_to_read())

    with await received_body(request, settings) as body:
        call = _PredictCall(model_id, model, file_format, settings, body.size)
        seconds = body.size * costs.SECONDS_PER_BYTE
        if _RECORDS_FILE.match(body.start):
            return await in_lane(request, partial(call.for_body_as_file, body, pairs), seconds)
        options = options_from(*pairs)
        return await in_lane(
            request,
            lambda: call.for_records(parse_body(RowsBody, body.read(), settings).rows, options),
            seconds,
            inline=body.is_tiny and file_format == "json" and _is_cheap(options),
        )


@dataclass
class _PredictCall:
    model_id: str
    model: Model
    file_format: Format
    settings: Settings
    n_bytes: int = 0  # of the request

    def for_records(self, records: list[dict[str, Any]], options: Options) -> Response:
        model, n_rows = self.model, len(records)
        per_row = costs.values_per_row(model, options)
        check_response_size(model, n_rows, per_row, self.n_bytes, self.settings)
        is_cheap = self.file_format == "json" and _is_cheap(options)
        if is_cheap and response_seconds(model, n_rows, options) <= INLINE_SECONDS:
            content = service.predict_records(self.model_id, model, records, options)
            return Response(content, media_type="application/json")
        # A charge over INLINE_SECONDS moves the work off the event loop.
        charge(INLINE_SECONDS + n_rows * costs.SECONDS_PER_VALUE)
        kept = kept_cells(records, options.keep)
        values, warnings = encode_records(model, records, options.keep)
        return self._respond([Batch(values, kept)], options, warnings)

    def for_body_as_file(self, body: Body, pairs: list[tuple[str, str]]) -> Response:
        with as_file(body.read(), self.settings.upload_dir) as path:
            return self.for_file(path, pairs)

    def for_file(self, path: Path, pairs: list[tuple[str, str]]) -> Response:
        options, others = _split_options(pairs)
        reading = parse_options(ReadOptions, others)
        charge(len(self.model.columns) * costs.SECONDS_PER_COLUMN_READ)
        warnings: list[Notice] = []
        rows = file_batches(self.model, path, reading, self.settings, options.keep, warnings)
        return self._respond(rows, options, warnings)

    def _respond(self, rows: Iterable[Batch], options: Options, warnings: list[Notice]) -> Response:
        model_id, model, file_format = self.model_id, self.model, self.file_format
        rows = within_limits(model, rows, options, self.n_bytes, self.settings)
        folder = self.settings.upload_dir
        with response_file(folder) as file:
            service.write_predictions(
                model_id, model, rows, options, warnings, file_format, file, folder
            )
        headers = None if file_format == "json" else table_headers(file_format, model_id, warnings)
        return file_response(file, MEDIA_TYPES[file_format], headers)


@router.get("/{model_id}/partial-dependence")
async def get_partial_dependence(
    request: Request,
    model_id: ModelId,
    resources: ResourcesDep,
    column: Annotated[str, Query(description="The feature to vary.", examples=["petal_width"])],
    dataset_id: Annotated[
        str | None, Query(description="The rows to average over. If omitted, the model's dataset.")
    ] = None,
    rows: Annotated[int, Query(ge=1, le=10_000, description="Sample this many of them.")] = 1_000,
    points: Annotated[int, Query(ge=2, le=100, description="At most this many values.")] = 20,
) -> Dependence:
    """How the mean prediction moves as one column is set to each of its values."""
    work = partial(dependence_on_column, resources, model_id, column, dataset_id, rows, points)
    return await in_lane(request, work)


@lru_cache(32)  # a client sends the same ones with every row
def options_from(*pairs: tuple[str, str]) -> Options:
    return parse_options(Options, [*pairs])


def table_headers(file_format: Format, model_id: str, warnings: list[Notice]) -> dict[str, str]:
    return attachment(f"predictions-{model_id}.{file_format}") | model_headers(model_id, warnings)


class Served(NamedTuple):
    id: str
    model: Model


async def served_model(model_id: IdOrAlias, request: Request) -> Served:
    """Find the model with this id or alias. A cached one costs no database call."""
    resources = resources_of(request)
    cached = resources.cached_model(model_id)
    return Served(*cached or await run_in_threadpool(models.resolve_and_load, resources, model_id))


def _is_cheap(options: Options) -> bool:
    return not (options.explain or options.members)


def _split_options(
    pairs: list[tuple[str, str]], features: Collection[str] = ()
) -> tuple[Options, list[tuple[str, str]]]:
    """Parse the pairs that start with `$` and are not features. Return the others with them."""
    given, others = [], []
    for pair in pairs:
        if "$" in pair[0] and pair[0].startswith("$") and pair[0] not in features:
            given.append(pair)
        else:
            others.append(pair)
    return options_from(*given), others
