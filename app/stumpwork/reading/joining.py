"""Concatenate tables."""

import polars as pl

from stumpwork.errors import InvalidInputError, listing, quoted
from stumpwork.reading.context import Context
from stumpwork.reading.inference import type_column
from stumpwork.reading.options import CellOptions
from stumpwork.reading.profile import TypedColumn, as_text, describe
from stumpwork.reading.reader import assemble, matched_names
from stumpwork.reading.table import Column, Table


def join(tables: dict[str, Table]) -> Table:
    """Concatenate tables, keyed by id. Columns match by name, in the first table's order."""
    (first_id, first), *_ = tables.items()
    names = [column.name for column in first.columns]
    own_names = {}
    for table_id, table in tables.items():
        given = [column.name for column in table.columns]
        own_names[table_id] = dict(zip(matched_names(given, names), given, strict=True))
        if differing := sorted(own_names[table_id].keys() ^ set(names)):
            raise InvalidInputError(
                "columns_differ",
                f"Only one of the datasets {first_id} and {table_id} has {listing(differing)}. "
                "Datasets to be joined need the same columns.",
            )
    joined = [
        _join_column(name, [(table, own_names[key][name]) for key, table in tables.items()])
        for name in names
    ]
    return assemble([typed for typed, _ in joined], [source for _, source in joined])


def _join_column(name: str, parts: list[tuple[Table, str]]) -> tuple[TypedColumn, pl.Series]:
    columns = [table.column(own) for table, own in parts]
    filled = [column for column in columns if column.n_distinct] or columns
    kinds = {"category" if column.type == "text" else column.type for column in filled}
    if len(kinds) > 1:
        raise InvalidInputError(
            "types_differ",
            f"The column {quoted(name)} is of type {' in one dataset and '.join(sorted(kinds))} in "
            "another. Give it one type, with PATCH /v1/datasets/{id} and types.",
        )
    in_hundreds = {
        each.spelling.unit == "%" and not each.spelling.percent_as_fraction for each in filled
    }
    if len(in_hundreds) > 1 and _has_fractions(parts):
        raise InvalidInputError(
            "types_differ",
            f"The column {quoted(name)} holds 12% as 12 in one dataset, and fractions such as 0.12 "
            "in another. Send percent=fraction to PATCH /v1/datasets/{id} for the first.",
        )
    series = [
        table.series(own) if column.n_distinct else pl.Series([None] * len(table.frame))
        for (table, own), column in zip(parts, columns, strict=True)
    ]
    frames = [each.to_frame("cells") for each in series]
    values = pl.concat(frames, how="vertical_relaxed").to_series()
    source = _source(parts, filled, values)
    marks = list(dict.fromkeys(mark for each in filled for mark in each.spelling.missing_values))
    if kinds != {"category"} and values.dtype != pl.Null:
        shared = {"missing_values": marks, "flags": any(each.spelling.flags for each in filled)}
        return describe(name, values, filled[0].spelling.model_copy(update=shared)), source
    # Spellings of one category can differ from one table to the next.
    text = values.cast(pl.String)
    keeps_case = any(column.spelling.letter_case == "keep" for column in filled)
    options = CellOptions(
        types={name: filled[0].type} if filled[0].n_distinct else {},
        letter_case="keep" if keeps_case else None,
    )
    typed = type_column(name, text, Context([], options, lambda row: f"row {row}"))
    typed.column.spelling.missing_values = sorted(marks)
    typed.column.spelling.as_shown = filled[0].spelling.as_shown
    for column in filled:
        if column.unsettled:
            typed.column.unsettled, typed.column.warnings = True, column.warnings
    return typed, source


def _has_fractions(parts: list[tuple[Table, str]]) -> bool:
    """Whether a column was read as fractions, or has no percent signs and no number past 1."""
    return any(
        column.spelling.percent_as_fraction
        or (column.spelling.unit != "%" and table.series(name).is_between(-1, 1).all())
        for table, name in parts
        if (column := table.column(name)).n_distinct
    )


def _source(parts: list[tuple[Table, str]], filled: list[Column], values: pl.Series) -> pl.Series:
    """Concatenate the source cells if the tables spell them alike, or else return the values."""
    ways = {
        (way.decimal or ".", way.date_order, way.percent_as_fraction, way.two_digit_year_max)
        for way in (each.spelling for each in filled)
    }
    sources = [table.source(own) for table, own in parts]
    if len(ways) > 1 or all(source.dtype != pl.String for source in sources):
        return values
    return pl.concat([each if each.dtype == pl.String else as_text(each) for each in sources])
