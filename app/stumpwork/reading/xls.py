"""Read the sheets of an Excel 97-2003 workbook."""

import io
from collections.abc import Iterator
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import Any

import olefile
import xlrd

from stumpwork.reading.number_formats import changes_meaning, sections
from stumpwork.reading.sheets import NO_CELLS, Cells, Merged, Row, Sheet


def open_xls(path: Path) -> list[Sheet]:
    # xlrd's own reader of the container never ends on one whose sectors form a loop.
    with olefile.OleFileIO(str(path), raise_defects=olefile.DEFECT_INCORRECT) as container:
        stream = container.openstream("Workbook" if container.exists("Workbook") else "Book").read()
    book = xlrd.open_workbook(
        file_contents=stream,
        formatting_info=True,
        on_demand=True,
        ragged_rows=True,
        logfile=io.StringIO(),
    )
    # The public way to learn whether a sheet is hidden is to load it.
    return [
        Sheet(name, not is_hidden, partial(_load, book, name))
        for name, is_hidden in zip(book.sheet_names(), book._sheet_visibility, strict=True)
    ]


def _load(book: Any, name: str) -> Cells:
    sheet = book.sheet_by_name(name)
    book.unload_sheet(name)
    empty = (xlrd.XL_CELL_EMPTY, xlrd.XL_CELL_BLANK)
    filled = (
        [at for at, kind in enumerate(sheet.row_types(row)) if kind not in empty]
        for row in range(sheet.nrows)
    )
    spans = {row: (each[0], each[-1]) for row, each in enumerate(filled) if each}
    if not spans:
        return NO_CELLS
    left, right = min(each[0] for each in spans.values()), max(each[1] for each in spans.values())
    merged = [
        Merged(first + 1, at, end - first)
        for first, end, at, past in sheet.merged_cells
        if past == at + 1
    ]
    height, width = max(spans) - min(spans) + 1, right - left + 1
    return Cells(min(spans), left, height, width, _rows(book, sheet, spans), merged)


def _rows(book: Any, sheet: Any, spans: dict[int, tuple[int, int]]) -> Iterator[Row]:
    known = book.format_map
    codes = [
        (known[style.format_key].format_str or "") if style.format_key in known else ""
        for style in book.xf_list
    ]
    meaningful = {code for code in codes if changes_meaning(code)}
    for row, (_, last) in spans.items():
        cells = [(cell, codes[cell.xf_index]) for cell in sheet.row_slice(row, 0, last + 1)]
        values = [_value(cell, code, book.datemode) for cell, code in cells]
        formats = {at: code for at, (_, code) in enumerate(cells) if code in meaningful}
        yield Row(row + 1, values, formats)


def _value(cell: Any, code: str, datemode: int) -> object:
    if cell.ctype == xlrd.XL_CELL_BOOLEAN:
        return bool(cell.value)
    if cell.ctype == xlrd.XL_CELL_ERROR:
        return xlrd.error_text_from_code[cell.value]
    if isinstance(cell.value, float) and sections(code)[0].is_duration:
        return timedelta(seconds=round(cell.value * 86_400, 3))
    if cell.ctype == xlrd.XL_CELL_DATE and 0 <= cell.value < 2_957_000:  # up to the year 9999
        moment = xlrd.xldate_as_datetime(cell.value, datemode)
        return moment.time() if cell.value < 1 else moment if cell.value % 1 else moment.date()
    return cell.value
