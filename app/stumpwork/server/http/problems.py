"""Every error leaves as RFC 9457 problem+json, or in the dialect of the path that was called."""

import json
import logging
from collections.abc import Mapping, Sequence
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import Receive, Scope, Send

from stumpwork.errors import (
    BusyError,
    ConflictError,
    InvalidInputError,
    NotFoundError,
    StumpworkError,
    TooLargeError,
    UnavailableError,
    quoted,
)
from stumpwork.hints import explain_errors, summary
from stumpwork.server.http.protocol_errors import protocol_error
from stumpwork.server.logs import request_id
from stumpwork.server.storage.failures import FULL_DISK, is_disk_full, is_outage, outage_cause

MEDIA_TYPE = "application/problem+json"
_STATUS = {
    InvalidInputError: 422,
    NotFoundError: 404,
    ConflictError: 409,
    TooLargeError: 413,
    BusyError: 429,
    UnavailableError: 503,
}
_MOST_PLACES = 20

logger = logging.getLogger(__name__)


class Problem(BaseModel):
    type: str = Field(description="Always `about:blank`: `code` tells problems apart.")
    title: str = Field(description="The name of the HTTP status.")
    status: int = Field(description="The HTTP status.")
    code: str = Field(description="A fixed name for this kind of problem.")
    detail: str = Field(description="The cause, and what to do about it.")
    errors: list[dict[str, Any]] = Field(
        description="Where: each a `field`, or a `column` with its `row` (from 0) or `line`."
    )


PROBLEM_RESPONSES: dict[int | str, dict[str, Any]] = {
    statuses: {
        "description": meaning,
        "content": {MEDIA_TYPE: {"schema": Problem.model_json_schema()}},
    }
    for statuses, meaning in [
        ("4XX", "The request cannot be met. `detail` says why."),
        ("5XX", "The database or store is down (503), or the disk is full (507)."),
    ]
}


def problem(
    status: int,
    code: str,
    detail: str,
    places: Sequence[dict[str, Any]] = (),
    headers: Mapping[str, str] | None = None,
) -> Response:
    headers = {"Retry-After": "2"} if status in (429, 503) else headers
    title = HTTPStatus(status).phrase
    body = {"type": "about:blank", "title": title, "status": status, "code": code, "detail": detail}
    # json.dumps escapes what UTF-8 cannot carry, such as half a surrogate pair in a bad request.
    content = json.dumps(body | {"errors": list(places[:_MOST_PLACES])})
    return _ProblemResponse(content, status, headers, code, detail)


class _ProblemResponse(Response):
    """It learns its path as it is sent, so that middleware and handlers need not tell it."""

    def __init__(
        self, content: str, status: int, headers: Mapping[str, str] | None, code: str, detail: str
    ) -> None:
        super().__init__(content, status, headers, MEDIA_TYPE)
        self._given_headers, self._code, self._detail = headers, code, detail

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if worded := protocol_error(scope["path"], self.status_code, self._code, self._detail):
            answer = Response(worded.content, worded.status, self._given_headers, worded.media_type)
            return await answer(scope, receive, send)
        return await super().__call__(scope, receive, send)


def problem_for(error: Exception) -> Response:
    """Only our own messages are shown: any other could hold a path or a secret."""
    if isinstance(error, StumpworkError):
        return problem(_STATUS[type(error)], error.code, error.message, error.places)
    if is_disk_full(error):
        logger.error("The disk is full.")
        return problem(507, "disk_full", FULL_DISK)
    if is_outage(error):
        logger.error("The database failed: %s", outage_cause(error))
        return problem(503, "database_unavailable", "The database did not answer. Try again.")
    logger.error("A request hit a fault.", exc_info=error)
    detail = f"This is a fault in Stumpwork. Its log has details under request {request_id.get()}."
    return problem(500, "internal_error", detail)


def add_handlers(app: FastAPI) -> None:
    @app.exception_handler(StumpworkError)
    async def ours(_: Request, error: StumpworkError) -> Response:
        return problem_for(error)

    @app.exception_handler(RequestValidationError)
    async def invalid(request: Request, error: RequestValidationError) -> Response:
        errors = error.errors()[: 5 * _MOST_PLACES]
        # A body that FastAPI does not parse brings its schema in its errors.
        body = getattr(request.scope.get("route"), "body_field", None)
        schema = errors[0].get("schema") or (body and body.field_info.annotation)
        places = explain_errors([each | {"loc": each["loc"][1:]} for each in errors], schema)
        places = [each | {"field": each["field"] or errors[-1]["loc"][0]} for each in places]
        return problem(422, "invalid_request", summary(places), places)

    @app.exception_handler(HTTPException)
    async def routing(request: Request, error: HTTPException) -> Response:
        status, detail = HTTPStatus(error.status_code), str(error.detail)
        if status in (404, 405):
            detail = f"There is no {request.method} {quoted(request.url.path)}. See /docs."
        code = "too_large" if status == 413 else status.name.lower()
        return problem(status, code, detail, headers=error.headers)

    @app.exception_handler(ClientDisconnect)
    async def gone(*_: object) -> Response:
        return problem(400, "incomplete_request", "The request ended early. Send it again.")
