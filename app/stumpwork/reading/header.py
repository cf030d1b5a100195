"""Find where a table starts among its first records, and what its columns are called."""

from collections.abc import Collection
from dataclasses import dataclass, field
from itertools import zip_longest

from stumpwork.errors import Notice, counted, listing
from stumpwork.reading.cells import clean
from stumpwork.reading.grid import Record, ambiguous, unreadable
from stumpwork.reading.options import ReadOptions
from stumpwork.reading.top_rows import TopRows, count_leading


@dataclass
class Header:
    names: list[str]  # empty strings where the file has none
    skip_rows: int  # lines above the table
    first_line: int  # of data
    present: bool
    warnings: list[Notice] = field(default_factory=list)


def find_header(head: list[Record], options: ReadOptions, expected: Collection[str]) -> Header:
    """Find the header. `expected` holds the column names of a model or an earlier dataset."""
    below = [record for record in head if record.line > (options.skip_rows or 0)]
    rows = [Record(each.line, [*map(clean, each.cells)]) for each in below if not each.is_blank]
    if not rows and options.skip_rows and head:
        raise unreadable(f"No table is left below line {options.skip_rows}. Lower skip_rows.")
    if not rows:
        raise unreadable("The file is empty. Send a header line and at least one row.")
    sample = TopRows(rows)
    blank_lines = [record.line for record in below if record.is_blank]
    start = sample.start(blank_lines, expected) if options.skip_rows is None else 0
    top = rows[start]
    present = sample.is_header(start, expected) if options.header is None else options.header

    warnings = []
    if start:
        message = (
            f"Skipped {counted(start, 'line')} above the table, which starts at line {top.line}. "
            "Set skip_rows if that is wrong."
        )
        warnings.append(Notice(code="lines_skipped", message=message))
    if not present:
        if options.header is None:
            message = (
                f"Line {top.line} looks like data, so the columns are column_1, column_2 and so "
                "on. Set header=true if it holds their names."
            )
            warnings.append(Notice(code="no_header", message=message))
        width = max(len(top.cells), sample.width if options.ragged_rows else 0)
        return Header([""] * width, top.line - 1, top.line, False, warnings)

    more, plain_use = sample.more_header_rows(start, expected)
    if options.second_row in ("names", "units"):
        if not more and sample.is_data(start + 1):
            raise unreadable(
                f"Line {rows[start + 1].line} holds values, as the rows below it do, and not "
                f"{options.second_row}. Set second_row=data.",
                rows[start + 1].line,
                "option_contradicted",
            )
        more = more or rows[start + 1 : start + 2]
    how = options.second_row or plain_use
    if not more or how == "data":
        return Header(top.cells, top.line - 1, top.line + 1, True, warnings)
    first, last = more[0].line, more[-1].line
    lines = f"line {first}" if first == last else f"lines {first} to {last}"
    if how is None:
        raise ambiguous(
            f"Line {top.line} and {lines} hold words unlike the cells below them "
            f"({listing(filter(None, more[0].cells), 4)}). Set second_row=units to skip {lines}, "
            f"second_row=names to join them all, skip_rows={last - 1} to use only the lowest, or "
            "second_row=data.",
            first,
        )
    otherwise = "" if options.second_row else " Set second_row if that is wrong."
    if how == "units":
        message = f"Skipped {lines} as units or descriptions.{otherwise}"
        warnings.append(Notice(code="units_skipped", message=message))
    elif otherwise:
        message = f"Joined {lines} to the names on line {top.line}.{otherwise}"
        warnings.append(Notice(code="names_joined", message=message))
    names = _joined([top, *more]) if how == "names" else top.cells
    return Header(names, top.line - 1, last + 1, True, warnings)


def _joined(rows: list[Record]) -> list[str]:
    """Join header rows into names. A group's heading also applies to the named columns after it."""
    n_index = count_leading(rows[-1]) if len(rows) > 2 else 0
    index_names = rows.pop().cells[:n_index] if n_index else []
    names = rows[-1].cells
    for row in reversed(rows[:-1]):
        joined, group = [], ""
        for above, name in zip_longest(row.cells, names, fillvalue=""):
            group = above or (group if name else "")
            joined.append(f"{group} {name}".strip())
        names = joined
    return index_names + names[n_index:]
