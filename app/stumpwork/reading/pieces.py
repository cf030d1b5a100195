"""Cut a large UTF-8 file into smaller ones at the ends of records, each under the same top."""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

PIECE_BYTES = 2**24


class Piece(NamedTuple):
    path: Path
    first_line: int  # of its rows, in the whole file. 0 for the piece with the first rows.
    is_last: bool


def pieces(path: Path, first_line: int) -> Iterator[Piece]:
    """The rows start at first_line. A piece's file lasts until the next is asked for."""
    size = path.stat().st_size
    if size <= PIECE_BYTES:
        yield Piece(path, 0, True)
        return
    step = size // (size // PIECE_BYTES + 1)  # so that the last is not a scrap
    with path.open("rb") as file, tempfile.TemporaryDirectory(dir=path.parent) as folder:
        top = b"".join(file.readline(step) for _ in range(first_line - 1))
        piece, n_lines = Path(folder, "piece"), 0
        while True:
            block = bytearray(file.read(step))
            block += file.readline(step)
            is_quoted = count_byte(block, b'"') % 2
            while is_quoted and len(block) < 2 * step and (line := file.readline(step)):
                block += line
                is_quoted ^= line.count(b'"') % 2
            is_last = file.tell() == size
            # With no sure end of a record the piece is left empty, and the bulk reader gives up.
            is_whole = is_last or (block.endswith(b"\n") and not is_quoted)
            piece.write_bytes(top + block if is_whole else b"")
            yield Piece(piece, n_lines and first_line + n_lines, is_last)
            if is_last or not is_whole:
                return
            n_lines += count_byte(block, b"\n")


def count_byte(block: bytes | bytearray, byte: bytes) -> int:
    """Several times faster than block.count."""
    return int(np.count_nonzero(np.frombuffer(block, np.uint8) == byte[0]))
