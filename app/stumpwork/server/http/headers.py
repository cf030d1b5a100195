"""Read request headers."""

from starlette.datastructures import Headers
from starlette.types import Scope


def header(scope: Scope, name: bytes) -> str | None:
    """Read a header straight from the scope, which is faster than Starlette's `Headers`."""
    for each, value in scope["headers"]:
        if each == name:
            text: str = value.decode("latin-1")
            return text
    return None


def is_json(headers: Headers) -> bool:
    return headers.get("content-type", "").lower().partition(";")[0].strip() == "application/json"
