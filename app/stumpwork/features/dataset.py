"""The training rows, encoded and binned once for every fit in a job."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from stumpwork.engine.arrays import Floats, Rows
from stumpwork.engine.binning import Binned, Bins, bin_table
from stumpwork.engine.threads import map_threads
from stumpwork.features.encoding import Encoder, Feature, derive, fit_feature, rows_of
from stumpwork.features.inputs import Inputs
from stumpwork.features.seasons import without_trends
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
) -> Encoder:
    rows = examples.rows

    def fit(column: Column) -> Feature:
        return fit_feature(column, rows_of(table.series(column.name), rows))

    encoder = Encoder(map_threads(fit, features, len(rows) > _ROWS_FOR_THREADS))
    return without_trends(encoder, table, examples, len(target.classes))


def training_data(
    encoder: Encoder,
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


def bin_rows(encoder: Encoder, table: Table, rows: Rows, bins: Bins | None = None) -> Binned:
    def column_at(column: int) -> Floats:
        index, part = encoder.layout[column]
        feature = encoder.features[index]
        return derive(feature.encode(table.series(feature.name), rows), part)

    return bin_table(column_at, encoder.n_categories, len(rows), bins)


def fit_weight(examples: Examples, class_costs: Floats) -> Floats:
    if (class_costs == 1).all():
        return examples.weight
    weight: Floats = examples.weight * class_costs[examples.target.astype(np.int64)]
    return weight / float(weight.mean())


def encode_rows(encoder: Encoder, table: Table, rows: Rows) -> Floats:
    return encoder.matrix(
        np.array([feature.encode(table.series(feature.name), rows) for feature in encoder.features])
    )
