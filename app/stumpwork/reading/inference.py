"""Decide each column's type."""

import re
from collections.abc import Iterable

import polars as pl

from stumpwork.reading import codes, column_warnings, durations, numbers, parsing
from stumpwork.reading.categories import merge_spellings
from stumpwork.reading.cells import BLANKS, DEFAULT_SPELLING, UnreadableError, clean, is_missing
from stumpwork.reading.context import FEW_ROWS, FEW_WORDS, Context, likely_type, sample_of
from stumpwork.reading.converting import convert, mask_missing, without_flags
from stumpwork.reading.options import CellOptions
from stumpwork.reading.profile import TypedColumn, as_text, describe, type_of
from stumpwork.reading.sentinels import find_sentinels
from stumpwork.reading.table import Column, ColumnType, Spelling

_MAX_CODES = 20  # whole numbers with more distinct values than this are taken for amounts
# Flags that could be units or parts of a code: 30 s, 401(k), 4111****.
_MAY_BELONG = re.compile(r".*[bcdfns]|[0-9]+(\*+|\([^epr]+\))")


def cleaned(column: pl.Series) -> pl.Series:
    """Trim and normalise a column's cells. Empty strings and NaN become null."""
    if column.dtype != pl.String:
        has_nan = column.dtype.is_float() and column.is_nan().any()
        return column.fill_nan(None) if has_nan else column
    if len(column) <= FEW_ROWS:
        cells = [(cell and clean(cell)) or None for cell in column.to_list()]
        return pl.Series(column.name, cells, pl.String)
    distinct = column.drop_nulls().unique()
    tidy = distinct.str.strip_chars(BLANKS).str.normalize("NFC").replace("", None)
    changes = tidy.ne_missing(distinct)
    if not changes.any():
        return column
    return column.replace(distinct.filter(changes), tidy.filter(changes))


def type_column(
    name: str, source: pl.Series, context: Context, like: Column | None = None
) -> TypedColumn:
    """Convert a column to the type in the options, else that of `like`, else an inferred one."""
    options = context.options
    is_retyped = like and options.types.get(name, like.type) != like.type
    if like and (like.unsettled or not like.n_distinct or is_retyped):
        like = None
    result = _choose_type(name, source, context, like)
    if result.column.type in ("category", "text"):
        result.column.spelling.as_shown = not like or like.spelling.as_shown
    is_settled = name in options.types or context.to_predict or (like and context.same_cells)
    if is_settled or result.column.type != "number":
        return result
    found, column = find_sentinels(result.values), result.column
    if found.sure:
        column.spelling.missing_values = [*column.spelling.missing_values, *found.sure]
        result = describe(name, mask_missing(result.values, column.spelling), column.spelling)
    result.column.warnings = column.warnings + column_warnings.about_sentinels(name, found)
    if not like:
        result.column.warnings += column_warnings.about_serial_dates(name, result.values)
    return result


def _choose_type(
    name: str, source: pl.Series, context: Context, like: Column | None
) -> TypedColumn:
    options = context.options
    wanted = options.types.get(name) or (like.type if like else None)
    earlier = like.spelling if like else Spelling(unit=context.units.get(name))
    spelling = _apply_options(options, earlier)
    if source.dtype != pl.String:
        if wanted in (None, type_of(source)):
            values = mask_missing(source, spelling)
            return describe(name, values, spelling, is_counted=not context.to_predict)
        source = as_text(source)
    if marks := spelling.missing_values:
        source = source.set(source.is_in(marks).fill_null(False), None)
    if wanted in ("category", "text"):
        return _as_categories(name, source, spelling, context, wanted)
    if not source.count():
        empty = {"number": pl.Float64, "boolean": pl.Boolean, "datetime": parsing.DATETIME}
        return describe(name, source.cast(empty.get(wanted or "", pl.String)), spelling)  # type: ignore[arg-type]
    if wanted is None:
        return _infer(name, source, spelling, context)
    if wanted == "number" and not like:
        spelling.unit = spelling.unit or _duration_unit(source)
    parsed = convert(name, wanted, source, spelling, context, is_new=not like)
    if wanted == "number" and parsed.failures and not like:
        parsed = without_flags(name, source, spelling, context) or parsed
    for cell, error in parsed.failures.items():
        row = column_warnings.first_row(source, cell)
        remedy = column_warnings.remedy(name, cell, error, may_retype=not context.to_predict)
        raise error.refusal(context.first_row + row, name, cell, context.place(row), remedy)
    return describe(name, parsed.values, parsed.spelling)


def _apply_options(options: CellOptions, spelling: Spelling) -> Spelling:
    marks = dict.fromkeys([*spelling.missing_values, *options.missing_values])
    update: dict[str, object] = {"missing_values": list(marks)}
    if options.percent:
        update["percent_as_fraction"] = options.percent == "fraction"
    if options.two_digit_year_max:
        update["two_digit_year_max"] = options.two_digit_year_max
    return spelling.model_copy(update=update)


