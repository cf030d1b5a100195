"""HTTP routes for models and their insides."""

from collections.abc import Callable
from functools import partial
from typing import Annotated

from fastapi import APIRouter, Path, Query, Request, Response
from pydantic import BaseModel

from stumpwork.methods.rounds import RoundReport
from stumpwork.server.http.downloads import BINARY, attachment, file_response, response_file
from stumpwork.server.http.idempotency import IdempotencyDep
from stumpwork.server.http.lanes import in_lane, json_in_lane
from stumpwork.server.http.options import query_parameters
from stumpwork.server.http.parameters import (
    ModelId,
    OfDataset,
    OfMethod,
    PagingDep,
    ResourcesDep,
    resources_of,
)
from stumpwork.server.http.uploads import FILE_CONTENT, Upload, create_from_upload
from stumpwork.server.models import costs, inspection, service, transfer
from stumpwork.server.models.schemas import (
    HardRow,
    Member,
    MemberDetail,
    Model,
    ModelChange,
    ModelUpload,
    RoundDetail,
    RoundMargins,
    RoundSample,
    RowCount,
    RowWeight,
)
from stumpwork.server.paging import Page
from stumpwork.specs import MAX_ESTIMATORS
from stumpwork.training.model_export import SUFFIX

router = APIRouter(prefix="/v1/models", tags=["Models"])

_BYTES = "application/octet-stream"
_FILE_CONTENT = {"multipart/form-data": FILE_CONTENT["multipart/form-data"], _BYTES: BINARY}
_SIZE = Query(ge=1, le=5_000, description="Use a fixed sample of this many training rows.")

Number = Annotated[int, Path(ge=1, le=MAX_ESTIMATORS, description="Counted from 1.")]
MaxNodes = Annotated[
    int, Query(ge=1, le=100_000, description="Show this many of the tree's nodes, from the top.")
]


@router.get("")
def list_models(
    resources: ResourcesDep,
    paging: PagingDep,
    dataset_id: OfDataset = None,
    method: OfMethod = None,
) -> Page[Model]:
    """Ready models, newest first."""
    return service.list_models(resources, dataset_id, method, paging)


@router.post(
    "",
    status_code=201,
    openapi_extra={
        "parameters": query_parameters(ModelUpload),
        "requestBody": {"required": True, "content": _FILE_CONTENT},
    },
)
async def upload_model(
    request: Request, resources: ResourcesDep, idempotency: IdempotencyDep
) -> Model:
    """Upload a file from `GET /v1/models/{model_id}/file`. It becomes a model with a new id."""

    def create(upload: Upload, options: ModelUpload) -> Model:
        return idempotency.create(
            lambda: [upload.digest(), options.name],
            partial(transfer.upload, resources, upload.path, options.name),
            partial(service.get, resources),
        )

    return await create_from_upload(request, ModelUpload, create)


@router.get(
    "/{model_id}/file", response_class=Response, responses={200: {"content": {_BYTES: BINARY}}}
)
async def download_model(request: Request, model_id: ModelId, resources: ResourcesDep) -> Response:
    """The model as one file with no pickle, for another install or for `stumpwork predict`."""

    def respond() -> Response:
        costs.charge_download(resources, model_id)
        with response_file(resources.settings.upload_dir, may_be_small=False) as file:
            transfer.download(resources, model_id, file)
        return file_response(file, _BYTES, attachment(model_id + SUFFIX))

    return await in_lane(request, respond)


@router.get("/{model_id}")
def get_model(model_id: ModelId, resources: ResourcesDep) -> Model:
    """A model's scores, settings and warnings."""
    return service.get(resources, model_id)


@router.patch("/{model_id}")
def change_model(model_id: ModelId, changes: ModelChange, resources: ResourcesDep) -> Model:
    """Rename a model, or keep a threshold with it, which restates its scores."""
    return service.change(resources, model_id, changes)


@router.delete("/{model_id}", status_code=204)
def delete_model(model_id: ModelId, resources: ResourcesDep) -> None:
    """Remove a model and its rounds, unless an alias or a job needs it."""
    service.remove(resources, model_id)


