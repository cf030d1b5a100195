"""The formats of predictions, and writing JSON with one batch in memory at a time."""

import math
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import IO, Any, Literal

import numpy as np
import polars as pl
from pydantic_core import to_json

from stumpwork.budget import stop_if_abandoned
from stumpwork.engine.arrays import Array
from stumpwork.errors import Notice
from stumpwork.server.predictions.results import Result
from stumpwork.server.predictions.tables import SpooledFrames

Format = Literal["json", "csv", "parquet"]
# An answer, and the columns that are kept beside it.
type KeptResult = tuple[Result, dict[str, pl.Series]]

MEDIA_TYPES: dict[Format, str] = {
    "json": "application/json",
    "csv": "text/csv",
    "parquet": "application/vnd.apache.parquet",
}
_SPOOL_BYTES = 2**20
_SHORT_ARRAY = 100
# Turning values into JSON holds up every other thread.
VALUES_AT_ONCE = 2**15


def as_json(value: object) -> bytes:
    return to_json(value, inf_nan_mode="null", fallback=_as_list)


def listed_if_short(values: Array) -> Any:
    """Convert a short array to a list, which `as_json` writes far sooner."""
    return values.tolist() if values.size <= _SHORT_ARRAY else values


def json_chunks(value: Any) -> Iterator[bytes]:
    """As `as_json`, in chunks. A spooled file is written as a list of the items in it."""
    stop_if_abandoned()
    if isinstance(value, dict) and value:
        for at, (key, each) in enumerate(value.items()):
            yield (b"," if at else b"{") + as_json(key) + b":"
            yield from json_chunks(each)
        yield b"}"
    elif isinstance(value, list | np.ndarray | SpooledTemporaryFile):
        yield b"["
        yield from _items(value)
        yield b"]"
    else:
        yield as_json(value)


def _items(values: Any) -> Iterator[bytes]:
    """Yield a list's JSON without its brackets."""
    if isinstance(values, SpooledTemporaryFile):
        values.seek(0)
        yield from iter(lambda: values.read(_SPOOL_BYTES), b"")
        return
    # A list's items may be of any size, so they go one by one.
    step = 0 if isinstance(values, list) else VALUES_AT_ONCE // math.prod(values.shape[1:])
    for start in range(0, len(values), step or 1):
        yield b"," if start else b""
        if step:
            stop_if_abandoned()
            yield as_json(values[start : start + step])[1:-1]
        else:
            yield from json_chunks(values[start])


def write_json(
    model_id: str,
    results: Iterable[KeptResult],
    warnings: list[Notice],
    folder: Path,
    file: IO[bytes],
) -> None:
    """Spool each field to a file, since results come by batch and JSON goes by field."""
    with ExitStack() as closing:

        def append(so_far: Any, value: Any) -> Any:
            if isinstance(value, dict):
                return {key: append((so_far or {}).get(key), each) for key, each in value.items()}
            if not isinstance(value, np.ndarray | pl.Series):
                return value
            spool = so_far or closing.enter_context(
                SpooledTemporaryFile(_SPOOL_BYTES, dir=str(folder))
            )
            spool.write(b"," if so_far else b"")
            write_chunks(_items(value), spool)
            return spool

        document: dict[str, Any] = {}
        kept_frames, names = SpooledFrames(folder), []
        for result, kept in results:
            document = append(document, result.document(model_id, warnings))
            if names := list(kept):
                kept_frames.add(kept.values())
        for frame in kept_frames.frames() if names else ():
            document["kept"] = append(document.get("kept"), dict(zip(names, frame, strict=True)))
        write_chunks(json_chunks(document), file)


def write_chunks(chunks: Iterable[bytes], file: IO[bytes]) -> None:
    """Write chunks one by one. A spooled file's `writelines` would buffer them all first."""
    for chunk in chunks:
        file.write(chunk)


def _as_list(cells: Any) -> Any:
    return cells.to_list() if isinstance(cells, pl.Series) else cells.tolist()
