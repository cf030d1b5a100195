"""Restate a model's report for another threshold, without its rows."""

from typing import Any

import numpy as np

from stumpwork.engine.arrays import Floats
from stumpwork.metrics.breakdown import summarise_confusion
from stumpwork.metrics.thresholds import ConfusionByThreshold
from stumpwork.model import Model
from stumpwork.training.report import Report


def rescored[AnyReport: Report](
    report: AnyReport, threshold: float | None, model: Model | None = None
) -> AnyReport:
    """The report at another threshold. Without the model, at the nearest of its `thresholds`.

    The error on the training rows is then unknown.
    """
    assert report.classes and report.metrics and report.positive_class is not None
    positive, metrics = report.classes.index(report.positive_class), report.metrics.model_copy()
    changes: dict[str, Any] = {"spec": report.spec.model_copy(update={"threshold": threshold})}
    flagged, measured_at = model.flagged if model else {}, threshold
    if model and flagged:
        cut = model.decision.model_copy(update={"threshold": threshold}).cut
    elif report.thresholds:
        tabled = np.array([row.threshold for row in report.thresholds])
        cut = float(tabled[np.abs(tabled - (0.5 if threshold is None else threshold)).argmin()])
        flagged, measured_at = {"validation": _from_table(report, positive)}, cut

    error = _error(_matrix(flagged["train"], cut, positive)) if "train" in flagged else None
    metrics.train = metrics.train | {"error": error}
    if "validation" in flagged and report.validation and metrics.validation:
        matrix = _matrix(flagged["validation"], cut, positive)
        before, error = metrics.validation["error"] or 0.0, _error(matrix)
        metrics.validation = metrics.validation | {"error": error}
        if metrics.standard_error:
            n_units = report.validation.n_rows - 1.0
            if known := metrics.standard_error["error"]:  # which allows for weights and groups
                n_units = before * (1 - before) / known**2
            spread = (error * (1 - error) / n_units) ** 0.5 if n_units > 0 else None
            metrics.standard_error = metrics.standard_error | {"error": spread}
        changes["confusion"] = summarise_confusion(matrix, report.classes)
        changes["validation"] = report.validation.model_copy(update={"threshold": measured_at})
    if metrics.unseen_ids:
        ids = flagged.get("unseen_ids")
        error = _error(_matrix(ids, cut, positive)) if ids else None
        metrics.unseen_ids = metrics.unseen_ids | {"error": error}
    return report.model_copy(update=changes | {"metrics": metrics})


def _matrix(flagged: ConfusionByThreshold, cut: float, positive: int) -> Floats:
    by_answer = np.column_stack([flagged.totals - flagged.at(cut), flagged.at(cut)])
    return np.maximum(by_answer if positive else by_answer[:, ::-1], 0)


def _error(matrix: Floats) -> float:
    return float((matrix[0].sum() + matrix[1, 1] + matrix[2, 0]) / (matrix.sum() or 1))


def _from_table(report: Report, positive: int) -> ConfusionByThreshold:
    assert report.confusion and report.thresholds
    totals = np.array([0.0, *(each.support for each in report.confusion.classes)])
    weights = np.zeros((3, len(report.thresholds)))
    weights[1 + positive] = [(row.recall or 0) * totals[1 + positive] for row in report.thresholds]
    weights[2 - positive] = [row.share_flagged * totals.sum() for row in report.thresholds]
    weights[2 - positive] -= weights[1 + positive]
    edges = np.array([0.0, *(row.threshold for row in report.thresholds)])
    return ConfusionByThreshold(edges, np.column_stack([totals, weights]))
