"""Read a request header in middleware, which runs too often to build Starlette's objects."""

from starlette.types import Scope


def header(scope: Scope, name: bytes) -> str | None:
    for each, value in scope["headers"]:
        if each == name:
            text: str = value.decode("latin-1")
            return text
    return None
