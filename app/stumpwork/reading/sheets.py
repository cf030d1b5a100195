"""The types that the xlsx, xls and ods readers return."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple


class Row(NamedTuple):
    line: int  # from 1
    values: Sequence[object]  # from column A. An empty cell is "", and an error is its name.
    formats: Mapping[int, str]  # codes by position, where they may matter
    uncalculated: Sequence[int] = ()  # the positions of formulas with no stored result


class Merged(NamedTuple):
    """Cells of one column that show the value of the first."""

    line: int
    position: int
    n_rows: int


class Cells(NamedTuple):
    """The rectangle that holds a sheet's values, and its rows. Empty ones may be left out."""

    top: int  # rows above it
    left: int
    height: int
    width: int
    rows: Iterator[Row]
    merged: Sequence[Merged] = ()


NO_CELLS = Cells(0, 0, 0, 0, iter(()))


class Sheet(NamedTuple):
    name: str
    is_visible: bool
    load: Callable[[], Cells]
