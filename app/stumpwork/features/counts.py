"""Tables of counts: a row for each group and outcome, with its count as the weight.

Holding out such a row hides a whole outcome from its group, so folds and bootstrap samples would
teach the opposite of the truth. The table is trained on as the rows that it counts.
"""

import math
import re

import numpy as np
import polars as pl
from scipy.special import chdtr

from stumpwork.engine.arrays import Floats, Ints, Rows
from stumpwork.features.hashing import hash_rows
from stumpwork.features.selection import Examples
from stumpwork.reading.table import Column, Table, Unread

_LEAST_SHARED_WEIGHT = 0.25
_MOST_VALUES_PER_ROW = 0.9
_MOST_GROUPS_PER_ROW = 20  # that the features could form. Among more, rows seldom coincide.
_CHANCE = 0.005
_LEAST_MISSING_PAIRS = 3.5  # independent rows have none as seldom as 3 times in 100
_COUNT_NAME = re.compile(r"n|cnt|counts?|freq(uency)?", re.IGNORECASE)
# Past both, a copy stands for several of the rows counted.
_MOST_COPIES, _MOST_COPIES_PER_ROW = 10_000, 5


def holds_counts(
    table: Table, weight: str, features: list[Column], examples: Examples, is_class: bool
) -> bool:
    """Other weights, such as a survey's, must stay with their rows, or folds would share copies."""
    n_rows = len(examples.rows)
    measured = [each for each in features if each.type in ("number", "datetime")]
    if any(each.n_distinct > _MOST_VALUES_PER_ROW * len(table.frame) for each in measured):
        return False
    hashes = hash_rows(table.series(each.name) for each in features)[examples.rows]
    _, group, sizes = np.unique(hashes, return_inverse=True, return_counts=True)
    if _spreads_evenly(group, sizes, examples):
        return True
    # Where most groups have one outcome, the sign is that no row repeats though some should.
    counts, cells = table.series(weight), pl.DataFrame({"group": group, "y": examples.target})
    are_whole = (counts == counts.floor()).all() and np.ptp(examples.weight) > 0
    if not are_whole or cells.n_unique() < n_rows:
        return False
    is_lookup = len(features) == 1 and features[0].type != "number"
    is_dense = math.prod(each.n_distinct for each in features) <= _MOST_GROUPS_PER_ROW * n_rows
    if is_class and (is_lookup or (is_dense and _COUNT_NAME.fullmatch(weight))):
        return True
    columns = [cells["y"], *(table.series(each.name).gather(examples.rows) for each in features)]
    n_pairs = n_rows * (n_rows - 1) / 2
    return n_pairs * math.prod(map(_chance_of_a_match, columns)) >= _LEAST_MISSING_PAIRS


def _chance_of_a_match(column: pl.Series) -> float:
    counts, n_rows = column.unique_counts().to_numpy().astype(np.float64), len(column)
    return float(counts @ (counts - 1)) / max(n_rows * (n_rows - 1), 1)


def _spreads_evenly(group: Ints, sizes: Ints, examples: Examples) -> bool:
    """Whether rows with equal features spread over the outcomes more evenly than chance allows."""
    is_shared = sizes[group] > 1
    if examples.weight[is_shared].sum() < _LEAST_SHARED_WEIGHT * examples.weight.sum():
        return False
    group = group[is_shared]
    _, outcome, totals = np.unique(
        examples.target[is_shared], return_inverse=True, return_counts=True
    )
    cells, found = np.unique(group * len(totals) + outcome, return_counts=True)
    expected = sizes[cells // len(totals)] * totals[cells % len(totals)] / len(group)
    pearson = max((found**2 / expected).sum() - len(group), 0)
    freedom = (np.count_nonzero(sizes > 1) - 1) * (len(totals) - 1)
    is_exact = len(cells) == len(group) and np.ptp(totals) == 0 and pearson < 1e-6
    return bool(freedom and (is_exact or chdtr(freedom, pearson) < _CHANCE))


def n_copies(table: Table, weight: str, rows: Rows) -> Ints:
    """For each of some rows."""
    counts: Floats = table.series(weight).gather(rows).to_numpy().astype(np.float64)
    most = max(_MOST_COPIES, _MOST_COPIES_PER_ROW * len(rows))
    shares = counts / counts.max()
    copies = np.ceil(shares * (most / shares.sum()))
    if (counts == np.floor(counts)).all():
        copies = np.minimum(copies, counts)
    whole: Ints = np.maximum(copies, 1).astype(np.int64)
    return whole


def expanded(table: Table, weight: str, rows: Rows) -> Table:
    """The table with copies of some rows, which share out their weights."""
    copies = np.ones(len(table.frame), np.int64)
    copies[rows] = n_copies(table, weight, rows)
    origins = np.repeat(np.arange(len(copies)), copies)
    key = str([column.name for column in table.columns].index(weight))
    shared_out = table.series(weight).cast(pl.Float64) / copies
    frame, unread = table.frame.with_columns(shared_out.alias(key))[origins], table.unread
    if unread is None:
        return Table(table.columns, frame)
    return Table(
        table.columns, frame, Unread(unread.dtypes, lambda each: unread.read(each).gather(origins))
    )
