"""Give each request an id, log it, and record its duration in the metrics."""

import random
import re
import time
from collections.abc import Awaitable
from functools import cache
from http import HTTPMethod

from prometheus_client import Histogram
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from stumpwork.server.http.headers import header
from stumpwork.server.http.problems import problem_for
from stumpwork.server.logs import log_info_fast, request_id

PROBES = ("/health", "/ready", "/metrics", "/v2/health/live", "/v2/health/ready")
_ID = re.compile(r"[\w.:-]{1,128}", re.ASCII)
_METHODS = frozenset(HTTPMethod)
_SECONDS = Histogram(
    "stumpwork_request_seconds",
    "Time to answer a request.",
    ["method", "route", "status"],
    buckets=(0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10, 60),
)
_seconds_of = cache(_SECONDS.labels)


class RequestLogging:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        given = header(scope, b"x-request-id")
        identity = given if given and _ID.fullmatch(given) else f"{random.getrandbits(64):016x}"
        request_id.set(identity)
        started, status = time.perf_counter(), 0

        def send_with_id(message: Message) -> Awaitable[None]:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [*message["headers"], (b"x-request-id", identity.encode())]
            return send(message)

        try:
            await self._app(scope, receive, send_with_id)
        except Exception as error:
            response = problem_for(error)
            if not status:
                await response(scope, receive, send_with_id)
        finally:
            _record(scope, status, time.perf_counter() - started)


def _record(scope: Scope, status: int, seconds: float) -> None:
    # The route's pattern stands for the URL, whose query can be a row of data.
    route = getattr(scope.get("route"), "path", "none")
    method = scope["method"] if scope["method"] in _METHODS else "other"
    _seconds_of(method, route, status).observe(seconds)
    if route not in PROBES or status != 200:
        ids = scope.get("path_params", {}) if 0 < status < 400 else {}
        log_info_fast(
            "Request answered.",
            method=method,
            route=route,
            status=status,
            ms=round(100_000 * seconds) / 100,
            key_id=scope.get("key_id"),
            **ids,
        )
