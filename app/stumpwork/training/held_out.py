"""Turn predictions for unseen rows into the validation part of a model's report."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from stumpwork.engine.arrays import Floats, Ints, Rows, all_rows
from stumpwork.errors import Notice, counted, listing
from stumpwork.execution.progress import Progress
from stumpwork.features.dataset import Dataset
from stumpwork.features.encoding import TableEncoder
from stumpwork.features.inputs import Inputs
from stumpwork.features.target import Decision
from stumpwork.methods.registry import Spec
from stumpwork.metrics import breakdown, scoring
from stumpwork.metrics.curves import curves
from stumpwork.metrics.scoring import ScoredRows, Scores
from stumpwork.model_selection.context import TrainingContext
from stumpwork.model_selection.importance import permutation_importance
from stumpwork.model_selection.validation import ScoredFold
from stumpwork.predictors.base import Estimator
from stumpwork.training import data_checks
from stumpwork.training.plan import Plan
from stumpwork.training.report import Metrics, ValidationReport


@dataclass(frozen=True)
class HeldOutRows:
    """The parts' rows, end to end."""

    folds: list[ScoredFold]
    inputs: Inputs
    scored: ScoredRows
    groups: Ints
    kind: str
    column: str | None
    n_splits: int


def from_folds(
    context: TrainingContext,
    plan: Plan,
    folds: list[ScoredFold],
    bounds: Floats | None,
    notices: list[Notice],
) -> HeldOutRows:
    data, scheme = context.data, plan.scheme
    folds = [_bounded(fold, bounds) for fold in folds if not fold.is_warm_up]
    n_splits = len(folds) if scheme.strategy == "folds" else 1
    if scheme.splitter.forward:
        folds = _without_late_classes(plan, folds, notices)
    rows = np.concatenate([fold.rows for fold in folds])
    outputs = np.concatenate([fold.outputs for fold in folds])
    scored = ScoredRows(outputs, data.target[rows], data.weight[rows])
    groups = scheme.splitter.units[rows]
    return HeldOutRows(
        folds, data.inputs(rows), scored, groups, scheme.kind, scheme.column, n_splits
    )


def _bounded(fold: ScoredFold, bounds: Floats | None) -> ScoredFold:
    if bounds is None:
        return fold
    estimator = replace(fold.estimator, bounds=bounds)
    return replace(fold, estimator=estimator, outputs=estimator.outputs(fold.outputs))


def _without_late_classes(
    plan: Plan, folds: list[ScoredFold], notices: list[Notice]
) -> list[ScoredFold]:
    """Rows whose class was new say nothing of the final model, which knows every class.

    They stay in if new classes are the rule, or if one class alone would be left to score.
    """
    known = np.concatenate([fold.known for fold in folds])
    if known.all():
        return folds
    labels = plan.train.target[np.concatenate([fold.rows for fold in folds])]
    is_kept = known | (known.mean() < 0.5)
    if len(scored := np.unique(labels[known])) == 1:
        is_kept |= labels != scored[0]
    late = [plan.target.classes[int(each)] for each in np.unique(labels[~known])]
    message = (
        f"{listing(late)} first came late, so validation could not foresee "
        f"{counted(int((~known).sum()), 'row')} ({1 - known.mean():.0%} of those held out). The "
        f"scores count {int((is_kept & ~known).sum()):,} of them. The served model has learnt from "
        "them all, but it too will miss any class that is still to come."
    )
    notices.append(Notice(code="late_class", message=message))
    by_fold = np.split(is_kept, np.cumsum([len(fold.rows) for fold in folds])[:-1])
    return [
        replace(fold, rows=fold.rows[kept], outputs=fold.outputs[kept], known=fold.known[kept])
        for fold, kept in zip(folds, by_fold, strict=True)
        if kept.any()
    ]


def from_test_set(
    context: TrainingContext, spec: Spec, estimator: Estimator, test: Dataset
) -> HeldOutRows:
    outputs = estimator.predict(test.inputs())
    train = all_rows(len(context.data.target))
    fold = ScoredFold(all_rows(len(outputs)), estimator, outputs, train, test.target >= 0)
    scored = ScoredRows(outputs, test.target, test.weight)
    groups = np.arange(len(outputs))
    return HeldOutRows(
        [fold], test.inputs(), scored, groups, spec.validation.kind, spec.validation.column, 1
    )


def assess(
    context: TrainingContext,
    plan: Plan,
    encoder: TableEncoder,
    held_out: HeldOutRows,
    decision: Decision,
    on_train: Scores,
    seed: int,
    progress: Progress,
    notices: list[Notice],
) -> dict[str, Any]:
    scored, classes = held_out.scored, plan.target.classes
    on_held_out = scoring.measure(scored, decision)
    baseline = _baseline(context.data, held_out)
    importance = permutation_importance(
        held_out.folds, held_out.inputs, scored, encoder, seed, context.compute, progress
    )
    if all(notice.code != "target_leak" for notice in notices):
        notices += data_checks.near_perfect_warnings(
            plan, on_held_out, baseline, len(scored.target), importance
        )
    return {
        "metrics": Metrics(
            train=on_train,
            validation=on_held_out,
            standard_error=scoring.standard_errors(scored, decision, held_out.groups),
            baseline=baseline,
        ),
        "validation": ValidationReport(
            kind=held_out.kind,
            column=held_out.column,
            n_splits=held_out.n_splits,
            n_rows=len(scored.target),
            threshold=decision.threshold,
        ),
        "confusion": breakdown.confusion(scored, decision, classes) if classes else None,
        "residuals": None if classes else breakdown.residuals(scored),
        "thresholds": breakdown.by_threshold(scored, decision.positive)
        if len(classes) == 2
        else None,
        "importance": importance,
        **dict(curves(scored, decision.positive)),
    }


def _baseline(data: Dataset, held_out: HeldOutRows) -> Scores:
    outputs = np.concatenate(
        [np.tile(_trivial(data, fold.train), (len(fold.rows), 1)) for fold in held_out.folds]
    )
    target, weight = held_out.scored.target, held_out.scored.weight
    scores = scoring.measure(ScoredRows(outputs, target, weight), Decision())
    if data.n_classes:
        by_class = np.bincount(target.astype(np.int64) + 1, weight, data.n_classes + 1)
        scores["error"] = float(1 - by_class[1:].max() / by_class.sum())
    # A constant ranks nothing; only the small differences between folds would show here.
    return scores | {"auc": 0.5} if scores.get("auc") is not None else scores


def _trivial(data: Dataset, rows: Rows) -> Floats:
    target, weight = data.target[rows], data.weight[rows]
    if not data.n_classes:
        return np.array([np.average(target, weights=weight)])
    shares: Floats = np.bincount(target.astype(np.int64), weight, data.n_classes) / weight.sum()
    return shares
