"""HTTP routes for aliases."""

from functools import partial
from typing import Annotated

from fastapi import APIRouter, Path, Query, Request

from stumpwork.server.aliases import service
from stumpwork.server.aliases.schemas import Alias, Move, MovedAlias, Promotion
from stumpwork.server.http.idempotency import IdempotencyDep
from stumpwork.server.http.parameters import PagingDep, ResourcesDep
from stumpwork.server.paging import Page
from stumpwork.server.storage.records import ID_PATTERN

router = APIRouter(prefix="/v1/aliases", tags=["Aliases"])

AliasName = Annotated[str, Path(description="The alias, such as `churn`.")]


@router.get("")
def list_aliases(
    resources: ResourcesDep,
    paging: PagingDep,
    model_id: Annotated[
        str | None, Query(pattern=ID_PATTERN, description="Only of this model.")
    ] = None,
) -> Page[Alias]:
    """Aliases, newest first."""
    return service.list_aliases(resources, model_id and resources.resolve(model_id), paging)


@router.put("/{alias}")
def set_alias(
    alias: AliasName, promotion: Promotion, request: Request, resources: ResourcesDep
) -> MovedAlias:
    """Make an alias, or move it. A move that would break its callers is a 409 unless forced."""
    return service.promote(resources, alias, promotion, request.scope.get("key_id"))


@router.get("/{alias}")
def get_alias(alias: AliasName, resources: ResourcesDep) -> Alias:
    """The model that an alias stands for."""
    return service.get(resources, alias)


@router.delete("/{alias}", status_code=204)
def delete_alias(alias: AliasName, resources: ResourcesDep) -> None:
    """Remove an alias and its history. Its model stays."""
    service.remove(resources, alias)


@router.get("/{alias}/history")
def get_history(alias: AliasName, resources: ResourcesDep, paging: PagingDep) -> Page[Move]:
    """An alias's moves, newest first."""
    return service.history(resources, alias, paging)


@router.post("/{alias}/rollback")
def roll_back(
    alias: AliasName, request: Request, resources: ResourcesDep, idempotency: IdempotencyDep
) -> MovedAlias:
    """Undo the last move. Another call undoes the move before that."""
    return idempotency.create(
        dict,
        partial(service.roll_back, resources, alias, request.scope.get("key_id")),
        lambda name: MovedAlias(**dict(service.get(resources, name)), warnings=[]),
    )
