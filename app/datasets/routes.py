"""HTTP routes for datasets and samples."""

from typing import Annotated

from fastapi import APIRouter, Path, Query, Request
from fastapi.concurrency import run_in_threadpool

from app.datasets import service
from app.datasets.samples import SAMPLES
from app.datasets.schemas import Dataset, Rows, Sample
from app.paging import Page
from app.web.parameters import DatasetId, Paged, Shared
from app.web.uploads import FILE_CONTENT, receive_file

router = APIRouter(prefix="/v1", tags=["Datasets"])


@router.post(
    "/datasets",
    status_code=201,
    openapi_extra={"requestBody": {"required": True, "content": FILE_CONTENT}},
)
async def upload_dataset(
    request: Request,
    shared: Shared,
    name: Annotated[str | None, Query(max_length=200, description="A name to know it by.")] = None,
) -> Dataset:
    """Upload comma-separated UTF-8 with a header line. Empty or blank cells are missing values."""
    upload = await receive_file(request)
    return await run_in_threadpool(service.create, shared, upload.content, name or upload.filename)


@router.get("/datasets")
def list_datasets(shared: Shared, paging: Paged) -> Page[Dataset]:
    """Datasets, newest first."""
    return service.list_datasets(shared, paging)


@router.get("/datasets/{dataset_id}")
def get_dataset(dataset_id: DatasetId, shared: Shared) -> Dataset:
    """A dataset's columns, and how it was read."""
    return service.get(shared, dataset_id)


@router.get("/datasets/{dataset_id}/rows")
def get_rows(dataset_id: DatasetId, shared: Shared, paging: Paged) -> Rows:
    """The rows as they were read, each a `{column: value}`."""
    return service.rows(shared, dataset_id, paging)


@router.delete("/datasets/{dataset_id}", status_code=204)
def delete_dataset(dataset_id: DatasetId, shared: Shared) -> None:
    """Remove a dataset. Its models still predict, but can no longer show their training rows."""
    service.remove(shared, dataset_id)


@router.get("/samples")
def list_samples() -> Page[Sample]:
    """The sample tables."""
    return Page[Sample].before(None, list(SAMPLES.values()))


@router.post("/samples/{name}", status_code=201)
def load_sample(
    name: Annotated[
        str,
        Path(
            description="The sample.", openapi_examples={name: {"value": name} for name in SAMPLES}
        ),
    ],
    shared: Shared,
) -> Dataset:
    """Load a sample table as a dataset."""
    return service.load_sample(shared, name)
