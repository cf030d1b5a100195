"""Read a sheet of an xlsx workbook."""

import re
import zipfile
import zlib
from collections.abc import Collection
from functools import lru_cache
from itertools import chain, islice
from pathlib import Path

from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from app.errors import listing, quoted
from app.reading.cells import to_text
from app.reading.footer import trim, without_footer
from app.reading.grid import Grid, Record, check_density, collect, unreadable
from app.reading.header import find_header
from app.reading.options import Limits, ReadOptions

_HEAD_ROWS = 300
_BLOCK_BYTES = 2**22
# Only far cells matter: from column AA, or from row 1000.
_FAR_CELL = re.compile(rb"""\sr\s*=\s*["']([A-Za-z]{2,}|[A-Za-z]?(?=\d{4}))(\d+)""")


def read_xlsx(path: Path, options: ReadOptions, limits: Limits, expected: Collection[str]) -> Grid:
    try:
        _check_size(path, limits)
        with path.open("rb") as file:
            workbook = CalamineWorkbook.from_filelike(file)
        sheet, others = _choose_sheet(workbook, options.sheet)
    except (
        zipfile.BadZipFile,
        zlib.error,
        EOFError,
        OSError,
        ValueError,
        NotImplementedError,
        RuntimeError,
        CalamineError,
    ):
        raise unreadable(
            "The file is damaged, or is an archive that is not an xlsx workbook. Save it again as "
            "xlsx, or send the table that is inside it."
        ) from None
    name = sheet.name
    if not sheet.height:
        raise unreadable(
            f"The sheet {quoted(name)} is empty. Set sheet to one of {listing(others)}."
        )
    limits.check_shape(sheet.height - _HEAD_ROWS, sheet.width)

    records = (Record(line, [*map(to_text, row)]) for line, row in enumerate(sheet.iter_rows(), 1))
    head = list(islice(records, (options.skip_rows or 0) + (sheet.start or (0,))[0] + _HEAD_ROWS))
    header = find_header(head, options, expected)
    below = (record for record in chain(head, records) if record.line >= header.first_line)
    grid = collect(without_footer(below, options.skip_footer or 0), header.names, options, limits)
    grid.reading = {"sheet": name, "skip_rows": header.skip_rows, "header": header.present}
    grid.warnings[:0] = header.warnings
    if others and options.sheet is None:
        grid.warn(
            "sheet_chosen", f"Read the sheet {quoted(name)}. Set sheet for {listing(others)}."
        )
    trim(grid, header.present, options)
    return grid


def _choose_sheet(
    workbook: CalamineWorkbook, wanted: str | None
) -> tuple[CalamineSheet, list[str]]:
    sheets = [sheet for sheet in workbook.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    names = [sheet.name for sheet in sheets]
    chosen = None
    if wanted is None:
        for name in (sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible):
            sheet = workbook.get_sheet_by_name(name, load_merged_cells=False)
            # A sheet of one column is most often a cover note.
            if sheet.height > 1 and sheet.width > 1:
                chosen = sheet
                break
            if chosen is None and sheet.height:
                chosen = sheet
    else:
        by_number = {str(number): name for number, name in enumerate(names, 1)}
        if (name := wanted if wanted in names else by_number.get(wanted, "")) in names:
            chosen = workbook.get_sheet_by_name(name, load_merged_cells=False)
    if chosen is None:
        lack = (
            "Every sheet is empty or hidden"
            if wanted is None
            else f"There is no sheet {quoted(wanted)}"
        )
        raise unreadable(f"{lack}. Set sheet to one of {listing(names, 30)}.")
    return chosen, [name for name in names if name != chosen.name]


def _check_size(path: Path, limits: Limits) -> None:
    """calamine makes room for all the rectangle that a sheet's cells span, or else aborts."""
    with zipfile.ZipFile(path) as archive:
        size = sum(member.file_size for member in archive.infolist())
        limits.check_unpacked(size, path.stat().st_size)
        if "xl/workbook.xml" not in archive.namelist():
            raise zipfile.BadZipFile
        for member in archive.infolist():
            n_rows, n_columns, carried = 1_000, 26, b""
            with archive.open(member) as file:
                while block := file.read(_BLOCK_BYTES):
                    for letters, digits in _FAR_CELL.findall(carried + block):
                        n_rows = max(n_rows, int(digits[:12]))
                        n_columns = max(n_columns, _column_number(letters[:8]))
                    carried = block[-40:]
            check_density(n_rows * n_columns, member.file_size)


@lru_cache(maxsize=2**14)
def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**power for power, letter in enumerate(reversed(letters.upper())))
