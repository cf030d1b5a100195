"""Submit the jobs that apply stored models to a dataset."""

from stumpwork.analyses.evaluation import EvaluationSpec
from stumpwork.errors import InvalidInputError
from stumpwork.server.datasets import service as datasets
from stumpwork.server.jobs.schemas import Job
from stumpwork.server.jobs.service import enqueue, require_queue_space
from stumpwork.server.models import service as models
from stumpwork.server.predictions import evaluation, scoring
from stumpwork.server.predictions.dataset_view import DatasetView
from stumpwork.server.predictions.schemas import Scoring, ScoringSpec
from stumpwork.server.resources import Resources
from stumpwork.server.storage.idempotency import IdempotencyKey


def submit_scoring(
    resources: Resources, model_id: str, scoring_request: Scoring, idempotency_key: IdempotencyKey
) -> Job:
    require_queue_space(resources)
    spec = ScoringSpec(**dict(scoring_request), model_id=model_id)
    model = models.load(resources, model_id)
    dataset = datasets.record_for_request(resources, spec.dataset_id)
    scoring.check(spec, DatasetView(resources.datasets, dataset, model))
    columns = {"dataset_id": dataset.id, "needs_model_ids": [model_id], "total": dataset.n_rows}
    return enqueue(resources, "scoring", spec, idempotency_key, **columns)


def submit_evaluation(
    resources: Resources, spec: EvaluationSpec, idempotency_key: IdempotencyKey
) -> Job:
    """Queue an evaluation. Aliases are resolved first, so the job records the models' ids."""
    require_queue_space(resources)
    dataset, model_ids = datasets.record_for_request(resources, spec.dataset_id), []
    for name in spec.model_ids:
        model_id, model = models.resolve_for_request(resources, name, "model_ids")
        model_ids.append(model_id)
        try:
            view = DatasetView(resources.datasets, dataset, model)
            evaluation.labelled_rows(spec, models.get(resources, model_id), view, [])
        except InvalidInputError as error:
            raise InvalidInputError(
                error.code, f"For model {name}: {error}", error.places
            ) from None
    spec = spec.model_copy(update={"model_ids": model_ids})
    columns = {"dataset_id": dataset.id, "needs_model_ids": model_ids, "total": len(model_ids)}
    return enqueue(resources, "evaluation", spec, idempotency_key, **columns)
