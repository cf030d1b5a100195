"""`Dataset`: rows with their targets and weights, encoded and binned once for a whole job."""

from dataclasses import dataclass, replace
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
from stumpwork.reading.table import Column, Table

_ROWS_FOR_THREADS = 50_000


@dataclass(frozen=True)
class Dataset:
    binned: Binned
    values: Floats | None  # (n_columns, n_rows), only kept for learners that cannot use bins
    target: Floats
    n_classes: int  # 0 for regression
    weight: Floats  # for calibration and metrics
    fit_weight: Floats  # the same, times class weights: for fitting and stopping
    class_costs: Floats  # those class weights

    @classmethod
    def of(
        cls,
        encoder: TableEncoder,
        table: Table,
        examples: Examples,
        class_costs: Floats,
        with_values: bool,
        bins: Bins | None = None,
    ) -> Dataset:
        """Encode and bin some rows. Without `bins`, those are fitted to them."""
        column_at = partial(encoder.encode_column, table=table, rows=examples.rows)
        fit_weight = examples.weight
        if (class_costs != 1).any():
            # In a test set, the target is -1 for a class that training never saw.
            fit_weight = fit_weight * np.append(class_costs, 1.0)[examples.target.astype(np.int64)]
            fit_weight /= fit_weight.mean()
        return cls(
            binned=bin_table(column_at, encoder.n_categories, len(examples.rows), bins),
            values=encode_rows(encoder, table, examples.rows) if with_values else None,
            target=examples.target,
            n_classes=len(class_costs),
            weight=examples.weight,
            fit_weight=fit_weight,
            class_costs=class_costs,
        )

    def inputs(self, rows: Rows | None = None) -> Inputs:
        """A copy of some rows, which knows where they came from; or all the rows as they are."""
        every = Inputs(self.binned, self.values)
        return every if rows is None else every.take(rows)._replace(origins=rows)

    def subset(self, rows: Rows, with_values: bool = True) -> Dataset:
        """A copy of some distinct rows. If they are all the rows, they are taken to be in order."""
        if len(rows) == len(self.target):
            return self
        binned, values, _ = Inputs(self.binned, self.values if with_values else None).take(rows)
        columns = {name: getattr(self, name)[rows] for name in ("target", "weight", "fit_weight")}
        return replace(self, binned=binned, values=values, **columns)


def fit_encoder(
    table: Table, features: list[Column], examples: Examples, target: Target
) -> TableEncoder:
    def fit(column: Column) -> Encoder:
        series = rows_of(table.series(column.name), examples.rows)
        return fit_column(column, series, examples.target, len(target.classes))

    return TableEncoder(map_threads(fit, features, len(examples.rows) > _ROWS_FOR_THREADS))


def encode_rows(encoder: TableEncoder, table: Table, rows: Rows) -> Floats:
    return np.array([encoder.encode_column(at, table, rows) for at in range(len(encoder.layout))])
