"""Rewrite the URLs in responses so that they work behind a reverse proxy.

By default a proxy passes on neither its scheme, its name nor the sub-path that it took off. So
addresses are relative to the request's own, and the client works out the rest.
"""

import re
from collections.abc import Awaitable
from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from stumpwork.server.http.headers import header

_DOCS = ("/docs", "/openapi.json")
_PREFIX = re.compile(r"(/[\w.~%-]+)+", re.ASCII)


class ProxySafeAddresses:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("path") in _DOCS:
            scope["root_path"] = "."  # FastAPI starts their links with it

        def send_relocated(message: Message) -> Awaitable[None]:
            if "headers" in message and (location := header(message, b"location")):
                MutableHeaders(scope=message)["location"] = _relocated(location, scope)
            return send(message)

        await self._app(scope, receive, send_relocated)


def _relocated(location: str, scope: Scope) -> str:
    if location.startswith("/"):
        # What a call created. Programs append this to the host, so it has to start at the root.
        prefix = (header(scope, b"x-forwarded-prefix") or "").rstrip("/")
        return prefix + location if _PREFIX.fullmatch(prefix) else location
    # The router's redirect for a slash too many or too few, which it builds from Host.
    to_root: str = "." + "/.." * (scope["raw_path"].count(b"/") - 1)
    return to_root + urlsplit(location)._replace(scheme="", netloc="").geturl()
