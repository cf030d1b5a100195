"""Choose how a job is validated."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import polars as pl

from stumpwork.engine.arrays import Ints, Mask, Rows, all_rows
from stumpwork.errors import InvalidInputError, Notice, counted, listing, quoted
from stumpwork.features.selection import Examples, select_examples
from stumpwork.features.target import Target
from stumpwork.features.time_order import Timeline
from stumpwork.features.vocabulary import Vocabulary
from stumpwork.model_selection.splits import Split, Splitter
from stumpwork.reading.table import Table
from stumpwork.specs import DataKeys, Validation

MIN_ROWS_TO_SPLIT = 20
MAX_ROWS_FOR_FOLDS = 20_000
DEFAULT_SECONDS = 60  # what `auto` spends with no time_limit
_ROWS_FOR_A_GOOD_HOLDOUT, _CELLS_PER_SECOND, _FEW_FEATURES = 10_000, 30_000, 30

type Strategy = Literal["none", "out_of_bag", "folds", "holdout"]


@dataclass(frozen=True)
class Scheme:
    """How the training rows are divided. With a named test set, this only tunes and calibrates."""

    kind: str  # as the report gives it
    column: str | None
    strategy: Strategy
    splitter: Splitter
    n_splits: int
    test_size: float

    def splits(self) -> list[Split]:
        rows = all_rows(len(self.splitter.units))
        if self.strategy == "folds":
            return self.splitter.k_fold(rows, self.n_splits)
        return [self.splitter.holdout(rows, self.test_size)] if self.strategy == "holdout" else []


def choose_scheme(
    validation: Validation,
    seed: int,
    table: Table,
    target: Target,
    examples: Examples,
    default_strategy: Callable[[str | None], Strategy],
    timeline: Timeline | None,
    warnings: list[Notice],
) -> Scheme:
    """Choose the scheme. default_strategy is the method's own, given "group", "time" or None."""
    n_rows = len(examples.rows)
    kind: str = validation.kind
    column = validation.column if kind in ("group", "time") else None
    automatic = validation.is_automatic
    too_small = automatic and n_rows < MIN_ROWS_TO_SPLIT

    splitter = random_splitter(target, examples, seed)
    units = splitter.units
    if column is not None:
        units = _units(validation, column, table, examples.rows)
    elif automatic and not too_small and timeline:
        column, dates = timeline
        kind = "time"
        units = _ranks(dates.fill_null(strategy="forward").fill_null(strategy="backward"))
        message = (
            f"The rows are in order of {quoted(column)}, where a random split would flatter a "
            "forecast, so validation goes forward in time. For a random split, set "
            '"validation": {"kind": "kfold"}.'
        )
        warnings.append(Notice(code="validated_in_time", message=message))
    splitter = replace(splitter, units=units, forward=kind == "time")

    strategy: Strategy
    if kind == "none" or too_small:
        strategy = "none"
    elif kind == "holdout" or validation.test_size:
        strategy = "holdout"
    elif kind == "kfold" or validation.n_splits:
        strategy = "folds"
    else:
        strategy = default_strategy(kind if column else None)
    if too_small:
        message = (
            f"With {counted(n_rows, 'row')} the table is too small to split, so nothing was tuned "
            f"or calibrated. Validation starts at {MIN_ROWS_TO_SPLIT} rows."
        )
        warnings.append(Notice(code="too_small_to_validate", message=message))
    if not column:
        kind = "kfold" if strategy == "folds" else strategy
    n_splits, test_size = validation.n_splits or 5, validation.test_size or 0.2
    scheme = Scheme(kind, column, strategy, splitter, n_splits, test_size)
    if not automatic and len(scheme.splits()) < (validation.n_splits or 0):
        raise InvalidInputError(
            "cannot_split",
            f"There are too few rows, groups or distinct times for {validation.n_splits} folds. "
            "Lower n_splits.",
        )
    return scheme


def strategy_for_time(seconds: float, n_rows: int, n_features: int, n_classes: int) -> Strategy:
    """Folds if the table is small for the time, or else a holdout."""
    # Gradient boosting grows a tree for each of over two classes.
    cells = n_rows * max(n_features, _FEW_FEATURES) * (n_classes if n_classes > 2 else 1)
    # The smaller a holdout would be, the more that folds are worth.
    worth = max(_ROWS_FOR_A_GOOD_HOLDOUT / n_rows, 1) ** 2
    is_small = n_rows <= MAX_ROWS_FOR_FOLDS and cells <= _CELLS_PER_SECOND * seconds * worth
    return "folds" if is_small else "holdout"


def training_examples(
    keys: DataKeys, validation: Validation, table: Table, warnings: list[Notice]
) -> tuple[Target, Examples]:
    is_test = flagged_for_test(validation, table)
    return select_examples(keys, table, None if is_test is None else ~is_test, warnings)


def random_splitter(target: Target, examples: Examples, seed: int) -> Splitter:
    n_rows = len(examples.rows)
    strata = examples.target.astype(np.int64) if target.classes else np.zeros(n_rows, np.int64)
    return Splitter(strata, np.arange(n_rows), forward=False, seed=seed)


def flagged_for_test(validation: Validation, table: Table) -> Mask | None:
    if validation.column is None or validation.test_value is None:
        return None
    series = table.series(validation.column, "validation column")
    if series.dtype.is_temporal():
        raise _invalid(f"{quoted(validation.column)} holds dates. Use validation kind 'time'.")
    values = series.drop_nulls().unique(maintain_order=True)
    index = Vocabulary(values.to_list()).index(validation.test_value)
    if index is None:
        raise _invalid(
            f"No row of {quoted(validation.column)} has the test_value "
            f"{quoted(validation.test_value)}. It holds {listing(values)}."
        )
    flagged: Mask = (series == values[index]).fill_null(False).to_numpy()
    return flagged


def _units(validation: Validation, name: str, table: Table, rows: Rows) -> Ints:
    series = table.series(name, "validation column").gather(rows)
    if validation.kind == "time" and not (series.dtype.is_numeric() or series.dtype.is_temporal()):
        raise _invalid(f"The time column {quoted(name)} must hold dates or numbers.")
    if series.null_count():
        row = int(rows[series.is_null().arg_true()[0]])
        raise _invalid(
            f"Row {row} has no {quoted(name)}. Every row needs one to be placed in a split."
        )
    return _ranks(series)


def _ranks(series: pl.Series) -> Ints:
    return series.rank("dense").to_numpy().astype(np.int64)


def _invalid(message: str) -> InvalidInputError:
    return InvalidInputError("invalid_validation", message)
