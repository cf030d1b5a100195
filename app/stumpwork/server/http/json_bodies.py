"""Parse a long JSON body in chunks. Parsed in one call, it would hold the GIL for seconds."""

import re
from typing import Any

import numpy as np
from pydantic import BaseModel
from pydantic_core import from_json

from stumpwork.budget import stop_if_abandoned
from stumpwork.errors import InvalidInputError, TooLargeError
from stumpwork.server.http.options import validated
from stumpwork.server.settings import Settings

CHUNK_BYTES = 2**17
# A row of `[1],` takes over twenty times its bytes once it is parsed.
_BYTES_PER_CONTAINER = 32
_MAX_DEPTH = 16
_CLOSING = {b"[": b"]", b"{": b"}"}
_STRING = rb'"(?:[^"\\]++|\\.)*+"'
_SPACE = re.compile(rb"[ \t\r\n]*+")
_KEY = re.compile(rb"\s*+" + _STRING + rb"\s*+:")
_SCALAR = re.compile(_STRING + rb"|[^,\]}]*+")


def parse_body[Parsed: BaseModel](schema: type[Parsed], body: bytes, settings: Settings) -> Parsed:
    if len(body) <= 4 * CHUNK_BYTES:
        return validated(schema, body, "body")
    parser = ChunkedParser(body, settings.max_json_bytes // _BYTES_PER_CONTAINER)
    return validated(schema, parser.parse(), "body")


class ChunkedParser:
    """Splits lists and objects between items. pydantic's parser reads and checks each chunk."""

    def __init__(self, body: bytes, max_containers: int, chunk_bytes: int = CHUNK_BYTES) -> None:
        self._body, self._chunk_bytes = body, chunk_bytes
        self._max_containers, self._n_containers = max_containers, 0

    def parse(self) -> Any:
        value, end = self._value(0, 0)
        if end < len(self._body):
            raise _invalid("trailing characters", end)
        return value

    def _value(self, start: int, depth: int) -> tuple[Any, int]:
        """Parse the value at `start`. Return it and the position after any trailing spaces."""
        start = self._skip(_SPACE, start)
        if self._body[start : start + 1] in _CLOSING:
            value, end = self._container(start, depth + 1)
        else:
            end = self._skip(_SCALAR, start)
            value = _parsed(self._body[start:end], start)
        return value, self._skip(_SPACE, end)

    def _container(self, first: int, depth: int) -> tuple[Any, int]:
        if depth > _MAX_DEPTH:
            raise _invalid("nested too deeply", first)
        body, opening, start = self._body, self._body[first : first + 1], first + 1
        closing, found = _CLOSING[opening], _parsed(opening + _CLOSING[opening], first)
        add = found.extend if isinstance(found, list) else found.update
        while True:
            stop_if_abandoned()
            if (end := self._chunk_end(start)) is not None:
                items = _parsed(opening + body[start:end] + closing, start)
            elif isinstance(found, list):
                item, end = self._value(start, depth)
                items = [item]
            else:
                colon = self._skip(_KEY, start) - 1
                item, end = self._value(colon + 1, depth)
                items = {_parsed(body[start:colon], start): item}
            add(items)
            mark = body[end : end + 1]
            if mark == closing and (items or start == first + 1):
                return found, end + 1
            if mark != b"," or not items:
                raise _invalid("a misplaced comma or bracket", end)
            start = end + 1

    def _chunk_end(self, start: int) -> int | None:
        """Find the end of the last whole item in the chunk at `start`, or None if none fits."""
        chunk = self._body[start : start + self._chunk_bytes]
        marks = np.frombuffer(chunk.replace(b"\\\\", b"__").replace(b'\\"', b"__"), np.uint8)
        marks = marks * ~np.logical_xor.accumulate(marks == ord('"'))  # blanks out strings
        opens = (marks == ord("[")) | (marks == ord("{"))
        closes = (marks == ord("]")) | (marks == ord("}"))
        depth = np.cumsum(opens.view(np.int8) - closes.view(np.int8), dtype=np.int32)
        ends = np.flatnonzero(depth < 0)[:1]
        if not len(ends) and not len(ends := np.flatnonzero((marks == ord(",")) & (depth == 0))):
            return None
        self._n_containers += int(np.count_nonzero(opens[: ends[-1]]))
        if self._n_containers > self._max_containers:
            raise TooLargeError(
                "too_large",
                f"The JSON has over {self._max_containers:,} lists and objects. Send fewer rows, "
                "send them as CSV, or raise STUMPWORK_MAX_JSON_BYTES.",
            )
        return start + int(ends[-1])

    def _skip(self, pattern: re.Pattern[bytes], start: int) -> int:
        if (found := pattern.match(self._body, start)) is None:
            raise _invalid("expected a key", start)
        return found.end()


def _parsed(text: bytes, start: int) -> Any:
    try:
        return from_json(text)
    except ValueError as error:
        raise _invalid(str(error).partition(" at line")[0], start) from None


def _invalid(cause: str, start: int) -> InvalidInputError:
    message = f"not valid JSON ({cause}, at or soon after byte {start:,})"
    return InvalidInputError(
        "invalid_request", f"body: {message}.", [{"field": "body", "message": message}]
    )
