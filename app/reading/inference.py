"""Decide each column's type."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from app.reading import dates, doubts, numbers, typed
from app.reading.categories import merge_spellings
from app.reading.cells import ANSWERS, BOOLEANS, STRAY, UnreadableError, is_missing
from app.reading.options import CellOptions
from app.reading.profile import Typed, as_text, describe, type_of
from app.reading.table import Column, ColumnType, DateOrder, Mark, Spelling
from app.reading.typed import Attempt

_SAMPLE_ROWS = 300
_MOST_CODES = 20  # whole numbers with more distinct values than this are taken for amounts
_FEW_WORDS = 3


def cleaned(column: pl.Series) -> pl.Series:
    """A file's cells with stray spaces gone, and null where that leaves nothing."""
    if column.dtype != pl.String:
        return (
            column.fill_nan(None) if column.dtype.is_float() and column.is_nan().any() else column
        )
    distinct = column.drop_nulls().unique()
    tidy = distinct.str.strip_chars(STRAY).str.normalize("NFC").replace("", None)
    changes = tidy.ne_missing(distinct)
    return (
        column.replace(distinct.filter(changes), tidy.filter(changes)) if changes.any() else column
    )


@dataclass
class Context:
    """What the rest of the file, and the user, say about reading a column."""

    sources: list[pl.Series]
    options: CellOptions
    place: Callable[[int], str]
    semicolons: bool = False
    # The very cells that a column's spelling was settled on, so nothing they show can overrule it.
    same_cells: bool = False
    first_row: int = 0  # of a part, in the whole table
    to_predict: bool = False  # then a model has fixed the types, and nobody reads the counts

    @cached_property
    def decimal(self) -> Mark | None:
        shown = {mark for sample in self._samples("number") for mark in typed.decimal_marks(sample)}
        shown |= {"." for source in self.sources if source.dtype.is_float()}
        return shown.pop() if len(shown) == 1 else None

    @cached_property
    def date_order(self) -> DateOrder | None:
        shown = {
            order for sample in self._samples("datetime") for order in typed.date_orders(sample)
        }
        return shown.pop() if len(shown) == 1 else None

    def _samples(self, kind: ColumnType) -> list[pl.Series]:
        samples = [_sample(source) for source in self.sources if source.dtype == pl.String]
        return [sample for sample in samples if _likely_type(sample) == kind]


def type_column(
    name: str, source: pl.Series, context: Context, like: Column | None = None
) -> Typed:
    """Use the type that was asked for, else that of the column it is to be like, else infer one."""
    options = context.options
    if like and (
        like.unsettled or not like.n_distinct or options.types.get(name, like.type) != like.type
    ):
        like = None
    wanted = options.types.get(name) or (like.type if like else None)
    earlier = like.spelling if like else Spelling()
    marks = list(dict.fromkeys([*earlier.missing_values, *options.missing_values]))
    fraction = (
        earlier.percent_as_fraction if options.percent is None else options.percent == "fraction"
    )
    spelling = earlier.model_copy(update={"missing_values": marks, "percent_as_fraction": fraction})

    if source.dtype != pl.String:
        if wanted in (None, type_of(source)):
            values = _without_stand_ins(source, spelling)
            return describe(name, values, spelling, is_counted=not context.to_predict)
        source = as_text(source)
    if marks:
        source = source.set(source.is_in(marks).fill_null(False), None)
    if wanted in ("category", "text"):
        return _words(name, source, spelling, context, wanted)
    if not source.count():
        empty = {"number": pl.Float64, "boolean": pl.Boolean, "datetime": pl.Datetime("us")}
        return describe(name, source.cast(empty.get(wanted or "", pl.String)), spelling)  # type: ignore[arg-type]
    if wanted is None:
        return _infer(name, source, spelling, context)
    attempt = _attempt(wanted, source, spelling, context)
    for cell, error in attempt.failures.items():
        row = doubts.first_row(source, cell)
        remedy = doubts.remedy(name, cell, error, may_retype=not context.to_predict)
        raise error.refusal(context.first_row + row, name, cell, context.place(row), remedy)
    return describe(name, attempt.values, attempt.spelling)


def _without_stand_ins(values: pl.Series, spelling: Spelling) -> pl.Series:
    if not values.dtype.is_numeric() or not (stand_ins := numbers.stand_ins(spelling)):
        return values
    return values.set(values.cast(pl.Float64).is_in(stand_ins).fill_null(False), None)


