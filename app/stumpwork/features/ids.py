"""Find ids: those that name a row, and those that tie several rows to one patient or customer."""

import re

import numpy as np
import polars as pl

from stumpwork.engine.arrays import Floats, Ints, Rows
from stumpwork.engine.seeds import Stream, generator
from stumpwork.features.selection import Examples
from stumpwork.reading.table import Column, Table

_ID_NAME = re.compile(r"(?i:(^|[^a-z])(id|uuid|key)$|^id[^a-z])|[a-z](Id|ID)$|^[A-Z]ID$")
_ROW_NAME = re.compile(r"(^|[^a-z])index$|row.?n", re.IGNORECASE)
_SUBJECT_NAME = re.compile(
    r"(patient|subject|participant|person|cust(omer)?|[pu]id|client|user|member|account"
    r"|household|student|employee|speaker|player|device|machine|session|case)"
    r"[\W_]*(id|no|nr|num|number|code|name)?",
    re.IGNORECASE,
)
_MIN_IDS, _MAX_IDS_PER_ROW = 5, 0.9
# A column with no such name must have many values, and few rows for each.
_MIN_UNNAMED_IDS, _MAX_ROWS_PER_UNNAMED_ID = 30, 50
# How unlike two rows of one id may be, as a share of how unlike two of different ids are.
# Ordinary categories tell of the target too, so more is asked of them.
_MAX_DISAGREEMENT = 0.9
_MAX_UNNAMED_DISAGREEMENT = {"number": 0.85, "text": 0.85, "category": 0.5}
_MIN_SAMPLED, _MAX_SAMPLED, _MAX_TRIED = 3_000, 500_000, 40


def is_row_id(column: Column, table: Table) -> bool:
    """Whether it is text, or nearly unique integers that count up or are named like an id."""
    distinct_share = column.n_distinct / len(table.frame)
    if column.type == "text":
        return True
    if distinct_share < _MAX_IDS_PER_ROW or not table.dtype(column.name).is_integer():
        return False
    values = table.series(column.name).drop_nulls().to_numpy()
    counts_up = distinct_share > 0.99 and int(values.max()) - int(values.min()) < 2 * len(values)
    return counts_up or bool(_ID_NAME.search(column.name) or _ROW_NAME.search(column.name))


def repeated_id(
    table: Table, examples: Examples, is_class: bool, never: set[str | None]
) -> str | None:
    """The id, if any, whose rows share their target so much that a model could learn it by heart.

    It need not be a feature: a patient's age and height tell as much as the id.
    """
    n_rows, found = len(table.frame), []
    order = generator(0, Stream.CHECKS).permutation(len(examples.rows))[:_MAX_SAMPLED]
    rows, target = examples.rows[order], examples.target[order]
    # This many rows hold hundreds of pairs. A named id gets more, which a rare class needs.
    n_sampled = max(_MIN_SAMPLED, int(20 * len(examples.rows) ** 0.5))
    columns = [
        each for each in table.columns if each.name not in never and _may_be_id(each, n_rows)
    ]
    for column in sorted(columns, key=_has_id_name, reverse=True)[:_MAX_TRIED]:
        sample = slice(None if _has_id_name(column) else n_sampled)
        ids = table.series(column.name).gather(rows[sample])
        if ids.dtype.is_float() and (ids != ids.floor()).any():
            continue
        within, between = _disagreement(_group_numbers(ids), target[sample], is_class)
        if _has_id_name(column):
            found += [(0, within, column.name)] * (within < _MAX_DISAGREEMENT)
        # A measurement also gives like targets for equal values, but for the next value too.
        elif between > 0.5 and within < _MAX_UNNAMED_DISAGREEMENT[column.type] * min(between, 1):
            found.append((1, within, column.name))
    return min(found)[2] if found else None


def id_numbers(table: Table, name: str, rows: Rows) -> Ints:
    """A group number for each of `rows`, equal where their ids are."""
    return _group_numbers(table.series(name).gather(rows))


def _group_numbers(ids: pl.Series) -> Ints:
    """Dense ranks. Each row with no id gets a number of its own."""
    ranks = ids.rank("dense").cast(pl.Int64).fill_null(0).to_numpy()
    return np.where(ranks > 0, ranks, len(ids) + 1 + np.arange(len(ids)))


def _has_id_name(column: Column) -> bool:
    return bool(_ID_NAME.search(column.name) or _SUBJECT_NAME.fullmatch(column.name))


def _may_be_id(column: Column, n_rows: int) -> bool:
    fewest, most = _MIN_IDS, _MAX_IDS_PER_ROW * (n_rows - column.n_missing)
    if not _has_id_name(column):
        fewest, most = max(_MIN_UNNAMED_IDS, n_rows // _MAX_ROWS_PER_UNNAMED_ID), most * 0.6
    return column.type != "datetime" and fewest <= column.n_distinct <= most


def _disagreement(ids: Ints, target: Floats, is_class: bool) -> tuple[float, float]:
    """How much targets differ within an id, and between neighbouring ids, where chance gives 1.

    Classes differ by 0 or 1, and numbers by their squared difference in rank. The rows must be in
    random order. The first result is raised by two standard errors, so a few pairs prove nothing.
    """
    values = target if is_class else pl.Series(target).rank().to_numpy()
    by_id = np.argsort(ids, kind="stable")
    by_chance, steps = (
        np.diff(each) != 0 if is_class else np.diff(each) ** 2 for each in (values, values[by_id])
    )
    is_within = np.diff(ids[by_id]) == 0
    if not by_chance.any() or is_within.all() or not is_within.any():
        return 1.0, 1.0
    within = steps[is_within].mean() + 2 * by_chance.std() / is_within.sum() ** 0.5
    return float(within / by_chance.mean()), float(steps[~is_within].mean() / by_chance.mean())
