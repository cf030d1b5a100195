"""Frequency weights: a table has a row for each group and outcome, weighted by its count.

Holding out such a row hides a whole outcome from its group, so folds and bootstrap samples would
teach the opposite of the truth. Training therefore repeats each row by its count.
"""

import math
import re

import numpy as np
import polars as pl
from scipy.special import chdtr

from stumpwork.engine.arrays import Floats, Ints, Rows
from stumpwork.features.hashing import hash_rows
from stumpwork.features.selection import Examples
from stumpwork.reading.table import Column, LazyColumns, Table

_MIN_SHARED_WEIGHT = 0.25
_MAX_VALUES_PER_ROW = 0.9
_MAX_GROUPS_PER_ROW = 20  # that the features could form. Among more, rows seldom coincide.
_SIGNIFICANCE = 0.005
_MIN_MISSING_PAIRS = 3.5  # independent rows have none as seldom as 3 times in 100
_COUNT_NAME = re.compile(r"n|cnt|counts?|freq(uency)?", re.IGNORECASE)
# Past both, a copy stands for several of the rows counted.
_MAX_COPIES, _MAX_COPIES_PER_ROW = 10_000, 5


def holds_counts(
    table: Table, weight: str, features: list[Column], examples: Examples, is_class: bool
) -> bool:
    """Whether the weight column holds counts.

    Other weights, such as a survey's, must not be expanded, or folds would share copies of a row.
    """
    n_rows = len(examples.rows)
    measured = [each for each in features if each.type in ("number", "datetime")]
    if any(each.n_distinct > _MAX_VALUES_PER_ROW * len(table.frame) for each in measured):
        return False
    hashes = hash_rows(table.series(each.name) for each in features)[examples.rows]
    _, group, sizes = np.unique(hashes, return_inverse=True, return_counts=True)
    if _is_underdispersed(group, sizes, examples):
        return True
    # Where most groups have one outcome, the sign is that no row repeats though some should.
    counts, cells = table.series(weight), pl.DataFrame({"group": group, "y": examples.target})
    are_whole = (counts == counts.floor()).all() and np.ptp(examples.weight) > 0
    if not are_whole or cells.n_unique() < n_rows:
        return False
    is_lookup = len(features) == 1 and features[0].type != "number"
    is_dense = math.prod(each.n_distinct for each in features) <= _MAX_GROUPS_PER_ROW * n_rows
    if is_class and (is_lookup or (is_dense and _COUNT_NAME.fullmatch(weight))):
        return True
    columns = [cells["y"], *(table.series(each.name).gather(examples.rows) for each in features)]
    n_pairs = n_rows * (n_rows - 1) / 2
    return n_pairs * math.prod(map(_match_probability, columns)) >= _MIN_MISSING_PAIRS


def _match_probability(column: pl.Series) -> float:
    """The probability that two rows drawn without replacement have equal values."""
    counts, n_rows = column.unique_counts().to_numpy().astype(np.float64), len(column)
    return float(counts @ (counts - 1)) / max(n_rows * (n_rows - 1), 1)


def _is_underdispersed(group: Ints, sizes: Ints, examples: Examples) -> bool:
    """Whether rows with equal features spread over the outcomes more evenly than chance allows.

    This is the lower tail of Pearson's chi-squared test of group against outcome.
    """
    is_shared = sizes[group] > 1
    if examples.weight[is_shared].sum() < _MIN_SHARED_WEIGHT * examples.weight.sum():
        return False
    group = group[is_shared]
    _, outcome, totals = np.unique(
        examples.target[is_shared], return_inverse=True, return_counts=True
    )
    cells, observed = np.unique(group * len(totals) + outcome, return_counts=True)
    expected = sizes[cells // len(totals)] * totals[cells % len(totals)] / len(group)
    chi2 = max((observed**2 / expected).sum() - len(group), 0)
    dof = (np.count_nonzero(sizes > 1) - 1) * (len(totals) - 1)
    is_exact = len(cells) == len(group) and np.ptp(totals) == 0 and chi2 < 1e-6
    return bool(dof and (is_exact or chdtr(dof, chi2) < _SIGNIFICANCE))


def n_copies(table: Table, weight: str, rows: Rows) -> Ints:
    """How often to repeat each row: its count, scaled down if the total would be too large."""
    counts: Floats = table.series(weight).gather(rows).to_numpy().astype(np.float64)
    most = max(_MAX_COPIES, _MAX_COPIES_PER_ROW * len(rows))
    shares = counts / counts.max()
    copies = np.ceil(shares * (most / shares.sum()))
    if (counts == np.floor(counts)).all():
        copies = np.minimum(copies, counts)
    whole: Ints = np.maximum(copies, 1).astype(np.int64)
    return whole


def expanded(table: Table, weight: str, rows: Rows) -> Table:
    """The table with `rows` repeated, each weight divided among the row's copies."""
    copies = np.ones(len(table.frame), np.int64)
    copies[rows] = n_copies(table, weight, rows)
    origins = np.repeat(np.arange(len(copies)), copies)
    key = str([column.name for column in table.columns].index(weight))
    divided = table.series(weight).cast(pl.Float64) / copies
    frame, unread = table.frame.with_columns(divided.alias(key))[origins], table.unread
    if unread is None:
        return Table(table.columns, frame)
    return Table(
        table.columns,
        frame,
        LazyColumns(unread.dtypes, lambda each: unread.read(each).gather(origins)),
    )