def _sample(text: pl.Series) -> pl.Series:
    present = text.drop_nulls()
    return present.gather_every(len(present) // _SAMPLE_ROWS + 1)


def _likely_type(sample: pl.Series) -> ColumnType | None:
    """The type worth trying on the whole column. None if the sample is all missing marks."""
    cells = [cell for cell in sample if not is_missing(cell, Spelling())]
    words = {cell.casefold() for cell in cells}
    if not cells:
        return None
    if words <= ANSWERS.keys() and words & BOOLEANS.keys():
        return "boolean"
    plain = pl.Series(cells).cast(pl.Float64, strict=False)
    odd = pl.Series(cells).filter(plain.is_null()).to_list()
    not_numbers = [cell for cell in odd if not numbers.take_apart(cell)]
    few_words = len(set(not_numbers)) <= _FEW_WORDS < len(set(cells)) / 3
    mostly_numbers = len(not_numbers) <= len(cells) / 2 or few_words
    if mostly_numbers and sum(bool(dates.readings(cell)) for cell in not_numbers) < len(cells) / 2:
        return "number"
    return (
        "datetime"
        if sum(bool(dates.readings(cell)) for cell in odd) >= len(cells) / 2
        else "category"
    )


def _attempt(kind: ColumnType, text: pl.Series, spelling: Spelling, context: Context) -> Attempt:
    if kind == "boolean":
        return typed.read_booleans(text, spelling)
    settled = spelling if context.same_cells else Spelling()
    if kind == "datetime":
        attempt = typed.read_dates(text, spelling, context.options.date_order or settled.date_order)
        if attempt.failures and not attempt.spelling.date_order and context.date_order:
            return typed.read_dates(text, spelling, context.date_order)
        return attempt
    attempt = typed.read_numbers(text, spelling, context.options.decimal or settled.decimal)
    if (
        not attempt.spelling.decimal
        and text.str.contains("[0-9][.,][0-9]{3}").any()
        and context.decimal
    ):
        attempt = typed.read_numbers(text, spelling, context.decimal)
    attempt.values = _without_stand_ins(attempt.values, spelling)
    return attempt


def _infer(name: str, text: pl.Series, spelling: Spelling, context: Context) -> Typed:
    kind = _likely_type(_sample(text)) or _likely_type(_sample(text.unique(maintain_order=True)))
    if kind in (None, "category") or (kind == "number" and typed.are_codes(text)):
        return _words(name, text, spelling, context)
    attempt = _attempt(kind, text, spelling, context)
    values, failures = attempt.values, attempt.failures
    result = describe(name, values, attempt.spelling)
    n_read = result.column.n_distinct
    are_amounts = kind == "datetime" or values.dtype.is_float() or n_read > _MOST_CODES
    unit = attempt.spelling.unit or ""
    if not failures and (are_amounts or not unit.isalpha() or unit.isupper()):
        result.column.warnings = doubts.about_numbers(
            name, text, attempt, context.semicolons, context.place
        )
        return result

    result = _words(name, text, spelling, context)
    doubtful = [cell for cell, error in failures.items() if type(error) is not UnreadableError]
    n_failed = int(text.is_in(list(failures)).sum())
    are_few = n_failed <= max(0.1 * text.count(), text.count() > 3) or len(failures) <= min(
        _FEW_WORDS, n_read / 3
    )
    if doubtful or (failures and are_few):
        named = {cell: failures[cell] for cell in doubtful[:1] or failures}
        result.column.warnings.append(doubts.kept_as_text(name, text, named, context.place))
        # Whole numbers beside the likes of A12 or 3+ are fairly read as codes.
        has_digits = all(any(map(str.isdigit, cell)) for cell in failures)
        result.column.unsettled = bool(doubtful) or (
            are_amounts and not (has_digits and values.dtype.is_integer())
        )
    return result


def _words(
    name: str, text: pl.Series, spelling: Spelling, context: Context, kind: ColumnType | None = None
) -> Typed:
    kept = Spelling(missing_values=spelling.missing_values, letter_case=spelling.letter_case)
    result = describe(name, text, kept, kind)
    if result.column.type == "text" and context.options.letter_case is None:
        return result
    asked = context.options.letter_case or spelling.letter_case
    merged, kept.letter_case, groups = merge_spellings(text, asked)
    result = describe(name, merged, kept, kind) if groups else result
    result.column.spelling = kept
    if groups and not asked:
        result.column.warnings.append(doubts.about_case(name, groups[0], kept.letter_case))
    return result
