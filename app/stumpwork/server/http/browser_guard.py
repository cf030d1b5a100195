"""Keep web pages from driving the service through a visitor's browser."""

import ipaddress
import re
from collections.abc import Awaitable
from functools import lru_cache

from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from stumpwork.errors import quoted
from stumpwork.server.http.headers import header
from stumpwork.server.http.problems import problem
from stumpwork.server.http.request_logging import PROBES
from stumpwork.server.resources import Resources

_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_READS = ("GET", "HEAD", "OPTIONS")
_HOST = re.compile(r"(?:\[([0-9a-f:.]+)\]|([^:\[\]]+))(?::\d+)?")
_RESPONSE_HEADERS = [(b"x-content-type-options", b"nosniff"), (b"x-frame-options", b"DENY")]


class BrowserGuard:
    """Refuse a foreign Host (DNS rebinding), and a write from a foreign Origin (CSRF)."""

    def __init__(self, app: ASGIApp, resources: Resources) -> None:
        self._app, self._keys, settings = app, resources.keys, resources.settings
        self._listed = {host.lower() for host in settings.allowed_hosts}
        hosts = (*_LOOPBACK, settings.host.lower(), *self._listed)
        self._names = {_name_in(host) or host for host in hosts}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)

        def send_with_headers(message: Message) -> Awaitable[None]:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *_RESPONSE_HEADERS]
            return send(message)

        app = self._refusal(scope) or self._app
        return await app(scope, receive, send_with_headers)

    def _refusal(self, scope: Scope) -> Response | None:
        host = (header(scope, b"host") or "").lower()
        if not self._is_own_host(host, scope["path"]):
            return problem(
                400,
                "foreign_host",
                f"The Host {quoted(host)} is not one of this service's names. If it should be, add "
                "it to STUMPWORK_ALLOWED_HOSTS.",
            )
        if scope["method"] in _READS or self._is_own_origin(scope, host):
            return None
        return problem(
            403,
            "cross_origin_write",
            "A page from another origin may not change anything here. Call the API from a "
            "program, or from /docs. If this is the service's own page behind a proxy, use HTTPS, "
            "or add the name and port in the address bar to STUMPWORK_ALLOWED_HOSTS.",
        )

    def _is_own_host(self, host: str, path: str) -> bool:
        if (name := _name_in(host)) is None:
            return not host and path in PROBES  # HAProxy's checks send none
        if name in self._names:
            return True
        # A rebinding page has no key, so with keys any name will do unless some were listed.
        if self._keys.requires_key and not self._listed:
            return True
        # Probes, Prometheus and proxies call by address, and rebinding needs a name.
        return (self._keys.requires_key or path in PROBES) and _is_address(name)

    def _is_own_origin(self, scope: Scope, host: str) -> bool:
        # The browser's own verdict holds whatever a proxy does to Host. It comes only over HTTPS
        # or from loopback, neither of which a rebinding page can use.
        site = header(scope, b"sec-fetch-site")
        if site not in (None, "none"):
            return site == "same-origin"
        if (origin := header(scope, b"origin")) is None:
            return True
        scheme, _, page = origin.lower().partition("://")
        is_other_port = host.startswith(f"{page}:")
        is_own = page == host or (page in self._listed and not is_other_port)
        return is_own and scheme in ("http", "https")


@lru_cache(16)
def _name_in(host: str) -> str | None:
    """Return the host's name without its port or brackets."""
    parsed = _HOST.fullmatch(host)
    return parsed[1] or parsed[2] if parsed else None


def _is_address(name: str) -> bool:
    try:
        ipaddress.ip_address(name)
    except ValueError:
        return False
    return True
