"""Read the sheets of an OpenDocument spreadsheet.

A cell holds its value, the kind of value and the text that was shown, so a number's format is told
from that text. calamine gives only the value.
"""

import re
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import lru_cache
from pathlib import Path
from xml.etree.ElementTree import Element, iterparse

from pydantic import TypeAdapter

from stumpwork.reading.grid import check_density
from stumpwork.reading.number_formats import changes_meaning, sections
from stumpwork.reading.options import Limits
from stumpwork.reading.sheets import NO_CELLS, Cells, Merged, Row, Sheet

_OFFICE, _TABLE, _TEXT, _STYLE, _NUMBER = (
    f"{{urn:oasis:names:tc:opendocument:xmlns:{name}:1.0}}"
    for name in ("office", "table", "text", "style", "datastyle")
)
_KIND = _OFFICE + "value-type"
_WHITESPACE = {_TEXT + "tab": "\t", _TEXT + "line-break": "\n"}
_ZEROS = str.maketrans("123456789", "000000000")
_MAX_COLUMNS, _MAX_SPACES = 2**14, 100
_duration = TypeAdapter(timedelta).validate_python


@dataclass
class _Table:
    """One sheet as it is parsed. The file gives a run of equal rows or cells once, with a count."""

    n_bytes: int
    column_styles: list[str] = field(default_factory=list)
    runs: list[tuple[Row, int]] = field(default_factory=list)
    merged: list[Merged] = field(default_factory=list)
    n_lines: int = 0
    n_cells: int = 0
    left: int = _MAX_COLUMNS
    right: int = 0

    def load(self) -> Cells:
        if not self.runs:
            return NO_CELLS
        (first, _), (last, count) = self.runs[0], self.runs[-1]
        height = last.line + count - first.line
        check_density((last.line + count) * self.right, self.n_bytes)
        return Cells(
            first.line - 1, self.left, height, self.right - self.left, self._rows(), self.merged
        )

    def _rows(self) -> Iterator[Row]:
        for row, count in self.runs:
            for line in range(row.line, row.line + count):
                yield Row(line, *row[1:])

    def add_column(self, column: Element) -> None:
        count = min(_count(column, "columns"), _MAX_COLUMNS - len(self.column_styles))
        self.column_styles += [column.get(_TABLE + "default-cell-style-name", "")] * count

    def add_row(self, element: Element, clocks: dict[str, str]) -> None:
        values: list[object] = []
        formats: dict[int, str] = {}
        uncalculated: list[int] = []
        start = 0
        for cell in element:
            end = start + _count(cell, "columns")
            has_result = len(cell) or _KIND in cell.attrib
            if (has_result or _TABLE + "formula" in cell.attrib) and start < _MAX_COLUMNS:
                style = cell.get(_TABLE + "style-name") or "".join(
                    self.column_styles[start : start + 1]
                )
                value, code = _value(cell, clocks.get(style, ""))
                positions = range(start, min(end, _MAX_COLUMNS))
                if value != "" or not has_result:
                    values += [""] * (start - len(values)) + [value] * len(positions)
                    self.left = min(self.left, start)
                if code:
                    formats |= dict.fromkeys(positions, code)
                if not has_result:
                    uncalculated += positions
                n_rows = _count(cell, "rows", "spanned")
                if n_rows > 1 and _count(cell, "columns", "spanned") == 1:
                    self.merged.append(Merged(self.n_lines + 1, start, n_rows))
            start = end
        count = _count(element, "rows")
        if values:
            self.runs.append((Row(self.n_lines + 1, values, formats, uncalculated), count))
            self.right, self.n_cells = max(self.right, len(values)), self.n_cells + len(values)
            check_density(self.n_cells, self.n_bytes)
        self.n_lines += count


def open_ods(path: Path, limits: Limits) -> list[Sheet]:
    sheets: list[Sheet] = []
    hidden, clocks = set[str](), dict[str, str]()  # by the names of styles
    with zipfile.ZipFile(path) as archive:
        size = sum(member.file_size for member in archive.infolist())
        limits.check_unpacked(size, path.stat().st_size)
        table = _Table(size)
        for member in ("styles.xml", "content.xml")["styles.xml" not in archive.namelist() :]:
            with archive.open(member) as file:
                for _, element in iterparse(file):
                    if element.tag == _TABLE + "table-row":
                        table.add_row(element, clocks)
                        element.clear()
                    elif element.tag == _TABLE + "table-column":
                        table.add_column(element)
                    elif element.tag == _TABLE + "table":
                        is_visible = element.get(_TABLE + "style-name") not in hidden
                        sheets.append(
                            Sheet(element.get(_TABLE + "name", ""), is_visible, table.load)
                        )
                        table = _Table(size, n_cells=table.n_cells)
                    elif name := element.get(_STYLE + "name"):
                        if any(each.get(_TABLE + "display") == "false" for each in element):
                            hidden.add(name)
                        if clock := _clock_format(element, clocks):
                            clocks[name] = clock
    return sheets


