"""Parameters that many routes take."""

from typing import Annotated

from fastapi import Depends, Path, Query, Request

from stumpwork.methods.registry import specs
from stumpwork.server.paging import MAX_LIMIT, Paging
from stumpwork.server.resources import Resources
from stumpwork.server.storage.records import ID_PATTERN

MAX_WAIT_SECONDS = 3_600
_LARGEST_CURSOR = 2**31 - 1


def resources_of(request: Request) -> Resources:
    resources: Resources = request.app.state["resources"]  # an attribute takes longer
    return resources


async def _resources(request: Request) -> Resources:
    # FastAPI would hand a plain function to a thread.
    return resources_of(request)


async def _paging(
    limit: Annotated[int, Query(ge=1, le=MAX_LIMIT, description="Items on a page.")] = 100,
    cursor: Annotated[
        str | None, Query(pattern=r"^[0-9]{0,10}$", description="The last page's `next_cursor`.")
    ] = None,
) -> Paging:
    return Paging(limit=limit, cursor=min(int(cursor), _LARGEST_CURSOR) if cursor else None)


ResourcesDep = Annotated[Resources, Depends(_resources)]
PagingDep = Annotated[Paging, Depends(_paging)]
Wait = Annotated[
    float, Query(ge=0, le=MAX_WAIT_SECONDS, description="Seconds to wait for the job to end.")
]
DatasetId = Annotated[str, Path(description="The dataset's id.")]
JobId = Annotated[str, Path(description="The job's id.")]
IdOrAlias = Annotated[str, Path(description="The model's id, or an alias.")]
OfDataset = Annotated[str | None, Query(pattern=ID_PATTERN, description="Only of this dataset.")]
OfMethod = Annotated[
    str | None, Query(pattern=f"^({'|'.join(specs())})$", description="Only of this method.")
]


def _model_id(model_id: IdOrAlias, resources: ResourcesDep) -> str:
    return resources.resolve(model_id)


ModelId = Annotated[str, Depends(_model_id)]
