"""Confusion matrices, precision and recall by threshold, and summaries of residuals."""

import numpy as np
from pydantic import BaseModel, Field

from stumpwork.engine.arrays import Floats
from stumpwork.features.target import Decision
from stumpwork.metrics.scoring import ScoredRows
from stumpwork.metrics.thresholds import ConfusionByThreshold, report_thresholds
from stumpwork.reading.cells import Label

_RESIDUAL_LEVELS = (0.0, 0.05, 0.25, 0.5, 0.75, 0.95, 1.0)


class ClassScore(BaseModel):
    label: Label = Field(description="The class.")
    precision: float | None = Field(description="Of rows predicted as it, the share that are.")
    recall: float | None = Field(description="Of its rows, the share predicted as it.")
    support: float = Field(description="Its validation rows, weighted.")


class Confusion(BaseModel):
    matrix: list[list[float]] = Field(
        description="Weighted counts: a row per true class, a column per predicted class."
    )
    classes: list[ClassScore] = Field(description="Precision and recall by class.")


class ThresholdScore(BaseModel):
    threshold: float = Field(description="Rows are flagged from this probability up.")
    precision: float | None = Field(description="Of flagged rows, the share that are positive.")
    recall: float | None = Field(description="Of positive rows, the share that are flagged.")
    lift: float | None = Field(
        description="Precision over the share of all rows that are positive."
    )
    share_flagged: float = Field(description="The share of all rows that are flagged.")


class Residuals(BaseModel):
    """Truth less prediction."""

    mean: float = Field(description="Above zero, the model predicts too low.")
    std: float = Field(description="Their standard deviation.")
    quantiles: dict[str, float] = Field(description="By level, from 0 to 1.")


def confusion(scored: ScoredRows, decision: Decision, classes: list[Label]) -> Confusion:
    n_classes = len(classes)
    cells = (scored.target.astype(np.int64) + 1) * n_classes + decision.choose(scored.outputs)
    weights = np.bincount(cells, scored.weight, (n_classes + 1) * n_classes)
    return summarise_confusion(weights.reshape(-1, n_classes).astype(np.float64), classes)


def summarise_confusion(weights: Floats, classes: list[Label]) -> Confusion:
    """`weights` has a row per true class, after one for all classes that training never saw."""
    matrix, n_predicted = weights[1:], weights.sum(axis=0)
    return Confusion(
        matrix=matrix.tolist(),
        classes=[
            ClassScore(
                label=label,
                precision=_ratio(matrix[k, k], n_predicted[k]),
                recall=_ratio(matrix[k, k], matrix[k].sum()),
                support=matrix[k].sum(),
            )
            for k, label in enumerate(classes)
        ],
    )


def by_threshold(scored: ScoredRows, positive: int) -> list[ThresholdScore]:
    thresholds = report_thresholds(scored, positive)
    flagged = ConfusionByThreshold.of(scored, positive, thresholds)
    total, positives = flagged.totals.sum(), flagged.totals[1 + positive]
    return [
        ThresholdScore(
            threshold=threshold,
            precision=_ratio(weights[1 + positive], weights.sum()),
            recall=_ratio(weights[1 + positive], positives),
            lift=_ratio(weights[1 + positive] * total, weights.sum() * positives),
            share_flagged=weights.sum() / total,
        )
        for threshold, weights in zip(thresholds, flagged.at(thresholds).T, strict=True)
    ]


def residuals(scored: ScoredRows) -> Residuals:
    errors = scored.target - scored.outputs[:, 0]
    mean = np.average(errors, weights=scored.weight)
    levels = np.quantile(errors, _RESIDUAL_LEVELS, weights=scored.weight, method="inverted_cdf")
    return Residuals(
        mean=mean,
        std=np.average((errors - mean) ** 2, weights=scored.weight) ** 0.5,
        quantiles={
            f"{level:g}": value for level, value in zip(_RESIDUAL_LEVELS, levels, strict=True)
        },
    )


def _ratio(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None
