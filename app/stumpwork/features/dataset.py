"""The training rows, encoded and binned once for every fit in a job."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from stumpwork.engine.arrays import Floats, Rows
from stumpwork.engine.binning import Binned, Bins, bin_table
from stumpwork.engine.threads import map_threads
from stumpwork.features.encoders.base import Encoder, fit_column, rows_of
from stumpwork.features.encoding import TableEncoder
from stumpwork.features.inputs import Inputs
from stumpwork.features.selection import Examples
from stumpwork.features.target import Target
from stumpwork.methods.old_learners import Auto, Kernel, Learner, Linear, learners_in
from stumpwork.reading.table import Column, Table

_ROWS_FOR_THREADS = 50_000
_MOST_CELLS_TO_TRY_UNBINNED = 5_000_000


@dataclass(frozen=True)
class Dataset:
    binned: Binned
    values: Floats | None  # (n_columns, n_rows), only kept for learners that cannot use bins
    target: Floats
    n_classes: int  # 0 for regression
    weight: Floats  # for calibration and metrics
    fit_weight: Floats  # the same, times class weights: for fitting and stopping
    class_costs: Floats  # those class weights

    def inputs(self, rows: Rows) -> Inputs:
        return Inputs(self.binned, self.values).take(rows)._replace(origins=rows)


def fit_encoder(
    table: Table, features: list[Column], examples: Examples, target: Target
) -> TableEncoder:
    def fit(column: Column) -> Encoder:
        series = rows_of(table.series(column.name), examples.rows)
        return fit_column(column, series, examples.target, len(target.classes))

    return TableEncoder(map_threads(fit, features, len(examples.rows) > _ROWS_FOR_THREADS))


def training_data(
    encoder: TableEncoder,
    table: Table,
    examples: Examples,
    class_costs: Floats,
    learners: Sequence[Learner | Auto],
    bins: Bins | None = None,
) -> Dataset:
    keep_values = any(
        isinstance(part, Linear | Kernel) for of in learners for part in learners_in(of)
    )
    if any(isinstance(each, Auto) and not each.estimators for each in learners):
        keep_values = len(examples.rows) * len(encoder.layout) <= _MOST_CELLS_TO_TRY_UNBINNED
    return Dataset(
        binned=bin_rows(encoder, table, examples.rows, bins),
        values=encode_rows(encoder, table, examples.rows) if keep_values else None,
        target=examples.target,
        n_classes=len(class_costs),
        weight=examples.weight,
        fit_weight=fit_weight(examples, class_costs),
        class_costs=class_costs,
    )


def bin_rows(encoder: TableEncoder, table: Table, rows: Rows, bins: Bins | None = None) -> Binned:
    column_at = partial(encoder.encode_column, table=table, rows=rows)
    return bin_table(column_at, encoder.n_categories, len(rows), bins)


def fit_weight(examples: Examples, class_costs: Floats) -> Floats:
    if (class_costs == 1).all():
        return examples.weight
    weight: Floats = examples.weight * class_costs[examples.target.astype(np.int64)]
    return weight / float(weight.mean())


def encode_rows(encoder: TableEncoder, table: Table, rows: Rows) -> Floats:
    return np.array([encoder.encode_column(at, table, rows) for at in range(len(encoder.layout))])