def _duration_unit(text: pl.Series) -> str | None:
    if not any(map(durations.is_duration, sample_of(text))):
        return None
    cells = [cell for cell in text.drop_nulls().unique() if not is_missing(cell)]
    return durations.unit_of(pl.Series(cells))


def _has_flags(sample: list[str], unread: Iterable[str]) -> bool:
    """Whether the numbers carry flags. A suffix on most of them may be a unit instead."""
    if all(numbers.without_flag(cell) == cell for cell in unread):
        return False
    filled = [cell for cell in sample if numbers.without_flag(cell)]
    rest = [*map(numbers.without_flag, filled)]
    n_doubtful = sum(bool(_MAY_BELONG.fullmatch(cell)) for cell in filled)
    return (
        (n_doubtful <= len(filled) / 2 or any(cell[0] == ":" for cell in sample))
        and likely_type(rest) == "number"
        and not any(cell[:1] == "0" and cell[1:2].isdigit() for cell in rest)
    )


def _infer(name: str, text: pl.Series, spelling: Spelling, context: Context) -> TypedColumn:
    is_default = not context.options.decimal and spelling == DEFAULT_SPELLING
    if len(text) <= FEW_ROWS and is_default and (plain := parsing.read_plain(text.to_list())):
        return describe(name, plain.values, plain.spelling)
    sample = sample_of(text)
    kind = likely_type(sample) or likely_type(sample_of(text.unique(maintain_order=True)))
    if kind == "category" and (unit := _duration_unit(text)):
        spelling.unit = unit = spelling.unit or unit
        seconds = convert(name, "number", text, spelling, context)
        result = describe(name, seconds.values, seconds.spelling)
        result.column.warnings.append(column_warnings.about_durations(name, unit))
        return result
    if kind == "number" and codes.would_lose_digits(name, text):
        return _as_categories(name, text, spelling, context)
    parsed = None if kind in (None, "category") else convert(name, kind, text, spelling, context)
    may_have_flags = _has_flags(sample, parsed.failures if parsed else {*sample})
    if may_have_flags and (unflagged := without_flags(name, text, spelling, context)):
        parsed, kind = unflagged, "number"
    if not parsed or not kind:
        return _as_categories(name, text, spelling, context)

    values, failures = parsed.values, parsed.failures
    are_decimals = values.dtype.is_float() and not parsed.spelling.thousands
    pair = codes.equal_decimals(text) if are_decimals else []
    code = codes.date_like(text, values) if kind == "datetime" else codes.number_like(text, pair)
    if code:
        result = _as_categories(name, text, spelling, context)
        result.column.warnings.append(column_warnings.about_codes(name, code, kind))
        return result
    result = describe(name, values, parsed.spelling)
    n_read = result.column.n_distinct
    are_amounts = kind == "datetime" or values.dtype.is_float() or n_read > _MAX_CODES
    unit = parsed.spelling.unit or ""
    if not failures and (are_amounts or spelling.unit or not unit.isalpha() or unit.isupper()):
        warnings = result.column.warnings
        warnings += column_warnings.about_numbers(
            name, text, parsed, context.delimiter, context.place
        )
        if pair:
            warnings.append(column_warnings.about_equal_decimals(name, pair))
        if parsed.spelling.flags:
            warnings.append(column_warnings.about_flags(name, text))
        if kind == "datetime" and not context.options.two_digit_year_max:
            warnings += column_warnings.about_century(name, text, parsed, context.place)
        return result

    result = _as_categories(name, text, spelling, context)
    ambiguous = [cell for cell, error in failures.items() if type(error) is not UnreadableError]
    n_failed = int(text.is_in(list(failures.keys() - set(ambiguous))).sum())
    are_rare = n_failed <= max(0.1 * text.count(), text.count() > 3)
    are_few = are_rare or len(failures) <= min(FEW_WORDS, n_read / 3)
    if failures and (are_few or (ambiguous and kind == "number")):
        named = {cell: failures[cell] for cell in ambiguous[:1] or failures}
        result.column.warnings.append(
            column_warnings.kept_as_text(name, text, named, context.place)
        )
        # Whole numbers beside cells such as A12 or 3+ are codes, and need no correction.
        has_digits = all(any(map(str.isdigit, cell)) for cell in failures)
        result.column.unsettled = bool(ambiguous) or (
            are_amounts and not (has_digits and values.dtype.is_integer())
        )
    return result


def _as_categories(
    name: str, text: pl.Series, spelling: Spelling, context: Context, kind: ColumnType | None = None
) -> TypedColumn:
    """Type a column as categories or text, merging spellings that differ only by case."""
    kept = Spelling(missing_values=spelling.missing_values, letter_case=spelling.letter_case)
    result = describe(name, text, kept, kind)
    if result.column.type == "text" and context.options.letter_case is None:
        return result
    asked = context.options.letter_case or spelling.letter_case
    merged, kept.letter_case, groups = merge_spellings(text, asked)
    result = describe(name, merged, kept, kind) if groups else result
    result.column.spelling = kept
    if groups and not asked:
        result.column.warnings.append(column_warnings.about_case(name, groups[0], kept.letter_case))
    return result
