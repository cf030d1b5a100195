"""Submit the jobs that apply stored models to a dataset."""

from stumpwork.analyses.evaluation import EvaluationSpec
from stumpwork.errors import InvalidInputError
from stumpwork.server.datasets import service as datasets
from stumpwork.server.jobs.schemas import Job
from stumpwork.server.jobs.service import enqueue, require_room
from stumpwork.server.models import service as models
from stumpwork.server.predictions import evaluating, scoring
from stumpwork.server.predictions.datasets import ModelView
from stumpwork.server.predictions.schemas import Scoring, ScoringSpec
from stumpwork.server.resources import Resources
from stumpwork.server.storage.receipts import Receipt


def submit_scoring(resources: Resources, model_id: str, asked: Scoring, receipt: Receipt) -> Job:
    require_room(resources)
    spec, model = ScoringSpec(**dict(asked), model_id=model_id), models.load(resources, model_id)
    dataset = datasets.record_for_request(resources, spec.dataset_id)
    scoring.check(spec, ModelView(resources.datasets, dataset, model))
    columns = {"dataset_id": dataset.id, "needs_model_ids": [model_id], "total": dataset.n_rows}
    return enqueue(resources, "scoring", spec, receipt, **columns)


def submit_evaluation(resources: Resources, spec: EvaluationSpec, receipt: Receipt) -> Job:
    """Aliases are resolved now, so that the job says which models it compares."""
    require_room(resources)
    dataset, model_ids = datasets.record_for_request(resources, spec.dataset_id), []
    for name in spec.model_ids:
        model_id, model = models.serving_for_request(resources, name, "model_ids")
        model_ids.append(model_id)
        try:
            view = ModelView(resources.datasets, dataset, model)
            evaluating.labelled_rows(spec, models.get(resources, model_id), view, [])
        except InvalidInputError as error:
            raise InvalidInputError(
                error.code, f"For model {name}: {error}", error.places
            ) from None
    spec = spec.model_copy(update={"model_ids": model_ids})
    columns = {"dataset_id": dataset.id, "needs_model_ids": model_ids, "total": len(model_ids)}
    return enqueue(resources, "evaluation", spec, receipt, **columns)
