"""Decide each column's type."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from app.errors import InvalidInputError, quoted
from app.reading import codes, dates, doubts, numbers, typed
from app.reading.categories import merge_spellings
from app.reading.cells import ANSWERS, BOOLEANS, STRAY, UnreadableError, clean, is_missing
from app.reading.options import CellOptions
from app.reading.profile import Typed, as_text, describe, type_of
from app.reading.sentinels import find_sentinels
from app.reading.table import Column, ColumnType, DateOrder, Mark, Spelling
from app.reading.typed import Attempt

FEW_ROWS = 100  # up to here, plain Python is done with a column before polars has started
_SAMPLE_ROWS = 300
_MOST_CODES = 20  # whole numbers with more distinct values than this are taken for amounts
_FEW_WORDS = 3
_USUAL = Spelling()


def cleaned(column: pl.Series) -> pl.Series:
    """A file's cells with stray spaces gone, and null where that leaves nothing."""
    if column.dtype != pl.String:
        return (
            column.fill_nan(None) if column.dtype.is_float() and column.is_nan().any() else column
        )
    if len(column) <= FEW_ROWS:
        cells = [(cell and clean(cell)) or None for cell in column.to_list()]
        return pl.Series(column.name, cells, pl.String)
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
    delimiter: str | None = None  # of a text file, where every number is as someone wrote it
    # The very cells that a column's spelling was settled on, so nothing they show can overrule it.
    same_cells: bool = False
    first_row: int = 0  # of a part, in the whole table
    to_predict: bool = False  # then a model has fixed the types, and nobody reads the counts

    @cached_property
    def decimals(self) -> set[Mark]:
        """The decimal marks that the file's columns show."""
        shown = {mark for sample in self._samples("number") for mark in typed.decimal_marks(sample)}
        return shown | {"." for source in self.sources if source.dtype.is_float()}

    @cached_property
    def date_orders(self) -> set[DateOrder]:
        return {order for each in self._samples("datetime") for order in typed.date_orders(each)}

    def _samples(self, kind: ColumnType) -> list[list[str]]:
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
    result = _typed(name, source, context, like)
    is_settled = name in options.types or context.to_predict or (like and context.same_cells)
    if is_settled or result.column.type != "number":
        return result
    found, column = find_sentinels(result.values), result.column
    if found.sure:
        column.spelling.missing_values = [*column.spelling.missing_values, *found.sure]
        result = describe(name, _without_stand_ins(result.values, column.spelling), column.spelling)
    result.column.warnings = column.warnings + doubts.about_sentinels(name, found)
    if not like:
        result.column.warnings += doubts.about_serial_dates(name, result.values)
    return result


def _typed(name: str, source: pl.Series, context: Context, like: Column | None) -> Typed:
    options = context.options
    wanted = options.types.get(name) or (like.type if like else None)
    spelling = _under(options, like.spelling if like else Spelling())
    if source.dtype != pl.String:
        if wanted in (None, type_of(source)):
            values = _without_stand_ins(source, spelling)
            return describe(name, values, spelling, is_counted=not context.to_predict)
        source = as_text(source)
    if marks := spelling.missing_values:
        source = source.set(source.is_in(marks).fill_null(False), None)
    if wanted in ("category", "text"):
        return _words(name, source, spelling, context, wanted)
    if not source.count():
        empty = {"number": pl.Float64, "boolean": pl.Boolean, "datetime": pl.Datetime("us")}
        return describe(name, source.cast(empty.get(wanted or "", pl.String)), spelling)  # type: ignore[arg-type]
    if wanted is None:
        return _infer(name, source, spelling, context)
    attempt = _attempt(name, wanted, source, spelling, context, is_new=not like)
    if wanted == "number" and attempt.failures and not like:
        attempt = _flagged(name, source, spelling, context) or attempt
    for cell, error in attempt.failures.items():
        row = doubts.first_row(source, cell)
        remedy = doubts.remedy(name, cell, error, may_retype=not context.to_predict)
        raise error.refusal(context.first_row + row, name, cell, context.place(row), remedy)
    return describe(name, attempt.values, attempt.spelling)


