"""Read, load, change and remove models."""

from dataclasses import replace

import numpy as np
from sqlalchemy import delete, select, update

from app.errors import ConflictError, InvalidInputError, NotFoundError, listing
from app.ml import model_file
from app.ml.inputs import Inputs
from app.ml.model import Model as Trained
from app.ml.report import RoundReport
from app.models.schemas import Model, ModelChange
from app.paging import Page, Paging
from app.resources import Resources
from app.storage.counters import announce_change
from app.storage.model_store import read_model
from app.storage.records import find, newest_first
from app.storage.tables import AliasRow, JobRow, ModelRow, RoundRow

_BYTES_PER_COLUMN = 4_000  # of the objects that describe it, once loaded
_RECORD_FIELDS = ("id", "name", "status", "job_id", "dataset_id", "threshold", "created_at")


def get(resources: Resources, model_id: str) -> Model:
    with resources.database.transaction() as session:
        return _model(find(session, ModelRow, model_id))


def get_ready(resources: Resources, model_id: str) -> Model:
    with resources.database.transaction() as session:
        return _model(_ready(find(session, ModelRow, model_id)))


def load(resources: Resources, model_id: str) -> Trained:
    """The model that predicts, from the cache if it is there."""

    def read() -> tuple[Trained, int]:
        with resources.database.transaction() as session:
            row = _ready(find(session, ModelRow, model_id))
            content = read_model(session, model_id)
            if not content:
                find(session, ModelRow, model_id)  # deleted between the two reads
        model = model_file.load(content)
        # Loads the kernels now, on this thread: small predictions run on the event loop.
        model.estimator.predict(
            Inputs.from_values(np.full((len(model.encoder.layout), 1), np.nan), model.bins)
        )
        decision = model.decision.model_copy(update={"threshold": row.threshold})
        return replace(model, decision=decision), len(content) + _BYTES_PER_COLUMN * len(
            model.columns
        )

    return resources.models.get(model_id, read)


def serving(resources: Resources, name: str) -> tuple[str, Trained]:
    """The model with this id or alias, and its id."""
    model_id = resources.resolve(name)
    try:
        return model_id, load(resources, model_id)
    except NotFoundError:
        if resources.resolve(name) == model_id:
            raise
        return serving(resources, name)  # the alias moved, and its old model was deleted at once


def serving_for_request(resources: Resources, name: str, field: str) -> tuple[str, Trained]:
    """For a model that a body names. The URL exists; it is the request that is wrong."""
    try:
        return serving(resources, name)
    except NotFoundError as error:
        raise InvalidInputError(error.code, error.message, [{"field": field}]) from None


def list_models(
    resources: Resources, dataset_id: str | None, method: str | None, paging: Paging
) -> Page[Model]:
    wanted = {"status": "ready", "dataset_id": dataset_id, "method": method}
    query = select(ModelRow).filter_by(**{key: value for key, value in wanted.items() if value})
    with resources.database.transaction() as session:
        rows, cursor = newest_first(session, ModelRow, query, paging.limit, paging.cursor)
    return Page[Model].before(cursor, [_model(row) for row in rows])


def list_rounds(resources: Resources, model_id: str, paging: Paging) -> Page[RoundReport]:
    with resources.database.transaction() as session:
        find(session, ModelRow, model_id)
    rounds = rounds_after(resources, model_id, paging.cursor or 0, paging.limit + 1)
    cursor = rounds[-2].round if len(rounds) > paging.limit else None
    return Page[RoundReport].before(cursor, rounds[: paging.limit])


def rounds_after(resources: Resources, model_id: str, after: int, limit: int) -> list[RoundReport]:
    query = select(RoundRow).where(RoundRow.model_id == model_id, RoundRow.round > after)
    with resources.database.transaction() as session:
        rows = session.scalars(query.order_by(RoundRow.round).limit(limit))
        return [RoundReport.model_validate(row, from_attributes=True) for row in rows]


def change(resources: Resources, model_id: str, changes: ModelChange) -> Model:
    model = get_ready(resources, model_id)
    if changes.threshold is not None and model.positive_class is None:
        raise InvalidInputError("invalid_option", "A threshold is for a model of two classes.")
    if values := changes.model_dump(exclude_unset=True):
        with resources.database.transaction() as session:
            announce_change(session)
            session.execute(update(ModelRow).where(ModelRow.id == model_id).values(values))
        resources.catch_up()
    return get(resources, model_id)


def remove(resources: Resources, model_id: str) -> None:
    with resources.database.transaction() as session:
        announce_change(session)  # first, since its lock keeps aliases still
        row = _ready(find(session, ModelRow, model_id))
        if aliases := session.scalars(select(AliasRow.id).filter_by(model_id=model_id)).all():
            raise ConflictError(
                "model_in_use",
                f"The model serves as {listing(aliases)}. Move or delete that alias.",
            )
        session.execute(update(JobRow).where(JobRow.id == row.job_id).values(model_id=None))
        session.execute(delete(ModelRow).where(ModelRow.id == model_id))
    resources.catch_up()
    resources.database.erase_deleted()


def _ready(row: ModelRow) -> ModelRow:
    if row.status != "ready":
        raise ConflictError(
            "model_not_ready",
            f"The model is still training. Wait with GET /v1/jobs/{row.job_id}?wait=60, or cancel "
            "that job.",
        )
    return row


def _model(row: ModelRow) -> Model:
    return Model.model_validate(row.report | {name: getattr(row, name) for name in _RECORD_FIELDS})
