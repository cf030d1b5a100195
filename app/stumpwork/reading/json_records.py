"""Read JSON: an array of records, one object that holds such an array, or JSON Lines."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import polars as pl

from stumpwork.budget import stop_if_abandoned
from stumpwork.errors import listing, quoted
from stumpwork.reading.cells import clean, unambiguous
from stumpwork.reading.grid import CELLS_PER_BATCH, Grid, check_density, unreadable
from stumpwork.reading.options import Limits
from stumpwork.reading.text import open_text

_NOT_SPACE = re.compile(r"\S")
_WRAPPED = re.compile(r'\{\s*"(?:rows|data|records|items|results)"\s*:\s*(?=\[\s*[{\]])')
_SHAPES = 'Send an array of records such as [{"x": 1}], or one record to a line.'


class _Number(str):
    """A JSON number as it was written, so that no digit is lost."""


def read_json(path: Path, encoding: str, limits: Limits) -> Grid:
    with open_text(path, encoding) as file:
        text = file.read()
    positions: dict[str, int] = {}
    absent: dict[str, int] = {}
    batches: list[pl.DataFrame] = []
    batch: list[dict[str, str | None]] = []

    def flush() -> None:
        stop_if_abandoned()
        columns = {str(at): [row.get(name) for row in batch] for name, at in positions.items()}
        batches.append(pl.DataFrame(columns, dict.fromkeys(columns, pl.String)))
        batch.clear()

    try:
        for row, record in enumerate(_records(text)):
            cells = dict(_flattened(record, "", 1, limits))
            if cells.keys() != positions.keys():
                absent = dict.fromkeys(positions.keys() - cells.keys(), row) | absent
                for name in [name for name in cells if name not in positions]:
                    positions[name] = len(positions)
                    absent |= {name: 0} if row else {}
            limits.check_shape(row + 1, len(positions))
            check_density((row + 1) * len(positions), len(text))
            batch.append(cells)
            if len(batch) * len(positions) > CELLS_PER_BATCH:
                flush()
        flush()
    except json.JSONDecodeError as error:
        raise unreadable(
            f"Line {error.lineno} is not valid JSON: {error.msg}. {_SHAPES}", error.lineno
        ) from None
    except RecursionError:
        limits.check("max_json_depth", limits.max_json_depth + 1, "The depth of the JSON")
    except UnicodeEncodeError:
        raise unreadable(
            "A string holds half of a surrogate pair, which is not text. Remove it."
        ) from None

    frame = pl.concat(batches, how="diagonal")
    if len(frame) == 1 and any(name.endswith(".0") for name in positions):
        raise unreadable(f"The JSON is arranged by column. {_SHAPES}")
    grid = Grid(
        list(positions), frame.get_columns(), lambda row: f"record {row + 1}", absent=absent
    )
    if absent:
        first = min(absent.values()) + 1
        grid.warn(
            "absent_keys",
            f"Some records lack {listing(sorted(absent))}, from record {first}. "
            "Those cells are missing.",
        )
    return grid


def _records(text: str) -> Iterator[dict[str, Any]]:
    """Yield the records one at a time, so that the whole file is never held as objects."""
    decoder = json.JSONDecoder(
        parse_float=_Number,
        parse_int=_Number,
        parse_constant=_Number,
        object_pairs_hook=_without_repeats,
    )

    def skip(at: int) -> int:
        found = _NOT_SPACE.search(text, at)
        return found.start() if found else len(text)

    at = skip(0)
    wrapped = _WRAPPED.match(text, at)
    at = wrapped.end() if wrapped else at
    in_array = text.startswith("[", at)
    at, count = skip(at + in_array), 0
    while not text.startswith("]", at) if in_array else at < len(text):
        if in_array and count:
            if not text.startswith(",", at):
                raise json.JSONDecodeError("Expecting ',' or ']'", text, at)
            at = skip(at + 1)
        record, at = decoder.raw_decode(text, at)
        count += 1
        if not isinstance(record, dict) or not record:
            raise unreadable(f"Record {count} is not an object with values. {_SHAPES}")
        yield record
        at = skip(at)
    if in_array:
        # What follows a wrapped array is checked by parsing it with the array left out.
        decoder.decode(
            ('{"": []' if wrapped else "[]") + "\n" * text.count("\n", 0, at) + text[at + 1 :]
        )


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    record = dict(pairs)
    if len(record) < len(pairs):
        raise unreadable(f"A record repeats a key, among {listing(record)}. Give each once.")
    return record


def _flattened(
    record: dict[str, Any], prefix: str, depth: int, limits: Limits
) -> Iterator[tuple[str, str | None]]:
    """Yield a record's names and cells. Nested keys are joined, as in address.city."""
    limits.check("max_json_depth", depth, "The depth of the JSON")
    for key, value in record.items():
        name = prefix + clean(key)
        if isinstance(value, dict):
            yield from _flattened(value, f"{name}.", depth + 1, limits)
        elif isinstance(value, list):
            raise unreadable(
                f"The key {quoted(name)} holds a list. A cell holds one value. {_SHAPES}"
            )
        elif isinstance(value, _Number):
            yield name, unambiguous(str(value))
        else:
            yield name, None if value is None else str(value)