@router.get("/{model_id}/rounds")
def list_rounds(model_id: ModelId, resources: ResourcesDep, paging: PagingDep) -> Page[RoundReport]:
    """A boosted model's rounds, in order. They can be read while the job runs."""
    return service.list_rounds(resources, model_id, paging)


@router.get("/{model_id}/rounds/{number}", response_model=RoundDetail)
async def get_round(
    request: Request,
    model_id: ModelId,
    number: Number,
    resources: ResourcesDep,
    max_nodes: MaxNodes = 1000,
) -> Response:
    """One round, with its tree."""

    def describe() -> BaseModel:
        n_nodes = costs.nodes_to_show(resources, model_id, max_nodes)
        return inspection.round_detail(resources, model_id, number, n_nodes)

    return await json_in_lane(request, describe)


@router.get("/{model_id}/rounds/{number}/weights", response_model=Page[RowWeight])
async def get_weights(
    request: Request, model_id: ModelId, number: Number, resources: ResourcesDep, paging: PagingDep
) -> Response:
    """D_t: the weights that this round's tree was fitted under, in order of row."""
    work = partial(inspection.weights, resources, model_id, number, paging)
    return await _replay(request, work, model_id, number)


@router.get("/{model_id}/rounds/{number}/sample", response_model=RoundSample)
async def get_sample(
    request: Request,
    model_id: ModelId,
    number: Number,
    resources: ResourcesDep,
    column: Annotated[
        list[str] | None, Query(max_length=20, description="A column to show. Repeatable.")
    ] = None,
    size: Annotated[int, _SIZE] = 2_000,
) -> Response:
    """D_t for a fixed sample of the training rows, with some of their cells, to plot."""
    work = partial(inspection.sample, resources, model_id, number, column or [], size)
    return await _replay(request, work, model_id, number, size)


@router.get("/{model_id}/rounds/{number}/margins", response_model=RoundMargins)
async def get_margins(
    request: Request,
    model_id: ModelId,
    number: Number,
    resources: ResourcesDep,
    size: Annotated[int | None, _SIZE] = None,
) -> Response:
    """How the training rows' margins are spread after this round."""
    work = partial(inspection.margins, resources, model_id, number, size)
    return await _replay(request, work, model_id, number, size)


@router.get("/{model_id}/hardest-rows", response_model=Page[HardRow])
async def get_hardest_rows(
    request: Request, model_id: ModelId, resources: ResourcesDep, paging: PagingDep
) -> Response:
    """The training rows that boosting spent most weight on, hardest first: often wrong labels."""
    work = partial(inspection.hardest_rows, resources, model_id, paging)
    return await _replay(request, work, model_id, MAX_ESTIMATORS)


@router.get("/{model_id}/members")
def list_members(model_id: ModelId, resources: ResourcesDep, paging: PagingDep) -> Page[Member]:
    """A bagged model's members. A prediction with `$members=true` shows their votes."""
    return inspection.members(resources, model_id, paging)


@router.get("/{model_id}/members/{number}", response_model=MemberDetail)
async def get_member(
    request: Request,
    model_id: ModelId,
    number: Number,
    resources: ResourcesDep,
    max_nodes: MaxNodes = 1000,
) -> Response:
    """One member, with its tree."""

    def describe() -> BaseModel:
        n_nodes = costs.nodes_to_show(resources, model_id, max_nodes)
        return inspection.member_detail(resources, model_id, number, n_nodes)

    return await json_in_lane(request, describe)


@router.get("/{model_id}/members/{number}/counts", response_model=Page[RowCount])
async def get_counts(
    request: Request, model_id: ModelId, number: Number, resources: ResourcesDep, paging: PagingDep
) -> Response:
    """How many times each training row was drawn for this member."""
    work = partial(inspection.member_counts, resources, model_id, number, paging)
    return await _replay(request, work, model_id, 0)


async def _replay(
    request: Request,
    work: Callable[[], BaseModel],
    model_id: str,
    n_rounds: int,
    sample_size: int | None = None,
) -> Response:
    """Run work that replays a model's rounds, in the lane that suits its cost."""

    def charged() -> BaseModel:
        costs.charge_replay(resources_of(request), model_id, n_rounds, sample_size)
        return work()

    return await json_in_lane(request, charged)
