"""Make, move, roll back and remove aliases.

Each change starts with `announce_change`, whose lock also orders it against the others, and
against the deletion of a model.
"""

import logging
import re

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from stumpwork.errors import ConflictError, InvalidInputError, NotFoundError, Notice, quoted
from stumpwork.server.aliases.compatibility import BREAKING, Served, differences
from stumpwork.server.aliases.schemas import Action, Alias, Move, MovedAlias, Promotion
from stumpwork.server.logs import fields
from stumpwork.server.models import service as models
from stumpwork.server.paging import Page, Paging
from stumpwork.server.resources import Resources
from stumpwork.server.storage.counters import announce_change
from stumpwork.server.storage.idempotency import IdempotencyKey
from stumpwork.server.storage.records import (
    ID_PATTERN,
    find,
    find_or_none,
    is_generated_id,
    newest_first,
)
from stumpwork.server.storage.tables import AliasMoveRow, AliasRow, ModelRow, now

logger = logging.getLogger(__name__)


def get(resources: Resources, name: str) -> Alias:
    return _alias(resources.database.find(AliasRow, name))


def list_aliases(resources: Resources, model_id: str | None, paging: Paging) -> Page[Alias]:
    query = select(AliasRow).filter_by(**{"model_id": model_id} if model_id else {})
    with resources.database.transaction() as session:
        rows, cursor = newest_first(session, AliasRow, query, paging)
    return Page[Alias].with_cursor(cursor, [_alias(row) for row in rows])


def history(resources: Resources, name: str, paging: Paging) -> Page[Move]:
    with resources.database.transaction() as session:
        query = select(AliasMoveRow).filter_by(name=find(session, AliasRow, name).id)
        rows, cursor = newest_first(session, AliasMoveRow, query, paging)
    moves = [Move.model_validate(row, from_attributes=True) for row in rows]
    return Page[Move].with_cursor(cursor, moves)


def promote(
    resources: Resources, name: str, promotion: Promotion, key_id: str | None
) -> MovedAlias:
    if not re.fullmatch(ID_PATTERN, name) or is_generated_id(name):
        raise InvalidInputError(
            "invalid_name",
            f"{quoted(name)} cannot be an alias. Use up to 64 lower-case letters, digits, '-' and "
            "'_', in a name that does not look like a model's id.",
        )
    model_id, _ = models.resolve_for_request(resources, promotion.model_id, "model_id")
    alias = resources.database.find_or_none(AliasRow, name)
    # Models can be slow to load, so they are compared before the lock is taken.
    seen = alias.model_id if alias else None
    warnings = _differences(resources, seen, model_id)
    breaks = [each.message for each in warnings if each.code in BREAKING]
    if breaks and not promotion.force:
        raise ConflictError(
            "breaking_move",
            f"This would break the callers of {quoted(name)}. {' '.join(breaks)} Otherwise use "
            'another alias, or once they are ready, send "force": true.',
            [{"field": "model_id", **dict(each)} for each in warnings if each.code in BREAKING],
        )
    with resources.database.transaction() as session:
        announce_change(session)
        alias = find_or_none(session, AliasRow, name)
        if is_as_seen := seen == (alias.model_id if alias else None):
            find(session, ModelRow, model_id)
            if alias is None or seen != model_id:
                action: Action = "forced" if breaks else "set"
                alias = _move(session, alias or AliasRow(id=name), model_id, action, key_id)
    if alias is None or not is_as_seen:
        return promote(resources, name, promotion, key_id)
    resources.refresh()
    return MovedAlias(**dict(_alias(alias)), warnings=warnings)


def roll_back(
    resources: Resources, name: str, key_id: str | None, idempotency_key: IdempotencyKey
) -> MovedAlias:
    """Undo the latest move that is not undone yet. This is never refused as breaking."""
    with resources.database.transaction() as session:
        announce_change(session)
        idempotency_key.save(session, find(session, AliasRow, name).id)
        standing = select(AliasMoveRow).filter_by(name=name, undone=False)
        standing = standing.where(AliasMoveRow.action != "rollback")
        move = session.scalars(standing.order_by(AliasMoveRow.seq.desc()).limit(1)).one()
        if (earlier := move.previous_model_id) is None:
            raise ConflictError(
                "nothing_to_roll_back", f"{quoted(name)} is at its first model. Move it with PUT."
            )
        if find_or_none(session, ModelRow, earlier) is None:
            raise ConflictError(
                "model_deleted",
                f"The model before, {earlier}, has been deleted. Choose another from "
                f"GET /v1/aliases/{name}/history, and move the alias with PUT.",
            )
        move.undone = True
        alias = _move(session, find(session, AliasRow, name), earlier, "rollback", key_id)
    resources.refresh()
    warnings = _differences(resources, move.model_id, earlier)
    return MovedAlias(**dict(_alias(alias)), warnings=warnings)


def remove(resources: Resources, name: str) -> None:
    with resources.database.transaction() as session:
        announce_change(session)
        session.delete(find(session, AliasRow, name))
        session.execute(delete(AliasMoveRow).filter_by(name=name))
    resources.refresh()


def _differences(resources: Resources, old_id: str | None, new_id: str) -> list[Notice]:
    """List what callers would notice. Empty if either model is deleted or damaged."""

    def served(model_id: str) -> Served:
        return Served(models.load(resources, model_id), models.get(resources, model_id).spec)

    try:
        return differences(served(old_id), served(new_id)) if old_id else []
    except NotFoundError, InvalidInputError:
        return []


def _move(
    session: Session, alias: AliasRow, model_id: str, action: Action, key_id: str | None
) -> AliasRow:
    move = AliasMoveRow(
        name=alias.id,
        action=action,
        model_id=model_id,
        previous_model_id=alias.model_id,
        key_id=key_id,
        created_at=now(),
    )
    alias.model_id, alias.updated_at = model_id, move.created_at
    session.add_all([alias, move])
    logger.info("Alias moved.", extra=fields(alias=alias.id, model_id=model_id, action=action))
    return alias


def _alias(row: AliasRow) -> Alias:
    return Alias(name=row.id, model_id=row.model_id, updated_at=row.updated_at)
