"""A typed table."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple

import polars as pl
from pydantic import BaseModel, Field

from stumpwork.errors import InvalidInputError, Notice, closest, listing, quoted

ColumnType = Literal["number", "category", "boolean", "datetime", "text"]
Mark = Literal[".", ","]
DateOrder = Literal["dmy", "mdy", "ymd"]

_SPELT_OUT = {math.inf: "Infinity", -math.inf: "-Infinity"}


class Spelling(BaseModel):
    """How a column's cells were written. Models keep it, to read new rows the same way."""

    decimal: Mark | None = Field(None, description="The decimal mark.")
    thousands: Mark | None = Field(None, description="The mark that was seen between thousands.")
    unit: str | None = Field(None, description="A sign or unit that was taken off the numbers.")
    percent_as_fraction: bool = Field(False, description="Whether 12% became 0.12.")
    date_order: DateOrder | None = Field(None, description="The order of day, month and year.")
    two_digit_year_max: int = Field(2068, description="The last year that two digits can mean.")
    flags: bool = Field(False, description="Whether flags after numbers, as in `12 p`, come off.")
    missing_values: list[str] = Field(
        default_factory=list, description="Spellings that were read as missing."
    )
    # Older datasets and models lack this, and know a sheet's 6:00 as 06:00:00.
    as_shown: bool = Field(False, description="Whether categories are spelt as a sheet shows them.")
    letter_case: Literal["merge", "keep"] | None = Field(
        None, description="What became of categories that differ only by case."
    )


class Profile(BaseModel):
    name: str = Field(description="The column's name.")
    type: ColumnType = Field(
        description="How it was read. `text` is words that seldom repeat, such as names or ids."
    )
    n_missing: int = Field(description="Cells with no value.")
    n_distinct: int = Field(description="Different values, missing ones aside.")


class Column(Profile):
    spelling: Spelling = Field(default_factory=Spelling)
    warnings: list[Notice] = Field(default_factory=list)
    # It looks like numbers or dates, but was kept as text until the user says how to read it.
    unsettled: bool = False


def without_warnings(columns: list[Column]) -> list[Column]:
    """Drop the columns' warnings, which quote cells and so must not outlive a dataset."""
    return [column.model_copy(update={"warnings": []}) for column in columns]


class LazyColumns(NamedTuple):
    """Columns that stay in their file, and are read each time that they are used."""

    dtypes: Mapping[str, pl.DataType]
    read: Callable[[str], pl.Series]


@dataclass(frozen=True)
class Table:
    """Typed columns. The frame names them by position, since polars reads some names as patterns.

    The frame may hold only some of the columns. It may also hold, under `source_name`, a column's
    cells as they were before they were typed, from which it can be typed afresh.
    """

    columns: list[Column]
    frame: pl.DataFrame
    unread: LazyColumns | None = None

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {column.name: position for position, column in enumerate(self.columns)}

    def column(self, name: str, role: str = "column") -> Column:
        return self.columns[self._position(name, role)]

    def series(self, name: str, role: str = "column") -> pl.Series:
        key = str(self._position(name, role))
        if self.unread is not None and key not in self.frame:
            return self.unread.read(key)
        return self.frame.get_column(key)

    def dtype(self, name: str) -> pl.DataType:
        if self.unread is None:
            return self.series(name).dtype
        return self.unread.dtypes[str(self._position(name, "column"))]

    def source(self, name: str) -> pl.Series:
        kept = source_name(self._position(name, "column"))
        return self.frame.get_column(kept, default=self.series(name))

    def records(self) -> list[dict[str, Any]]:
        names = [column.name for column in self.columns]
        return records_of(names, map(self.series, names))

    def _position(self, name: str, role: str) -> int:
        if name in self._positions:
            return self._positions[name]
        raise unknown_column(name, list(self._positions), role)


def records_of(names: list[str], columns: Iterable[pl.Series]) -> list[dict[str, Any]]:
    """Return rows as dicts for JSON, with infinities as strings."""
    return [
        {name: _SPELT_OUT.get(cell, cell) for name, cell in zip(names, row, strict=True)}
        for row in zip(*columns, strict=True)
    ]


def source_name(position: int) -> str:
    return f"source {position}"


def unknown_column(name: str, names: list[str], role: str) -> InvalidInputError:
    meant = closest(name, names)
    hint = f"Did you mean {quoted(meant)}?" if meant else f"It has {listing(names, 30)}."
    message = f"The {role} {quoted(name)} is not in the dataset. {hint}"
    return InvalidInputError("unknown_column", message, [{"column": name}])
