"""Stream uploads and long bodies to disk, so that waiting requests hold no memory."""

import asyncio
import hashlib
import shutil
import tempfile
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import ExitStack, asynccontextmanager, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO, Self

from fastapi import Request
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel
from python_multipart import MultipartParser
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import parse_options_header
from starlette.requests import ClientDisconnect

from stumpwork.errors import InvalidInputError, TooLargeError
from stumpwork.reading.signatures import OLE, ZIP
from stumpwork.server.http.lanes import write_turn
from stumpwork.server.http.options import parse_options
from stumpwork.server.http.parameters import resources_of
from stumpwork.server.settings import Settings

_BINARY = {"type": "string", "format": "binary", "description": "The file."}
FILE_CONTENT: dict[str, Any] = {
    "multipart/form-data": {
        "schema": {"type": "object", "properties": {"file": _BINARY}, "required": ["file"]}
    },
    "text/csv": {"schema": {"type": "string"}, "example": "x,y\n1,no\n2,no\n3,yes\n"},
}
_BYTES_PER_WRITE = 2**22
_MAX_FIELD_BYTES = 2**20
_TINY_BYTES, _MAX_HELD_BYTES = 4_096, 2**19
# To read a file. A workbook is a zip or an OLE file, and is read a cell at a time.
_SECONDS_PER_BYTE, _SECONDS_PER_WORKBOOK_BYTE = 6e-8, 6e-7


@dataclass
class Upload:
    path: Path
    filename: str | None = None
    fields: list[tuple[str, str]] = field(default_factory=list)

    def digest(self) -> str:
        with self.path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()

    def seconds_to_read(self) -> float:
        with self.path.open("rb") as file:
            is_workbook = file.read(4) in (ZIP, OLE)
        per_byte = _SECONDS_PER_WORKBOOK_BYTE if is_workbook else _SECONDS_PER_BYTE
        return self.path.stat().st_size * per_byte


@dataclass
class Body:
    start: bytes  # all of it, if it has no path
    size: int
    path: Path | None = None
    cleanup: ExitStack | None = None  # removes the file

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self.cleanup:
            self.cleanup.close()

    @property
    def is_tiny(self) -> bool:
        """Whether the body is small enough to handle on the event loop: a row or two."""
        return self.size <= _TINY_BYTES

    def read(self) -> bytes:
        return self.path.read_bytes() if self.path else self.start


async def create_from_upload[Options: BaseModel, Created](
    request: Request, schema: type[Options], create: Callable[[Upload, Options], Created]
) -> Created:
    """Store a request's file, parse its options, and run `create` in the lane for its size."""
    async with (
        stored_file(request, resources_of(request).settings.upload_dir) as upload,
        write_turn(request, upload.seconds_to_read()),
    ):
        options = parse_options(schema, [*request.query_params.multi_items(), *upload.fields])
        return await run_in_threadpool(create, upload, options)


@asynccontextmanager
async def stored_file(request: Request, folder: Path) -> AsyncIterator[Upload]:
    """Save the multipart field `file`, or else the whole body, until the block ends."""
    with _temporary_path(folder) as path:
        upload = Upload(path)
        media_type, parameters = parse_options_header(request.headers.get("content-type"))
        with path.open("wb") as file:
            if media_type.lower() == b"multipart/form-data":
                form = _Form(parameters.get(b"boundary", b""), file, upload)
                await _stream(request.stream(), form.write)
                form.finish()
            else:
                await _stream(request.stream(), file.write)
        yield upload


async def received_body(request: Request, settings: Settings) -> Body:
    """Receive a body, to use in a `with` block. A long one is kept on disk until the block ends."""
    start, has_more = bytearray(), True
    # `request.stream()` would add a twentieth to the time of a one-row prediction.
    while has_more and len(start) <= _MAX_HELD_BYTES:
        if (message := await request.receive())["type"] == "http.disconnect":
            raise ClientDisconnect
        start += message.get("body", b"")
        has_more = message.get("more_body", False)
    if len(start) <= _MAX_HELD_BYTES:
        return Body(bytes(start), len(start))
    with ExitStack() as cleanup:
        path = cleanup.enter_context(_temporary_path(settings.upload_dir))
        with path.open("wb") as file:
            await run_in_threadpool(file.write, start)
            if has_more:
                await _stream(request.stream(), file.write)
        return Body(bytes(start), path.stat().st_size, path, cleanup.pop_all())


