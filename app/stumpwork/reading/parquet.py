"""Read Parquet, with what pandas adds to it: periods, intervals, and levels of rows and columns."""

import ast
import json
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from stumpwork.errors import quoted
from stumpwork.reading.columnar import month_starts, typed_grid
from stumpwork.reading.grid import Grid, chunk_slices, unreadable
from stumpwork.reading.options import Limits, ReadOptions

_BUFFER_BYTES = 2**16
_MONTHS = "JAN FEB MAR APR MAY JUN JUL AUG SEP OCT NOV DEC".split()  # noqa: SIM905
_WEEKDAYS = "SUN MON TUE WED THU FRI SAT".split()  # noqa: SIM905
_MONTHS_IN = {"Y": 12, "A": 12, "Q": 3, "M": 1}
_MICROSECONDS_IN = {"D": 86_400 * 10**6, "h": 3_600 * 10**6, "min": 60 * 10**6, "s": 10**6}
_MICROSECONDS_IN |= {"ms": 1_000, "us": 1}


def read_parquet(
    path: Path, options: ReadOptions, limits: Limits, expected: Collection[str], in_chunks: bool
) -> Iterator[Grid]:
    try:
        with _open(path) as file:
            n_rows = sum(file.metadata.row_group(at).num_rows for at in range(file.num_row_groups))
            limits.check_shape(n_rows, len(file.schema_arrow))
            index = _Index(file.schema_arrow)
            batches: Iterable[Any]
            if in_chunks and n_rows:
                size = chunk_slices(n_rows, len(file.schema_arrow))[0].stop
                batches = (pa.Table.from_batches([each]) for each in file.iter_batches(size))
            else:
                batches = [file.read()]
            first_row = 0
            for batch in batches:
                columns = [
                    _column(field, cells).alias(_flat_name(field.name, expected))
                    for field, cells in zip(batch.schema, batch.columns, strict=True)
                ]
                columns = index.arranged(columns, first_row, len(batch), expected)
                yield typed_grid(columns, first_row, options, expected)
                first_row += len(batch)
    except pa.ArrowException, OSError, UnicodeError:
        raise unreadable("The Parquet file is damaged or cut short. Save it again.") from None
    finally:
        pa.default_memory_pool().release_unused()


def _open(path: Path) -> Any:
    # Text that is stored once for many rows is read so too, or a small file could fill the memory.
    metadata = pq.read_metadata(path)
    groups = [metadata.row_group(at) for at in range(metadata.num_row_groups)]
    shared = [
        at
        for at in range(metadata.num_columns)
        if metadata.schema.column(at).physical_type == "BYTE_ARRAY"
        and any(group.column(at).has_dictionary_page for group in groups)
        and not any("DELTA" in each for group in groups for each in group.column(at).encodings)
    ]
    return pq.ParquetFile(
        path,
        metadata=metadata,
        read_dictionary=shared,
        buffer_size=_BUFFER_BYTES,
        pre_buffer=False,
        coerce_int96_timestamp_unit="us",  # as nanoseconds, Spark's dates wrap round past 2262
        arrow_extensions_enabled=True,
    )


def _column(field: Any, cells: Any) -> pl.Series:
    # pyarrow knows pandas' types only once pandas has used them. Until then they are metadata.
    if isinstance(field.type, pa.ExtensionType):
        extension, settings = field.type.extension_name, field.type.__arrow_ext_serialize__()
    else:
        metadata = field.metadata or {}
        extension = getattr(field.type, "extension_name", "")
        extension = extension or metadata.get(b"ARROW:extension:name", b"").decode()
        settings = metadata.get(b"ARROW:extension:metadata")
    chunks = [getattr(each, "storage", each) for each in cells.chunks]
    try:
        for chunk in chunks:
            chunk.validate(full=True)
        batches = [_values(chunk, extension, settings) for chunk in chunks]
        return pl.concat(batches) if batches else pl.Series(dtype=pl.String)
    except ValueError, LookupError, TypeError, pa.ArrowException, pl.exceptions.PolarsError:
        kind = getattr(chunks[0].type, "value_type", chunks[0].type)
        what = "bytes" if _is_binary(kind) else f"{extension or kind} values that cannot be read"
        what = "lists or records" if pa.types.is_nested(chunks[0].type) else what
        raise unreadable(
            f"The column {quoted(field.name)} holds {what}. Give it one number, date or text to a "
            "cell, or leave it out."
        ) from None


