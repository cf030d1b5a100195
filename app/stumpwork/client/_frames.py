"""Tables in and out. pandas is optional."""

import io
import os
import sys
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from numbers import Real
from typing import TYPE_CHECKING, Any, BinaryIO, Protocol

import numpy as np
import polars as pl
lazy import pyarrow as pa

from stumpwork.client._errors import StumpworkError
from stumpwork.client._files import File, on_disk
from stumpwork.client._records import Model

if TYPE_CHECKING:
    import pandas as pd

type Rows = Sequence[Mapping[str, Any]]
type Array = np.ndarray[Any, Any]
type Data = File | pl.DataFrame | pd.DataFrame | ArrowStream | Array

# Any other object, such as an interval or a UUID, is sent as its text.
_KNOWN_CELLS = (str, bytes, Real, Decimal, np.bool_, date, time, timedelta, list, dict, np.ndarray)


class ArrowStream(Protocol):
    def __arrow_c_stream__(self, requested_schema: Any = None) -> object: ...


def _is_pandas(data: object) -> bool:
    return "pandas" in sys.modules and isinstance(data, sys.modules["pandas"].DataFrame)


def is_frame(data: object) -> bool:
    """A pandas or polars frame, or any Arrow table. One column can be an Arrow stream too."""
    is_column = hasattr(type(data), "dtype") or hasattr(type(data), "num_chunks")
    return hasattr(type(data), "__arrow_c_stream__") and not is_column


def _is_arrow(data: object) -> bool:
    return is_frame(data) and not _is_pandas(data) and not isinstance(data, pl.DataFrame)


def loaded(data: Any) -> Any:
    """An Arrow stream as a pyarrow table, since it may be read only once. Other data as it is."""
    if isinstance(data, pl.LazyFrame):
        raise TypeError("A LazyFrame holds no rows yet. Call its collect() first.")
    if not _is_arrow(data):
        return data
    table = pa.RecordBatchReader.from_stream(data).read_all()
    # As with a pandas frame, its index is not sent unless it has several levels.
    levels = [name for name in table.column_names if name.startswith("__index_level_")]
    return table.drop_columns(levels) if len(levels) == 1 else table


def to_polars(data: Any, names: Sequence[str] = ()) -> pl.DataFrame:
    """An array's columns take the names given, or else x0, x1 and so on."""
    if isinstance(data, pl.DataFrame):
        return data
    if _is_arrow(data):
        return pl.DataFrame(loaded(data))
    if _is_pandas(data):
        return pl.DataFrame({name: _from_pandas(each) for name, each in _columns(data).items()})
    if not isinstance(data, np.ndarray):
        kinds = "a path, a pandas or polars DataFrame, an Arrow table or a numpy array"
        raise TypeError(f"Give {kinds}, not {type(data).__name__}.")
    if data.dtype.names:
        return pl.DataFrame({name: from_array(data[name]) for name in data.dtype.names})
    if data.ndim != 2:
        raise StumpworkError(
            f"An array needs rows and columns, and this has the shape {data.shape}. For one row, "
            "use reshape(1, -1)."
        )
    columns = np.asanyarray(data.A if isinstance(data, np.matrix) else data).T
    names = names or [f"x{at}" for at in range(len(columns))]
    return pl.DataFrame(dict(zip(names, map(from_array, columns), strict=True)))


def as_features(array: Array, model: Model) -> pl.DataFrame:
    """Name an array's columns as in training. Those that are not features may be left out."""
    if array.dtype.names or array.ndim != 2:
        return to_polars(array)
    # Features come in their table's order, unless the spec lists them.
    columns = model.columns or ([] if model.spec.get("features") else model.features)
    features = {*model.features}
    layouts = [columns, [name for name in columns if name != model.spec.get("weight")]]
    if [name for name in columns if name in features] == model.features:
        layouts.append(model.features)
    for names in layouts:
        if len(names) == array.shape[1] and features <= {*names}:
            return to_polars(array, names)
    if not columns:
        raise StumpworkError("This model does not record its columns' order. Give a frame.")
    raise StumpworkError(
        f"The array has {array.shape[1]} columns, and the model takes {len(layouts[1])}: "
        f"{', '.join(layouts[1][:30])}. Give those in that order, or a frame."
    )


