"""Match incoming rows to a model's features by name, and encode them as training did."""

from collections.abc import Callable, Collection
from typing import Any

import numpy as np

from stumpwork.budget import stop_if_abandoned
from stumpwork.engine.arrays import Floats
from stumpwork.errors import InvalidInputError, Notice, closest, listing, quoted
from stumpwork.model import Model
from stumpwork.reading.cells import Cell, UnreadableError, clean
from stumpwork.reading.numbers import is_plain
from stumpwork.reading.reader import ReadResult, matched_names
from stumpwork.server.predictions.input_checks import InputChecker

Encoded = tuple[Floats, list[Notice]]

_ROWS_PER_CHECK = 256


def encode_records(
    model: Model, records: list[dict[str, Any]], kept: Collection[str] = ()
) -> Encoded:
    readers, needed = model.encoder.cell_readers, model.encoder.names
    encoded = np.empty((len(readers), len(records)))
    extra: dict[str, None] = {}
    for row, record in enumerate(records):
        if row % _ROWS_PER_CHECK == _ROWS_PER_CHECK - 1:
            stop_if_abandoned()
        if record.keys() != needed:
            if not needed <= record.keys():
                names = matched_names(
                    [*map(clean, record)], [column.name for column in model.columns]
                )
                record = records[row] = dict(zip(names, record.values(), strict=True))
                require_features(model, record, row)
            extra.update(
                dict.fromkeys(name for name in record if name not in needed and name not in kept)
            )
        values = []
        for name, encode, takes_plain in readers:
            cell = record[name]
            if takes_plain and type(cell) is float:
                values.append(cell)
            elif takes_plain and type(cell) is str and is_plain(cell):
                values.append(float(cell))
            else:
                values.append(encode_cell(encode, cell, name, row))
        encoded[:, row] = values
    return finish_encoding(model, encoded, extra, lambda name, row: records[row][name])


def encode_cell(encode: Callable[[Cell], float], cell: Any, name: str, row: int) -> float:
    """Encode a JSON value, or raise an error that names its column and row."""
    try:
        if isinstance(cell, list | dict):
            raise UnreadableError("is not a single value")
        return encode(cell)
    except UnreadableError as error:
        raise error.refusal(row, name, cell) from None


class ChunkEncoder:
    """Encodes a table chunk by chunk, and collects the warnings of all the chunks."""

    def __init__(self, model: Model, kept: Collection[str] = ()) -> None:
        self._model, self._kept = model, kept
        self._checker = InputChecker(model.encoder)
        self._file_warnings: dict[str, Notice] = {}
        self._names: set[str] = set()

    def encode(self, read: ReadResult) -> Floats:
        model, table, features = self._model, read.table, self._model.encoder.features
        names = self._names = {column.name for column in table.columns}
        require_features(model, names, None)
        if gaps := [read.absent[each.name] for each in features if each.name in read.absent]:
            given = [name for name in names if read.absent.get(name) != min(gaps)]
            require_features(model, given, min(gaps))
        encoded = np.array([feature.encode(table.series(feature.name)) for feature in features])
        self._checker.add(encoded, lambda name, row: table.series(name)[row], read.first_row)
        self._file_warnings |= {each.message: each for each in read.warnings}
        return model.encoder.matrix(encoded, table.series)

    def warnings(self) -> list[Notice]:
        unknown = _unknown_column_warnings(self._model, self._names.difference(self._kept))
        return [*self._file_warnings.values(), *self._checker.warnings(), *unknown]


def require_features(model: Model, given: Collection[str], row: int | str | None) -> None:
    """Raise if a feature is not given. `row` is a row number, or a name for the table."""
    missing = [feature.name for feature in model.encoder.features if feature.name not in given]
    if not missing:
        return
    unknown = list(set(given) - {column.name for column in model.columns})[:200]
    hints = [
        f" Is {quoted(typo)} meant to be {quoted(name)}?"
        for name in missing[:3]
        if (typo := closest(name, unknown))
    ]
    subject, number = (f"Row {row}", row) if isinstance(row, int) else (row or "The file", 0)
    raise InvalidInputError(
        "missing_column",
        f"{subject} lacks {listing(missing)}.{''.join(hints)} "
        "Give every feature; for a missing value, send null or leave the cell empty.",
        [{"row": number, "column": name} for name in missing],
    )


def finish_encoding(
    model: Model, encoded: Floats, extra: Collection[str], cell_at: Callable[[str, int], Cell]
) -> Encoded:
    checker = InputChecker(model.encoder)
    checker.add(encoded, cell_at)
    rows = range(encoded.shape[1])
    values = model.encoder.matrix(encoded, lambda name: (cell_at(name, row) for row in rows))
    return values, checker.warnings() + _unknown_column_warnings(model, extra)


def _unknown_column_warnings(model: Model, names: Collection[str]) -> list[Notice]:
    if not names or not (unknown := sorted({*names} - {column.name for column in model.columns})):
        return []
    message = f"Ignored {listing(unknown)}, which the model's dataset did not have."
    return [Notice(code="unknown_column", message=message)]
