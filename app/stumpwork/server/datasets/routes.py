"""HTTP routes for datasets and samples."""

from functools import partial
from typing import Annotated

from fastapi import APIRouter, Body, Path, Request, Response

from stumpwork.server.datasets import service
from stumpwork.server.datasets.costs import run_on_datasets
from stumpwork.server.datasets.distributions import distributions
from stumpwork.server.datasets.samples import SAMPLES
from stumpwork.server.datasets.schemas import (
    Correction,
    Dataset,
    Distribution,
    Join,
    Rows,
    Sample,
    UploadOptions,
)
from stumpwork.server.http.idempotency import IdempotencyDep
from stumpwork.server.http.lanes import json_in_lane
from stumpwork.server.http.options import query_parameters
from stumpwork.server.http.parameters import DatasetId, PagingDep, ResourcesDep
from stumpwork.server.http.uploads import FILE_CONTENT, Upload, create_from_upload
from stumpwork.server.paging import Page

router = APIRouter(prefix="/v1", tags=["Datasets"])


@router.post(
    "/datasets",
    status_code=201,
    openapi_extra={
        "parameters": query_parameters(UploadOptions),
        "requestBody": {"required": True, "content": FILE_CONTENT},
    },
)
async def upload_dataset(
    request: Request, resources: ResourcesDep, idempotency: IdempotencyDep
) -> Dataset:
    """Upload delimited text, a workbook, Parquet, JSON, or an SPSS, Stata or SAS file."""

    def create(upload: Upload, options: UploadOptions) -> Dataset:
        return idempotency.create(
            lambda: [upload.digest(), options.model_dump(mode="json")],
            partial(service.upload, resources, upload.path, upload.filename, options),
            partial(service.get, resources),
        )

    return await create_from_upload(request, UploadOptions, create)


@router.post("/datasets/join", status_code=201)
async def join_datasets(
    request: Request, join: Join, resources: ResourcesDep, idempotency: IdempotencyDep
) -> Dataset:
    """Make a new dataset from the rows of several, end to end. Columns are matched by name."""
    work = partial(
        idempotency.create,
        join.model_dump,
        partial(service.join_datasets, resources, join),
        partial(service.get, resources),
    )
    return await run_on_datasets(request, join.dataset_ids, work)


@router.patch("/datasets/{dataset_id}")
async def correct_dataset(
    request: Request,
    dataset_id: DatasetId,
    change: Annotated[Correction, Body(examples=[{"types": {"zip": "category"}}])],
    resources: ResourcesDep,
) -> Dataset:
    """Rename a dataset, or correct its types or how cells are read. Models keep their own."""
    read = [dataset_id] if change.model_fields_set - {"name"} else []
    return await run_on_datasets(
        request, read, partial(service.correct, resources, dataset_id, change)
    )


@router.get("/datasets")
def list_datasets(resources: ResourcesDep, paging: PagingDep) -> Page[Dataset]:
    """Datasets, newest first."""
    return service.list_datasets(resources, paging)


@router.get("/datasets/{dataset_id}")
def get_dataset(dataset_id: DatasetId, resources: ResourcesDep) -> Dataset:
    """A dataset's columns, and how it was read."""
    return service.get(resources, dataset_id)


@router.get("/datasets/{dataset_id}/rows", response_model=Rows)
async def get_rows(
    request: Request, dataset_id: DatasetId, resources: ResourcesDep, paging: PagingDep
) -> Response:
    """The rows as they were read, each a `{column: value}`."""
    return await json_in_lane(request, partial(service.rows, resources, dataset_id, paging))


@router.get("/datasets/{dataset_id}/distributions")
async def get_distributions(
    request: Request, dataset_id: DatasetId, resources: ResourcesDep, paging: PagingDep
) -> Page[Distribution]:
    """How each column's values are spread, over all the rows."""
    work = partial(distributions, resources, dataset_id, paging)
    return await run_on_datasets(request, [dataset_id], work, paging.limit)


@router.delete("/datasets/{dataset_id}", status_code=204)
def delete_dataset(dataset_id: DatasetId, resources: ResourcesDep) -> None:
    """Remove a dataset. Its models still predict, but can no longer show their training rows."""
    service.remove(resources, dataset_id)


@router.get("/samples")
def list_samples() -> Page[Sample]:
    """The sample tables."""
    return Page[Sample].with_cursor(None, list(SAMPLES.values()))


@router.post("/samples/{name}", status_code=201)
def load_sample(
    name: Annotated[
        str,
        Path(
            description="The sample.", openapi_examples={name: {"value": name} for name in SAMPLES}
        ),
    ],
    resources: ResourcesDep,
) -> Dataset:
    """Load a sample table as a dataset."""
    return service.load_sample(resources, name)
