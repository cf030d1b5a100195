"""Tables in and out. pandas is optional."""

import io
import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from numbers import Real
from typing import TYPE_CHECKING, Any, BinaryIO

import numpy as np
import polars as pl

from stumpwork.client._errors import StumpworkError
from stumpwork.client._files import File, on_disk

if TYPE_CHECKING:
    import pandas as pd

type Rows = Sequence[Mapping[str, Any]]
type Data = File | pl.DataFrame | pd.DataFrame

# Any other object, such as an interval or a UUID, is sent as its text.
_KNOWN_CELLS = (str, bytes, Real, Decimal, np.bool_, date, time, timedelta, list, dict, np.ndarray)


def _is_pandas(data: object) -> bool:
    return "pandas" in sys.modules and isinstance(data, sys.modules["pandas"].DataFrame)


def _to_polars(data: Any) -> pl.DataFrame:
    if isinstance(data, pl.DataFrame):
        return data
    if not _is_pandas(data):
        raise TypeError(f"Give a path, or a pandas or polars DataFrame, not {type(data).__name__}.")
    return pl.DataFrame({name: _from_pandas(column) for name, column in _columns(data).items()})


def _columns(frame: pd.DataFrame) -> dict[str, pd.Series[Any]]:
    """By the names that they are sent under. The levels of a MultiIndex of rows come last."""
    columns = {_name(label): column for label, column in frame.items()}
    if len(columns) < len(frame.columns):
        raise StumpworkError("Two of the frame's columns have one name. Rename one.")
    for at, label in enumerate(frame.index.names if frame.index.nlevels > 1 else ()):
        level = frame.index.get_level_values(at).to_series(index=frame.index)
        name = None if label is None else _name(label)
        if name in columns and columns[name].equals(level):
            continue
        # As in the Parquet that pandas writes.
        columns[f"__index_level_{at}__" if name is None or name in columns else name] = level
    return columns


def _name(label: object) -> str:
    """The levels of a column's name are joined: ("price", "max") is `price max`."""
    return " ".join(filter(None, map(str, label))) if isinstance(label, tuple) else str(label)


def _from_pandas(column: pd.Series[Any]) -> pl.Series:
    if column.dtype.name == "category":
        labels = _from_pandas(column.cat.categories.to_series())
        return labels.gather(pl.Series(column.cat.codes.to_numpy()).replace(-1, None))
    if column.dtype.name.startswith("period"):
        column = column.dt.start_time
    if column.dtype.kind == "M" and getattr(column.dt, "tz", None):
        column = column.dt.tz_convert(None)
    values = column.to_numpy()
    if values.dtype.kind in "mM":
        return pl.Series(values.astype(f"{values.dtype.kind}8[us]"))
    # Whole numbers with gaps come as floats, which would round long ids.
    if values.dtype.kind in "biuf" and values.dtype.kind == column.dtype.kind:
        return pl.Series(values, nan_to_null=True)
    cells = column.to_numpy(dtype=object, na_value=None).tolist()
    kinds = {type(cell) for cell in cells if cell is not None}
    if len(kinds) > 1 or not all(issubclass(kind, _KNOWN_CELLS) for kind in kinds):
        cells = [None if cell is None else str(cell) for cell in cells]
    return pl.Series(cells)


def to_pandas(frame: pl.DataFrame) -> pd.DataFrame:
    """The same table as a pandas frame."""
    import pandas as pd

    return pd.DataFrame({column.name: column.to_numpy() for column in frame})


def in_kind_of(data: Any, predictions: pl.DataFrame, keep: Sequence[str]) -> Any:
    """Predictions in the kind of frame that the rows were in, with kept columns as they were."""
    if isinstance(data, pl.DataFrame):
        return predictions.with_columns(data.get_column(name) for name in keep if name in data)
    if not _is_pandas(data):
        return predictions
    answer = to_pandas(predictions).set_axis(data.index)
    columns = _columns(data)
    return answer.assign(**{name: columns[name].array for name in keep if name in columns})


@contextmanager
def opened(data: Data) -> Iterator[BinaryIO]:
    """A file as it is, or a frame as Parquet."""
    if isinstance(data, str | os.PathLike):
        with on_disk(data) as path, path.open("rb") as file:
            yield file
    else:
        _to_polars(data).write_parquet(buffer := io.BytesIO(), compression="lz4", statistics=False)
        buffer.seek(0)
        yield buffer


def categories_of(data: Data) -> list[str]:
    """Columns that the frame says are categories, whatever their values look like."""
    if isinstance(data, pl.DataFrame):
        return [name for name, dtype in data.schema.items() if dtype in (pl.Categorical, pl.Enum)]
    if isinstance(data, str | os.PathLike) or not _is_pandas(data):
        return []
    return [name for name, column in _columns(data).items() if column.dtype.name == "category"]


def plain_rows(rows: Rows) -> Rows:
    """pandas' missing date is a datetime, which would be sent as the year 1."""
    return [
        {
            name: None if isinstance(cell, datetime) and cell != cell else cell
            for name, cell in row.items()
        }
        for row in rows
    ]


def frame_of(records: Rows) -> pl.DataFrame:
    return pl.DataFrame(records, infer_schema_length=None, strict=False)
