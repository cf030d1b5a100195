"""Run models over a labelled dataset, and over their own, to see which rows they have met."""

import numpy as np

from app.errors import Notice
from app.ml.arrays import Array
from app.ml.preparation.plan import deciding_columns, testing_examples, training_examples
from app.ml.preparation.selection import Examples
from app.ml.progress import Span
from app.ml.scoring.evaluation import (
    Evaluated,
    EvaluationSpec,
    Training,
    evaluate,
    row_hashes,
    with_target,
)
from app.ml.scoring.metrics import Scored
from app.ml.specs.jobs import Spec
from app.models.schemas import Model
from app.predictions.answers import predict
from app.predictions.datasets import ModelView
from app.predictions.schemas import Options


def labelled_rows(
    spec: EvaluationSpec, record: Model, view: ModelView, warnings: list[Notice]
) -> Examples:
    keys = record.spec.model_copy(update={"target": record.target, "weight": spec.weight})
    table = view.columns({name for name in (keys.target, keys.weight) if name})
    return testing_examples(keys, view.model.target, table, None, warnings)


def evaluate_one(
    spec: EvaluationSpec, record: Model, view: ModelView, training: ModelView | None, span: Span
) -> Evaluated:
    warnings: list[Notice] = []
    examples = labelled_rows(spec, record, view, warnings)
    predicting, checking = span.split([3, 1])
    outputs, hashes = [], []
    for batch in view.batches([], warnings):
        outputs.append(predict(view.model, batch.values, Options()).outputs)
        hashes.append(row_hashes(batch.values))
        predicting.advance(sum(map(len, hashes)) / view.n_rows)
    met = None
    if training is not None:
        is_same = record.dataset_id == spec.dataset_id
        met = Training(_training_hashes(record.spec, training, checking), is_same)
    return evaluate(
        view.model,
        Scored(np.concatenate(outputs)[examples.rows], examples.target, examples.weight),
        with_target(np.concatenate(hashes)[examples.rows], examples.target),
        met,
        {"model_id": record.id, "name": record.name, "method": record.method},
        warnings,
    )


def _training_hashes(spec: Spec, view: ModelView, span: Span) -> Array:
    names = deciding_columns(spec)
    examples, hashes = training_examples(spec, view.columns(names), [])[1], []
    for batch in view.batches([], []):
        hashes.append(row_hashes(batch.values))
        span.advance(sum(map(len, hashes)) / view.n_rows)
    return with_target(np.concatenate(hashes)[examples.rows], examples.target)
