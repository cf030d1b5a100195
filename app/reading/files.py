"""Tell a file's format by its first bytes, and hand it to that format's reader."""

import gzip
import re
import tempfile
import zlib
from collections.abc import Collection, Generator, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from app.reading.delimited import read_delimited
from app.reading.grid import Grid, name_columns, unreadable
from app.reading.json_records import read_json
from app.reading.options import FileFormat, Limits, ReadOptions
from app.reading.parquet import read_parquet
from app.reading.spreadsheet import read_xlsx
from app.reading.text import detect_encoding, encoding_warnings, open_text

_BLOCK_BYTES = 2**22
_GZIP = b"\x1f\x8b"
_FORMATS: dict[bytes, FileFormat] = {b"PAR1": "parquet", b"PK\x03\x04": "xlsx"}
_UNSUPPORTED = {
    b"\xd0\xcf\x11\xe0": "an old or password-protected Excel file",
    b"%PDF-": "a PDF",
    b"\x89PNG": "an image",
    b"\xff\xd8\xff": "an image",
    b"SQLite format": "a database",
    b"ARROW1": "an Arrow file",
    b"BZh9": "compressed with bzip2",
    b"\xfd7zXZ": "compressed with xz",
    b"\x28\xb5\x2f\xfd": "compressed with zstd",
    _GZIP: "compressed twice",
}
# JSON under a comment or in a code fence is not valid, but should be refused as JSON.
_JSON_START = re.compile(r'\s*((//|#|```)[^\n]*\n\s*)?(\{\s*["}]|\[\s*[{\[\]])')
_MARKUP_START = re.compile(r"\s*<(!doctype|html|\?xml|table)", re.IGNORECASE)
_FORMATS_TAKEN = "Send delimited text, xlsx, Parquet or JSON, gzipped or not."


def read_grids(
    path: Path,
    options: ReadOptions,
    limits: Limits,
    expected: Collection[str],
    as_text: Collection[str],
    in_parts: bool,
) -> Generator[Grid]:
    """One grid, or with `in_parts` several of a large Parquet or delimited file.

    A grid can name lines until the next is asked for.
    """
    with _unpacked(path, limits) as plain:
        for grid in _read(plain, options, limits, expected, as_text, in_parts):
            if plain != path:
                grid.reading["compression"] = "gzip"
            name_columns(grid)
            yield grid


def _start_of(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(16)


@contextmanager
def _unpacked(path: Path, limits: Limits) -> Iterator[Path]:
    if not _start_of(path).startswith(_GZIP):
        yield path
        return
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        plain = Path(folder) / "unpacked"
        try:
            with gzip.open(path) as source, plain.open("wb") as target:
                while block := source.read(_BLOCK_BYTES):
                    limits.check_unpacked(source.tell(), path.stat().st_size)
                    target.write(block)
        except (gzip.BadGzipFile, EOFError, zlib.error):
            raise unreadable("The gzip file is damaged or cut short. Compress it again.") from None
        yield plain


def _read(
    path: Path,
    options: ReadOptions,
    limits: Limits,
    expected: Collection[str],
    as_text: Collection[str],
    in_parts: bool,
) -> Iterator[Grid]:
    start = _start_of(path)
    for signature, description in _UNSUPPORTED.items():
        if start.startswith(signature) and options.format is None:
            raise unreadable(f"The file is {description}. {_FORMATS_TAKEN}")
    file_format = options.format or _FORMATS.get(start[:4])
    grids: Iterable[Grid]
    if file_format in ("parquet", "xlsx"):
        grids = (
            [read_xlsx(path, options, limits, expected)]
            if file_format == "xlsx"
            else read_parquet(path, options, limits, in_parts)
        )
        for grid in grids:
            grid.reading = {"format": file_format} | grid.reading
            yield grid
        return

    encoding = options.encoding or detect_encoding(path)
    with open_text(path, encoding) as file:
        opening = file.read(1_000)
    if file_format is None and _MARKUP_START.match(opening):
        raise unreadable(f"The file is a web page or XML. {_FORMATS_TAKEN}")
    file_format = file_format or ("json" if _JSON_START.match(opening) else "delimited")
    if file_format == "json":
        grids = [read_json(path, encoding, limits)]
    else:
        grids = read_delimited(path, encoding, options, limits, expected, as_text, in_parts)
    for grid in grids:
        grid.reading = {"format": file_format, "encoding": encoding} | grid.reading
        grid.warnings += encoding_warnings(encoding, options.encoding is not None)
        yield grid
