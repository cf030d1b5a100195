"""Partial dependence: the mean output over some rows, with one feature set to each value."""

import math

import numpy as np
from pydantic import BaseModel, Field

from stumpwork.engine.arrays import Floats
from stumpwork.engine.binning import LARGEST
from stumpwork.features.encoders.categories import UNSEEN
from stumpwork.features.inputs import Inputs
from stumpwork.model import Model
from stumpwork.reading.cells import Label


class Point(BaseModel):
    value: Label | None = Field(description="What the column was set to. Null is missing.")
    share: float = Field(description="The share of the rows that have it, or are nearest to it.")
    mean: list[float] = Field(description="The mean probability of each class, or the mean value.")
    low: list[float] = Field(description="The 10th percentile over the rows.")
    high: list[float] = Field(description="The 90th percentile.")


def partial_dependence(model: Model, index: int, encoded: Floats, n_points: int) -> list[Point]:
    """A point for each of some values that the feature takes. encoded is (n_columns, n_rows)."""
    feature, cells = model.encoder.features[index], encoded[index]
    is_missing = np.isnan(cells) | (feature.is_categorical & (cells == UNSEEN))
    present = cells[~is_missing & (np.abs(cells) < LARGEST)]
    grid = _commonest(present, n_points) if feature.is_categorical else _spread(present, n_points)
    if is_missing.any() or feature.had_missing:
        grid[math.nan] = int(is_missing.sum())
    changed, columns, points = encoded.copy(), model.encoder.columns_of(index), []
    for value, count in grid.items():
        # All of the feature's outputs are copied from a row that has this value.
        donor = (cells == value).argmax()
        changed[columns] = value if math.isnan(value) else encoded[columns, donor, None]
        outputs = model.estimator.predict(Inputs.from_values(changed, model.bins))
        low, high = np.quantile(outputs, [0.1, 0.9], axis=0).tolist()
        points.append(
            Point(
                value=None if math.isnan(value) else feature.decode(value),
                share=count / len(cells),
                mean=outputs.mean(axis=0).tolist(),
                low=low,
                high=high,
            )
        )
    return points


def _commonest(codes: Floats, n_points: int) -> dict[float, int]:
    values, counts = np.unique(codes, return_counts=True)
    return {values[at]: counts[at] for at in np.argsort(-counts, kind="stable")[:n_points]}


def _spread(cells: Floats, n_points: int) -> dict[float, int]:
    """Every value if there are few, or else quantiles: an outlier must not take up the axis."""
    values = np.unique(cells)
    if len(values) > n_points:
        levels = np.linspace(0.01, 0.99, n_points)
        values = np.unique(np.quantile(cells, levels, method="inverted_cdf"))
    nearest = np.searchsorted(values[:-1] / 2 + values[1:] / 2, cells)
    return dict(zip(values.tolist(), np.bincount(nearest).tolist(), strict=True))
