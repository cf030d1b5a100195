"""Check a request's API key and scope before its body is read. Unlisted paths need a key."""

import re
from typing import Any

from fastapi.concurrency import run_in_threadpool
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from stumpwork.server.http.headers import header
from stumpwork.server.http.problems import problem
from stumpwork.server.resources import Resources

_PUBLIC = re.compile(
    r"/|/health|/ready|/v2/health/(live|ready)|/docs|/openapi\.json|/static-offline-docs/[\w.-]+"
    r"|/dashboard(/\w[\w.-]*)+"
)
_PREDICTION = re.compile(
    r"/v1/models/[^/]+/(predict|invocations|ping|health|version)|/v2(/|/models/.+)?"
)
_CHALLENGE = {"WWW-Authenticate": "Bearer"}


def scope_needed(method: str, path: str) -> str | None:
    if _PREDICTION.fullmatch(path):
        return "predict"
    if method not in ("GET", "HEAD"):
        return "write"
    return None if _PUBLIC.fullmatch(path) else "read"


class KeyAuthentication:
    def __init__(self, app: ASGIApp, resources: Resources) -> None:
        self._app, self._resources = app, resources

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        is_checked = scope["type"] == "http" and self._resources.keys.requires_key
        refusal = await self._refusal(scope) if is_checked else None
        await (refusal or self._app)(scope, receive, send)

    async def _refusal(self, scope: Scope) -> Response | None:
        if (needed := scope_needed(scope["method"], scope["path"])) is None:
            return None
        scheme, _, secret = (header(scope, b"authorization") or "").partition(" ")
        if scheme.lower() != "bearer" or not (secret := secret.strip()):
            detail = "This service needs an API key. Send the header Authorization: Bearer KEY."
            return problem(401, "key_missing", detail, headers=_CHALLENGE)
        keys = self._resources.keys
        if (caller := keys.caller(secret)) is None:
            await run_in_threadpool(self._resources.refresh)  # it may be a moment old
            caller = keys.caller(secret)
        if caller is None:
            detail = "The API key is unknown or revoked. Make one with `stumpwork keys create`."
            return problem(401, "key_invalid", detail, headers=_CHALLENGE)
        scope["key_id"] = caller.key_id
        if needed not in caller.scopes:
            detail = f"This call needs a key with the scope '{needed}', which this key lacks."
            return problem(403, "scope_missing", detail)
        return None


def document_access(document: dict[str, Any]) -> None:
    """Add the keys to an OpenAPI document, which gives /docs its Authorize button."""
    scheme = {"type": "http", "scheme": "bearer", "description": "Needed once any key exists."}
    document["components"]["securitySchemes"] = {"key": scheme}
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            if needed := scope_needed(method.upper(), path):
                operation["security"] = [{"key": [needed]}]