def with_column(data: Any, values: Any, role: str, name: str = "") -> tuple[pl.DataFrame, str]:
    """A table with the target's or the weight's values as one more column, and its name."""
    if isinstance(data, str | os.PathLike):
        raise TypeError(f"With a file, {role} is the name of one of its columns.")
    frame, cells = to_polars(data), np.asarray(values)
    if cells.shape[1:] not in ((), (1,)):
        raise StumpworkError(f"The {role} must be one column, and has the shape {cells.shape}.")
    if len(cells) != len(frame):
        raise StumpworkError(f"The table has {len(frame)} rows, and the {role} {len(cells)}.")
    as_text = [pl.col(name).cast(pl.String).cast(pl.Categorical) for name in categories_of(data)]
    name = name or name_for(values, "y" if role == "target" else "sample_weight", frame.columns)
    return frame.with_columns(*as_text, from_array(cells.ravel()).alias(name)), name


def name_for(values: object, default: str, taken: Collection[str]) -> str:
    """A name for one more column: its own if it has one, and unlike any other in any case."""
    own = getattr(values, "name", None)
    name = own.strip() if isinstance(own, str) and own.strip() else default
    folded = {each.strip().casefold() for each in taken}
    while name.casefold() in folded:
        name += "_"
    return name


def from_array(values: Array) -> pl.Series:
    """One column. NaN, NaT, None and masked cells are missing."""
    if isinstance(values, np.ma.MaskedArray):
        return from_array(values.data).set(pl.Series(np.ma.getmaskarray(values)), None)
    if values.dtype.kind in "mM":
        return pl.Series(values.astype(f"{values.dtype.kind}8[us]"))
    if values.dtype.kind in "biuf":
        return pl.Series(values, nan_to_null=True)
    cells = (values.astype(str) if values.dtype.kind == "S" else values).tolist()
    if {*map(type, cells)} == {str}:
        return pl.Series(cells)
    cells = [None if _is_missing(cell) else cell for cell in cells]
    kinds = {*map(type, cells)} - {type(None)}
    if len(kinds) > 1 and bool not in kinds and all(issubclass(kind, Real) for kind in kinds):
        return pl.Series([None if cell is None else float(cell) for cell in cells])
    return _from_cells(cells)


def _is_missing(cell: object) -> bool:
    if isinstance(cell, float | np.floating | datetime | np.datetime64):
        return bool(cell != cell)
    return cell is getattr(sys.modules.get("pandas"), "NA", None)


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
    is_in_arrow = getattr(column.dtype, "storage", None) == "pyarrow"
    if is_in_arrow and column.dtype.name.startswith(("str", "date32", "date64")):
        return pl.Series(column.array.__arrow_array__())
    if column.dtype.name.startswith("period"):
        column = column.dt.start_time
    if column.dtype.kind == "M" and getattr(column.dt, "tz", None):
        column = column.dt.tz_convert(None)
    kind = (values := column.to_numpy()).dtype.kind
    # Whole numbers with gaps come as floats, which would round long ids.
    if kind in "mM" or (kind in "biuf" and kind == column.dtype.kind):
        return from_array(values)
    return _from_cells(column.to_numpy(dtype=object, na_value=None).tolist())


def _from_cells(cells: list[Any]) -> pl.Series:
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
    if keep and _is_arrow(data):
        data = to_polars(data)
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
        to_polars(data).write_parquet(buffer := io.BytesIO(), compression="lz4", statistics=False)
        buffer.seek(0)
        yield buffer


def categories_of(data: Any) -> list[str]:
    """Columns that the frame says are categories, whatever their values look like."""
    if isinstance(data, pl.DataFrame):
        return [name for name, dtype in data.schema.items() if dtype in (pl.Categorical, pl.Enum)]
    if _is_arrow(data):
        return [field.name for field in data.schema if pa.types.is_dictionary(field.type)]
    columns = _columns(data) if _is_pandas(data) else {}
    return [name for name, column in columns.items() if column.dtype.name == "category"]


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
