"""HTTP routes for aliases."""

from functools import partial
from typing import Annotated

from fastapi import APIRouter, Path, Query, Request

from stumpwork.server.aliases import service
from stumpwork.server.aliases.schemas import Alias, Move, MovedAlias, Promotion
from stumpwork.server.http.idempotency import Once
from stumpwork.server.http.parameters import Paged, Shared
from stumpwork.server.paging import Page
from stumpwork.server.storage.records import ID_PATTERN

router = APIRouter(prefix="/v1/aliases", tags=["Aliases"])

AliasName = Annotated[str, Path(description="The alias, such as `churn`.")]


@router.get("")
def list_aliases(
    shared: Shared,
    paging: Paged,
    model_id: Annotated[
        str | None, Query(pattern=ID_PATTERN, description="Only of this model.")
    ] = None,
) -> Page[Alias]:
    """Aliases, newest first."""
    return service.list_aliases(shared, model_id and shared.resolve(model_id), paging)


@router.put("/{alias}")
def set_alias(alias: AliasName, asked: Promotion, request: Request, shared: Shared) -> MovedAlias:
    """Make an alias, or move it. A move that would break its callers is a 409 unless forced."""
    return service.promote(shared, alias, asked, request.scope.get("key_id"))


@router.get("/{alias}")
def get_alias(alias: AliasName, shared: Shared) -> Alias:
    """The model that an alias stands for."""
    return service.get(shared, alias)


@router.delete("/{alias}", status_code=204)
def delete_alias(alias: AliasName, shared: Shared) -> None:
    """Remove an alias and its history. Its model stays."""
    service.remove(shared, alias)


@router.get("/{alias}/history")
def get_history(alias: AliasName, shared: Shared, paging: Paged) -> Page[Move]:
    """An alias's moves, newest first."""
    return service.history(shared, alias, paging)


@router.post("/{alias}/rollback")
def roll_back(alias: AliasName, request: Request, shared: Shared, once: Once) -> MovedAlias:
    """Undo the last move. Another call undoes the move before that."""
    return once.create(
        dict,
        partial(service.roll_back, shared, alias, request.scope.get("key_id")),
        lambda name: MovedAlias(**dict(service.get(shared, name)), warnings=[]),
    )
