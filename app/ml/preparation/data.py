"""The training rows, encoded and binned once for every fit in a job."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from app.ml.arrays import Floats, Rows
from app.ml.inputs import Inputs
from app.ml.preparation.encoding import Encoder, Feature, derive, fit_feature, rows_of
from app.ml.preparation.seasons import without_trends
from app.ml.preparation.selection import Examples
from app.ml.preparation.target import Target
from app.ml.specs.learners import Auto, Kernel, Learner, Linear, learners_in
from app.ml.threads import map_threads
from app.ml.tree.binning import Binned, Bins, bin_table
from app.reading.table import Column, Table

_ROWS_FOR_THREADS = 50_000
_MOST_CELLS_TO_TRY_UNBINNED = 5_000_000


@dataclass(frozen=True)
class TrainingData:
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
) -> TrainingData:
    keep_values = any(
        isinstance(part, Linear | Kernel) for of in learners for part in learners_in(of)
    )
    if any(isinstance(each, Auto) and not each.estimators for each in learners):
        keep_values = len(examples.rows) * len(encoder.layout) <= _MOST_CELLS_TO_TRY_UNBINNED
    return TrainingData(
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
