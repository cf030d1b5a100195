"""Estimate the time to inspect or download a model, and charge it to the request's budget."""

from sqlalchemy import func, select

from stumpwork.budget import charge
from stumpwork.predictors.base import SECONDS_PER_STEP
from stumpwork.server.models import service
from stumpwork.server.resources import Resources
from stumpwork.server.storage.tables import ModelChunkRow

_MAX_TREE_VALUES = 2_000_000
_SECONDS_PER_NODE, _SECONDS_PER_VALUE = 3e-5, 1e-7
_SECONDS_PER_CELL, _SECONDS_PER_ROW_AND_ROUND = 2e-8, 1e-8
_SECONDS_PER_CHUNK = 0.03


def nodes_to_show(resources: Resources, model_id: str, max_nodes: int) -> int:
    """Charge for showing a tree, and return `max_nodes`, lowered if the classes are many."""
    model = service.get(resources, model_id)
    n_values = max(len(model.classes or ()), 1)
    n_nodes = min(max_nodes, 2 * _MAX_TREE_VALUES // n_values)
    charge(min(n_nodes, 2 * model.n_rows) * (_SECONDS_PER_NODE + n_values * _SECONDS_PER_VALUE / 2))
    return n_nodes


def charge_replay(
    resources: Resources, model_id: str, n_rounds: int, sample_size: int | None = None
) -> None:
    """Charge for reading the training rows and replaying `n_rounds` rounds on them."""
    model = service.get(resources, model_id)
    n_sampled = sample_size if sample_size and model.classes else model.n_rows
    n_steps = min(n_sampled, model.n_rows) * min(n_rounds, model.n_estimators or 0)
    reading = model.n_rows * (len(model.features) + 1) * _SECONDS_PER_CELL
    charge(reading + n_steps * _SECONDS_PER_ROW_AND_ROUND * (1 + len(model.classes or ()) / 10))
    if model.spec.members and model.status == "ready":  # each round is a whole model, run twice
        predictor = service.load(resources, model_id).estimator.predictor
        charge(2 * n_steps * predictor.steps_per_row / predictor.size * SECONDS_PER_STEP)


def charge_download(resources: Resources, model_id: str) -> None:
    n_chunks = select(func.count()).where(ModelChunkRow.model_id == model_id)
    with resources.database.transaction() as session:
        charge(session.execute(n_chunks).scalar_one() * _SECONDS_PER_CHUNK)
