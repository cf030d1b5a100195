"""Warn of scored rows that are copies of training rows, and not equal to them by chance."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from stumpwork.engine.arrays import Array, Floats, is_among
from stumpwork.engine.seeds import Stream, generator
from stumpwork.errors import Notice, counted, quoted
from stumpwork.features.hashing import cell_hashes, row_hashes
from stumpwork.model_selection.context import Part
from stumpwork.reading.table import Table
from stumpwork.training.plan import Plan

_LEAST_SHARE, _FEWEST_COPIES = 0.01, 3
_SAMPLED_ROWS = 2_000
_MARGIN = 3  # columns depend on each other, so rows match more often than their shares suggest
_MOST_ROWS_PER_KIND, _MOST_COARSE_VALUES = 10, 20


def duplicates_across(
    plan: Plan, table: Table, parts: list[Part], test_table: Table | None
) -> Iterator[Notice]:
    """Scored rows that equal a training row in every feature and the target."""
    names = [plan.target.name, *(column.name for column in plan.features)]
    train, source = row_hashes(names, table, table)[plan.train.rows], test_table or table
    if plan.test is not None:
        rows, scored = plan.test.rows, row_hashes(names, source, table)[plan.test.rows]
        repeated = is_among(scored, train)
    elif plan.scheme.shape == "out_of_bag":
        _, kind, sizes = np.unique(train, return_inverse=True, return_counts=True)
        rows, scored, repeated = plan.train.rows, train, sizes[kind] > 1
    else:
        held = np.concatenate([part.rows for part in parts])
        rows, scored = plan.train.rows[held], train[held]
        repeated = np.concatenate([is_among(train[part.rows], train[part.train]) for part in parts])
    if repeated.mean() < _LEAST_SHARE:
        return
    # Where a few coarse features settle the target, rows repeat and there are no near misses.
    n_kinds = len(np.unique(train))
    n_fine = sum(each.n_distinct > max(n_kinds / 2, _MOST_COARSE_VALUES) for each in plan.features)
    if len(train) > _MOST_ROWS_PER_KIND * n_kinds and n_fine < 2:
        return

    sample = generator(0, Stream.CHECKS).permutation(len(rows))[:_SAMPLED_ROWS]
    copies, expected = _count_in(train, scored[sample]), np.zeros(len(sample))
    for place, name in enumerate(names):
        # Rows that differ in this column alone might as well have matched in it too.
        cells = cell_hashes(name, place, table, table)[plan.train.rows]
        own = cell_hashes(name, place, source, table)[rows[sample]]
        near_misses = _count_in(train - cells, scored[sample] - own) - copies
        expected += near_misses * (_count_in(cells, own) - copies) / len(train)
    excess = repeated[sample].sum() - np.minimum(_MARGIN * expected, 1).sum()
    if excess >= max(_LEAST_SHARE * len(sample), _FEWEST_COPIES):
        message = (
            f"{counted(int(repeated.sum()), 'validation row')} ({repeated.mean():.0%}) equal a "
            f"training row in {quoted(plan.target.name)} and every feature, which is more than "
            "chance explains. If they are copies, the validation score is too good: remove them, "
            "or keep them together with validation kind 'group'."
        )
        yield Notice(code="duplicate_rows", message=message)


def _count_in(hashes: Array, wanted: Array) -> Floats:
    series = pl.Series(hashes)
    found = np.sort(series.filter(series.is_in(pl.Series(wanted).implode())).to_numpy())
    counts: Floats = 1.0 * np.searchsorted(found, wanted, "right") - np.searchsorted(found, wanted)
    return counts
