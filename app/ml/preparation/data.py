"""The training rows, encoded and binned once for every fit in a job."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from app.ml.arrays import Floats, Rows
from app.ml.preparation.encoding import CellError, Encoder, Feature, derive, fit_feature
from app.ml.preparation.selection import Examples
from app.ml.specs import Learner, Linear, learners_in
from app.ml.tree.binning import Binned, bin_table
from app.ml.tree.predictor import Inputs
from app.reading.table import Column, Table


@dataclass(frozen=True)
class TrainingData:
    binned: Binned
    values: Floats | None  # (n_columns, n_rows), only kept for learners that cannot use bins
    target: Floats
    n_classes: int  # 0 for regression
    weight: Floats  # for calibration and metrics
    fit_weight: Floats  # the same, times class weights

    def inputs(self, rows: Rows) -> Inputs:
        if self.values is None:
            return Inputs.from_bins(self.binned, rows)
        return Inputs(self.values, rows)


def fit_encoder(table: Table, features: list[Column], rows: Rows) -> Encoder:
    return Encoder(
        [
            Feature(name=column.name, type=column.type)
            if column.type in ("number", "boolean")
            else fit_feature(column, table.series(column.name).gather(rows))
            for column in features
        ]
    )


def training_data(
    encoder: Encoder,
    table: Table,
    examples: Examples,
    class_costs: Floats,
    learners: Sequence[Learner],
    threads: int,
) -> TrainingData:
    def column_at(column: int) -> Floats:
        index, part = encoder.layout[column]
        return derive(_encode(encoder.features[index], table, examples.rows), part)

    keep_values = any(isinstance(part, Linear) for of in learners for part in learners_in(of))
    return TrainingData(
        binned=bin_table(column_at, encoder.n_categories, len(examples.rows), threads),
        values=encode_rows(encoder, table, examples.rows) if keep_values else None,
        target=examples.target,
        n_classes=len(class_costs),
        weight=examples.weight,
        fit_weight=fit_weight(examples, class_costs),
    )


def fit_weight(examples: Examples, class_costs: Floats) -> Floats:
    if not len(class_costs):
        return examples.weight
    weight: Floats = examples.weight * class_costs[examples.target.astype(np.int64)]
    return weight / float(weight.mean())


def encode_rows(encoder: Encoder, table: Table, rows: Rows) -> Floats:
    return encoder.matrix(np.array([_encode(feature, table, rows) for feature in encoder.features]))


def _encode(feature: Feature, table: Table, rows: Rows) -> Floats:
    series = table.series(feature.name)
    try:
        return feature.encode(
            series if len(rows) == len(series) and _in_order(rows) else series.gather(rows)
        )
    except CellError as error:
        error.row = int(rows[error.row])
        raise error.refusal() from None


def _in_order(rows: Rows) -> bool:
    return bool((rows[1:] > rows[:-1]).all())
