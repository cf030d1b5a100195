"""Find the notes below a table: sources, footnotes and keys to its flags."""

import re
from typing import NamedTuple

import polars as pl

from stumpwork.reading.cell_kinds import is_value, kind_of
from stumpwork.reading.cells import cell_text, column_text
from stumpwork.reading.grid import MAX_NOTE_ROWS, Grid

_COLUMNS_SEEN, _SAMPLE_ROWS, _MIN_ROWS = 200, 100, 2
# A comment or footnote mark, a rule, or a label such as "Source:".
_NOTE = re.compile(r"[#*†‡©]|//|[_=-]{3}|[\[(]\w{1,8}[\])]|[^\d:]{2,30}:( |$)")
_SENTENCE_WORDS = 5


class Notes(NamedTuple):
    first_sure: int  # each is a row, or the number of rows if there is none
    first_likely: int


def find_notes(grid: Grid) -> Notes:
    n_rows, columns = len(grid.columns[0]), grid.columns[:_COLUMNS_SEEN]
    ragged = {each.row for each in grid.ragged[-MAX_NOTE_ROWS:]}
    tail: dict[int, list[str]] = {}
    for row in range(n_rows - 1, max(n_rows - MAX_NOTE_ROWS, _MIN_ROWS) - 1, -1):
        cells = [cell_text(column[row]) for column in columns]
        if not _is_few_words(cells, row in ragged):
            break
        tail[row] = cells
    if not tail:
        return Notes(n_rows, n_rows)

    end = min(tail)
    sampled = range(0, end, end // _SAMPLE_ROWS + 1)
    used = {at for cells in tail.values() for at, cell in enumerate(cells) if cell}
    above = {at: [cell_text(columns[at][row]) for row in sampled] for at in used}
    rows: list[int] = []
    for row, cells in tail.items():
        is_full = row not in ragged and not _has_unusual_gap(cells, columns, end)
        if is_full or _is_like_data(cells, above):
            break
        rows.insert(0, row)

    likely = n_rows
    gaps = [row for row in grid.gaps if row > 0]
    is_prose = {row: _is_prose(tail[row], above) for row in rows}
    for row in rows:
        cells, rest = tail[row], range(row, n_rows)
        is_separated = gaps[:1] == [row] and not any(map(is_value, cells))
        # Short lines with no label may be rows whose target is not known yet.
        if is_separated and any(is_prose[each] or each in ragged for each in rest):
            return Notes(row, min(likely, row))
        if is_prose[row] and all(
            is_prose[each] or each in ragged or " " in "".join(tail[each]) for each in rest
        ):
            return Notes(row, min(likely, row))
        is_phrase = " " in cells[0] and sum(map(bool, cells)) == 1 and len(cells) > 2
        if is_separated or is_prose[row] or is_phrase:
            likely = min(likely, row)
    return Notes(n_rows, likely)


def _is_like_data(cells: list[str], above: dict[int, list[str]]) -> bool:
    """Whether a row repeats a word of its column, or has a value among values and no prose."""
    filled = [(cell, above[at]) for at, cell in enumerate(cells) if cell]
    if any(kind_of(cell) == "word" and cell in others for cell, others in filled):
        return True
    has_value = any(is_value(cell) and any(map(is_value, others)) for cell, others in filled[1:])
    return has_value and not _is_prose(cells, above)


def _is_prose(cells: list[str], above: dict[int, list[str]]) -> bool:
    """Whether a row has a new footnote mark, a long sentence, or words in a column of values."""
    return any(
        (_NOTE.match(cell) and not any(map(_NOTE.match, above[at])))
        or (len(cell.split()) >= _SENTENCE_WORDS and len(cell) > 2 * max(map(len, above[at])))
        or (at and " " in cell and not is_value(cell) and all(map(is_value, above[at])))
        for at, cell in enumerate(cells)
        if cell
    )


def _is_few_words(cells: list[str], is_ragged: bool) -> bool:
    """Whether a row is sparse and starts with words. A ragged one may be a split sentence."""
    filled = [cell for cell in cells if cell]
    if len(filled) > (1 if len(cells) < 3 else 2) and not is_ragged:
        return False
    kinds = [*map(kind_of, filled)]
    return "word" in kinds and (len(filled) <= 2 or kinds[0] == "word")


def _has_unusual_gap(cells: list[str], columns: list[pl.Series], end: int) -> bool:
    """Whether a row leaves empty a column that every row of the table fills."""
    return any(
        (column_text(column.slice(0, end)) != "").all()
        for cell, column in zip(cells, columns, strict=True)
        if not cell
    )
