"""A typed table."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, TypeAlias

import polars as pl
from pydantic import BaseModel, Field

from app.errors import InvalidInputError, closest, listing, quoted

ColumnType: TypeAlias = Literal["number", "category", "boolean", "datetime", "text"]
_SPELT_OUT = {math.inf: "Infinity", -math.inf: "-Infinity"}


class Column(BaseModel):
    name: str = Field(description="The column's name.")
    type: ColumnType = Field(
        description="How it was read. `text` is words that seldom repeat, such as names or ids."
    )
    n_missing: int = Field(description="Cells with no value.")
    n_distinct: int = Field(description="Different values, missing ones aside.")


@dataclass(frozen=True)
class Table:
    """The frame's columns are named by position, since polars reads some names as patterns.

    The frame may hold only some of the columns.
    """

    columns: list[Column]
    frame: pl.DataFrame

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {column.name: position for position, column in enumerate(self.columns)}

    def column(self, name: str, role: str = "column") -> Column:
        return self.columns[self._position(name, role)]

    def series(self, name: str, role: str = "column") -> pl.Series:
        return self.frame.get_column(str(self._position(name, role)))

    def records(self) -> list[dict[str, Any]]:
        """The rows as JSON can carry them: it has no infinities, so they are spelt out."""
        names = [self.columns[int(position)].name for position in self.frame.columns]
        return [
            {name: _SPELT_OUT.get(cell, cell) for name, cell in zip(names, row, strict=True)}
            for row in self.frame.iter_rows()
        ]

    def _position(self, name: str, role: str) -> int:
        if name in self._positions:
            return self._positions[name]
        meant = closest(name, self._positions)
        hint = (
            f"Did you mean {quoted(meant)}?" if meant else f"It has {listing(self._positions, 30)}."
        )
        raise InvalidInputError(
            "unknown_column",
            f"The {role} {quoted(name)} is not in the dataset. {hint}",
            [{"column": name}],
        )
