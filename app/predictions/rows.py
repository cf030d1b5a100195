"""Match incoming rows to a model's features by name, and encode them as training did."""

from collections.abc import Callable, Collection, Iterable
from typing import Any

import numpy as np
import polars as pl

from app.errors import InvalidInputError, Notice, closest, counted, listing, quoted
from app.ml.arrays import Floats
from app.ml.model import Model
from app.ml.preparation.encoding import UNSEEN, CellError
from app.reading.cells import clean

Encoded = tuple[Floats, list[Notice]]


def encode_records(model: Model, records: list[dict[str, Any]]) -> Encoded:
    features = model.encoder.features
    needed = {feature.name for feature in features}
    encoded = np.empty((len(records), len(features)))
    extra: dict[str, None] = {}
    for row, record in enumerate(records):
        if record.keys() != needed:
            if not needed <= record.keys():
                record = records[row] = {clean(name): cell for name, cell in record.items()}
                _require_features(model, record, row)
            extra.update(dict.fromkeys(name for name in record if name not in needed))
        values = []
        for feature in features:
            cell = record[feature.name]
            try:
                if isinstance(cell, list | dict):
                    raise ValueError("a single value")
                values.append(feature.encode_cell(cell))
            except ValueError as error:
                raise CellError(row, feature.name, cell, str(error)).refusal() from None
        encoded[row] = values
    by_feature = np.ascontiguousarray(encoded.T)
    return _finish(model, by_feature, extra, lambda name, row: records[row][name])


def encode_file(model: Model, columns: dict[str, pl.Series]) -> Encoded:
    _require_features(model, columns, None)
    try:
        encoded = np.array(
            [feature.encode(columns[feature.name]) for feature in model.encoder.features]
        )
    except CellError as error:
        raise error.refusal() from None
    extra = columns.keys() - {feature.name for feature in model.encoder.features}
    return _finish(model, encoded, sorted(extra), lambda name, row: columns[name][row])


def _require_features(model: Model, given: Collection[str], row: int | None) -> None:
    needed = [feature.name for feature in model.encoder.features]
    missing = [name for name in needed if name not in given]
    if not missing:
        return
    strangers = list(set(given) - {*needed, *model.other_columns})[:200]
    hints = [
        f" Is {quoted(typo)} meant to be {quoted(name)}?"
        for name in missing[:3]
        if (typo := closest(name, strangers))
    ]
    raise InvalidInputError(
        "missing_column",
        f"{'The file' if row is None else f'Row {row}'} lacks {listing(missing)}.{''.join(hints)} "
        "Give every feature; for a missing value, send null or leave the cell empty.",
        [{"row": row or 0, "column": name} for name in missing],
    )


def _finish(
    model: Model, encoded: Floats, extra: Iterable[str], cell_at: Callable[[str, int], object]
) -> Encoded:
    warnings = []
    if unknown := [name for name in extra if name not in model.other_columns]:
        message = f"Ignored {listing(unknown)}, which the model's dataset did not have."
        warnings.append(Notice(code="unknown_column", message=message))
    for index in np.flatnonzero((encoded == UNSEEN).any(axis=1)):
        feature = model.encoder.features[index]
        if feature.is_categorical:
            rows = np.flatnonzero(encoded[index] == UNSEEN)
            values = dict.fromkeys(cell_at(feature.name, int(row)) for row in rows[:100])
            message = (
                f"{quoted(feature.name)} is {listing(values)} in {counted(len(rows), 'row')}, from "
                f"row {rows[0]}. Training saw that too seldom or never, so it counts as missing."
            )
            warnings.append(Notice(code="unseen_category", message=message))
    return model.encoder.matrix(encoded), warnings
