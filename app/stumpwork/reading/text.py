"""Bytes to lines of text."""

import codecs
import io
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TextIO

import chardet

from stumpwork.errors import Notice
from stumpwork.reading.grid import unreadable
from stumpwork.reading.signatures import SEND_A_TABLE

# Left to choose among every code page, detectors garble tables of names.
_ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]
_BLOCK_BYTES = 2**18
_EVIDENCE_BYTES = 2**21


def detect_encoding(path: Path) -> str:
    evidence = _evidence(path)
    found = chardet.detect(evidence, include_encodings=_ENCODINGS, max_bytes=len(evidence) or 1)
    return codecs.lookup(found["encoding"] or "utf-8").name.replace("ascii", "utf-8")


def _evidence(path: Path) -> bytes:
    """The file's start, and from all the rest the blocks that are not plain ASCII."""
    with path.open("rb") as file:
        evidence = bytearray()
        while len(evidence) < _EVIDENCE_BYTES and (block := file.read(_BLOCK_BYTES)):
            # To the end of the line, so that no character is cut in two.
            rest = file.readline(_BLOCK_BYTES)
            if not (evidence and block.isascii() and rest.isascii()):
                evidence += block + rest
    return bytes(evidence)


def encoding_warnings(encoding: str | None, was_given: bool) -> list[Notice]:
    if encoding != "cp1252" or was_given:
        return []
    message = (
        "The file is not UTF-8, and was read as Windows-1252. If its accents or letters look "
        "wrong, set encoding, for example to cp1250, cp1251 or shift_jis."
    )
    return [Notice(code="encoding_guessed", message=message)]


@contextmanager
def open_text(path: Path, encoding: str) -> Iterator[TextIO]:
    """Line ends are left as they are, so that those inside quotes are kept."""
    try:
        with path.open(
            encoding="utf-8-sig" if encoding == "utf-8" else encoding, newline=""
        ) as file:
            yield file
    except UnicodeError:
        with path.open(encoding=encoding, errors="replace") as file:
            line = _first_line_with(file, "\ufffd")
        raise unreadable(
            f"Line {line} is not {encoding} text. If the file is text, set encoding. "
            f"{SEND_A_TABLE}",
            line,
        ) from None


def _first_line_with(file: TextIO, mark: str) -> int:
    line = 1
    with suppress(UnicodeError):
        while block := file.read(io.DEFAULT_BUFFER_SIZE):
            before, found, _ = block.partition(mark)
            line += before.count("\n")
            if found:
                break
    return line
