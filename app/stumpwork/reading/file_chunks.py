"""Split a large UTF-8 file between records, into chunk files that each repeat its header."""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

CHUNK_BYTES = 2**24


class FileChunk(NamedTuple):
    path: Path
    first_line: int  # of its rows, in the whole file; 0 for the first chunk
    is_last: bool


def file_chunks(path: Path, first_line: int) -> Iterator[FileChunk]:
    """Split the rows from `first_line` on. Each chunk's file is overwritten by the next."""
    size = path.stat().st_size
    if size <= CHUNK_BYTES:
        yield FileChunk(path, 0, True)
        return
    step = size // (size // CHUNK_BYTES + 1)  # so that the last is not tiny
    with path.open("rb") as file, tempfile.TemporaryDirectory(dir=path.parent) as folder:
        header = b"".join(file.readline(step) for _ in range(first_line - 1))
        chunk, n_lines = Path(folder, "chunk"), 0
        while True:
            block = bytearray(file.read(step))
            block += file.readline(step)
            is_quoted = count_byte(block, b'"') % 2
            while is_quoted and len(block) < 2 * step and (line := file.readline(step)):
                block += line
                is_quoted ^= line.count(b'"') % 2
            is_last = file.tell() == size
            # With no sure end of a record the chunk is left empty, and the bulk reader gives up.
            is_whole = is_last or (block.endswith(b"\n") and not is_quoted)
            chunk.write_bytes(header + block if is_whole else b"")
            yield FileChunk(chunk, n_lines and first_line + n_lines, is_last)
            if is_last or not is_whole:
                return
            n_lines += count_byte(block, b"\n")


def count_byte(block: bytes | bytearray, byte: bytes) -> int:
    """Count a byte's occurrences, several times faster than `bytes.count`."""
    return int(np.count_nonzero(np.frombuffer(block, np.uint8) == byte[0]))