def _is_binary(kind: Any) -> bool:
    return "binary" in str(kind)


def _values(cells: Any, extension: str = "", settings: Any = None) -> pl.Series:
    kind = cells.type
    if pa.types.is_dictionary(kind):
        return _values(cells.dictionary).gather(pl.Series(cells.indices))
    if extension == "arrow.uuid":
        digits = pl.Series(cells).bin.encode("hex")
        return digits.str.replace("(.{8})(.{4})(.{4})(.{4})", "$1-$2-$3-$4-")
    if extension == "arrow.bool8":
        return pl.Series(cells) != 0
    if extension == "pandas.period":
        return _period_starts(pl.Series(cells), json.loads(settings)["freq"])
    if extension == "pandas.interval":
        closed = json.loads(settings)["closed"]
        left, right = (_values(each).cast(pl.String) for each in cells.flatten())
        opening = "[" if closed in ("left", "both") else "("
        return opening + left + ", " + right + ("]" if closed in ("right", "both") else ")")
    if pa.types.is_nested(kind):
        raise TypeError
    if _is_binary(kind):  # Hive and Impala do not mark text as such
        return pl.Series(cells).cast(pl.String)
    if pa.types.is_timestamp(kind):  # the values are in UTC, whatever the zone
        return pl.Series(cells.view(pa.timestamp(kind.unit)))
    if pa.types.is_decimal(kind) and kind.bit_width > 128:
        text = pl.Series(cells.cast(pa.string()))
        return text.cast(pl.Float64) if kind.scale else text
    return pl.Series(cells)


def _period_starts(ordinals: pl.Series, frequency: str) -> pl.Series:
    """Convert pandas periods, numbered from the one with 1 January 1970, to their starts."""
    unit, _, end = frequency.lstrip("0123456789").partition("-")
    if months := _MONTHS_IN.get(unit.removesuffix("E")):
        return month_starts(ordinals * months + _MONTHS.index(end or "DEC") - 11)
    if unit == "W":
        return (ordinals * 7 - 10 + _WEEKDAYS.index(end or "SUN")).cast(pl.Date)
    unit = {"H": "h", "T": "min", "S": "s"}.get(unit, unit)  # before pandas 2.2
    return (ordinals * _MICROSECONDS_IN[unit]).cast(pl.Datetime("us"))


def _flat_name(name: str, expected: Collection[str]) -> str:
    """Flatten a pandas multi-level column name: ('price', 'max') becomes `price max`."""
    if name.startswith(("('", '("')) and name not in expected and len(name) < 1_000:
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            if isinstance(levels := ast.literal_eval(name), tuple):
                return " ".join(filter(None, map(str, levels)))
    return name


class _Index:
    """Restores the index of the pandas frame that a file was written from, if any."""

    def __init__(self, schema: Any) -> None:
        self._ranges: list[tuple[str, int, int]] = []
        self._copies: dict[str, str] = {}  # a level that is named like a column, by its field
        with suppress(ValueError, LookupError, TypeError, AttributeError):
            about = schema.pandas_metadata
            # A level of evenly spaced whole numbers is not written out.
            self._ranges = [
                (str(level["name"]), int(level["start"]), int(level["step"]))
                for level in about["index_columns"]
                if isinstance(level, dict) and level["name"] not in (None, *schema.names)
            ]
            self._copies = {
                each["field_name"]: str(each["name"])
                for each in about["columns"]
                if each["field_name"] in about["index_columns"]
                and each["name"] != each["field_name"]
            }

    def arranged(
        self, columns: list[pl.Series], first_row: int, n_rows: int, expected: Collection[str]
    ) -> list[pl.Series]:
        by_name = {each.name: each for each in columns}

        def is_copy(column: pl.Series) -> bool:
            if column.name not in self._copies or column.name in expected:
                return False
            original = by_name.get(self._copies[column.name])
            return original is not None and column.equals(original)

        rows = pl.int_range(first_row, first_row + n_rows, eager=True)
        columns = [each for each in columns if not is_copy(each)]
        columns += [(start + step * rows).alias(name) for name, start, step in self._ranges]
        # pandas puts its index last, and a first column may be dropped as the rows' numbers.
        if columns and columns[-1].name == "__index_level_0__":
            columns.insert(0, columns.pop())
        return columns
