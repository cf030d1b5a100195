"""Score a fitted model, on its own rows and on held-out ones, for its report."""

from typing import Any

import numpy as np

from stumpwork.engine.arrays import Floats, Rows
from stumpwork.errors import Notice
from stumpwork.execution.progress import Progress
from stumpwork.features.dataset import Dataset
from stumpwork.features.ids import id_numbers
from stumpwork.features.target import Decision
from stumpwork.methods.base import Fit
from stumpwork.metrics import breakdown, scoring
from stumpwork.metrics.curves import curves
from stumpwork.metrics.scoring import ScoredRows, Scores
from stumpwork.metrics.thresholds import ConfusionByThreshold
from stumpwork.model import Model
from stumpwork.model_selection.context import TrainingContext
from stumpwork.model_selection.importance import permutation_importance
from stumpwork.reading.table import Table
from stumpwork.training import data_checks
from stumpwork.training.held_out import HeldOutRows
from stumpwork.training.plan import Plan
from stumpwork.training.report import Metrics, ValidationReport
from stumpwork.training.unseen_ids import repeated_id_warnings, score_by_refitting, score_new_ids

_UNSEEN_IDS_COST = 6  # beside that of the other scores


def cost_of_scoring(plan: Plan) -> float:
    is_scored = plan.scheme.strategy != "none" or plan.test is not None
    return is_scored + _UNSEEN_IDS_COST * bool(plan.id_column)


def score_model(
    context: TrainingContext,
    plan: Plan,
    table: Table,
    fit: Fit,
    model: Model,
    held_out: HeldOutRows | None,
    progress: Progress,
    notices: list[Notice],
) -> tuple[dict[str, Any], dict[str, ConfusionByThreshold]]:
    """Return fields of the report and, for two classes, the counts by threshold to keep."""
    data, decision, scores = context.data, model.decision, fit.train_scores
    if scores is None:
        scores = fit.predictor.scores(data.inputs())
    scored = {"train": ScoredRows(model.estimator.outputs(scores), data.target, data.weight)}
    on_train = scoring.measure(scored["train"], decision)
    fields: dict[str, Any] = {"metrics": Metrics(train=on_train)}
    assessing, refitting = progress.split([1, _UNSEEN_IDS_COST * bool(plan.id_column)])
    if held_out is not None:
        scored["validation"], seed = held_out.scored, fit.learner.seed
        fields = assess(context, plan, model, held_out, on_train, seed, assessing, notices)
    if held_out is not None and plan.id_column:
        ids = id_numbers(table, plan.id_column, plan.train.rows)
        if context.splitter.forward:
            new = score_new_ids(ids, held_out.folds, held_out.scored)
        else:
            new = score_by_refitting(context, ids, fit, model.estimator, refitting)
        if new:
            scored["unseen_ids"] = new
            fields["metrics"].unseen_ids = scoring.measure(new, decision)
            fields["validation"].id_column = plan.id_column
            notices += repeated_id_warnings(plan.id_column, fields["metrics"])
    if data.n_classes != 2:
        return fields, {}

    # The counts are exact at the thresholds that the model is likeliest to be given.
    cuts = [decision.cut, decision.model_copy(update={"threshold": None}).cut]
    wanted = np.array([*cuts, *(row.threshold for row in fields.get("thresholds", ()))])
    return fields, {
        name: ConfusionByThreshold.of(each, decision.positive, wanted)
        for name, each in scored.items()
    }


def assess(
    context: TrainingContext,
    plan: Plan,
    model: Model,
    held_out: HeldOutRows,
    on_train: Scores,
    seed: int,
    progress: Progress,
    notices: list[Notice],
) -> dict[str, Any]:
    """The report's fields that describe the held-out rows."""
    scored, classes, decision = held_out.scored, plan.target.classes, model.decision
    on_held_out = scoring.measure(scored, decision)
    baseline = _baseline(context.data, held_out)
    importance = permutation_importance(
        held_out.folds, held_out.inputs, scored, model.encoder, seed, context.compute, progress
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
    """The scores of the best constant answer, which each fold takes from its training rows."""
    constants = [_constant_prediction(data, fold.train) for fold in held_out.folds]
    outputs = np.repeat(constants, [len(fold.rows) for fold in held_out.folds], axis=0)
    target, weight = held_out.scored.target, held_out.scored.weight
    scores = scoring.measure(ScoredRows(outputs, target, weight), Decision())
    if data.n_classes:
        by_class = np.bincount(target.astype(np.int64) + 1, weight, data.n_classes + 1)
        scores["error"] = float(1 - by_class[1:].max() / by_class.sum())
    # A constant ranks nothing; only the small differences between folds would show here.
    return scores | {"auc": 0.5} if scores.get("auc") is not None else scores


def _constant_prediction(data: Dataset, rows: Rows) -> Floats:
    target, weight = data.target[rows], data.weight[rows]
    if not data.n_classes:
        return np.array([np.average(target, weights=weight)])
    shares: Floats = np.bincount(target.astype(np.int64), weight, data.n_classes) / weight.sum()
    return shares
