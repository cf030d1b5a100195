"""Read the files of SPSS, Stata and SAS."""

import multiprocessing
import re
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl
lazy import pyreadstat

from stumpwork.errors import StumpworkError, listing
from stumpwork.reading.cells import folded, to_text
from stumpwork.reading.columnar import month_starts, typed_grid
from stumpwork.reading.grid import Grid, unreadable
from stumpwork.reading.numbers import are_integers
from stumpwork.reading.options import Limits, ReadOptions
from stumpwork.reading.profile import as_text
from stumpwork.reading.table import Column

_NAMES = {"spss": "SPSS", "stata": "Stata", "sas": "SAS"}
_DAY, _1960, _1582 = 86_400, -315_619_200, -12_219_379_200  # in seconds, from 1970
# A date is a number with one of these display formats: its unit in seconds, and its start.
# pyreadstat's own conversion knows fewer of them, and wraps durations at 24 hours.
_DATES: dict[str, dict[str, tuple[float, int]]] = {
    "spss": {r"[AEJS]?DATE|QYR|MOYR|WKYR|YMDHMS": (1, _1582)},
    "stata": {r"%-?t[cC]": (0.001, _1960), r"%-?t?d": (_DAY, _1960)},
    "sas": {
        r"DATETIME|DATEAMPM|MDYAMPM|DT|NLDATM|(E|B|IS)8601(D[TNZX]|LX)": (1, _1960),
        r"(NL)?DATE|DDMMYY|MMDDYY|MMYY|MONYY|YY[MQ]|(WEEK|WORD)DAT|JULIAN|YEAR|(E|B|IS)8601DA": (
            _DAY,
            _1960,
        ),
    },
}
_MIN_SECONDS, _SLOWEST_BYTES_PER_SECOND = 60, 10**4  # past these, damage has made it loop
_STATA_MONTHS = {"%tm": 1, "%tq": 3, "%th": 6}
_ZERO_PADDED = re.compile(r"[NZ](\d\d?)\.?0?|%0(\d\d?)\.0f")


def read_statistical(
    path: Path,
    file_format: str,
    options: ReadOptions,
    limits: Limits,
    expected: Mapping[str, Column],
) -> Grid:
    frame, metadata = _read_in_child(path, file_format, options.encoding, limits)
    asked = {name: column.type for name, column in expected.items()} | options.types
    kinds = {folded(name): kind for name, kind in asked.items()}
    columns, partly_labelled = [], []
    for column in frame:
        name = column.name
        display = metadata.original_variable_types.get(name) or ""
        values = _values(column, file_format, display, metadata.readstat_variable_types[name])
        labels = metadata.variable_value_labels.get(name)
        if labels and column.count() and kinds.get(folded(name)) != "number":
            codes, texts = as_text(column), _distinct_labels(labels)
            if folded(name) in kinds or codes.drop_nulls().is_in(list(texts)).all():
                values = codes.replace(texts)
            elif codes.is_in(list(texts)).any():
                partly_labelled.append(name)
        columns.append(values.alias(name))

    grid = typed_grid(columns, 0, options, expected)
    if partly_labelled and not expected:
        grid.warn(
            "labels_unused",
            f"Only some values of {listing(partly_labelled)} have labels, so the values were kept. "
            "If a labelled one means missing, set missing_values. For the labels, upload with "
            f"types={partly_labelled[0]}:category.",
        )
    if metadata.missing_ranges and not expected:
        grid.warn(
            "user_missing",
            f"In {listing(metadata.missing_ranges)}, values that the file declares missing were "
            "read as missing.",
        )
    return grid


def _read_in_child(path: Path, file_format: str, encoding: str | None, limits: Limits) -> Any:
    """Read the file in a child process, since the C library holds the GIL and can crash."""
    context = multiprocessing.get_context("spawn")
    receiver, sender = context.Pipe(duplex=False)
    plain_limits = Limits(**limits.model_dump(include={*Limits.model_fields}))
    arguments = sender, path, file_format, encoding, plain_limits
    process = context.Process(target=_send, args=arguments, daemon=True)
    with receiver:
        with sender:
            process.start()
        try:
            timeout = _MIN_SECONDS + path.stat().st_size / _SLOWEST_BYTES_PER_SECOND
            result = receiver.recv() if receiver.poll(timeout) else None
        except EOFError, OSError:
            result = None
        finally:
            process.kill()
            process.join()
    if isinstance(result, StumpworkError):
        raise result
    if result is None:
        raise unreadable(
            f"The {_NAMES[file_format]} file is damaged or cut short, or its text is in another "
            "encoding. Save it again, or set encoding."
        )
    return result


def _send(sender: Any, path: Path, file_format: str, encoding: str | None, limits: Limits) -> None:
    """Send the frame and its metadata, or a limit's error. Send nothing for a damaged file."""
    read = _reader(path, file_format, encoding)
    with suppress(Exception):  # the library meets damage with errors of every kind
        try:
            # Only when asked to keep declared missing values does it say which columns have them.
            keep = {"user_missing": True} if read.func.__name__ == "read_sav" else {}
            _, metadata = read(metadataonly=True, **keep)
            n_rows, n_columns = metadata.number_rows or 0, metadata.number_columns
            limits.check_shape(n_rows, n_columns)
            limits.check_unpacked(n_rows * n_columns, path.stat().st_size)
            # Some files do not say how many rows they have.
            frame, _ = read(row_limit=min(limits.max_rows, limits.max_cells // n_columns) + 1)
            limits.check_shape(*frame.shape)
            sender.send((frame, metadata))
        except StumpworkError as refusal:
            sender.send(refusal)


def _reader(path: Path, file_format: str, encoding: str | None) -> partial[Any]:
    with path.open("rb") as file:
        start = file.read(6)
    read: Callable[..., Any] = pyreadstat.read_dta
    settings = {"encoding": encoding}
    if file_format == "sas":
        read = pyreadstat.read_xport if start == b"HEADER" else pyreadstat.read_sas7bdat
    elif file_format == "spss" and start.startswith(b"$FL"):
        read = pyreadstat.read_sav
    elif file_format == "spss":
        read, settings = pyreadstat.read_por, {}
    return partial(
        read, str(path), disable_datetime_conversion=True, output_format="polars", **settings
    )


def _values(column: pl.Series, file_format: str, display: str, storage: str) -> pl.Series:
    if not column.dtype.is_numeric():
        return column
    column = column.cast(pl.Float64).fill_nan(None)
    for pattern, (unit, start) in _DATES[file_format].items():
        if re.match(pattern, display):
            seconds = (column * unit + start).clip(-1e12, 1e12)
            return (seconds * 1_000).round().cast(pl.Int64).cast(pl.Datetime("ms"))
    if not are_integers(column):
        return column.cast(pl.Float32) if storage == "float" else column
    whole = column.cast(pl.Int64)
    if months := _STATA_MONTHS.get(display[:3]):
        return month_starts(whole * months - 120)
    if padded := _ZERO_PADDED.fullmatch(display):
        return whole.cast(pl.String).str.zfill(int(padded[1] or padded[2]))
    return whole


def _distinct_labels(labels: dict[Any, str]) -> dict[str, str]:
    """Map each value's text to its label, adding the value where labels repeat."""
    uses = Counter(map(folded, labels.values()))
    return {
        to_text(value): f"{label} ({to_text(value)})" if uses[folded(label)] > 1 else label
        for value, label in labels.items()
        if label.strip()
    }
