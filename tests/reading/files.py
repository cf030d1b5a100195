"""Read bytes or text as a file, and write tables in other formats."""

import io
import tempfile
import zipfile
from pathlib import Path

import xlsxwriter

from stumpwork.reading.options import Limits, ReadOptions
from stumpwork.reading.reader import read_table


class Opened:
    def __init__(self, content, limits=None, like=None, **options):
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / "file"
            path.write_bytes(content.encode() if isinstance(content, str) else content)
            earlier = like.table.columns if like else ()
            read = read_table(path, ReadOptions(**options), Limits(**limits or {}), earlier)
        self.table, self.reading = read.table, read.reading
        self.names = [column.name for column in self.table.columns]
        self.types = [column.type for column in self.table.columns]
        self.columns = {name: self.table.series(name).to_list() for name in self.names}
        notices = read.warnings + [
            each for column in self.table.columns for each in column.warnings
        ]
        self.warnings = {notice.code: notice.message for notice in notices}


def column(*cells, **options):
    """Read cells as the column x of a file that has another."""
    rows = "".join(f"{row}\t{cell}\n" for row, cell in enumerate(cells))
    return Opened(f"n\tx\n{rows}", header=True, second_row="data", **options)


def workbook(**sheets):
    """Each sheet is its rows, or cells by their address."""
    buffer = io.BytesIO()
    with xlsxwriter.Workbook(
        buffer, {"default_date_format": "dd/mm/yyyy", "in_memory": True}
    ) as book:
        for name, content in sheets.items():
            sheet = book.add_worksheet(name)
            if isinstance(content, dict):
                for address, cell in content.items():
                    sheet.write(address, cell)
            else:
                for number, row in enumerate(content):
                    sheet.write_row(number, 0, row)
    return buffer.getvalue()


def archive(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as file:
        for name, content in members.items():
            file.writestr(name, content)
    return buffer.getvalue()
