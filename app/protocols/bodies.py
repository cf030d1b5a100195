"""Read a request's body, which may be compressed, and work on it where that costs least."""

import zlib
from collections.abc import Callable
from typing import Any

from fastapi import Request, Response
from fastapi.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException

from app.errors import InvalidInputError, TooLargeError, quoted
from app.settings import Settings

_GZIP_OR_ZLIB = 32 + zlib.MAX_WBITS
# A row or two. Handing so little to a thread would cost more than the work.
_INLINE_BYTES = 4_096


def json_body(example: dict[str, Any]) -> dict[str, Any]:
    """For OpenAPI. The protocol's own documents give the schema."""
    content = {"application/json": {"schema": {"type": "object"}, "example": example}}
    return {"requestBody": {"required": True, "content": content}}


async def read_body(request: Request, settings: Settings) -> bytes:
    encoding = request.headers.get("content-encoding", "identity").strip().lower()
    if encoding not in ("identity", "gzip", "deflate"):
        raise HTTPException(415, f"Content-Encoding {quoted(encoding)} is not gzip or deflate.")
    body = await request.body()
    if encoding == "identity":
        return body
    return await run_in_threadpool(_unpacked, body, settings.max_json_bytes)


async def answer_to(body: bytes, answer: Callable[[], Response]) -> Response:
    return answer() if len(body) <= _INLINE_BYTES else await run_in_threadpool(answer)


def _unpacked(body: bytes, limit: int) -> bytes:
    stream = zlib.decompressobj(_GZIP_OR_ZLIB)
    try:
        plain = stream.decompress(body, limit + 1)
    except zlib.error:
        plain = b""
    if len(plain) > limit:
        raise TooLargeError(
            "too_large",
            f"The request unpacks to over the limit of {limit:,} bytes. Send less, or raise "
            "STUMPWORK_MAX_JSON_BYTES.",
        )
    if not stream.eof or stream.unused_data:
        raise InvalidInputError(
            "invalid_request",
            "The body is not one whole gzip or deflate stream. Compress it again, or leave out "
            "Content-Encoding.",
        )
    return plain
