"""Evaluate a model on a labelled dataset, and find the rows that it was trained on."""

import numpy as np

from stumpwork.analyses.evaluation import (
    EvaluationSpec,
    ModelEvaluation,
    TrainingRows,
    evaluate,
)
from stumpwork.engine.arrays import Array
from stumpwork.errors import Notice
from stumpwork.execution.progress import Progress
from stumpwork.features.hashing import hash_rows
from stumpwork.features.selection import Examples
from stumpwork.methods.registry import Spec
from stumpwork.metrics.scoring import ScoredRows
from stumpwork.model_selection.scheme import training_examples
from stumpwork.server.models.schemas import Model
from stumpwork.server.predictions.dataset_view import DatasetView
from stumpwork.server.predictions.results import predict
from stumpwork.server.predictions.schemas import Options
from stumpwork.training.plan import deciding_columns, testing_examples


def labelled_rows(
    spec: EvaluationSpec, record: Model, view: DatasetView, warnings: list[Notice]
) -> Examples:
    keys = record.spec.model_copy(update={"target": record.target, "weight": spec.weight})
    table = view.columns({name for name in (keys.target, keys.weight) if name})
    return testing_examples(keys, view.model.target, table, None, warnings)


def evaluate_model(
    spec: EvaluationSpec,
    record: Model,
    view: DatasetView,
    training: DatasetView | None,
    progress: Progress,
) -> ModelEvaluation:
    warnings: list[Notice] = []
    examples = labelled_rows(spec, record, view, warnings)
    predicting, checking = progress.split([3, 1])
    outputs, hashes = [], []
    for batch in view.batches([], warnings):
        outputs.append(predict(view.model, batch.values, Options()).outputs)
        hashes.append(hash_rows(batch.values))
        predicting.advance(sum(map(len, hashes)) / view.n_rows)
    training_rows = None
    if training is not None:
        is_same = record.dataset_id == spec.dataset_id
        training_rows = TrainingRows(_training_hashes(record.spec, training, checking), is_same)
    return evaluate(
        view.model,
        ScoredRows(np.concatenate(outputs)[examples.rows], examples.target, examples.weight),
        hash_rows([np.concatenate(hashes)[examples.rows], examples.target]),
        training_rows,
        {"model_id": record.id, "name": record.name, "method": record.method},
        warnings,
    )


def _training_hashes(spec: Spec, view: DatasetView, progress: Progress) -> Array:
    names = deciding_columns(spec)
    examples, hashes = training_examples(spec, spec.validation, view.columns(names), [])[1], []
    for batch in view.batches([], []):
        hashes.append(hash_rows(batch.values))
        progress.advance(sum(map(len, hashes)) / view.n_rows)
    return hash_rows([np.concatenate(hashes)[examples.rows], examples.target])
