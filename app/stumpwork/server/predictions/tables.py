"""Write predictions as a CSV or Parquet table, with a bounded number of cells in memory."""

from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO

import numpy as np
import polars as pl
from pydantic_core import to_json
lazy from pyarrow.parquet import ParquetWriter

from stumpwork.budget import stop_if_abandoned
from stumpwork.engine.arrays import Floats
from stumpwork.errors import InvalidInputError, Notice, TooLargeError, counted, listing
from stumpwork.server.predictions.results import Result
from stumpwork.server.storage.parquet import write_uncompressed

_CSV_CELLS = 2**20
_MAX_CSV_COLUMNS = 3_000  # past which it is quicker to write a row at a time
_BUFFER_BYTES, _BYTES_PER_SERIES = 2**22, 500
_CELLS_PER_CSV_BUFFER = 2**15
# A column takes 7 KB to write. Parquet's writer also keeps 1 KB for each column of each row group.
_MAX_COLUMNS, _MAX_COLUMN_CHUNKS, _ROW_GROUP_CELLS = 2**16, 2**19, 2**23
# What a spreadsheet would run as a formula, in ASCII or at full width.
_FORMULA = r"^([\t\r]|\s*[=+\-@\uFF1D\uFF0B\uFF0D\uFF20])"
_NEGATIVE = r"^-[0-9]+([.,][0-9]+)?$"


class SpooledFrames:
    """A sequence of frames with the same columns, which spills to disk as it grows."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._written: list[pl.LazyFrame] = []
        self._buffered: list[pl.DataFrame] = []
        self._n_bytes = 0.0

    def add(self, columns: Iterable[pl.Series]) -> None:
        if self._n_bytes > _BUFFER_BYTES:
            path = self._folder / f"chunk-{len(self._written)}"
            with path.open("wb") as file:
                write_uncompressed(_concat(self._buffered), file)
            self._written.append(pl.scan_parquet(path, glob=False, hive_partitioning=False))
            self._buffered, self._n_bytes = [], 0
        # By position, since polars reads some names as patterns.
        self._buffered.append(
            frame := pl.DataFrame({str(at): each for at, each in enumerate(columns)})
        )
        self._n_bytes += frame.estimated_size() + _BYTES_PER_SERIES * frame.width

    def frames(self) -> Iterator[pl.DataFrame]:
        scans = [*self._written, _concat(self._buffered).lazy()]
        schema = _concat(scans).collect_schema()
        return (scan.cast(schema).collect() for scan in scans)


def _concat[Frame: (pl.DataFrame, pl.LazyFrame)](frames: list[Frame]) -> Frame:
    """Stack frames. A column that is a number in one and text in another becomes text."""
    return pl.concat(frames, how="vertical_relaxed")


class ResultTable:
    """The kept columns, the prediction, and then numeric columns, which can be thousands.

    The numbers go to a plain file, row by row, since a frame has a cost for each column.
    """

    def __init__(self, folder: Path) -> None:
        self.names: list[str] = []
        self._first_columns, self._numbers = SpooledFrames(folder), folder / "numbers"

    def add(self, result: Result, kept: dict[str, pl.Series]) -> None:
        self.names = self.names or column_names(result, kept)
        if result.chosen is None:
            prediction = pl.Series(result.predictions)
        else:
            prediction = pl.Series(result.classes).gather(result.chosen)
        self._first_columns.add([*kept.values(), prediction])
        with self._numbers.open("ab") as file:
            file.write(np.hstack(_blocks(result), dtype=np.float64).tobytes())

    def csv_chunks(self) -> Iterator[bytes]:
        if len(self.names) <= _MAX_CSV_COLUMNS:
            yield from csv_chunks(self.names, self._frames(_CSV_CELLS))
            return
        yield from csv_chunks(self.names, [])
        for first, numbers in self._slices(1):
            if len(first):
                yield _as_csv(first, line_end=",") + _as_line(pl.Series(numbers[0]))

    def _frames(self, max_cells: int) -> Iterator[pl.DataFrame]:
        """Yield the table as one or more frames, with columns named by position."""
        positions = [*map(str, range(len(self.names)))]
        for first, numbers in self._slices(max(max_cells // len(self.names), 1)):
            yield first.hstack(
                [*map(pl.Series, positions[first.width :], numbers.T.copy(), strict=True)]
            )

    def _slices(self, n_rows: int) -> Iterator[tuple[pl.DataFrame, Floats]]:
        with self._numbers.open("rb") as file:
            for frame in self._first_columns.frames():
                width = len(self.names) - frame.width
                for start in range(0, max(len(frame), 1), n_rows):
                    stop_if_abandoned()
                    first = frame.slice(start, n_rows)
                    numbers = np.fromfile(file, np.float64, len(first) * width)
                    yield first, numbers.reshape(len(first), width)

    def write_parquet(self, model_id: str, warnings: list[Notice], file: IO[bytes]) -> None:
        """Write with pyarrow, since polars' writer keeps four times as much for each column."""
        groups = (frame.to_arrow() for frame in self._frames(_ROW_GROUP_CELLS))
        group = next(groups).rename_columns(self.names)
        # Measured numbers seldom repeat.
        repeating = [each.name for each in group.schema if each.type != "double"]
        with ParquetWriter(
            file, group.schema, use_dictionary=repeating, write_statistics=False
        ) as writer:
            writer.write_table(group)
            for group in groups:
                writer.write_table(group.rename_columns(self.names))
            about = to_json({"model_id": model_id, "warnings": warnings})
            writer.add_key_value_metadata({"stumpwork": about})


