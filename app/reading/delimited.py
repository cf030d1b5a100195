"""Split comma-separated UTF-8 into a header and columns of text."""

import csv
import io
from collections import Counter

import polars as pl

from app.errors import InvalidInputError, counted, listing
from app.reading.cells import clean

MAX_COLUMNS = 10_000


def read_cells(content: bytes) -> tuple[list[str], pl.DataFrame]:
    """Return the column names and the cells, stripped of spaces and null where blank."""
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise _unreadable(f"Line {line} is not UTF-8. Save the file as CSV UTF-8.") from None
    if "\0" in text:
        raise _unreadable("The file holds NUL bytes. Save it as CSV UTF-8.")
    names, *rows = _records(text)
    names = [clean(name) or f"column_{number}" for number, name in enumerate(names, 1)]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise _unreadable(f"The header repeats {listing(repeated)}. Give each column its own name.")
    if not rows:
        raise _unreadable("The file has a header and no rows.")
    schema = {str(position): pl.String for position in range(len(names))}
    frame = pl.DataFrame(rows, schema=schema, orient="row")
    return names, frame.select(pl.all().str.strip_chars().replace("", None))


def _records(text: str) -> list[list[str]]:
    reader = csv.reader(io.StringIO(text, newline=""), strict=True, skipinitialspace=True)
    records: list[list[str]] = []
    try:
        for record in reader:
            if len(record) <= 1 and not "".join(record).strip():
                continue
            if len(record) > MAX_COLUMNS:
                raise _unreadable(f"Line {reader.line_num} has over {MAX_COLUMNS:,} columns.")
            if records and len(record) != len(records[0]):
                raise _unreadable(
                    f"Line {reader.line_num} has {counted(len(record), 'cell')} and the header has "
                    f"{len(records[0])}. Separate cells with commas, and quote any that hold one."
                )
            records.append(record)
    except csv.Error as error:
        raise _unreadable(f"Line {reader.line_num} is not valid CSV: {error}.") from None
    if not records:
        raise _unreadable("The file is empty. Send a header line and at least one row.")
    if len(records[0]) == 1 and any(separator in records[0][0] for separator in ";\t|"):
        raise _unreadable("The header has no commas. Save the file with commas between cells.")
    return records


def _unreadable(message: str) -> InvalidInputError:
    return InvalidInputError("unreadable_file", message)
