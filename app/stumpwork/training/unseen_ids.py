"""Score a model on ids that it has not seen, where a random split would put an id on both sides."""

import json
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from stumpwork.engine.arrays import Floats, Ints, all_rows, is_among
from stumpwork.errors import Notice, quoted
from stumpwork.execution.progress import Progress
from stumpwork.methods.base import Fit
from stumpwork.metrics.scoring import ScoredRows
from stumpwork.model_selection.context import TrainingContext
from stumpwork.model_selection.splits import Split
from stumpwork.model_selection.validation import ScoredFold
from stumpwork.predictors.base import Estimator
from stumpwork.training.report import Metrics

_N_FOLDS, _MAX_ROWS_FOR_FOLDS, _TEST_SIZE = 3, 20_000, 0.25
_MIN_ROWS = 30
_WARNING_RATIO = 1.05  # the ratio of the losses


def score_by_refitting(
    context: TrainingContext, ids: Ints, fit: Fit, final: Estimator, progress: Progress
) -> ScoredRows:
    """Fit the final model's settings again, with its calibrators and weights, without some ids."""
    data, splitter = context.data, replace(context.splitter, units=ids)
    rows = all_rows(len(ids))
    if len(rows) <= _MAX_ROWS_FOR_FOLDS:
        splits = splitter.k_fold(rows, _N_FOLDS)
    else:
        splits = [splitter.holdout(rows, _TEST_SIZE)]
    shared = context.shared_by(len(splits))

    def predict(split: Split, share: Progress) -> Floats:
        predictor = fit.learner.refit(shared, fit, split.train, share)
        return replace(final, predictor=predictor).predict(data.inputs(split.test))

    outputs = context.compute.concurrently(predict, splits, progress.split([1] * len(splits)))
    test_rows = np.concatenate([split.test for split in splits])
    return ScoredRows(np.concatenate(outputs), data.target[test_rows], data.weight[test_rows])


def score_new_ids(ids: Ints, folds: list[ScoredFold], scored: ScoredRows) -> ScoredRows | None:
    """In time order, the scored rows whose ids had not come before."""
    is_new = np.concatenate([~is_among(ids[fold.rows], ids[fold.train]) for fold in folds])
    if is_new.sum() < _MIN_ROWS:
        return None
    return ScoredRows(scored.outputs[is_new], scored.target[is_new], scored.weight[is_new])


def repeated_id_warnings(column: str, metrics: Metrics) -> Iterator[Notice]:
    usual, unseen = metrics.validation or {}, metrics.unseen_ids or {}
    loss, shown = ("mse", "rmse") if "mse" in usual else ("log_loss", "auc")
    shown = shown if usual[shown] is not None and unseen[shown] is not None else loss
    if (unseen[loss] or 0) > _WARNING_RATIO * (usual[loss] or 0):
        message = (
            f"Rows that share a {quoted(column)} are alike, and validation had them on both sides. "
            f"Its {shown} of {usual[shown]:.3g} holds for ids that training saw. For new ones "
            f'it is {unseen[shown]:.3g}. If new ones are what matters, set "validation": '
            f'{{"kind": "group", "column": {json.dumps(column, ensure_ascii=False)}}}.'
        )
        yield Notice(code="repeated_id", message=message)
