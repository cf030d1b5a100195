"""Content negotiation, and responses that are files."""

import json
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import IO, Any

from fastapi import HTTPException, Request, Response
from fastapi.responses import StreamingResponse

from stumpwork.errors import Notice, counted

BINARY: dict[str, Any] = {"schema": {"type": "string", "format": "binary"}}
_CHUNK_BYTES = 2**20
_MAX_WARNING_BYTES = 3_000  # proxies commonly allow 4 KB for all of an answer's headers


def negotiate[Choice](request: Request, media_types: Mapping[Choice, str]) -> Choice:
    """Choose by `Accept`. Ties go to a named type over a wildcard, and then to the first."""
    if (accept := ",".join(request.headers.getlist("accept"))) in ("", "*/*"):
        return next(iter(media_types))
    wanted = {}
    for entry in accept.lower().split(","):
        media_range, *parameters = (part.strip() for part in entry.split(";"))
        wanted[media_range] = min(map(_quality, parameters), default=1.0)

    def rank(choice: Choice) -> tuple[float, int]:
        ranges = media_types[choice], f"{media_types[choice].partition('/')[0]}/*", "*/*"
        return next(
            ((wanted[each], -at) for at, each in enumerate(ranges) if each in wanted), (0, 0)
        )

    if not rank(best := max(media_types, key=rank))[0] > 0:
        raise HTTPException(406, f"Set Accept to one of {', '.join(media_types.values())}.")
    return best


def attachment(filename: str) -> dict[str, str]:
    """Return the header that names a download. The name is not escaped: build it from ids."""
    return {"Content-Disposition": f'attachment; filename="{filename}"'}


@contextmanager
def response_file(folder: Path, may_be_small: bool = True) -> Iterator[IO[bytes]]:
    """Open a temporary file for `file_response`, so that a slow client holds no memory.

    It stays open after the block, unless that fails.
    """
    folder.mkdir(exist_ok=True)
    with ExitStack() as closing:
        file = closing.enter_context(SpooledTemporaryFile(_CHUNK_BYTES, dir=str(folder)))
        if not may_be_small:
            file.rollover()  # or one large write would be copied in memory first
        yield file
        closing.pop_all()


def file_response(
    file: IO[bytes], media_type: str, headers: Mapping[str, str] | None = None
) -> Response:
    """Respond with everything written to the file, and then close it."""
    if (size := file.tell()) < _CHUNK_BYTES:
        return Response(b"".join(chunks_of(file)), 200, headers, media_type)
    headers = {**(headers or {}), "Content-Length": str(size)}
    return StreamingResponse(chunks_of(file), 200, headers, media_type)


def chunks_of(file: IO[bytes]) -> Iterator[bytes]:
    """Read the file from its start, and then close it."""
    with file:
        file.seek(0)
        yield from iter(lambda: file.read(_CHUNK_BYTES), b"")


def model_headers(model_id: str, warnings: list[Notice]) -> dict[str, str]:
    """Return the model's id and warnings as headers, for formats with no place for them."""
    shown: list[dict[str, str]] = []
    for at, warning in enumerate(warnings):
        if len(json.dumps([*shown, dict(warning)])) > _MAX_WARNING_BYTES:
            message = f"Left out {counted(len(warnings) - at, 'warning')}. Ask for JSON to see all."
            shown.append({"code": "more_warnings", "message": message})
            break
        shown.append(dict(warning))
    return {"Stumpwork-Model-Id": model_id, "Stumpwork-Warnings": json.dumps(shown)}


def _quality(parameter: str) -> float:
    try:
        return float(parameter[2:]) if parameter.startswith("q=") else 1.0
    except ValueError:
        return 1.0
