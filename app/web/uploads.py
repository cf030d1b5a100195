"""Receive a file, sent as the multipart field `file` or as the whole body."""

from typing import Any, NamedTuple

from fastapi import Request
from starlette.datastructures import UploadFile

from app.errors import InvalidInputError

_BINARY = {"type": "string", "format": "binary", "description": "The table."}
FILE_CONTENT: dict[str, Any] = {
    "multipart/form-data": {
        "schema": {"type": "object", "properties": {"file": _BINARY}, "required": ["file"]}
    },
    "text/csv": {"schema": {"type": "string"}, "example": "x,y\n1,no\n2,no\n3,yes\n"},
}


class Upload(NamedTuple):
    content: bytes
    filename: str | None


async def receive_file(request: Request) -> Upload:
    if not request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
        return Upload(await request.body(), None)
    async with request.form(max_files=1) as form:
        file = form.get("file")
        if not isinstance(file, UploadFile):
            raise InvalidInputError(
                "no_file",
                "Send the table as a file in the form field 'file': curl -F file=@table.csv",
            )
        return Upload(await file.read(), file.filename)
