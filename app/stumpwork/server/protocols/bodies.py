"""Read a protocol request's body, which may be compressed, and write its response."""

import zlib
from collections.abc import Callable, Iterable
from typing import Any

from fastapi import Request, Response
from starlette.exceptions import HTTPException

from stumpwork.budget import charge
from stumpwork.errors import InvalidInputError, TooLargeError, quoted
from stumpwork.server.http.downloads import file_response, response_file
from stumpwork.server.http.headers import header
from stumpwork.server.http.lanes import in_lane
from stumpwork.server.http.uploads import received_body
from stumpwork.server.predictions.costs import SECONDS_PER_BYTE
from stumpwork.server.predictions.formats import VALUES_AT_ONCE, as_json, json_chunks, write_chunks
from stumpwork.server.settings import Settings

JSON_LENGTH = "Inference-Header-Content-Length"
_BYTES = "application/octet-stream"
_GZIP_OR_ZLIB = 32 + zlib.MAX_WBITS


def json_body(example: dict[str, Any]) -> dict[str, Any]:
    """Describe a JSON body for OpenAPI by an example. The protocol's documents give the schema."""
    content = {"application/json": {"schema": {"type": "object"}, "example": example}}
    return {"requestBody": {"required": True, "content": content}}


async def handle_body(
    request: Request, settings: Settings, handle: Callable[[bytes], Response], is_file: bool = False
) -> Response:
    encoding = header(request.scope, b"content-encoding", "identity").strip().lower()
    if encoding not in ("identity", "gzip", "deflate"):
        raise HTTPException(415, f"Content-Encoding {quoted(encoding)} is not gzip or deflate.")
    with await received_body(request, settings) as body:

        def work() -> Response:
            if encoding == "identity":
                return handle(body.read())
            content = _decompress(body.read(), settings.max_json_bytes)
            charge(len(content) * SECONDS_PER_BYTE)
            return handle(content)

        inline = body.is_tiny and encoding == "identity" and not is_file
        return await in_lane(request, work, body.size * SECONDS_PER_BYTE, inline)


def respond(
    document: dict[str, Any],
    n_values: int,
    settings: Settings,
    binary: Iterable[bytes] | None = None,
) -> Response:
    """Respond with a JSON document, which may hold arrays, followed by any binary tensors."""
    if n_values <= VALUES_AT_ONCE:
        text = as_json(document)
        if binary is None:
            return Response(text, media_type="application/json")
        return Response(b"".join([text, *binary]), 200, {JSON_LENGTH: str(len(text))}, _BYTES)
    with response_file(settings.upload_dir, may_be_small=False) as file:
        write_chunks(json_chunks(document), file)
        headers = {JSON_LENGTH: str(file.tell())}
        write_chunks(binary or (), file)
    if binary is None:
        return file_response(file, "application/json")
    return file_response(file, _BYTES, headers)


def _decompress(body: bytes, limit: int) -> bytes:
    stream = zlib.decompressobj(_GZIP_OR_ZLIB)
    try:
        content = stream.decompress(body, limit + 1)
    except zlib.error:
        content = b""
    if len(content) > limit:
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
    return content
