"""Prediction intervals from validation residuals, by the conformal method.

Residuals are divided by their typical size at that level of prediction, then ranked within bands
of the prediction, so that coverage holds for small and large predictions alike.
"""

import math
from dataclasses import dataclass

import numpy as np

from stumpwork.engine.arrays import Array, Floats, Ints
from stumpwork.errors import InvalidInputError
from stumpwork.metrics.scoring import ScoredRows

_ROWS_PER_KNOT, _MAX_KNOTS = 60, 20
_ROWS_PER_BAND, _MAX_BANDS = 300, 10
LEVELS = np.linspace(0, 1, 2001)


@dataclass(frozen=True)
class Intervals:
    knots: Floats  # ascending predictions
    sizes: Floats  # the mean absolute residual at each
    band_edges: Floats
    band_rows: Ints
    quantiles: Floats  # (n_bands, len(LEVELS)), of residuals over their typical size
    bounds: Floats | None = None  # the target's. Models of format 1 have none.

    def around(self, predictions: Floats, level: float) -> Floats:
        """Lower and upper ends, shape (n_rows, 2)."""
        n_rows = int(self.band_rows.min())
        highest = min(math.floor((n_rows - 1) / (n_rows + 1) * 1000) / 1000, 0.999)
        if level > highest:
            raise InvalidInputError(
                "interval_unavailable",
                f"This model's validation rows support levels up to {highest:g}. "
                "Ask for a lower level, or train on more rows.",
            )
        tails = [(1 - level) / 2, (1 + level) / 2]
        ends = np.array([np.interp(tails, LEVELS, band) for band in self.quantiles])
        size = np.interp(predictions, self.knots, self.sizes)
        bands = np.searchsorted(self.band_edges, predictions)
        intervals: Floats = predictions[:, None] + size[:, None] * ends[bands]
        if self.bounds is None:
            return intervals
        lower, upper = intervals.T
        ends = np.column_stack([np.minimum(lower, predictions), np.maximum(upper, predictions)])
        return ends.clip(self.bounds[0], self.bounds[1])


def fit_intervals(scored: ScoredRows, bounds: Floats) -> Intervals:
    predictions, weight = scored.outputs[:, 0], scored.weight
    residuals = scored.target - predictions
    knot = np.searchsorted(_edges(predictions, _ROWS_PER_KNOT, _MAX_KNOTS), predictions)
    totals = np.bincount(knot, weight)
    knots = np.bincount(knot, weight * predictions) / totals
    sizes = np.bincount(knot, weight * np.abs(residuals)) / totals
    sizes = np.maximum(sizes, sizes.max() * 1e-6 or 1.0)
    relative = residuals / np.interp(predictions, knots, sizes)

    band_edges = _edges(predictions, _ROWS_PER_BAND, _MAX_BANDS)
    band = np.searchsorted(band_edges, predictions)
    quantiles = [
        _quantiles(relative[band == at], weight[band == at]) for at in range(len(band_edges) + 1)
    ]
    return Intervals(knots, sizes, band_edges, np.bincount(band), np.array(quantiles), bounds)


def _edges(predictions: Floats, rows_each: int, limit: int) -> Floats:
    """Upper edges of groups of like size. Tied predictions stay together, and no group is tiny."""
    ordered = np.sort(predictions)
    size = max(rows_each, len(ordered) // limit)
    edges, end = [], 0
    while end + 2 * size <= len(ordered):
        end = int(np.searchsorted(ordered, ordered[end + size - 1], "right"))
        if len(ordered) - end >= size // 2:
            edges.append(ordered[end - 1])
    return np.array(edges, np.float64)


def _quantiles(values: Floats, weight: Floats) -> Array:
    """Weighted quantiles at LEVELS. The k-th of n values is at k / (n + 1), as for a new value."""
    order = np.argsort(values)
    shares = weight[order] / weight.mean()
    places = (shares.cumsum() - shares / 2 + 0.5) / (len(values) + 1)
    return np.interp(LEVELS, places, values[order])