def check_width(n_columns: int) -> None:
    if n_columns > _MAX_COLUMNS:
        raise TooLargeError(
            "too_large",
            f"The answer would have {n_columns:,} columns, and a table may have {_MAX_COLUMNS:,}. "
            "Send the rows to /predict, and ask for JSON.",
        )


def check_parquet_rows(n_rows: int, n_columns: int) -> None:
    if n_rows > (most := _MAX_COLUMN_CHUNKS // n_columns * (_ROW_GROUP_CELLS // n_columns)):
        raise TooLargeError(
            "too_large",
            f"The predictions would have {n_columns:,} columns, of which a file can hold "
            f"{counted(most, 'row')}. Score the rows in datasets of that size.",
        )


def csv_chunks(names: list[str], frames: Iterable[pl.DataFrame]) -> Iterator[bytes]:
    """Yield CSV with text quoted, and an apostrophe before text that looks like a formula."""
    yield _as_line(pl.Series(names))
    yield from map(_as_csv, frames)


def _as_line(cells: pl.Series) -> bytes:
    return _as_csv(cells.to_frame(), line_end=",")[:-1] + b"\n"


def _as_csv(frame: pl.DataFrame, line_end: str = "\n") -> bytes:
    texts = [frame[name] for name, dtype in frame.schema.items() if dtype == pl.String]
    return (
        frame.with_columns(map(_escape_formulas, texts))
        .write_csv(
            include_header=False,
            line_terminator=line_end,
            quote_style="non_numeric",
            datetime_format="%Y-%m-%d %H:%M:%S%.f",
            # polars sets memory aside for this many rows, however few there are.
            batch_size=max(_CELLS_PER_CSV_BUFFER // frame.width, 1),
        )
        .encode()
    )


def _escape_formulas(text: pl.Series) -> pl.Series:
    """Prefix an apostrophe to what a spreadsheet would run, except negative numbers."""
    return text.zip_with(text.str.contains(_NEGATIVE), text.str.replace(_FORMULA, "'$0"))


def column_names(result: Result, kept: Iterable[str]) -> list[str]:
    extras, classes = result.extras, result.classes
    names = [*kept, "prediction", *(f"probability_{each}" for each in classes)]
    names += [f"vote_{each}" for each in classes if "votes" in extras]
    names += ["score"] * ("scores" in extras) + ["lower", "upper"] * ("intervals" in extras)
    if explanation := extras.get("explanation"):
        contributions = (f"contribution_{name}" for name in explanation["features"])
        prefixes = ["base", *contributions, "raw_score"]
        suffixes = [f"_for_{each}" for each in classes] if len(classes) > 2 else [""]
        names += [prefix + suffix for suffix in suffixes for prefix in prefixes]
    if twice := [name for name, n in Counter(names).items() if n > 1]:
        raise InvalidInputError(
            "repeated_column",
            f"The answer would have two columns named {listing(twice)}. Rename the one to keep.",
        )
    return names


def _blocks(result: Result) -> list[Floats]:
    """Return the numeric columns after the prediction, in the order of `column_names`."""
    extras, n_rows = result.extras, len(result.outputs)
    blocks = [result.outputs[:, : len(result.classes)]]
    blocks += [np.c_[extras[key]] for key in ("votes", "scores", "intervals") if key in extras]
    if explanation := extras.get("explanation"):
        raw = explanation["raw_scores"][:, :, None]
        base = np.broadcast_to(np.c_[explanation["base"]], raw.shape)
        by_output = np.concatenate([base, explanation["contributions"], raw], axis=2)
        blocks.append(by_output.reshape(n_rows, by_output.shape[1] * by_output.shape[2]))
    return blocks
