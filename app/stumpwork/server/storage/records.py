"""Find and page the records that the API lists."""

import re

from sqlalchemy import Select, select
from sqlalchemy.orm import Session

from stumpwork.errors import NotFoundError, quoted
from stumpwork.server.paging import Paging
from stumpwork.server.storage.tables import Record

ID_PATTERN = r"^[0-9a-z_-]{1,64}$"


def is_generated_id(text: str) -> bool:
    return re.fullmatch(r"[0-9a-f]{32}", text) is not None


def find_or_none[Row: Record](session: Session, table: type[Row], record_id: str) -> Row | None:
    # Postgres raises an error for text with a NUL in it, where the answer is "none".
    if not re.fullmatch(ID_PATTERN, record_id):
        return None
    return session.scalar(select(table).where(table.id == record_id))


def find[Row: Record](session: Session, table: type[Row], record_id: str) -> Row:
    row = find_or_none(session, table, record_id)
    if row is None:
        noun, plural = table.__name__.removesuffix("Row").lower(), table.__tablename__
        raise NotFoundError(
            f"{noun}_not_found",
            f"There is no {noun} {quoted(record_id)}. GET /v1/{plural} lists them.",
        )
    return row


def newest_first[Row: Record](
    session: Session, table: type[Row], query: Select[Row], paging: Paging
) -> tuple[list[Row], int | None]:
    """Return one page and the next one's cursor. New records do not shift the pages."""
    limit = paging.limit
    if paging.cursor is not None:
        query = query.where(table.seq < paging.cursor)
    rows = list(session.scalars(query.order_by(table.seq.desc()).limit(limit + 1)))
    return rows[:limit], rows[limit - 1].seq if len(rows) > limit else None