@contextmanager
def as_file(content: bytes, folder: Path) -> Iterator[Path]:
    """Write content to a file in its own temporary folder, where the reader can work."""
    folder.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder) as own:
        (path := Path(own, "upload")).write_bytes(content)
        yield path


@contextmanager
def _temporary_path(folder: Path) -> Iterator[Path]:
    folder.mkdir(exist_ok=True)
    path = Path(tempfile.mkdtemp(dir=folder)) / "upload"
    try:
        yield path
    finally:
        # Not waited for: freeing a large file takes a good part of the time that reading it did.
        asyncio.get_running_loop().run_in_executor(None, shutil.rmtree, path.parent, True)


async def _stream(stream: AsyncIterator[bytes], write: Callable[[bytes], object]) -> None:
    """Write the stream on a thread, so that a slow disk holds up no other request."""
    chunks: list[bytes] = []
    size = 0

    def flush() -> None:
        for chunk in chunks:
            write(chunk)
        chunks.clear()

    async for chunk in stream:
        chunks.append(chunk)
        size += len(chunk)
        if size >= _BYTES_PER_WRITE:
            await run_in_threadpool(flush)
            size = 0
    await run_in_threadpool(flush)


class _Form:
    """Streams a multipart form into our file. Starlette's parser would use an unnamed one."""

    def __init__(self, boundary: bytes, file: BinaryIO, upload: Upload) -> None:
        self._file, self._upload = file, upload
        self._headers, self._value = bytearray(), bytearray()
        self._name = ""
        self._n_files = self._field_bytes = 0
        self._ended = False
        self._parser = MultipartParser(
            boundary[:70],
            {
                "on_header_begin": self._headers.clear,
                "on_header_value": lambda data, start, end: self._headers.extend(data[start:end]),
                "on_header_end": self._read_header,
                "on_part_data": self._read_data,
                "on_part_end": self._end_part,
                "on_end": self._end,
            },
        )

    def write(self, chunk: bytes) -> None:
        try:
            self._parser.write(chunk)
        except FormParserError:
            raise _bad_form() from None

    def finish(self) -> None:
        if not self._ended or self._n_files != 1:
            raise _bad_form()

    def _read_header(self) -> None:
        kind, parameters = parse_options_header(bytes(self._headers))
        if kind == b"form-data":
            self._name = parameters.get(b"name", b"").decode(errors="replace")
            if b"filename" in parameters:
                if self._name != "file":
                    raise _bad_form()
                self._upload.filename = parameters[b"filename"].decode(errors="replace")

    def _read_data(self, data: bytes, start: int, end: int) -> None:
        if self._name == "file":
            self._file.write(memoryview(data)[start:end])
        else:
            self._value += data[start:end]
            self._count_field_bytes(end - start)

    def _end_part(self) -> None:
        if self._name == "file":
            self._n_files += 1
        else:
            self._upload.fields.append((self._name, self._value.decode(errors="replace")))
            self._count_field_bytes(len(self._name) + 100)
        self._name = ""
        self._value.clear()

    def _count_field_bytes(self, count: int) -> None:
        self._field_bytes += count
        if self._field_bytes > _MAX_FIELD_BYTES:
            raise TooLargeError(
                "too_large", "The form's options are over 1 MiB. The table goes in 'file'."
            )

    def _end(self) -> None:
        self._ended = True


def _bad_form() -> InvalidInputError:
    return InvalidInputError(
        "no_file", "Send a whole form with one file, in the field 'file': curl -F file=@table.csv"
    )