def _under(options: CellOptions, spelling: Spelling) -> Spelling:
    marks = dict.fromkeys([*spelling.missing_values, *options.missing_values])
    update: dict[str, object] = {"missing_values": list(marks)}
    if options.percent:
        update["percent_as_fraction"] = options.percent == "fraction"
    if options.two_digit_year_max:
        update["two_digit_year_max"] = options.two_digit_year_max
    return spelling.model_copy(update=update)


def _without_stand_ins(values: pl.Series, spelling: Spelling) -> pl.Series:
    if not values.dtype.is_numeric() or not (stand_ins := numbers.stand_ins(spelling)):
        return values
    return values.set(values.cast(pl.Float64).is_in(stand_ins).fill_null(False), None)


def _sample(text: pl.Series) -> list[str]:
    if len(text) > FEW_ROWS:
        text = text.drop_nulls().gather_every(text.count() // _SAMPLE_ROWS + 1)
    return [cell for cell in text.to_list() if cell is not None]


def _likely_type(sample: list[str]) -> ColumnType | None:
    """The type worth trying on the whole column. None if the sample is all missing marks."""
    cells = [cell for cell in sample if not is_missing(cell, _USUAL)]
    words = {cell.casefold() for cell in cells}
    if not cells:
        return None
    if words <= ANSWERS.keys() and words & BOOLEANS.keys():
        return "boolean"
    odd = [cell for cell in cells if not numbers.is_float(cell)]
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


def _attempt(
    name: str,
    kind: ColumnType,
    text: pl.Series,
    spelling: Spelling,
    context: Context,
    is_new: bool = True,
) -> Attempt:
    if kind == "boolean":
        return typed.read_booleans(text, spelling)
    if kind == "number":
        return _numbers(name, text, spelling, context)
    attempt = _dates(name, text, spelling, context)
    if is_new and not context.options.two_digit_year_max:
        return typed.in_likely_century(text, attempt)
    return attempt


def _dates(name: str, text: pl.Series, spelling: Spelling, context: Context) -> Attempt:
    given = context.options.date_order
    order = given or (spelling.date_order if context.same_cells else None)
    attempt = typed.read_dates(text, spelling, order)
    if attempt.failures and not attempt.spelling.date_order and len(context.date_orders) == 1:
        return typed.read_dates(text, spelling, min(context.date_orders))
    against = [cell for cell, why in attempt.failures.items() if type(why) is dates.OtherOrderError]
    if not given or not against:
        return attempt
    own = typed.read_dates(text, spelling, None)
    if own.failures.keys() & against or len(typed.date_orders(text.drop_nulls())) > 1:
        return attempt  # no one order would do
    if given in context.date_orders:
        return own  # the option is meant for another column
    raise _contradiction(name, text, against[0], "date_order", own.spelling.date_order, context)


def _numbers(name: str, text: pl.Series, spelling: Spelling, context: Context) -> Attempt:
    if spelling.flags:
        text = text.str.replace(numbers.FLAG, "").replace("", None)
    decimal = given = context.options.decimal
    if given and (against := typed.against_decimal(text, given)):
        # Unless a cell such as 22.705 is at stake, the option may be meant for other columns.
        is_harmless = not text.str.contains(numbers.AT_STAKE).any()
        if not is_harmless or (context.delimiter and given not in context.decimals):
            raise _contradiction(name, text, against, "decimal", numbers.other_mark(given), context)
        decimal = None
    elif not given and context.same_cells:
        decimal = spelling.decimal
    attempt = typed.read_numbers(text, spelling, decimal)
    if (
        not attempt.spelling.decimal
        and text.str.contains("[0-9][.,][0-9]{3}").any()
        and len(context.decimals) == 1
    ):
        attempt = typed.read_numbers(text, spelling, min(context.decimals))
    attempt.values = _without_stand_ins(attempt.values, spelling)
    return attempt


def _contradiction(
    name: str, text: pl.Series, cell: str, option: str, shown: str | None, context: Context
) -> InvalidInputError:
    row = doubts.first_row(text, cell)
    retyping = "" if context.to_predict else f", or set types={name}:category"
    return InvalidInputError(
        "option_contradicted",
        f"Column {quoted(name)} has {quoted(cell)} on {context.place(row)}, which shows that its "
        f"{option} is {shown!r} and not {getattr(context.options, option)!r}. "
        f"Leave {option} out{retyping}.",
        [{"row": context.first_row + row, "column": name}],
    )


def _flagged(name: str, text: pl.Series, spelling: Spelling, context: Context) -> Attempt | None:
    """The column as numbers, if they are all that is left once flags are taken off."""
    flagged = spelling.model_copy(update={"flags": True})
    attempt = _numbers(name, text, flagged, context)
    return None if attempt.failures or not attempt.values.count() else attempt


def _has_flags(text: pl.Series, sample: list[str]) -> bool:
    """Letters after most numbers, and no gaps, are units: 30 s, 2 d."""
    if not text.str.contains(numbers.FLAG).any():
        return False
    bare = [*map(numbers.without_flag, sample)]
    n_lettered = sum(cell[-1].isalpha() for cell in sample)
    rest = [cell for cell in bare if cell]
    return (
        (len(rest) < len(bare) or n_lettered <= len(sample) / 2)
        and _likely_type(rest) == "number"
        and not any(cell[:1] == "0" and cell[1:2].isdigit() for cell in rest)
    )


def _infer(name: str, text: pl.Series, spelling: Spelling, context: Context) -> Typed:
    may_be_plain = len(text) <= FEW_ROWS and not context.options.decimal and spelling == _USUAL
    if may_be_plain and (plain := typed.read_plain(text.to_list())):
        return describe(name, plain.values, plain.spelling)
    sample = _sample(text)
    kind = _likely_type(sample) or _likely_type(_sample(text.unique(maintain_order=True)))
    if kind == "number" and codes.would_lose_digits(text):
        return _words(name, text, spelling, context)
    attempt = None if kind in (None, "category") else _attempt(name, kind, text, spelling, context)
    may_have_flags = (not attempt or attempt.failures) and _has_flags(text, sample)
    if may_have_flags and (unflagged := _flagged(name, text, spelling, context)):
        attempt, kind = unflagged, "number"
    if not attempt or not kind:
        return _words(name, text, spelling, context)

    values, failures = attempt.values, attempt.failures
    twins = (
        codes.twins_in(text) if values.dtype.is_float() and not attempt.spelling.thousands else []
    )
    if code := (
        codes.date_like(text, values) if kind == "datetime" else codes.number_like(text, twins)
    ):
        result = _words(name, text, spelling, context)
        result.column.warnings.append(doubts.about_codes(name, code, kind))
        return result
    result = describe(name, values, attempt.spelling)
    n_read = result.column.n_distinct
    are_amounts = kind == "datetime" or values.dtype.is_float() or n_read > _MOST_CODES
    unit = attempt.spelling.unit or ""
    if not failures and (are_amounts or not unit.isalpha() or unit.isupper()):
        warnings = result.column.warnings
        warnings += doubts.about_numbers(name, text, attempt, context.delimiter, context.place)
        if twins:
            warnings.append(doubts.about_twins(name, twins))
        if attempt.spelling.flags:
            warnings.append(doubts.about_flags(name, text))
        if kind == "datetime" and not context.options.two_digit_year_max:
            warnings += doubts.about_century(name, text, attempt, context.place)
        return result

    result = _words(name, text, spelling, context)
    doubtful = [cell for cell, error in failures.items() if type(error) is not UnreadableError]
    n_failed = int(text.is_in(list(failures.keys() - set(doubtful))).sum())
    are_few = n_failed <= max(0.1 * text.count(), text.count() > 3) or len(failures) <= min(
        _FEW_WORDS, n_read / 3
    )
    if failures and (are_few or (doubtful and kind == "number")):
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
