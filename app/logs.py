"""Logging, the same in every process. Nothing logged may hold a key or a user's cells."""

import json
import logging
import re
import sys
import time
import traceback
from contextvars import ContextVar
from typing import Any

request_id: ContextVar[str | None] = ContextVar("request_id", default=None)

_FRAME = re.compile(r'^  (File "[^"]+\.py", line \d+, in [\w<>]+)$', re.MULTILINE)


def configure_logging(log_format: str | None) -> None:
    """Text for a terminal and JSON for anything else, unless a format is given."""
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter(log_format == "text" if log_format else sys.stderr.isatty()))
    logging.basicConfig(handlers=[handler], force=True)
    logging.captureWarnings(True)
    for name in ("app", "uvicorn.error"):
        logging.getLogger(name).setLevel(logging.INFO)


def fields(**named: object) -> dict[str, Any]:
    """For a logger's `extra`."""
    return {"fields": named}


class _Formatter(logging.Formatter):
    def __init__(self, as_text: bool) -> None:
        super().__init__()
        self._as_text = as_text

    def format(self, record: logging.LogRecord) -> str:
        named = {"request_id": request_id.get(), **getattr(record, "fields", {})}
        named = {name: value for name, value in named.items() if value is not None}
        if record.exc_info and (error := record.exc_info[1]):
            # An exception's message can quote a row, so only its type and frames are kept.
            named["exception"] = type(error).__name__
            named["frames"] = _FRAME.findall("".join(traceback.format_exception(error)))
        seconds = time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(record.created))
        moment, message = f"{seconds}.{int(record.msecs):03}Z", record.getMessage()
        if not self._as_text:
            level = record.levelname.lower()
            return json.dumps({"time": moment, "level": level, "message": message, **named})
        frames = named.pop("frames", [])
        pairs = (f"{name}={value}" for name, value in named.items())
        return "\n  ".join([" ".join([moment, record.levelname, message, *pairs]), *frames])
