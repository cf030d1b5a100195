"""HTTP routes for models and their insides."""

from typing import Annotated

from fastapi import APIRouter, Path, Query

from app.ml.report import RoundReport
from app.ml.specs import MAX_ESTIMATORS
from app.models import inspection, service
from app.models.schemas import (
    HardRow,
    Member,
    MemberDetail,
    Model,
    ModelChange,
    RoundDetail,
    RoundMargins,
    RowCount,
    RowWeight,
)
from app.paging import Page
from app.web.parameters import ModelId, OfDataset, OfMethod, Paged, Shared

router = APIRouter(prefix="/v1/models", tags=["Models"])

Number = Annotated[int, Path(ge=1, le=MAX_ESTIMATORS, description="Counted from 1.")]
MaxNodes = Annotated[
    int, Query(ge=1, le=100_000, description="Show this many of the tree's nodes, from the top.")
]


@router.get("")
def list_models(
    shared: Shared, paging: Paged, dataset_id: OfDataset = None, method: OfMethod = None
) -> Page[Model]:
    """Ready models, newest first."""
    return service.list_models(shared, dataset_id, method, paging)


@router.get("/{model_id}")
def get_model(model_id: ModelId, shared: Shared) -> Model:
    """A model's scores, settings and warnings."""
    return service.get(shared, model_id)


@router.patch("/{model_id}")
def change_model(model_id: ModelId, changes: ModelChange, shared: Shared) -> Model:
    """Rename a model, or keep a threshold with it. Its scores stay as they were measured."""
    return service.change(shared, model_id, changes)


@router.delete("/{model_id}", status_code=204)
def delete_model(model_id: ModelId, shared: Shared) -> None:
    """Remove a model and its rounds."""
    service.remove(shared, model_id)


@router.get("/{model_id}/rounds")
def list_rounds(model_id: ModelId, shared: Shared, paging: Paged) -> Page[RoundReport]:
    """A boosted model's rounds, in order. They can be read while the job runs."""
    return service.list_rounds(shared, model_id, paging)


@router.get("/{model_id}/rounds/{number}")
def get_round(
    model_id: ModelId, number: Number, shared: Shared, max_nodes: MaxNodes = 1000
) -> RoundDetail:
    """One round, with its tree."""
    return inspection.round_detail(shared, model_id, number, max_nodes)


@router.get("/{model_id}/rounds/{number}/weights")
def get_weights(
    model_id: ModelId, number: Number, shared: Shared, paging: Paged
) -> Page[RowWeight]:
    """D_t: the weights that this round's tree was fitted under, in order of row."""
    return inspection.weights(shared, model_id, number, paging)


@router.get("/{model_id}/rounds/{number}/margins")
def get_margins(model_id: ModelId, number: Number, shared: Shared) -> RoundMargins:
    """How the training rows' margins are spread after this round."""
    return inspection.margins(shared, model_id, number)


@router.get("/{model_id}/hardest-rows")
def get_hardest_rows(model_id: ModelId, shared: Shared, paging: Paged) -> Page[HardRow]:
    """The training rows that boosting spent most weight on, hardest first: often wrong labels."""
    return inspection.hardest_rows(shared, model_id, paging)


@router.get("/{model_id}/members")
def list_members(model_id: ModelId, shared: Shared, paging: Paged) -> Page[Member]:
    """A bagged model's members. A prediction with `$members=true` shows their votes."""
    return inspection.members(shared, model_id, paging)


@router.get("/{model_id}/members/{number}")
def get_member(
    model_id: ModelId, number: Number, shared: Shared, max_nodes: MaxNodes = 1000
) -> MemberDetail:
    """One member, with its tree."""
    return inspection.member_detail(shared, model_id, number, max_nodes)


@router.get("/{model_id}/members/{number}/counts")
def get_counts(model_id: ModelId, number: Number, shared: Shared, paging: Paged) -> Page[RowCount]:
    """How many times each training row was drawn for this member."""
    return inspection.member_counts(shared, model_id, number, paging)
