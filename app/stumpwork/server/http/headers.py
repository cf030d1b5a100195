"""Read request headers."""

from starlette.types import Scope


def header[Default = None](scope: Scope, name: bytes, default: Default = None) -> str | Default:  # type: ignore[assignment]
    """Read a header straight from the scope, which is faster than Starlette's `Headers`."""
    for each, value in scope["headers"]:
        if each == name:
            text: str = value.decode("latin-1")
            return text
    return default


def is_json(scope: Scope) -> bool:
    media_type = header(scope, b"content-type", "").partition(";")[0]
    return media_type.strip().lower() == "application/json"
