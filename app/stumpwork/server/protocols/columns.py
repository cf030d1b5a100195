"""Match whole columns to a model's features, by name or by position, and encode them."""

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import lru_cache
from types import NoneType
from typing import Any

import numpy as np

from stumpwork.budget import stop_if_abandoned
from stumpwork.engine.arrays import Array, Floats
from stumpwork.errors import InvalidInputError, TooLargeError, counted, listing, quoted
from stumpwork.model import Model
from stumpwork.reading.cells import Cell, clean
from stumpwork.reading.reader import matched_names
from stumpwork.server.predictions.encoding import (
    Encoded,
    encode_cell,
    encode_records,
    finish_encoding,
    require_features,
)
from stumpwork.server.settings import Settings

CELLS_AT_ONCE = 2**16
_CACHED_CELLS = 100_000


def wrong_shape(message: str) -> InvalidInputError:
    return InvalidInputError("wrong_shape", message)


def cells_of(values: list[Any]) -> Array:
    """Convert a JSON list to an object array. Nested lists of one length become rows."""
    # In blocks, since numpy holds up every other thread meanwhile.
    per_value = len(values[0]) if values and isinstance(values[0], list) else 1
    step = CELLS_AT_ONCE // max(per_value, 1) + 1
    if len(values) <= step:
        cells = np.array(values, object)
    else:
        blocks = [np.array(values[at : at + step], object) for at in range(0, len(values), step)]
        is_even = len({block.shape[1:] for block in blocks}) == 1
        cells = np.concatenate(blocks) if is_even else np.fromiter(values, object)
    if cells.ndim > 2:
        raise wrong_shape("The values are nested too deeply. Send a list of rows at most.")
    return cells


def check_size(model: Model, n_rows: int, settings: Settings) -> None:
    """Limit the rows, since a few bytes of request can become 8 for each feature and class."""
    width = len(model.encoder.layout) + len(model.target.classes)
    if n_rows > (most := max(1, settings.max_json_bytes // 2 // width)):
        raise TooLargeError(
            "too_large",
            f"Send this model at most {counted(most, 'row')} at a time, or raise "
            "STUMPWORK_MAX_JSON_BYTES.",
        )


def encode_by_position(model: Model, rows: Array, settings: Settings) -> Encoded:
    """Encode unnamed values. A flat array is one row, unless the model has one feature."""
    names = [name for name, _, _ in model.encoder.cell_readers]
    if rows.ndim == 1:
        rows = rows.reshape(-1, 1) if len(names) == 1 or not len(rows) else rows.reshape(1, -1)
    if len(rows) and rows.shape[1] != len(names):
        raise wrong_shape(
            f"The rows have {counted(rows.shape[1], 'value')} and no column names. Name the "
            f"columns, or give every row the model's {len(names)} in order: {listing(names, 30)}."
        )
    return _encode_matched(model, names, rows.reshape(-1, len(names)).T, settings)


def encode_by_name(
    model: Model, given: Sequence[str], columns: Sequence[Array] | Array, settings: Settings
) -> Encoded:
    """Encode named columns: an array for each, or one array of the shape (n_columns, n_rows)."""
    if len(given) == len(model.encoder.names) and model.encoder.names == set(given):
        return _encode_matched(model, given, columns, settings)
    names = matched_names([*map(clean, given)], [column.name for column in model.columns])
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise wrong_shape(f"The request repeats {listing(repeated)}. Give each column once.")
    require_features(model, set(names), 0)
    return _encode_matched(model, names, columns, settings)


def _encode_matched(
    model: Model, names: Sequence[str], columns: Sequence[Array] | Array, settings: Settings
) -> Encoded:
    n_rows = len(columns[0])
    if n_rows == 1 and isinstance(columns, np.ndarray):  # numpy's calls cost more than one cell
        return encode_records(model, [dict(zip(names, columns[:, 0].tolist(), strict=True))])
    for name, column in zip(names, columns, strict=True):
        if column.shape not in ((n_rows,), (n_rows, 1)):
            raise wrong_shape(
                f"{quoted(name)} has the shape {list(column.shape)}. Give each column one value "
                f"for each of the {counted(n_rows, 'row')} that {quoted(names[0])} has."
            )
    check_size(model, n_rows, settings)
    cells = {name: column.reshape(-1) for name, column in zip(names, columns, strict=True)}
    encoded = np.empty((len(model.encoder.features), n_rows))
    for index, (name, encode, takes_plain) in enumerate(model.encoder.cell_readers):
        stop_if_abandoned()
        numbers = _plain_numbers(cells[name]) if takes_plain else None
        encoded[index] = _cell_by_cell(name, cells[name], encode) if numbers is None else numbers
    extra = cells.keys() - model.encoder.names
    return finish_encoding(model, encoded, extra, lambda name, row: cells[name].item(row))


def _plain_numbers(cells: Array) -> Floats | None:
    if cells.dtype.kind in "fiu" or set(map(type, cells)) <= {float, int, NoneType}:
        with suppress(OverflowError):
            return cells.astype(np.float64, copy=False)
    return None


def _cell_by_cell(name: str, cells: Array, encode: Callable[[Cell], float]) -> list[float]:
    cached_encode = lru_cache(_CACHED_CELLS, typed=True)(encode) if len(cells) > 1 else encode
    return [encode_cell(cached_encode, cell, name, row) for row, cell in enumerate(cells.tolist())]
