"""Tables in and out. pandas is optional, and needs no pyarrow here."""

import io
import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import datetime
from typing import TYPE_CHECKING, Any, BinaryIO, TypeAlias

import polars as pl

from stumpwork._errors import StumpworkError
from stumpwork._files import File, on_disk

if TYPE_CHECKING:
    import pandas as pd

Rows: TypeAlias = Sequence[Mapping[str, Any]]
Data: TypeAlias = "File | pl.DataFrame | pd.DataFrame"


def _is_pandas(data: object) -> bool:
    return "pandas" in sys.modules and isinstance(data, sys.modules["pandas"].DataFrame)


def _to_polars(data: Any) -> pl.DataFrame:
    if isinstance(data, pl.DataFrame):
        return data
    if not _is_pandas(data):
        raise TypeError(f"Give a path, or a pandas or polars DataFrame, not {type(data).__name__}.")
    columns = {str(name): _from_pandas(column) for name, column in data.items()}
    if len(columns) < len(data.columns):
        raise StumpworkError("Two of the frame's columns have one name. Rename one.")
    return pl.DataFrame(columns)


def _from_pandas(column: "pd.Series[Any]") -> pl.Series:
    if column.dtype.name == "category":
        labels = _from_pandas(column.cat.categories.to_series())
        return labels.gather(pl.Series(column.cat.codes.to_numpy()).replace(-1, None))
    if getattr(column.dtype, "tz", None):
        column = column.dt.tz_convert(None)
    values = column.to_numpy()
    if values.dtype.kind in "mM":
        return pl.Series(values.astype(f"{values.dtype.kind}8[us]"))
    # Whole numbers with gaps come as floats, which would round long ids.
    if values.dtype.kind in "biuf" and values.dtype.kind == column.dtype.kind:
        return pl.Series(values, nan_to_null=True)
    cells = column.to_numpy(dtype=object, na_value=None).tolist()
    if len({type(cell) for cell in cells if cell is not None}) > 1:
        cells = [None if cell is None else str(cell) for cell in cells]
    return pl.Series(cells)


def to_pandas(frame: pl.DataFrame) -> "pd.DataFrame":
    """The same table as a pandas frame. polars' own method needs pyarrow, and this does not."""
    import pandas as pd

    return pd.DataFrame({column.name: column.to_numpy() for column in frame})


def in_kind_of(data: Any, predictions: pl.DataFrame, keep: Sequence[str]) -> Any:
    """Predictions in the kind of frame that the rows were in, with kept columns as they were."""
    if isinstance(data, pl.DataFrame):
        return predictions.with_columns(data.get_column(name) for name in keep if name in data)
    if not _is_pandas(data):
        return predictions
    answer = to_pandas(predictions).set_axis(data.index)
    return answer.assign(**{name: data[name].array for name in keep if name in data})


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
    return [str(name) for name, dtype in data.dtypes.items() if dtype.name == "category"]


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
