"""Errors and warnings for the user, and helpers that word them. `problems` maps them to HTTP."""

import difflib
from collections.abc import Iterable, Sequence
from typing import Any

from pydantic import BaseModel, Field


class StumpworkError(Exception):
    """The message gives the cause and the remedy. `places` lists the fields or cells at fault."""

    def __init__(self, code: str, message: str, places: Sequence[dict[str, Any]] = ()) -> None:
        super().__init__(code, message, places)
        self.code = code
        self.message = message
        self.places = places

    def __str__(self) -> str:
        return self.message


class InvalidInputError(StumpworkError):
    """The request or its data must be changed."""


class NotFoundError(StumpworkError):
    """The path names something that does not exist."""


class ConflictError(StumpworkError):
    """The request does not fit the current state."""


class TooLargeError(StumpworkError):
    """The request or its result is over a limit."""


class BusyError(StumpworkError):
    """The service is at capacity, and the call can be tried again."""


class UnavailableError(StumpworkError):
    """Something that the service needs is down, and may come back."""


class Notice(BaseModel):
    """A warning: the call worked, and there is something to know about the result."""

    code: str = Field(description="A fixed name for this kind of warning.")
    message: str = Field(description="What happened, and what to do about it.")


def quoted(value: object) -> str:
    """Show a user's value in a message, escaped and of bounded length."""
    text = repr(value)
    return text if len(text) <= 80 else f"{text[:76]}...{text[-1]}"


def listing(values: Iterable[object], most: int = 8) -> str:
    """Join quoted values with commas, showing at most `most` of them."""
    values = list(values)
    shown = ", ".join(map(quoted, values[:most]))
    return shown if len(values) <= most else f"{shown} and {len(values) - most:,} more"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def closest(name: str, names: Iterable[str]) -> str | None:
    """Return the most similar of `names`, ignoring case, or None if none is close."""
    folded = {other.casefold()[:100]: other for other in names}
    matches = difflib.get_close_matches(name.casefold()[:100], folded, n=1)
    return folded[matches[0]] if matches else None
