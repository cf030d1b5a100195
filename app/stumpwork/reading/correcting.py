"""Retype a stored table under new options, keeping whatever they do not affect."""

from typing import Any

from stumpwork.errors import InvalidInputError
from stumpwork.reading.column_warnings import SETTLED_BY
from stumpwork.reading.context import Context
from stumpwork.reading.inference import type_column
from stumpwork.reading.options import CellOptions
from stumpwork.reading.profile import TypedColumn
from stumpwork.reading.reader import assemble, check_names
from stumpwork.reading.table import Column, Table


def merge_options(earlier: dict[str, Any], given: CellOptions) -> dict[str, Any]:
    """Merge new options into earlier ones. A null or an empty list clears an option."""
    merged = earlier | given.model_dump(exclude_unset=True, exclude={"types"})
    return {key: value for key, value in merged.items() if value not in (None, [])}


def corrected(table: Table, given: CellOptions, reading: dict[str, Any]) -> Table:
    names = [column.name for column in table.columns]
    check_names(given, names)
    sources = [table.source(name) for name in names]
    so_far = merge_options(reading.get("options", {}), given)
    kept = {key: so_far[key] for key in so_far.keys() & CellOptions.model_fields.keys()}
    as_typed, afresh = (
        Context(sources, options, "row {}".format, reading.get("delimiter"), same_cells=True)
        for options in (given, CellOptions(**kept | {"types": given.types}))
    )

    def correct(column: Column) -> TypedColumn:
        name, source = column.name, table.source(column.name)
        codes = {each.code for each in column.warnings}
        if "ambiguous_column" in codes or (name in given.types and "sentinel_missing" in codes):
            return type_column(name, source, afresh)
        like, marks = column.model_copy(deep=True), column.spelling.missing_values
        settled = {key for key, value in given if value and key != "types"}
        if "missing_values" in given.model_fields_set:
            # A detected sentinel stays missing when the user names other spellings.
            if not given.missing_values or "sentinel_missing" not in codes:
                like.spelling.missing_values = []
            if not given.missing_values or {*given.missing_values} & {*marks}:
                codes.discard("sentinel_missing")
        try:
            typed = type_column(name, source, as_typed, like)
        except InvalidInputError:
            if name in given.types or like.spelling.missing_values == marks:
                raise
            # Cells that were missing are words again.
            return type_column(name, source, afresh)
        if typed.column.n_missing > column.n_missing:
            codes.discard("sentinel_suspected")
        if name not in given.types and not typed.column.warnings:
            typed.column.warnings = [
                each
                for each in column.warnings
                if each.code in codes and SETTLED_BY.get(each.code) not in settled
            ]
        return typed

    return assemble([*map(correct, table.columns)], sources)
