"""Read the sheets of an xlsx workbook.

calamine reads the values, but tells neither formats nor formulas. Those take a second pass over a
sheet that has any. openpyxl would give both, at several times the cost, and it rejects the styles
that some programs write.
"""

import re
import zipfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache, partial
from pathlib import Path, PurePosixPath
from typing import IO, NamedTuple
from xml.etree import ElementTree
from xml.parsers import expat

from python_calamine import (
    CalamineSheet,
    CalamineWorkbook,
    CellError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from stumpwork.reading.grid import check_density
from stumpwork.reading.number_formats import changes_meaning
from stumpwork.reading.options import Limits
from stumpwork.reading.sheets import Cells, Merged, Row, Sheet

_BLOCK_BYTES = 2**18
# Only far cells matter: from column AA, or from row 1000.
_FAR_CELL = re.compile(rb"""\sr\s*=\s*["']([A-Za-z]{2,}|[A-Za-z]?(?=\d{4}))(\d+)""")
_FORMULA = re.compile(rb"f[\s>/](?<=[<:]f.)", re.DOTALL)
# A workbook names these by number alone. The others that it may so name change no meaning.
_BUILT_IN = {"9": "0%", "10": "0.00%", "18": "h:mm AM/PM", "19": "h:mm:ss AM/PM", "20": "h:mm"}
_BUILT_IN |= {"21": "h:mm:ss", "45": "mm:ss", "46": "[h]:mm:ss", "47": "mm:ss.0"}


class _Contents(NamedTuple):
    """Whether a sheet has the things that need a second pass."""

    has_formulas: bool
    has_merges: bool


def open_xlsx(path: Path, limits: Limits) -> list[Sheet]:
    workbook = _Workbook(path, limits)
    return [
        Sheet(
            each.name, each.visible == SheetVisibleEnum.Visible, partial(workbook.load, each.name)
        )
        for each in workbook.values.sheets_metadata
        if each.typ == SheetTypeEnum.WorkSheet
    ]


class _Workbook:
    def __init__(self, path: Path, limits: Limits) -> None:
        self._path = path
        with zipfile.ZipFile(path) as archive:
            members = archive.infolist()
            limits.check_unpacked(sum(each.file_size for each in members), path.stat().st_size)
            self._contents = {each.filename: _scan(archive, each) for each in members}
            by_name = {PurePosixPath(name).name.lower(): name for name in archive.namelist()}
            book = ElementTree.fromstring(archive.read("xl/workbook.xml"))
            links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
            styles = archive.read(by_name["styles.xml"]) if "styles.xml" in by_name else b"<none/>"
        targets = {each.get("Id"): PurePosixPath(each.get("Target", "")).name for each in links}
        self._members = {
            sheet.get("name"): by_name.get(targets.get(link, "").lower(), "")
            for sheet in book.iterfind(".//{*}sheet")
            for key, link in sheet.items()
            if key.endswith("}id")
        }
        self._formats = _formats(ElementTree.fromstring(styles))
        self._asks_to_calculate = any(
            each.get("fullCalcOnLoad") in ("1", "true") for each in book.iterfind("{*}calcPr")
        )
        with path.open("rb") as file:
            self.values = CalamineWorkbook.from_filelike(file)

    def load(self, name: str) -> Cells:
        member = self._members[name]
        has_merges = self._contents[member].has_merges
        sheet = self.values.get_sheet_by_name(name, load_merged_cells=has_merges)
        merged = [
            Merged(first + 1, at, last - first + 1)
            for (first, at), (last, last_at) in (sheet.merged_cell_ranges if has_merges else ())
            if at == last_at
        ]
        top, left = sheet.start or (0, 0)
        return Cells(top, left, sheet.height, sheet.width, self._rows(sheet, member), merged)

    def _rows(self, sheet: CalamineSheet, member: str) -> Iterator[Row]:
        @cache
        def has_placeholders() -> bool:
            """Whether every formula stores 0, as from programs that leave Excel to calculate."""
            return self._asks_to_calculate and not any(
                values[at]
                for _, values, _, formulas in self._detailed_rows(sheet, member)
                for at in formulas
            )

        for line, values, formats, formulas in self._detailed_rows(sheet, member):
            lacking = [at for at in formulas if values[at] == "" or has_placeholders()]
            for at in lacking:
                values[at] = ""
            yield Row(line, values, formats, lacking)

    def _detailed_rows(
        self, sheet: CalamineSheet, member: str
    ) -> Iterator[tuple[int, list[object], dict[int, str], list[int]]]:
        """Yield each row's line, values, formats and the positions of its formulas."""
        margin: list[object] = [""] * (sheet.start or (0, 0))[1]
        with zipfile.ZipFile(self._path) as archive, archive.open(member) as file:
            details = _CellDetails(file, self._formats)
            rows: Iterator[Sequence[object]] = sheet.iter_rows(preserve_errors=True)
            for line, cells in enumerate(rows, 1):
                if self._formats or self._contents[member].has_formulas:
                    details.read_past(line)
                values = margin + [
                    each.value if type(each) is CellError else each for each in cells
                ]
                formulas = details.formulas.pop(line, [])
                # A last column of formulas with no results is outside of calamine's rectangle.
                if formulas:
                    values += [""] * (max(formulas) + 1 - len(values))
                yield line, values, details.formats.pop(line, {}), formulas


class _CellDetails:
    """Reads the formats and formulas in a sheet's XML incrementally, by line."""

    def __init__(self, file: IO[bytes], codes: dict[str, str]) -> None:
        self.formats = defaultdict[int, dict[int, str]](dict)
        self.formulas = defaultdict[int, list[int]](list)
        self._file, self._codes = file, codes
        self._line, self._position, self._is_text = 0, -1, False
        self._parser = expat.ParserCreate()
        self._parser.StartElementHandler = self._start

    def read_past(self, line: int) -> None:
        while self._line <= line and (block := self._file.read(_BLOCK_BYTES)):
            self._parser.Parse(block)

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        if tag == "v":
            return
        tag = tag.rpartition(":")[2]
        if tag == "c":
            # A cell or row with no address follows the one before it.
            letters = attributes.get("r", "").rstrip("0123456789")
            self._position = _column_number(letters) - 1 if letters else self._position + 1
            self._is_text = attributes.get("t") == "str"
            if code := self._codes.get(attributes.get("s", "0")):
                self.formats[self._line][self._position] = code
        elif tag == "row":
            self._line, self._position = int(attributes.get("r", self._line + 1)), -1
        elif tag == "f" and self._position >= 0 and not self._is_text:  # "" is a result
            self.formulas[self._line].append(self._position)
        elif tag == "extLst":  # its formulas are rules, and belong to no cell
            self._position = -1


def _formats(styles: ElementTree.Element) -> dict[str, str]:
    """Map style numbers to their format codes, for those that change a value's meaning."""
    codes = _BUILT_IN | {
        each.get("numFmtId", ""): each.get("formatCode", "")
        for each in styles.iterfind("{*}numFmts/{*}numFmt")
    }
    used = (codes.get(each.get("numFmtId", ""), "") for each in styles.iterfind("{*}cellXfs/{*}xf"))
    return {str(number): code for number, code in enumerate(used) if changes_meaning(code)}


def _scan(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> _Contents:
    """Scan a zip member for formulas and merges, and refuse it if its cells are too sparse.

    calamine makes room for all the rectangle that a sheet's cells span, or else aborts.
    """
    n_rows, n_columns, carried = 1_000, 26, b""
    has_formulas = has_merges = False
    with archive.open(member) as file:
        while block := file.read(_BLOCK_BYTES):
            block = carried + block
            for letters, digits in _FAR_CELL.findall(block):
                n_rows = max(n_rows, int(digits[:12]))
                n_columns = max(n_columns, _column_number(letters[:8]))
            has_formulas = has_formulas or bool(_FORMULA.search(block))
            has_merges = has_merges or b"mergeCell " in block
            carried = block[-40:]
    check_density(n_rows * n_columns, member.file_size)
    return _Contents(has_formulas, has_merges)


@lru_cache(maxsize=2**14)
def _column_number(letters: str | bytes) -> int:
    codes = letters.upper() if isinstance(letters, bytes) else letters.upper().encode()
    return sum((code - 64) * 26**power for power, code in enumerate(reversed(codes)))
