"""API keys. Only a digest is stored: a key is random enough that a fast hash cannot be reversed."""

import hashlib
import secrets
from collections.abc import Collection
from typing import NamedTuple

from sqlalchemy import select
from sqlalchemy.orm import Session

from stumpwork.errors import InvalidInputError, NotFoundError, quoted
from stumpwork.server.storage.counters import announce_change
from stumpwork.server.storage.records import find_or_none
from stumpwork.server.storage.tables import KeyRow, now

SCOPES = ("predict", "read", "write")


class Caller(NamedTuple):
    key_id: str
    scopes: Collection[str]


def create_key(session: Session, name: str | None, scopes: Collection[str]) -> tuple[KeyRow, str]:
    if not scopes or {*scopes} - {*SCOPES}:
        raise InvalidInputError("invalid_scope", f"Choose scopes from {', '.join(SCOPES)}.")
    key_id = secrets.token_hex(6)
    secret = f"sw_{key_id}_{secrets.token_hex(24)}"
    row = KeyRow(id=key_id, name=name, digest=_digest(secret), scopes=sorted({*scopes}))
    session.add(row)
    announce_change(session)
    return row, secret


def revoke_key(session: Session, key_id: str) -> None:
    if (row := find_or_none(session, KeyRow, key_id)) is None:
        shown = "" if key_id.startswith("sw_") else f" {quoted(key_id)}"
        raise NotFoundError(
            "key_not_found", f"No key has that id{shown}. `stumpwork keys list` shows the ids."
        )
    row.revoked_at = row.revoked_at or now()
    announce_change(session)


def list_keys(session: Session) -> list[KeyRow]:
    return list(session.scalars(select(KeyRow).order_by(KeyRow.seq)))


class Keyring:
    """An in-memory copy of the keys, so that checking one needs no database."""

    def __init__(self, first_key: str | None) -> None:
        self._first = {_digest(first_key): Caller("first", SCOPES)} if first_key else {}
        self._callers: dict[str, Caller | None] = dict(self._first)

    def reload(self, session: Session) -> None:
        # A stored key keeps its own scopes, or stays revoked, even if it is set as the first.
        self._callers = self._first | {
            row.digest: None if row.revoked_at else Caller(row.id, row.scopes)
            for row in list_keys(session)
        }

    @property
    def requires_key(self) -> bool:
        """Whether any key exists. Revoked ones count, or revoking the last would open the API."""
        return bool(self._callers)

    @property
    def has_valid_key(self) -> bool:
        return any(self._callers.values())

    def caller(self, secret: str) -> Caller | None:
        return self._callers.get(_digest(secret))


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()
