"""Turn predictions for unseen rows into the validation part of a model's report."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from stumpwork.engine.arrays import Floats, Ints, Rows, all_rows
from stumpwork.errors import Notice, counted, listing
from stumpwork.execution.progress import Span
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
from stumpwork.model_selection.validation import Part
from stumpwork.predictors.base import Estimator
from stumpwork.training import data_checks
from stumpwork.training.plan import Plan
from stumpwork.training.report import Metrics, ValidationReport


@dataclass(frozen=True)
class Unseen:
    """The parts' rows, end to end."""

    parts: list[Part]
    inputs: Inputs
    scored: ScoredRows
    groups: Ints
    kind: str
    column: str | None
    n_splits: int


def from_parts(
    context: TrainingContext,
    plan: Plan,
    parts: list[Part],
    bounds: Floats | None,
    notices: list[Notice],
) -> Unseen:
    data, scheme = context.data, plan.scheme
    parts = [_bounded(part, bounds) for part in parts if not part.is_warm_up]
    n_splits = len(parts) if scheme.shape == "folds" else 1
    if scheme.splitter.forward:
        parts = _without_late_classes(plan, parts, notices)
    rows = np.concatenate([part.rows for part in parts])
    outputs = np.concatenate([part.outputs for part in parts])
    scored = ScoredRows(outputs, data.target[rows], data.weight[rows])
    groups = scheme.splitter.units[rows]
    return Unseen(parts, data.inputs(rows), scored, groups, scheme.kind, scheme.column, n_splits)


def _bounded(part: Part, bounds: Floats | None) -> Part:
    if bounds is None:
        return part
    estimator = replace(part.estimator, bounds=bounds)
    return replace(part, estimator=estimator, outputs=estimator.outputs(part.outputs))


def _without_late_classes(plan: Plan, parts: list[Part], notices: list[Notice]) -> list[Part]:
    """Rows whose class was new say nothing of the served model, which knows every class.

    They stay in if new classes are the rule, or if one class alone would be left to score.
    """
    known = np.concatenate([part.known for part in parts])
    if known.all():
        return parts
    labels = plan.train.target[np.concatenate([part.rows for part in parts])]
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
    by_part = np.split(is_kept, np.cumsum([len(part.rows) for part in parts])[:-1])
    return [
        replace(part, rows=part.rows[kept], outputs=part.outputs[kept], known=part.known[kept])
        for part, kept in zip(parts, by_part, strict=True)
        if kept.any()
    ]


def from_test_set(
    context: TrainingContext, spec: Spec, estimator: Estimator, test: Dataset
) -> Unseen:
    outputs = estimator.predict(test.inputs())
    train = all_rows(len(context.data.target))
    part = Part(all_rows(len(outputs)), estimator, outputs, train, test.target >= 0)
    scored = ScoredRows(outputs, test.target, test.weight)
    groups = np.arange(len(outputs))
    return Unseen(
        [part], test.inputs(), scored, groups, spec.validation.kind, spec.validation.column, 1
    )


def assess(
    context: TrainingContext,
    plan: Plan,
    encoder: TableEncoder,
    unseen: Unseen,
    decision: Decision,
    on_train: Scores,
    seed: int,
    span: Span,
    notices: list[Notice],
) -> dict[str, Any]:
    scored, classes = unseen.scored, plan.target.classes
    on_unseen = scoring.measure(scored, decision)
    baseline = _baseline(context.data, unseen)
    importance = permutation_importance(
        unseen.parts, unseen.inputs, scored, encoder, seed, context.compute, span
    )
    if all(notice.code != "target_leak" for notice in notices):
        notices += data_checks.near_perfect_warnings(
            plan, on_unseen, baseline, len(scored.target), importance
        )
    return {
        "metrics": Metrics(
            train=on_train,
            validation=on_unseen,
            standard_error=scoring.standard_errors(scored, decision, unseen.groups),
            baseline=baseline,
        ),
        "validation": ValidationReport(
            kind=unseen.kind,
            column=unseen.column,
            n_splits=unseen.n_splits,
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


def _baseline(data: Dataset, unseen: Unseen) -> Scores:
    outputs = np.concatenate(
        [np.tile(_trivial(data, part.train), (len(part.rows), 1)) for part in unseen.parts]
    )
    target, weight = unseen.scored.target, unseen.scored.weight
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
