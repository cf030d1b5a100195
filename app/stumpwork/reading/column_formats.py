"""Derive units and warnings for a sheet's columns from their cells' formats and formulas."""

from collections.abc import Mapping
from datetime import time, timedelta

import polars as pl

from stumpwork.errors import listing, quoted
from stumpwork.reading import durations
from stumpwork.reading.cells import folded
from stumpwork.reading.grid import Grid, unreadable
from stumpwork.reading.number_formats import duration_as_shown, sections
from stumpwork.reading.options import ReadOptions
from stumpwork.reading.sheets import Row
from stumpwork.reading.table import Column

_CALCULATE = "Open the workbook in Excel or LibreOffice, recalculate it and save it."


class ColumnFormats:
    """Collects formats row by row, before it is known where the table starts."""

    def __init__(self) -> None:
        # By position in the sheet, the last line that had one.
        self._percentages: dict[int, int] = {}
        self._scaled: dict[int, int] = {}
        self._uncalculated: dict[int, int] = {}
        self._durations: dict[int, str] = {}  # the format's code
        self._units: dict[int, str] = {}

    def add(self, row: Row) -> None:
        for at, code in row.formats.items():
            value = row.values[at] if at < len(row.values) else None
            if type(value) in (float, int):
                if any(each.is_percent for each in sections(code)):
                    self._percentages[at] = row.line
                elif sections(code)[0].is_scaled:
                    self._scaled[at] = row.line
                elif unit := sections(code)[0].unit:
                    self._units[at] = unit
            elif isinstance(value, timedelta | time) and (section := sections(code)[0]).is_clock:
                self._units[at] = section.unit or ""
                if section.is_duration:
                    self._durations[at] = code
        for at in row.uncalculated:
            self._uncalculated[at] = row.line

    def apply(
        self, grid: Grid, first_line: int, options: ReadOptions, expected: Mapping[str, Column]
    ) -> None:
        """Add units and warnings to a grid whose series are named by their sheet positions."""
        positions = [int(column.name) for column in grid.columns]
        known = {folded(name): column for name, column in expected.items()}

        def among(lines: dict[int, int]) -> list[str]:
            named = zip(positions, grid.names, strict=True)
            return [name for at, name in named if lines.get(at, 0) >= first_line]

        if self._uncalculated:
            _warn_of_formulas(grid, among(self._uncalculated), min(self._uncalculated.values()))
        if scaled := among(self._scaled):
            grid.warn(
                "scaled_numbers",
                f"The sheet shows {listing(scaled)} in thousands or millions. The whole amounts "
                "were read, where a CSV export has the shortened ones.",
            )
        if percentages := among(self._percentages):
            grid.reading["percentages"] = percentages
        for index, (at, name) in enumerate(zip(positions, grid.names, strict=True)):
            like, cells = known.get(folded(name)), grid.columns[index]
            kind = options.types.get(name, like and like.type)
            code = self._durations.get(at)
            if unit := self._units.get(at):
                grid.units[name] = unit
            # A CSV's 26:30 may have been learned as hours, where the sheet means minutes.
            units = {unit, like and like.spelling.unit}
            is_misread = code and units == {durations.HOURS, durations.MINUTES}
            if is_misread:
                remark = f"is in {unit} here, and was read in the unit that it had before"
                grid.warn("duration_format", f"Column {quoted(name)} {remark}.")
            if code and (is_misread or kind in ("category", "text")):
                grid.columns[index] = _as_clock(cells, code)
            elif like and kind == "number" and name in percentages and options.percent is None:
                _warn_of_percentages(grid, name, like)


def _as_clock(cells: pl.Series, code: str) -> pl.Series:
    """Format seconds as the sheet shows them, for a column that is read as text."""
    seconds = cells.filter(cells.str.contains(r"^[0-9]{1,10}(\.[0-9]+)?$")).unique()
    return cells.replace({each: duration_as_shown(float(each), code) for each in seconds})


def _warn_of_formulas(grid: Grid, names: list[str], line: int) -> None:
    where = f"in {listing(names)}" if names else f"on line {line}"
    cause = f"The formulas {where} have no stored results"
    if not len(grid.columns[0]):
        raise unreadable(f"{cause}. {_CALCULATE}")
    grid.warn("uncalculated_formulas", f"{cause}, and were read as missing. {_CALCULATE}")


def _warn_of_percentages(grid: Grid, name: str, like: Column) -> None:
    """Warn if a column is newly formatted as percentages, since 10% is stored as 0.1."""
    if like.spelling.unit != "%" and not like.spelling.percent_as_fraction:
        remark = "shows percentages and had none before, so 10% was read as 0.1. For 10, set"
        grid.warn("percent_format", f"Column {quoted(name)} {remark} percent=number.")
