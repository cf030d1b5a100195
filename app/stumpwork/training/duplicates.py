"""Warn of scored rows that are copies of training rows, and not equal to them by chance."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from stumpwork.engine.arrays import Array, Floats, is_among
from stumpwork.engine.seeds import Stream, generator
from stumpwork.errors import Notice, counted, quoted
from stumpwork.features.hashing import hash_cells, hash_rows
from stumpwork.model_selection.validation import ScoredFold
from stumpwork.reading.table import Table
from stumpwork.training.plan import Plan

_MIN_SHARE, _MIN_COPIES = 0.01, 3
_SAMPLED_ROWS = 2_000
_MARGIN = 3  # columns depend on each other, so rows match more often than their shares suggest
_MAX_ROWS_PER_DISTINCT, _MAX_COARSE_VALUES = 10, 20


def duplicate_warnings(
    plan: Plan, table: Table, folds: list[ScoredFold], test_table: Table | None
) -> Iterator[Notice]:
    """A copy equals a training row in the target and every feature."""
    names = [plan.target.name, *(column.name for column in plan.features)]
    source = test_table or table

    def source_column(name: str) -> pl.Series:
        """With its type in training, since equal values of different types hash differently."""
        return source.series(name).cast(table.dtype(name), strict=False)

    train = hash_rows(map(table.series, names))[plan.train.rows]
    if plan.test is not None:
        rows, scored = plan.test.rows, hash_rows(map(source_column, names))[plan.test.rows]
        repeated = is_among(scored, train)
    elif plan.scheme.strategy == "out_of_bag":
        _, inverse, counts = np.unique(train, return_inverse=True, return_counts=True)
        rows, scored, repeated = plan.train.rows, train, counts[inverse] > 1
    else:
        held = np.concatenate([fold.rows for fold in folds])
        rows, scored = plan.train.rows[held], train[held]
        repeated = np.concatenate([is_among(train[fold.rows], train[fold.train]) for fold in folds])
    if repeated.mean() < _MIN_SHARE:
        return
    # Where a few coarse features settle the target, rows repeat and there are no near misses.
    n_unique = len(np.unique(train))
    n_fine = sum(each.n_distinct > max(n_unique / 2, _MAX_COARSE_VALUES) for each in plan.features)
    if len(train) > _MAX_ROWS_PER_DISTINCT * n_unique and n_fine < 2:
        return

    sample = generator(0, Stream.CHECKS).permutation(len(rows))[:_SAMPLED_ROWS]
    copies, expected = _count_in(train, scored[sample]), np.zeros(len(sample))
    for position, name in enumerate(names):
        # Rows that differ in this column alone might as well have matched in it too.
        cells = hash_cells(table.series(name), position)[plan.train.rows]
        own = hash_cells(source_column(name), position)[rows[sample]]
        near_misses = _count_in(train - cells, scored[sample] - own) - copies
        expected += near_misses * (_count_in(cells, own) - copies) / len(train)
    excess = repeated[sample].sum() - np.minimum(_MARGIN * expected, 1).sum()
    if excess >= max(_MIN_SHARE * len(sample), _MIN_COPIES):
        message = (
            f"{counted(int(repeated.sum()), 'validation row')} ({repeated.mean():.0%}) equal a "
            f"training row in {quoted(plan.target.name)} and every feature, which is more than "
            "chance explains. If they are copies, the validation score is too good: remove them, "
            "or keep them together with validation kind 'group'."
        )
        yield Notice(code="duplicate_rows", message=message)


def _count_in(hashes: Array, wanted: Array) -> Floats:
    """How many times each wanted hash occurs in `hashes`."""
    series = pl.Series(hashes)
    found = np.sort(series.filter(series.is_in(pl.Series(wanted).implode())).to_numpy())
    counts: Floats = 1.0 * np.searchsorted(found, wanted, "right") - np.searchsorted(found, wanted)
    return counts
