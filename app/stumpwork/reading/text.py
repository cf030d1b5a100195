"""Detect a text file's encoding, and open it."""

import codecs
import io
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import filterfalse, islice
from pathlib import Path
from typing import TextIO

import chardet

from stumpwork.budget import stop_if_abandoned
from stumpwork.errors import Notice
from stumpwork.reading.grid import unreadable
from stumpwork.reading.signatures import SEND_A_TABLE

# Left to choose among every code page, detectors garble tables of names.
_ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]
_BLOCK_BYTES = 2**18


def detect_encoding(path: Path) -> str:
    """Detect the encoding from the file's first block and its first few that are not ASCII.

    chardet sees only the bytes that it is given. The start alone would miss a late accent, and the
    whole file would take twice its size in memory.
    """
    with path.open("rb") as file:
        # Each block runs to the end of a line, so that no character is cut in two.
        blocks = iter(lambda: file.read(_BLOCK_BYTES) + file.readline(_BLOCK_BYTES), b"")
        sample = b"".join([next(blocks, b""), *islice(filterfalse(bytes.isascii, blocks), 7)])
    found = chardet.detect(sample, include_encodings=_ENCODINGS, max_bytes=len(sample) or 1)
    return codecs.lookup(found["encoding"] or "utf-8").name.replace("ascii", "utf-8")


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
    """Open a file with its line ends unchanged. A decoding error names the line."""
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


@contextmanager
def as_utf8(path: Path, encoding: str) -> Iterator[Path]:
    """Yield the file, or a UTF-8 copy of it with the same lines."""
    if encoding.startswith("utf-8"):
        yield path
        return
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        copy = Path(folder, "utf-8")
        with open_text(path, encoding) as source, copy.open("wb") as target:
            while text := source.read(_BLOCK_BYTES):
                stop_if_abandoned()
                target.write(text.encode())
        yield copy


def _first_line_with(file: TextIO, mark: str) -> int:
    line = 1
    with suppress(UnicodeError):
        while block := file.read(io.DEFAULT_BUFFER_SIZE):
            before, found, _ = block.partition(mark)
            line += before.count("\n")
            if found:
                break
    return line
