"""Logging, the same in every process. Nothing logged may hold a key or a user's cells."""

import logging
import re
import sys
import time
import traceback
from contextlib import suppress
from contextvars import ContextVar
from functools import lru_cache
from typing import Any

from pydantic_core import to_json

request_id: ContextVar[str | None] = ContextVar("request_id", default=None)

_FRAME = re.compile(r'^  (File "[^"]+\.py", line \d+, in [\w<>]+)$', re.MULTILINE)


def configure_logging(log_format: str | None) -> None:
    """Log in the given format, or else as text to a terminal and as JSON otherwise."""
    _formatter.as_text = log_format == "text" if log_format else sys.stderr.isatty()
    _handler.setFormatter(_formatter)
    logging.basicConfig(handlers=[_handler], force=True)
    logging.captureWarnings(True)
    for name in ("stumpwork", "uvicorn.error"):
        logging.getLogger(name).setLevel(logging.INFO)


def fields(**named: object) -> dict[str, Any]:
    """Wrap structured fields for a logger's `extra` argument."""
    return {"fields": named}


def log_info_fast(message: str, **named: object) -> None:
    """Write what logger.info would, without its overhead. Every request calls this."""
    with suppress(OSError):  # a full disk must not fail the request
        _handler.stream.write(f"{_formatter.line(time.time(), 'INFO', message, named)}\n")


class _Formatter(logging.Formatter):
    as_text = False

    def format(self, record: logging.LogRecord) -> str:
        named = dict(getattr(record, "fields", {}))
        if record.exc_info and (error := record.exc_info[1]):
            # An exception's message can quote a row, so only its type and frames are kept.
            named["exception"] = type(error).__name__
            named["frames"] = _FRAME.findall("".join(traceback.format_exception(error)))
        return self.line(record.created, record.levelname, record.getMessage(), named)

    def line(self, created: float, level: str, message: str, named: dict[str, Any]) -> str:
        moment = f"{_second(int(created))}.{int(created % 1 * 1_000):03}Z"
        named = {"request_id": request_id.get(), **named}
        named = {name: value for name, value in named.items() if value is not None}
        if not self.as_text:
            return to_json(
                {"time": moment, "level": level.lower(), "message": message, **named},
                ensure_ascii=True,
            ).decode()
        frames = named.pop("frames", [])
        pairs = (f"{name}={value}" for name, value in named.items())
        return "\n  ".join([" ".join([moment, level, message, *pairs]), *frames])


@lru_cache(maxsize=1)
def _second(since_1970: int) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(since_1970))


_handler, _formatter = logging.StreamHandler(), _Formatter()
