"""Encode rows from JSON or a file in batches, with the columns that `$keep` carries along."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import polars as pl

from stumpwork.engine.arrays import Floats
from stumpwork.errors import InvalidInputError, Notice, listing, quoted
from stumpwork.model import Model
from stumpwork.reading.files import Source
from stumpwork.reading.options import Limits, ReadOptions
from stumpwork.reading.reader import ReadResult, read_in_chunks
from stumpwork.server.predictions.encoding import ChunkEncoder

# Spellings that lose nothing by becoming numbers, unlike 007, 1e5 and long ids.
_WHOLE = r"^(0|-?[1-9][0-9]{0,14})$"
_DECIMAL = r"^-?(0|[1-9][0-9]{0,14})((\.[0-9]+)([eE][+-]?[0-9]{1,2})?|[eE][+-][0-9]{1,2})?$"
_TYPED_FORMATS = ("parquet", "spss", "stata", "sas")  # whose text was never a number


class Batch(NamedTuple):
    values: Floats  # (n_columns, n_rows)
    kept: dict[str, pl.Series]

    def split(self, max_rows: int) -> Iterator[Batch]:
        for start in range(0, max(self.values.shape[1], 1), max_rows):
            kept = {name: cells.slice(start, max_rows) for name, cells in self.kept.items()}
            yield Batch(self.values[:, start : start + max_rows], kept)


def file_batches(
    model: Model,
    source: Source,
    reading: ReadOptions,
    limits: Limits,
    keep: list[str],
    warnings: list[Notice],
) -> Iterator[Batch]:
    """Read and encode a file in chunks. `warnings` is filled after the last batch."""
    encoder = ChunkEncoder(model, keep)
    for chunk in read_in_chunks(source, reading, limits, model.columns, model.encoder.names, keep):
        require_kept(keep, [column.name for column in chunk.table.columns], "The file")
        yield Batch(encoder.encode(chunk), {name: _as_written(chunk, name) for name in keep})
    warnings += encoder.warnings()


def kept_cells(records: list[dict[str, Any]], keep: list[str]) -> dict[str, pl.Series]:
    return {name: _cells(records, name) for name in keep}


def require_kept(keep: list[str], given: list[str], subject: str) -> None:
    if missing := [name for name in keep if name not in given]:
        raise InvalidInputError(
            "missing_column",
            f"{subject} has no column {listing(missing)} to keep. It has {listing(given, 30)}.",
            [{"column": name} for name in missing],
        )


def _cells(records: list[dict[str, Any]], name: str) -> pl.Series:
    for row, record in enumerate(records):
        if name not in record:
            require_kept([name], list(record), f"Row {row}")
        if isinstance(record[name], list | dict):
            raise InvalidInputError(
                "invalid_value",
                f"Row {row}, column {quoted(name)} is not a single value. Keep another column.",
                [{"row": row, "column": name}],
            )
    cells = [record[name] for record in records]
    kinds = {type(cell) for cell in cells} - {type(None)}
    most = 2**53 if float in kinds else 2**63
    is_exact = all(type(cell) is not int or abs(cell) < most for cell in cells)
    if is_exact and (len(kinds) < 2 or kinds == {int, float}):
        return pl.Series(cells, strict=False)
    return pl.Series([None if cell is None else str(cell) for cell in cells])


def _as_written(chunk: ReadResult, name: str) -> pl.Series:
    cells = chunk.originals.get(name, chunk.table.source(name))
    if cells.dtype != pl.String or chunk.reading["format"] in _TYPED_FORMATS:
        return cells
    if not cells.count():
        return pl.Series([None] * len(cells))  # of no type, so that other batches settle it
    for pattern, dtype in ((_WHOLE, pl.Int64), (_DECIMAL, pl.Float64)):
        if cells.str.contains(pattern).all():
            return cells.cast(dtype)
    return cells
