"""Turn predictions for unseen rows into the validation part of a model's report."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from app.errors import Notice
from app.ml.arrays import Floats, Ints, Rows, all_rows
from app.ml.inputs import Inputs
from app.ml.learners.boosting.booster import Watched
from app.ml.learners.study import Part, Study
from app.ml.predictors import Estimator
from app.ml.preparation.data import TrainingData
from app.ml.preparation.encoding import Encoder
from app.ml.preparation.plan import Plan
from app.ml.preparation.target import Decision
from app.ml.progress import Span
from app.ml.report import Metrics, Scores, ValidationReport
from app.ml.scoring import breakdown, metrics, pitfalls
from app.ml.scoring.curves import curves
from app.ml.scoring.importance import permutation_importance
from app.ml.scoring.metrics import Scored
from app.ml.specs.jobs import Spec


@dataclass(frozen=True)
class Unseen:
    """The parts' rows, end to end."""

    parts: list[Part]
    inputs: Inputs
    scored: Scored
    groups: Ints
    kind: str
    column: str | None
    n_splits: int


def from_parts(study: Study, plan: Plan, parts: list[Part]) -> Unseen:
    data, scheme = study.data, plan.scheme
    rows = np.concatenate([part.rows for part in parts])
    outputs = np.concatenate([part.outputs for part in parts])
    scored = Scored(outputs, data.target[rows], data.weight[rows])
    n_splits = len(parts) if scheme.shape == "folds" else 1
    groups = scheme.splitter.units[rows]
    return Unseen(parts, data.inputs(rows), scored, groups, scheme.kind, scheme.column, n_splits)


def from_test_set(study: Study, spec: Spec, estimator: Estimator, test: Watched) -> Unseen:
    outputs = estimator.predict(test.inputs)
    part = Part(all_rows(len(outputs)), estimator, outputs, all_rows(len(study.data.target)))
    scored = Scored(outputs, test.target, test.weight)
    groups = np.arange(len(outputs))
    return Unseen(
        [part], test.inputs, scored, groups, spec.validation.kind, spec.validation.column, 1
    )


def assess(
    study: Study,
    plan: Plan,
    encoder: Encoder,
    unseen: Unseen,
    decision: Decision,
    on_train: Scores,
    seed: int,
    span: Span,
    notices: list[Notice],
) -> dict[str, Any]:
    scored, classes = unseen.scored, plan.target.classes
    on_unseen = metrics.measure(scored, decision)
    baseline = _baseline(study.data, unseen, decision)
    importance = permutation_importance(
        unseen.parts, unseen.inputs, scored, encoder, seed, study.compute, span
    )
    if all(notice.code != "target_leak" for notice in notices):
        notices += pitfalls.too_good(plan, on_unseen, baseline, len(scored.target), importance)
    return {
        "metrics": Metrics(
            train=on_train,
            validation=on_unseen,
            standard_error=metrics.standard_errors(scored, decision, unseen.groups),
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


def _baseline(data: TrainingData, unseen: Unseen, decision: Decision) -> Scores:
    outputs = np.concatenate(
        [np.tile(_trivial(data, part.train), (len(part.rows), 1)) for part in unseen.parts]
    )
    scores = metrics.measure(Scored(outputs, unseen.scored.target, unseen.scored.weight), decision)
    # A constant ranks nothing; only the small differences between folds would show here.
    return scores | {"auc": 0.5} if scores.get("auc") is not None else scores


def _trivial(data: TrainingData, rows: Rows) -> Floats:
    target, weight = data.target[rows], data.weight[rows]
    if not data.n_classes:
        return np.array([np.average(target, weights=weight)])
    shares: Floats = np.bincount(target.astype(np.int64), weight, data.n_classes) / weight.sum()
    return shares