def _clock_format(style: Element, clocks: dict[str, str]) -> str:
    """Return the time format code of a style, or of the style that it refers to."""
    if style.tag != _NUMBER + "time-style":
        other = style.get(_STYLE + "data-style-name") or style.get(_STYLE + "parent-style-name", "")
        return clocks.get(other, "")
    parts = [
        symbol * (1 + (part.get(_NUMBER + "style") == "long"))
        for symbol, name in (("h", "hours"), ("m", "minutes"), ("s", "seconds"))
        for part in style.findall(_NUMBER + name)
    ]
    if parts and style.get(_NUMBER + "truncate-on-overflow") == "false":
        parts[0] = f"[{parts[0]}]"
    return ":".join(parts) + " AM/PM" * (style.find(_NUMBER + "am-pm") is not None)


def _count(element: Element, what: str, how: str = "repeated") -> int:
    return max(int(element.get(f"{_TABLE}number-{what}-{how}", 1)), 1)


def _value(cell: Element, clock: str) -> tuple[object, str]:
    """Return a cell's value, and a format code that would reproduce its text."""
    kind = cell.get(_KIND)
    text = "\n".join(_text(each) for each in cell if each.tag == _TEXT + "p")
    if kind in ("float", "percentage", "currency") and not text.startswith(("#", "Err:")):
        stored = cell.attrib[_OFFICE + "value"]
        value = float(stored)
        if text == stored and kind == "float":
            return value, ""
        digits, whole = re.sub("[^0-9]", "", text), f"{abs(value):.0f}"
        if kind != "percentage" and 0 < len(digits) < len(whole) - 1 and "E+" not in text:
            return value, "0,"  # in thousands or millions
        is_exact = digits.lstrip("0") == whole.lstrip("0")
        return value, _number_format(text.translate(_ZEROS), kind == "percentage", is_exact)
    if kind == "boolean":
        return cell.get(_OFFICE + "boolean-value") in ("true", "1"), ""
    if kind == "date":
        return cell.attrib[_OFFICE + "date-value"].replace("T", " "), ""
    if kind == "time":
        seconds = _duration(cell.attrib[_OFFICE + "time-value"]).total_seconds()
        length = timedelta(seconds=round(seconds, 3))
        if sections(clock)[0].is_duration or length.days < 0:
            return length, clock
        start = datetime(1899, 12, 31 if length.days < 60 else 30)  # as Excel counts days
        return start + length, clock or "hh:mm:ss"
    return text or cell.get(_OFFICE + "string-value", ""), ""


def _text(element: Element) -> str:
    if element.tag == _TEXT + "s":
        return " " * min(int(element.get(_TEXT + "c", 1)), _MAX_SPACES)
    if not len(element):
        return element.text or _WHITESPACE.get(element.tag, "")
    return (element.text or "") + "".join(_text(each) + (each.tail or "") for each in element)


@lru_cache(maxsize=2**12)
def _number_format(shape: str, is_percent: bool, is_exact: bool) -> str:
    """Infer a format code from the shape of a number's text, such as `$0,000.00`."""
    if not (parts := re.fullmatch(r"([^0]*)(0(?:.*0)?)([^0]*)", shape)):
        return "0%" if is_percent else f'"{shape}";;"{shape}"' * shape.isalpha()
    before, digits, after = parts.groups()
    if is_percent or not is_exact or re.search(r"[.,']|^0+(\s000)+$", digits):
        # Either mark may be the decimal one, but no currency is shown with three decimals.
        decimals = re.search(r"[.,](00?)$", digits)
        digits = f"#,##0.{decimals[1] if decimals else '#'}"
    code = f'"{before}"{digits}' + ("%" if is_percent else f'"{after}"')
    return code if changes_meaning(code) else ""
