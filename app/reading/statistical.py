"""Read the files of SPSS, Stata and SAS."""

import multiprocessing
import re
from collections import Counter
from collections.abc import Callable, Collection
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import polars as pl

from app.errors import StumpworkError, listing
from app.reading.cells import folded, to_text
from app.reading.columnar import month_starts, typed_grid
from app.reading.grid import Grid, unreadable
from app.reading.options import Limits, ReadOptions
from app.reading.profile import as_text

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
_STATA_MONTHS = {"%tm": 1, "%tq": 3, "%th": 6}
_ZERO_PADDED = re.compile(r"[NZ](\d\d?)\.?0?|%0(\d\d?)\.0f")


def read_statistical(
    path: Path,
    file_format: str,
    options: ReadOptions,
    limits: Limits,
    expected: Collection[str],
    as_words: Collection[str],
) -> Grid:
    frame, about = _read_apart(path, file_format, options.encoding, limits)
    words = set(map(folded, as_words))
    numbers = set(map(folded, (*expected, *options.types))) - words
    columns, partly_labelled = [], []
    for column in frame:
        name = column.name
        display = about.original_variable_types.get(name) or ""
        values = _values(column, file_format, display, about.readstat_variable_types[name])
        labels = about.variable_value_labels.get(name)
        if labels and column.count() and folded(name) not in numbers:
            codes, texts = as_text(column), _distinct_labels(labels)
            if folded(name) in words or codes.drop_nulls().is_in(list(texts)).all():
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
    if about.missing_ranges and not expected:
        grid.warn(
            "user_missing",
            f"In {listing(about.missing_ranges)}, values that the file declares missing were "
            "read as missing.",
        )
    return grid


def _read_apart(path: Path, file_format: str, encoding: str | None, limits: Limits) -> Any:
    """In a process of its own: the library is in C, holds the GIL, and can crash on damage."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        try:
            _, about = process.submit(_read, path, file_format, encoding, None).result()
            n_columns = max(about.number_columns, 1)
            limits.check_shape(about.number_rows or 0, n_columns)
            limits.check_unpacked((about.number_rows or 0) * n_columns, path.stat().st_size)
            # Some files do not say how many rows they have.
            most_rows = min(limits.max_rows, limits.max_cells // n_columns) + 1
            frame, _ = process.submit(_read, path, file_format, encoding, most_rows).result()
        except StumpworkError:
            raise
        except Exception as error:  # the library meets damage with errors of every kind
            raise unreadable(
                f"The {_NAMES[file_format]} file is damaged or cut short, or its text is in "
                "another encoding. Save it again, or set encoding."
            ) from error
    limits.check_shape(*frame.shape)
    return frame, about


def _read(path: Path, file_format: str, encoding: str | None, most_rows: int | None) -> Any:
    """A frame and its description; with no `most_rows`, only the description."""
    import pyreadstat

    with path.open("rb") as file:
        start = file.read(6)
    read: Callable[..., Any]
    settings: dict[str, Any] = {"encoding": encoding}
    if file_format == "stata":
        read = pyreadstat.read_dta
    elif file_format == "sas":
        read = pyreadstat.read_xport if start == b"HEADER" else pyreadstat.read_sas7bdat
    elif start.startswith(b"$FL"):
        # Only when asked to keep declared missing values does it say which columns have them.
        read, settings["user_missing"] = pyreadstat.read_sav, most_rows is None
    else:
        read, settings = pyreadstat.read_por, {}
    return read(
        str(path),
        metadataonly=most_rows is None,
        row_limit=most_rows or 0,
        disable_datetime_conversion=True,
        output_format="polars",
        **settings,
    )


def _values(column: pl.Series, file_format: str, display: str, storage: str) -> pl.Series:
    if not column.dtype.is_numeric():
        return column
    column = column.cast(pl.Float64).fill_nan(None)
    for pattern, (unit, start) in _DATES[file_format].items():
        if re.match(pattern, display):
            seconds = (column * unit + start).clip(-1e12, 1e12)
            return (seconds * 1_000).round().cast(pl.Int64).cast(pl.Datetime("ms"))
    is_whole = (column == column.floor()).all() and not (column.abs() > 2**53).any()
    if not is_whole:
        return column.cast(pl.Float32) if storage == "float" else column
    whole = column.cast(pl.Int64)
    if months := _STATA_MONTHS.get(display[:3]):
        return month_starts(whole * months - 120)
    if padded := _ZERO_PADDED.fullmatch(display):
        return whole.cast(pl.String).str.zfill(int(padded[1] or padded[2]))
    return whole


def _distinct_labels(labels: dict[Any, str]) -> dict[str, str]:
    """By the value as text. Values that share a label stay apart."""
    uses = Counter(map(folded, labels.values()))
    return {
        to_text(value): f"{label} ({to_text(value)})" if uses[folded(label)] > 1 else label
        for value, label in labels.items()
        if label.strip()
    }
