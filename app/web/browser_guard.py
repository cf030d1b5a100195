"""Keep web pages from driving the service through a visitor's browser."""

import re

from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from app.errors import quoted
from app.resources import Resources
from app.web.headers import header
from app.web.problems import problem

_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_READS = ("GET", "HEAD", "OPTIONS")
_HOST = re.compile(r"(?:\[([0-9a-f:.]+)\]|([^:\[\]]+))(?::\d+)?")
_RESPONSE_HEADERS = [(b"x-content-type-options", b"nosniff"), (b"x-frame-options", b"DENY")]


class BrowserGuard:
    """A foreign Host is how DNS rebinding shows; a foreign Origin is a cross-site request."""

    def __init__(self, app: ASGIApp, resources: Resources) -> None:
        self._app, self._keys, settings = app, resources.keys, resources.settings
        self._has_names = bool(settings.allowed_hosts)
        self._hosts = {
            host.lower() for host in (*_LOOPBACK, settings.host, *settings.allowed_hosts)
        }

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *_RESPONSE_HEADERS]
            await send(message)

        app = self._refusal(scope) or self._app
        return await app(scope, receive, send_with_headers)

    def _refusal(self, scope: Scope) -> Response | None:
        host = (header(scope, b"host") or "").lower()
        parsed = _HOST.fullmatch(host)
        # A rebinding page has no key, so with keys any name will do unless some were listed.
        is_checked = self._has_names or not self._keys.is_locked
        if not parsed or (is_checked and (parsed[1] or parsed[2]) not in self._hosts):
            return problem(
                400,
                "foreign_host",
                f"The Host {quoted(host)} is not one of this service's names. If it should be, add "
                "it to STUMPWORK_ALLOWED_HOSTS.",
            )
        if scope["method"] in _READS:
            return None
        origin = (header(scope, b"origin") or f"http://{host}").lower()
        own_origin = origin in (f"http://{host}", f"https://{host}")
        if own_origin and (header(scope, b"sec-fetch-site") or "none") in ("none", "same-origin"):
            return None
        return problem(
            403,
            "cross_origin_write",
            "A page from another origin may not change anything here. Call the API from a "
            "program, or from /docs.",
        )
