"""Read, load, change and remove models."""

from dataclasses import replace
from typing import Any

import numpy as np
from sqlalchemy import delete, select, update
from sqlalchemy.orm import Session, defer

from stumpwork.errors import ConflictError, InvalidInputError, NotFoundError, listing
from stumpwork.features.inputs import Inputs
from stumpwork.methods.rounds import RoundReport
from stumpwork.model import Model as Trained
from stumpwork.server.models.schemas import Model, ModelChange, Record
from stumpwork.server.paging import Page, Paging
from stumpwork.server.resources import Resources
from stumpwork.server.storage.counters import announce_change, lock_queue
from stumpwork.server.storage.model_store import read_model, report_columns
from stumpwork.server.storage.queue import ACTIVE
from stumpwork.server.storage.records import find, newest_first
from stumpwork.server.storage.tables import AliasRow, DatasetRow, JobRow, ModelRow, RoundRow
from stumpwork.training import model_file
from stumpwork.training.report import DETAILS
from stumpwork.training.rescoring import rescored

_BYTES_PER_COLUMN = 4_000  # of the objects that describe it, once loaded


def get(resources: Resources, model_id: str) -> Model:
    return _model(resources.database.find(ModelRow, model_id))


def get_ready(resources: Resources, model_id: str) -> Model:
    return _model(_ready(resources.database.find(ModelRow, model_id)))


def load(resources: Resources, model_id: str) -> Trained:
    """Return the trained model, from the cache if it is there."""
    return resources.models.get(model_id, lambda: read(resources, model_id))


def read(resources: Resources, model_id: str) -> tuple[Trained, int]:
    """Load the trained model from the database. Return it and its size in bytes."""
    with resources.database.transaction() as session:
        row = _ready(find(session, ModelRow, model_id))
        if not (content := read_model(session, model_id)):
            find(session, ModelRow, model_id)  # deleted between the two reads
    model = model_file.load(content)
    # Loads the kernels now, on this thread: small predictions run on the event loop.
    model.estimator.predict(
        Inputs.from_values(np.full((len(model.encoder.layout), 1), np.nan), model.bins)
    )
    decision = model.decision.model_copy(update={"threshold": row.threshold})
    return replace(model, decision=decision), len(content) + _BYTES_PER_COLUMN * len(model.columns)


def training_dataset(
    resources: Resources, model: Model, remedy: str = "upload the table and train again"
) -> DatasetRow:
    dataset = resources.database.find_or_none(DatasetRow, model.dataset_id or "")
    if dataset is None:
        cause = "its dataset was deleted" if model.dataset_id else "it was uploaded without them"
        raise ConflictError(
            "dataset_deleted",
            f"This needs the model's training rows, and {cause}. The model still predicts. To see "
            f"this, {remedy}.",
        )
    return dataset


def resolve_and_load(resources: Resources, name: str) -> tuple[str, Trained]:
    """Return the id and the trained model that an id or alias stands for."""
    model_id = resources.resolve(name)
    try:
        return model_id, load(resources, model_id)
    except NotFoundError:
        if resources.resolve(name) == model_id:
            raise
        # The alias moved, and its old model was deleted at once.
        return resolve_and_load(resources, name)


def resolve_for_request(resources: Resources, name: str, field: str) -> tuple[str, Trained]:
    """As `resolve_and_load`, for a name in a body: an unknown one is a 422, not a 404."""
    try:
        return resolve_and_load(resources, name)
    except NotFoundError as error:
        raise InvalidInputError(error.code, error.message, [{"field": field}]) from None


def list_models(
    resources: Resources, dataset_id: str | None, method: str | None, paging: Paging
) -> Page[Model]:
    wanted = {"status": "ready", "dataset_id": dataset_id, "method": method}
    query = select(ModelRow).filter_by(**{key: value for key, value in wanted.items() if value})
    query = query.options(defer(ModelRow.report))
    with resources.database.transaction() as session:
        rows, cursor = newest_first(session, ModelRow, query, paging)
        return Page[Model].with_cursor(cursor, [_summary(row) for row in rows])


def list_rounds(resources: Resources, model_id: str, paging: Paging) -> Page[RoundReport]:
    resources.database.find(ModelRow, model_id)
    rounds = rounds_after(resources, model_id, paging.cursor or 0, paging.limit + 1)
    cursor = rounds[-2].round if len(rounds) > paging.limit else None
    return Page[RoundReport].with_cursor(cursor, rounds[: paging.limit])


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
        is_decided = "threshold" in values and model.positive_class is not None
        # A model of format 1 keeps its report as measured, and is restated when it is read.
        if is_decided and (trained := load(resources, model_id)).flagged:
            values |= report_columns(rescored(model, changes.threshold, trained))
        with resources.database.transaction() as session:
            announce_change(session)
            session.execute(update(ModelRow).where(ModelRow.id == model_id).values(values))
        resources.refresh()
    return get(resources, model_id)


def remove(resources: Resources, model_id: str) -> None:
    with resources.database.transaction() as session:
        # These come first, since their locks block changes to jobs and aliases.
        lock_queue(session)
        announce_change(session)
        row = _ready(find(session, ModelRow, model_id))
        _require_unused(session, model_id)
        session.execute(update(JobRow).where(JobRow.id == row.job_id).values(model_id=None))
        session.execute(delete(ModelRow).where(ModelRow.id == model_id))
    resources.refresh()
    resources.database.erase_deleted()


def _require_unused(session: Session, model_id: str) -> None:
    if aliases := session.scalars(select(AliasRow.id).filter_by(model_id=model_id)).all():
        raise ConflictError(
            "model_in_use", f"The model serves as {listing(aliases)}. Move or delete that alias."
        )
    active = select(JobRow.id, JobRow.needs_model_ids).where(JobRow.status.in_(ACTIVE))
    for job_id, needed in session.execute(active).all():
        if model_id in needed:
            raise ConflictError(
                "model_in_use", f"Job {job_id} needs this model. Wait for it, or cancel it."
            )


def _ready(row: ModelRow) -> ModelRow:
    if row.status != "ready":
        raise ConflictError(
            "model_not_ready",
            f"The model is still training. Wait with GET /v1/jobs/{row.job_id}?wait=60, or cancel "
            "that job.",
        )
    return row


def _summary(row: ModelRow) -> Model:
    if row.threshold == row.summary["spec"].get("threshold"):
        return _model(row, row.summary)
    return _model(row).model_copy(update=dict.fromkeys(DETAILS))


def _model(row: ModelRow, report: dict[str, Any] | None = None) -> Model:
    record = {name: getattr(row, name) for name in Record.model_fields}
    model = Model.model_validate((report or row.report) | record)
    if model.positive_class is not None and model.spec.positive_class is None:
        # It was trained under another default, and its spec must still give the same model.
        model.spec = model.spec.model_copy(update={"positive_class": model.positive_class})
    if model.metrics and model.threshold != model.spec.threshold:
        return rescored(model, model.threshold)
    return model
