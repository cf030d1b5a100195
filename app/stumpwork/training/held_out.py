"""Gather the rows that a model is scored on: its folds, or a test set."""

from dataclasses import dataclass, replace

import numpy as np

from stumpwork.engine.arrays import Floats, Ints, all_rows
from stumpwork.errors import Notice, counted, listing
from stumpwork.features.dataset import Dataset
from stumpwork.features.inputs import Inputs
from stumpwork.methods.registry import Spec
from stumpwork.metrics.scoring import ScoredRows
from stumpwork.model_selection.context import TrainingContext
from stumpwork.model_selection.validation import ScoredFold
from stumpwork.predictors.base import Estimator
from stumpwork.training.plan import Plan


@dataclass(frozen=True)
class HeldOutRows:
    """The folds' rows and predictions, end to end."""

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
    kind, column = scheme.kind, scheme.column
    return HeldOutRows(folds, data.inputs(rows), scored, groups, kind, column, n_splits)


def _bounded(fold: ScoredFold, bounds: Floats | None) -> ScoredFold:
    if bounds is None:
        return fold
    estimator = replace(fold.estimator, bounds=bounds)
    return replace(fold, estimator=estimator, outputs=estimator.outputs(fold.outputs))


def _without_late_classes(
    plan: Plan, folds: list[ScoredFold], notices: list[Notice]
) -> list[ScoredFold]:
    """Drop the rows whose class was new to their fit, since the final model knows every class.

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
