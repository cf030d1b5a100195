"""Run the jobs that apply stored models to a dataset. A later attempt starts again."""

import shutil
from functools import partial

from stumpwork.analyses.evaluation import EvaluationSpec, ModelEvaluation, compare
from stumpwork.errors import ConflictError, InvalidInputError
from stumpwork.execution.progress import Progress
from stumpwork.model import Model
from stumpwork.server.datasets import service as datasets
from stumpwork.server.models import service as models
from stumpwork.server.predictions.dataset_view import DatasetView
from stumpwork.server.predictions.evaluation import evaluate_model
from stumpwork.server.predictions.schemas import ScoringSpec
from stumpwork.server.predictions.scoring import score
from stumpwork.server.resources import Resources
from stumpwork.server.worker.reporter import Reporter, with_retries


def run_scoring(
    resources: Resources, spec: ScoringSpec, progress: Progress, reporter: Reporter
) -> None:
    view = _view(resources, spec.dataset_id, _model(resources, spec.model_id))
    path = progress.path.with_name("predictions")
    with path.open("wb") as file:
        result = score(spec, view, progress, path.parent, file)

    def store() -> None:
        with resources.datasets.new_key("predictions") as key:
            with path.open("rb") as source, resources.files.writing(key) as file:
                shutil.copyfileobj(source, file)
            reporter.store_result(result, key)

    with_retries(store)


def run_evaluation(
    resources: Resources, spec: EvaluationSpec, progress: Progress, reporter: Reporter
) -> None:
    def evaluated(model_id: str, share: Progress) -> ModelEvaluation:
        record = with_retries(partial(models.get, resources, model_id))
        view = _view(resources, spec.dataset_id, _model(resources, model_id))
        try:
            dataset = with_retries(partial(models.training_dataset, resources, record))
            training = DatasetView(resources.datasets, dataset, view.model, with_retries)
            return evaluate_model(spec, record, view, training, share)
        except ConflictError, InvalidInputError:  # its own dataset is gone, or retyped past use
            return evaluate_model(spec, record, view, None, share)

    shares = progress.split([1] * len(spec.model_ids))
    reporter.store_result(
        compare(spec.dataset_id, list(map(evaluated, spec.model_ids, shares, strict=True)))
    )


def _model(resources: Resources, model_id: str) -> Model:
    """Read a model from the database: a runner does not keep its cache up to date."""
    return with_retries(partial(models.read, resources, model_id))[0]


def _view(resources: Resources, dataset_id: str, model: Model) -> DatasetView:
    dataset = with_retries(partial(datasets.record, resources, dataset_id))
    return DatasetView(resources.datasets, dataset, model, with_retries)
