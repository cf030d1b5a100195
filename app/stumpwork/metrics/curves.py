"""Validation results as curves: ROC, reliability, and residuals by prediction."""

import numpy as np
from pydantic import BaseModel, Field

from stumpwork.engine.arrays import Floats, Mask
from stumpwork.metrics.scoring import ScoredRows

_MAX_ROC_POINTS, _RELIABILITY_BINS = 200, 10
_MAX_BANDS, _MIN_BAND_ROWS = 20, 20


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


def curves(scored: ScoredRows, positive: int) -> Curves:
    outputs, target, weight = scored.outputs, scored.target, scored.weight
    if scored.is_regression:
        return Curves(residual_bands=_residual_bands(outputs[:, 0], target - outputs[:, 0], weight))
    if outputs.shape[1] > 2:
        is_true = outputs.argmax(axis=1) == target
        return Curves(reliability=_reliability(outputs.max(axis=1), is_true, weight))
    binary = outputs[:, positive], target == positive, weight
    return Curves(roc=_roc(*binary), reliability=_reliability(*binary))


def _roc(scores: Floats, is_positive: Mask, weight: Floats) -> list[RocPoint] | None:
    if is_positive.all() or not is_positive.any():
        return None
    level = np.unique(-scores, return_inverse=True)[1]
    fps, tps = (
        np.r_[0, np.bincount(level, weight * of).cumsum()] for of in (~is_positive, is_positive)
    )
    fpr, tpr = fps / fps[-1], tps / tps[-1]
    kept = np.arange(len(fpr))
    if len(kept) > _MAX_ROC_POINTS:  # evenly along the curve, so that rare positives show
        kept = np.unique(np.searchsorted(fpr + tpr, np.linspace(0, 2, _MAX_ROC_POINTS)))
    return [RocPoint(false_positive_rate=fpr[at], true_positive_rate=tpr[at]) for at in kept]


def _reliability(scores: Floats, is_true: Mask, weight: Floats) -> list[ReliabilityBin]:
    """A calibration curve.

    Bins have equal shares of the rows plus the rarer outcome, so that a rare event gets several.
    """
    order = scores.argsort()
    rarer = scores if np.average(scores, weights=weight) < 0.5 else 1 - scores
    mass = weight / weight.sum() + weight * rarer / (weight @ rarer or 1.0)
    reached = mass[order].cumsum()
    cuts = np.searchsorted(
        reached, reached[-1] * np.arange(1, _RELIABILITY_BINS) / _RELIABILITY_BINS
    )
    bins = np.searchsorted(scores[order[cuts]], scores)
    totals, predicted, observed = (
        np.bincount(bins, weight * each) for each in (1, scores, is_true)
    )
    return [
        ReliabilityBin(
            predicted=predicted[at] / totals[at],
            observed=observed[at] / totals[at],
            share=totals[at] / totals.sum(),
        )
        for at in np.flatnonzero(totals)
    ]


def _residual_bands(predictions: Floats, residuals: Floats, weight: Floats) -> list[ResidualBand]:
    n_bands, bands = min(max(len(residuals) // _MIN_BAND_ROWS, 1), _MAX_BANDS), []
    for rows in np.array_split(predictions.argsort(), n_bands):
        low, median, high = np.quantile(
            residuals[rows], [0.1, 0.5, 0.9], weights=weight[rows], method="inverted_cdf"
        )
        predicted = np.average(predictions[rows], weights=weight[rows])
        bands.append(ResidualBand(predicted=predicted, low=low, median=median, high=high))
    return bands
