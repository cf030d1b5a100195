"""Model files in the database, in chunks that stay well under its limit on one value."""

from collections.abc import Iterable
from typing import IO, Any

from sqlalchemy import insert, select
from sqlalchemy.orm import Session

from stumpwork.server.storage.tables import ModelChunkRow
from stumpwork.training.report import DETAILS, Report

_CHUNK_BYTES = 4 * 2**20


def report_columns(report: Report) -> dict[str, Any]:
    """Return a model row's `report` and `summary` values for a report."""
    whole = report.model_dump(mode="json", include={*Report.model_fields})
    summary = {name: value for name, value in whole.items() if name not in DETAILS}
    return {"report": whole, "summary": summary}


def write_model(session: Session, model_id: str, content: IO[bytes]) -> None:
    for position, chunk in enumerate(iter(lambda: content.read(_CHUNK_BYTES), b"")):
        session.execute(
            insert(ModelChunkRow).values(model_id=model_id, position=position, content=chunk)
        )


def read_model(session: Session, model_id: str) -> bytes:
    """Return the model file's bytes, which are empty if there is no such model."""
    return b"".join(model_chunks(session, model_id))


def model_chunks(session: Session, model_id: str) -> Iterable[bytes]:
    """Stream the file's chunks from one query, so that a deletion cannot cut them short."""
    query = select(ModelChunkRow.content).where(ModelChunkRow.model_id == model_id)
    return session.scalars(query.order_by(ModelChunkRow.position).execution_options(yield_per=1))
