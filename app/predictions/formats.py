"""Write answers as JSON, CSV or Parquet, holding one batch in memory at a time."""

import shutil
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from itertools import chain
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import IO, Any, Literal, TypeAlias, TypeVar

import numpy as np
import polars as pl
from pydantic_core import to_json

from app.errors import InvalidInputError, Notice, listing
from app.predictions.answers import Answer
from app.storage.parquet import system_errors, write_plainly

Frame = TypeVar("Frame", pl.DataFrame, pl.LazyFrame)
Format: TypeAlias = Literal["json", "csv", "parquet"]
# An answer, and the columns that are kept beside it.
Answered: TypeAlias = tuple[Answer, dict[str, pl.Series]]

MEDIA_TYPES: dict[Format, str] = {
    "json": "application/json",
    "csv": "text/csv",
    "parquet": "application/vnd.apache.parquet",
}
SPOOL_BYTES = 2**20
# What a spreadsheet would run as a formula, in ASCII or at full width.
_FORMULA = r"^([\t\r]|\s*[=+\-@\uFF1D\uFF0B\uFF0D\uFF20])"
_NEGATIVE = r"^-[0-9]+([.,][0-9]+)?$"


class Parts:
    """Frames with the same columns, which go to disk as they mount up."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._written: list[pl.LazyFrame] = []
        self._held: list[pl.DataFrame] = []
        self.names: list[str] = []

    def add(self, columns: dict[str, pl.Series]) -> None:
        if sum(frame.estimated_size() for frame in self._held) > SPOOL_BYTES:
            path = self._folder / f"part-{len(self._written)}"
            with path.open("wb") as file:
                write_plainly(_joined(self._held), file)
            self._written.append(pl.scan_parquet(path, glob=False, hive_partitioning=False))
            self._held = []
        self.names = list(columns)
        self._held.append(_by_position(columns.values()))

    def scan(self) -> pl.LazyFrame:
        return _joined(self._scans())

    def frames(self) -> Iterator[pl.DataFrame]:
        schema = self.scan().collect_schema()
        return (scan.cast(schema).collect() for scan in self._scans())

    def _scans(self) -> list[pl.LazyFrame]:
        return [*self._written, _joined(self._held).lazy()]


def _joined(frames: list[Frame]) -> Frame:
    """An id that is a number in one part and text in another is text in all."""
    return pl.concat(frames, how="vertical_relaxed")


def spooled(folder: Path) -> IO[bytes]:
    """A temporary file, which is only in memory while it is small."""
    return SpooledTemporaryFile(SPOOL_BYTES, dir=str(folder))


def as_json(value: object) -> bytes:
    return to_json(value, inf_nan_mode="null", fallback=_as_list)


def write(
    file_format: Format,
    model_id: str,
    answers: Iterable[Answered],
    warnings: list[Notice],
    folder: Path,
    file: IO[bytes],
) -> None:
    """Nothing is written until the last answer is in, which is also when the warnings are."""
    if file_format == "json":
        return _write_json(model_id, answers, warnings, folder, file)
    parts = Parts(folder)
    for answer, kept in answers:
        parts.add(columns_of(answer, kept))
    if file_format == "csv":
        return file.writelines(csv_chunks(parts.names, parts.frames()))
    return write_parquet(parts, model_id, warnings, file)


def write_parquet(parts: Parts, model_id: str, warnings: list[Notice], file: IO[bytes]) -> None:
    about = {"stumpwork": as_json({"model_id": model_id, "warnings": warnings}).decode()}
    named = parts.scan().select(pl.nth(at).alias(name) for at, name in enumerate(parts.names))
    with system_errors():
        named.sink_parquet(file, compression="snappy", metadata=about)


def csv_chunks(names: list[str], frames: Iterable[pl.DataFrame]) -> Iterator[bytes]:
    """Text is quoted, and gets an apostrophe if a spreadsheet would run it. Numbers are bare."""
    header = _by_position(pl.Series([name]) for name in names)
    for frame in chain([header], frames):
        safe = _by_position(
            _defused(cells) if cells.dtype == pl.String else cells for cells in frame
        )
        yield safe.write_csv(
            include_header=False, quote_style="non_numeric", datetime_format="%Y-%m-%d %H:%M:%S%.f"
        ).encode()


def _defused(text: pl.Series) -> pl.Series:
    """A negative number among words, such as NA, is no formula."""
    return text.zip_with(text.str.contains(_NEGATIVE), text.str.replace(_FORMULA, "'$0"))


def columns_of(answer: Answer, kept: dict[str, pl.Series]) -> dict[str, pl.Series]:
    columns = [*kept.items(), *((name, pl.Series(cells)) for name, cells in _flattened(answer))]
    if twice := [name for name, n in Counter(name for name, _ in columns).items() if n > 1]:
        raise InvalidInputError(
            "repeated_column",
            f"The answer would have two columns named {listing(twice)}. Rename the one to keep.",
        )
    return dict(columns)


def _flattened(answer: Answer) -> Iterator[tuple[str, Any]]:
    extras, classes = answer.extras, answer.classes
    if answer.chosen is None:
        yield "prediction", answer.predictions
    else:
        yield "prediction", pl.Series(classes).gather(answer.chosen)
        yield from zip((f"probability_{each}" for each in classes), answer.outputs.T, strict=True)
    if "votes" in extras:
        yield from zip((f"vote_{each}" for each in classes), extras["votes"].T, strict=True)
    if "scores" in extras:
        yield "score", extras["scores"]
    if "intervals" in extras:
        yield from zip(("lower", "upper"), extras["intervals"].T, strict=True)
    if explanation := extras.get("explanation"):
        for output, base in enumerate(explanation["base"]):
            suffix = f"_for_{classes[output]}" if len(classes) > 2 else ""
            yield f"base{suffix}", np.full(len(answer.outputs), base)
            for at, name in enumerate(explanation["features"]):
                yield f"contribution_{name}{suffix}", explanation["contributions"][:, output, at]
            yield f"raw_score{suffix}", explanation["raw_scores"][:, output]


def _write_json(
    model_id: str,
    answers: Iterable[Answered],
    warnings: list[Notice],
    folder: Path,
    file: IO[bytes],
) -> None:
    """The document goes field by field and the answers batch by batch, so each field is spooled."""
    with ExitStack() as closing:

        def extended(so_far: Any, value: Any) -> Any:
            if isinstance(value, dict):
                return {key: extended((so_far or {}).get(key), each) for key, each in value.items()}
            if not isinstance(value, np.ndarray | pl.Series):
                return value
            spool = so_far or closing.enter_context(spooled(folder))
            spool.write((b"," if so_far else b"") + as_json(value)[1:-1])
            return spool

        document: dict[str, Any] = {}
        parts = Parts(folder)
        for answer, kept in answers:
            document = extended(document, answer.document(model_id, warnings))
            if kept:
                parts.add(kept)
        for frame in parts.frames() if parts.names else ():
            kept = dict(zip(parts.names, frame, strict=True))
            document["kept"] = extended(document.get("kept"), kept)
        _copy_out(document, file)


def _copy_out(value: object, file: IO[bytes]) -> None:
    if isinstance(value, dict):
        for at, (key, each) in enumerate(value.items()):
            file.write((b"," if at else b"{") + as_json(key) + b":")
            _copy_out(each, file)
        file.write(b"}")
    elif isinstance(value, SpooledTemporaryFile):
        value.seek(0)
        file.write(b"[")
        shutil.copyfileobj(value, file)
        file.write(b"]")
    else:
        file.write(as_json(value))


def _as_list(cells: Any) -> Any:
    return cells.to_list() if isinstance(cells, pl.Series) else cells.tolist()


def _by_position(columns: Iterable[pl.Series]) -> pl.DataFrame:
    """polars reads some names as patterns."""
    return pl.DataFrame({str(at): cells for at, cells in enumerate(columns)})
