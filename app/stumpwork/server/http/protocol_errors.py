"""Errors as other servers' clients expect them, on the paths that speak their protocols."""

import json
import re
from typing import Any, NamedTuple

_INFERENCE = re.compile(r"/v2(/.*)?", re.DOTALL)
_MLFLOW = re.compile(r"/v1/models/[^/]+/(invocations|ping|health|version)")
# Both protocols call any request that the caller must change a 400.
_STATUS = {409: 400, 422: 400}
_MLFLOW_CODES = {
    401: "UNAUTHENTICATED",
    403: "PERMISSION_DENIED",
    404: "RESOURCE_DOES_NOT_EXIST",
    429: "REQUEST_LIMIT_EXCEEDED",
    500: "INTERNAL_ERROR",
    503: "TEMPORARILY_UNAVAILABLE",
    507: "INTERNAL_ERROR",
}
_SIGNATURE_MISMATCHES = ("missing_column", "wrong_shape", "invalid_option")


class ProtocolError(NamedTuple):
    content: str
    status: int
    media_type: str = "application/json"


def protocol_error(path: str, status: int, code: str, detail: str) -> ProtocolError | None:
    """Word an error for the protocol that owns this path. None for our own API."""
    status = _STATUS.get(status, status)
    if _INFERENCE.fullmatch(path):
        return ProtocolError(json.dumps({"error": detail}), status)
    if not _MLFLOW.fullmatch(path):
        return None
    if status == 415:
        return ProtocolError(detail, status, "text/plain")
    usual = "INVALID_PARAMETER_VALUE" if code in _SIGNATURE_MISMATCHES else "BAD_REQUEST"
    body = {"error_code": _MLFLOW_CODES.get(status, usual), "message": detail}
    return ProtocolError(json.dumps(body), status)


def error_responses(*fields: str) -> dict[int | str, dict[str, Any]]:
    """Describe, for OpenAPI, errors that are objects with these string fields."""
    properties = {field: {"type": "string"} for field in fields}
    schema = {"type": "object", "properties": properties, "required": list(fields)}
    content = {"application/json": {"schema": schema}, "text/plain": {}}
    return {
        statuses: {"description": "An error, in the protocol's own shape.", "content": content}
        for statuses in ("4XX", "5XX")
    }
