"""Unpack a file, and hand it to its format's reader."""

import gzip
import tempfile
import zipfile
import zlib
from collections.abc import Collection, Generator, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from io import BufferedIOBase
from pathlib import Path
from typing import IO

import polars as pl

from stumpwork.reading.columnar import typed_grid
from stumpwork.reading.delimited import read_delimited
from stumpwork.reading.grid import Grid, name_columns, unreadable
from stumpwork.reading.json_records import read_json
from stumpwork.reading.options import Limits, ReadOptions
from stumpwork.reading.signatures import ZIP, binary_format, text_format
from stumpwork.reading.spreadsheet import read_workbook
from stumpwork.reading.statistical import read_statistical
from stumpwork.reading.table import Column
from stumpwork.reading.text import detect_encoding, encoding_warnings, open_text
lazy from stumpwork.reading.parquet import read_parquet

type Source = Path | list[pl.Series]  # a file, or named columns in memory

_BLOCK_BYTES = 2**22
_GZIP = b"\x1f\x8b"
_PLAIN_ZIP = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
_DAMAGE = (gzip.BadGzipFile, zipfile.BadZipFile, zlib.error, EOFError, ValueError, RuntimeError)
_OPENING_LENGTH = 2**15  # ARFF can start with pages of comments


def read_grids(
    source: Source,
    options: ReadOptions,
    limits: Limits,
    expected: Mapping[str, Column],
    as_text: Collection[str],
    in_chunks: bool,
) -> Generator[Grid]:
    """Yield a source's cells: one grid, or with `in_chunks` several for large Parquet or CSV.

    `expected` has the columns of a model or an earlier dataset. A grid's `place` works only until
    the next grid is taken.
    """
    if isinstance(source, list):
        yield typed_grid(source, 0, options, expected)
        return
    with _unpacked(source, limits) as (plain, compression):
        file_format, encoding = options.format or binary_format(plain), None
        if file_format in (None, "json", "delimited"):
            encoding = options.encoding or detect_encoding(plain)
            with open_text(plain, encoding) as file:
                file_format = file_format or text_format(file.read(_OPENING_LENGTH))

        grids: Iterable[Grid]
        if encoding and file_format == "json":
            grids = [read_json(plain, encoding, limits)]
        elif encoding:
            grids = read_delimited(plain, encoding, options, limits, expected, as_text, in_chunks)
        elif file_format == "parquet":
            grids = read_parquet(plain, options, limits, expected, in_chunks)
        elif file_format in ("spss", "stata", "sas"):
            grids = [read_statistical(plain, file_format, options, limits, expected)]
        else:
            grids = [read_workbook(plain, str(file_format), options, limits, expected)]

        found = {"format": file_format, "encoding": encoding, "compression": compression}
        for grid in grids:
            grid.reading = {key: value for key, value in found.items() if value} | grid.reading
            grid.warnings += encoding_warnings(encoding, options.encoding is not None)
            name_columns(grid)
            yield grid


@contextmanager
def _unpacked(path: Path, limits: Limits) -> Iterator[tuple[Path, str | None]]:
    """Yield a path and its compression, after unpacking a gzip file or a zip of one file."""
    with ExitStack() as stack:
        plain = path
        try:
            source, compression = _packed(path, stack)
            if source:
                folder = stack.enter_context(tempfile.TemporaryDirectory(dir=path.parent))
                plain = Path(folder) / "unpacked"
                with source, plain.open("wb") as target:
                    while block := source.read(_BLOCK_BYTES):
                        limits.check_unpacked(source.tell(), path.stat().st_size)
                        target.write(block)
        except _DAMAGE:
            raise unreadable(
                "The file is damaged or cut short, or has a password. Save it again."
            ) from None
        yield plain, compression


def _packed(path: Path, stack: ExitStack) -> tuple[IO[bytes] | BufferedIOBase | None, str | None]:
    with path.open("rb") as file:
        start = file.read(len(ZIP))
    if start.startswith(_GZIP):
        return gzip.open(path), "gzip"
    if start == ZIP:
        archive = stack.enter_context(zipfile.ZipFile(path))
        # macOS adds a folder of its own to the archives that it makes.
        members = [
            each
            for each in archive.infolist()
            if not each.filename.endswith("/") and not each.filename.startswith("__MACOSX/")
        ]
        # Only for these two does zipfile unpack a bounded amount at a time.
        if len(members) == 1 and members[0].compress_type in _PLAIN_ZIP:
            if members[0].header_offset < 0:  # which zipfile would report as a failing disk
                raise zipfile.BadZipFile
            return archive.open(members[0]), "zip"
    return None, None
