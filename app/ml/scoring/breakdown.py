"""Where the validation errors fall: by class, by threshold, or by size."""

import numpy as np

from app.ml.arrays import Floats
from app.ml.preparation.target import Decision
from app.ml.report import ClassScore, Confusion, Residuals, ThresholdScore
from app.ml.scoring.metrics import Scored
from app.reading.cells import Label

_THRESHOLDS = np.arange(1, 100) / 100
_RESIDUAL_LEVELS = (0.0, 0.05, 0.25, 0.5, 0.75, 0.95, 1.0)


def confusion(scored: Scored, decision: Decision, classes: list[Label]) -> Confusion:
    n_classes = len(classes)
    known = scored.target >= 0
    predicted = decision.choose(scored.outputs)
    cells = scored.target[known].astype(np.int64) * n_classes + predicted[known]
    matrix = np.bincount(cells, scored.weight[known], n_classes**2).reshape(n_classes, n_classes)
    n_predicted = np.bincount(predicted, scored.weight, n_classes)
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


def by_threshold(scored: Scored, positive: int) -> list[ThresholdScore]:
    n_passed = np.searchsorted(_THRESHOLDS, scored.outputs[:, positive], "right")

    def flagged_weight(weight: Floats) -> Floats:
        return np.bincount(n_passed, weight, len(_THRESHOLDS) + 1)[::-1].cumsum()[::-1]

    is_positive = scored.target == positive
    flagged, hits = flagged_weight(scored.weight), flagged_weight(scored.weight * is_positive)
    total, positives = flagged[0], hits[0]
    return [
        ThresholdScore(
            threshold=threshold,
            precision=_ratio(hit, all_flagged),
            recall=_ratio(hit, positives),
            lift=_ratio(hit * total, all_flagged * positives),
            share_flagged=all_flagged / total,
        )
        for threshold, all_flagged, hit in zip(_THRESHOLDS, flagged[1:], hits[1:], strict=True)
    ]


def residuals(scored: Scored) -> Residuals:
    misses = scored.target - scored.outputs[:, 0]
    mean = np.average(misses, weights=scored.weight)
    levels = np.quantile(misses, _RESIDUAL_LEVELS, weights=scored.weight, method="inverted_cdf")
    return Residuals(
        mean=mean,
        std=np.average((misses - mean) ** 2, weights=scored.weight) ** 0.5,
        quantiles={
            f"{level:g}": value for level, value in zip(_RESIDUAL_LEVELS, levels, strict=True)
        },
    )


def _ratio(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None
