"""Idempotency: a repeated request gets what the first one created."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta

from sqlalchemy import delete, insert
from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import Session

from stumpwork.errors import ConflictError, InvalidInputError, NotFoundError
from stumpwork.server.storage.database import Database
from stumpwork.server.storage.tables import IdempotencyKeyRow, now

_KEPT_FOR = timedelta(hours=24)


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


@dataclass
class IdempotencyKey:
    """A request's Idempotency-Key and fingerprint. With no key, nothing is looked up or saved."""

    key: str | None = None
    fingerprint: str = ""  # of what was asked
    replayed: bool = False

    def run_once[Created](
        self, database: Database, create: Callable[[], Created], get: Callable[[str], Created]
    ) -> Created:
        """Run `create`, or `get` its earlier record. `create` must `save` in its transaction."""
        if (record_id := self._find(database)) is None:
            try:
                return create()
            except IntegrityError:  # an identical request got there first
                if (record_id := self._find(database)) is None:
                    raise
        self.replayed = True
        try:
            return get(record_id)
        except NotFoundError:
            raise ConflictError(
                "idempotent_result_deleted",
                "What this Idempotency-Key created has since been deleted. Use a new key.",
            ) from None

    def save(self, session: Session, record_id: str) -> None:
        if self.key is not None:
            values = {"key": self.key, "fingerprint": self.fingerprint, "record_id": record_id}
            session.execute(insert(IdempotencyKeyRow).values(values))

    def _find(self, database: Database) -> str | None:
        if self.key is None:
            return None
        with database.transaction() as session:
            row = session.get(IdempotencyKeyRow, self.key)
        if row is not None and row.fingerprint != self.fingerprint:
            raise InvalidInputError(
                "idempotency_key_reused",
                "This Idempotency-Key was used for a different request. Use a new key.",
            )
        return None if row is None else row.record_id


def remove_expired_keys(session: Session) -> None:
    session.execute(
        delete(IdempotencyKeyRow).where(IdempotencyKeyRow.created_at < now() - _KEPT_FOR)
    )
