"""Find ids: those that name a row, and those that tie several rows to one patient or customer."""

import re

import numpy as np
import polars as pl

from app.ml.arrays import Floats, Ints, Rows
from app.ml.preparation.selection import Examples
from app.ml.seeds import Stream, generator
from app.reading.table import Column, Table

_ID_NAME = re.compile(
    r"(?i:(^|[^a-z])(id|index|uuid|key)$|^id[^a-z]|row.?n)|[a-z](Id|ID)$|^[A-Z]ID$"
)
_SUBJECT_NAME = re.compile(
    r"(patient|subject|participant|person|customer|client|user|member|account|household|student"
    r"|employee|speaker|player|device|machine|session|case)[\W_]*(id|no|nr|num|number|code|name)?",
    re.IGNORECASE,
)
_FEWEST_IDS, _MOST_IDS_PER_ROW = 10, 0.9
# A column with no such name must have many values, and few rows for each.
_FEWEST_UNNAMED_IDS, _MOST_ROWS_PER_UNNAMED_ID = 30, 50
# How unlike two rows of one id may be, as a share of how unlike two of different ids are.
_MOST_DISAGREEMENT, _MOST_UNNAMED_DISAGREEMENT = 0.9, 0.5


def is_row_id(column: Column, table: Table) -> bool:
    distinct_share = column.n_distinct / len(table.frame)
    if column.type == "text":
        return True
    if distinct_share < _MOST_IDS_PER_ROW or not table.dtype(column.name).is_integer():
        return False
    values = table.series(column.name).drop_nulls().to_numpy()
    counts_up = distinct_share > 0.99 and int(values.max()) - int(values.min()) < 2 * len(values)
    return counts_up or bool(_ID_NAME.search(column.name))


def repeated_id(
    table: Table, examples: Examples, is_class: bool, never: set[str | None]
) -> str | None:
    """The id, if any, whose rows share their target so much that a model could learn it by heart.

    It need not be a feature: a patient's age and height tell as much as the id.
    """
    n_rows, found = len(table.frame), []
    for column in table.columns:
        is_named = bool(_ID_NAME.search(column.name) or _SUBJECT_NAME.fullmatch(column.name))
        fewest = max(_FEWEST_UNNAMED_IDS, n_rows / _MOST_ROWS_PER_UNNAMED_ID)
        most = _MOST_IDS_PER_ROW * (n_rows - column.n_missing)
        if column.name in never or not (_FEWEST_IDS if is_named else fewest) <= column.n_distinct:
            continue
        dtype = table.dtype(column.name)
        may_be = column.type in ("category", "text") or dtype.is_integer()
        if (may_be or is_named) and column.n_distinct <= (most if is_named else most * 0.6):
            ids = id_numbers(table, column.name, examples.rows)
            within, between = _disagreement(ids, examples.target, is_class)
            # An amount also gives like targets for equal values, but for the next value too.
            if is_named:
                found += [(0, within, column.name)] * (within < _MOST_DISAGREEMENT)
            elif between > 0.5 and within < _MOST_UNNAMED_DISAGREEMENT * min(between, 1):
                found.append((1, within, column.name))
    return min(found)[2] if found else None


def id_numbers(table: Table, name: str, rows: Rows) -> Ints:
    """Ranks. A row with no id gets one of its own."""
    ranks = table.series(name).gather(rows).rank("dense").cast(pl.Int64).fill_null(0).to_numpy()
    return np.where(ranks > 0, ranks, len(rows) + 1 + np.arange(len(rows)))


def _disagreement(ids: Ints, target: Floats, is_class: bool) -> tuple[float, float]:
    """Between the targets of rows of one id, and of neighbouring ids. Chance gives 1.

    The first is raised by two standard errors, so that a few pairs prove nothing.
    """
    order = generator(0, Stream.CHECKS).permutation(len(ids))
    values = target[order] if is_class else pl.Series(target[order]).rank().to_numpy()
    by_id = np.argsort(ids[order], kind="stable")
    by_chance, steps = (
        np.diff(each) != 0 if is_class else np.diff(each) ** 2 for each in (values, values[by_id])
    )
    is_within = np.diff(ids[order][by_id]) == 0
    if not by_chance.any() or is_within.all() or not is_within.any():
        return 1.0, 1.0
    within = steps[is_within].mean() + 2 * by_chance.std() / is_within.sum() ** 0.5
    return float(within / by_chance.mean()), float(steps[~is_within].mean() / by_chance.mean())
