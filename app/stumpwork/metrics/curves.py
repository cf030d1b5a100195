"""Validation results as curves: ROC, reliability, and residuals by prediction."""

import numpy as np
from pydantic import BaseModel, Field

from stumpwork.engine.arrays import Floats, Mask
from stumpwork.metrics.scoring import Scored

_MOST_ROC_POINTS, _RELIABILITY_BINS = 200, 10
_MOST_BANDS, _FEWEST_BAND_ROWS = 20, 20


class RocPoint(BaseModel):
    false_positive_rate: float = Field(description="Of negative rows, the share that are flagged.")
    true_positive_rate: float = Field(description="Of positive rows, the share that are flagged.")


class ReliabilityBin(BaseModel):
    predicted: float = Field(description="The mean probability that its rows were given.")
    observed: float = Field(description="The share of them for which that came true.")
    share: float = Field(description="Their share of all rows.")


class ResidualBand(BaseModel):
    predicted: float = Field(description="The mean prediction in the band.")
    low: float = Field(description="The 10th percentile of truth less prediction.")
    median: float = Field(description="The 50th.")
    high: float = Field(description="The 90th.")


class Curves(BaseModel):
    roc: list[RocPoint] | None = Field(None, description="Two classes: the validation ROC curve.")
    reliability: list[ReliabilityBin] | None = Field(
        None,
        description="In up to ten bins, for the positive class or else the likeliest.",
    )
    residual_bands: list[ResidualBand] | None = Field(
        None, description="Regression: validation errors in equal bands of the prediction."
    )


def curves(scored: Scored, positive: int) -> Curves:
    outputs, target, weight = scored.outputs, scored.target, scored.weight
    if scored.is_regression:
        return Curves(residual_bands=_bands(outputs[:, 0], target - outputs[:, 0], weight))
    if outputs.shape[1] > 2:
        came_true = outputs.argmax(axis=1) == target
        return Curves(reliability=_reliability(outputs.max(axis=1), came_true, weight))
    asked = outputs[:, positive], target == positive, weight
    return Curves(roc=_roc(*asked), reliability=_reliability(*asked))


def _roc(chances: Floats, is_positive: Mask, weight: Floats) -> list[RocPoint] | None:
    if is_positive.all() or not is_positive.any():
        return None
    level = np.unique(-chances, return_inverse=True)[1]
    false, true = (
        np.r_[0, np.bincount(level, weight * of).cumsum()] for of in (~is_positive, is_positive)
    )
    false, true = false / false[-1], true / true[-1]
    kept = np.arange(len(false))
    if len(kept) > _MOST_ROC_POINTS:  # evenly along the curve, so that rare positives show
        kept = np.unique(np.searchsorted(false + true, np.linspace(0, 2, _MOST_ROC_POINTS)))
    return [RocPoint(false_positive_rate=false[at], true_positive_rate=true[at]) for at in kept]


def _reliability(chances: Floats, came_true: Mask, weight: Floats) -> list[ReliabilityBin]:
    """Bins share out the rows and the rarer outcome alike, so a rare event has several."""
    order = chances.argsort()
    rarer = chances if np.average(chances, weights=weight) < 0.5 else 1 - chances
    mass = weight / weight.sum() + weight * rarer / (weight @ rarer or 1.0)
    reached = mass[order].cumsum()
    cuts = np.searchsorted(
        reached, reached[-1] * np.arange(1, _RELIABILITY_BINS) / _RELIABILITY_BINS
    )
    tenth = np.searchsorted(chances[order[cuts]], chances)
    totals, said, found = (np.bincount(tenth, weight * each) for each in (1, chances, came_true))
    return [
        ReliabilityBin(
            predicted=said[at] / totals[at],
            observed=found[at] / totals[at],
            share=totals[at] / totals.sum(),
        )
        for at in np.flatnonzero(totals)
    ]


def _bands(predictions: Floats, misses: Floats, weight: Floats) -> list[ResidualBand]:
    n_bands, bands = min(max(len(misses) // _FEWEST_BAND_ROWS, 1), _MOST_BANDS), []
    for rows in np.array_split(predictions.argsort(), n_bands):
        low, median, high = np.quantile(
            misses[rows], [0.1, 0.5, 0.9], weights=weight[rows], method="inverted_cdf"
        )
        predicted = np.average(predictions[rows], weights=weight[rows])
        bands.append(ResidualBand(predicted=predicted, low=low, median=median, high=high))
    return bands
