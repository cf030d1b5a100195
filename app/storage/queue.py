"""The jobs table as a queue. Every change of a job's status is made here.

A worker's claim is a job id and an attempt number. Each of its writes first matches both against
the row, so a worker that lost the job, or whose job was cancelled, cannot write.
"""

from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, delete, select, update
from sqlalchemy.orm import Session

from app.storage.database import Database
from app.storage.tables import JobRow, ModelRow, now

ACTIVE = ("queued", "running")
MAX_FAILURES = 3


class Claim(NamedTuple):
    job_id: str
    attempt: int

    @property
    def folder(self) -> str:
        return f"{self.job_id}-{self.attempt}"


def claim_next(database: Database, lease_seconds: float) -> Claim | None:
    """Take the oldest queued job, after putting back any whose worker has gone silent."""
    with database.transaction() as session:
        expired = JobRow.status == "running", JobRow.lease_until < database.clock()
        for job_id, attempt in session.execute(
            select(JobRow.id, JobRow.attempt).where(*expired)
        ).all():
            release(session, Claim(job_id, attempt), "Its worker stopped answering")
        while oldest := session.scalar(
            select(JobRow.id).where(JobRow.status == "queued").order_by(JobRow.seq).limit(1)
        ):
            taken = session.scalar(
                update(JobRow)
                .where(JobRow.id == oldest, JobRow.status == "queued")
                .values(
                    status="running",
                    stage="preparing",
                    attempt=JobRow.attempt + 1,
                    lease_until=database.clock() + lease_seconds,
                    started_at=now(),
                )
                .returning(JobRow.attempt)
            )
            if taken is not None:
                return Claim(oldest, taken)
    return None


def is_held(session: Session, claim: Claim) -> bool:
    return session.scalar(select(JobRow.seq).where(_held(claim))) is not None


def write(session: Session, claim: Claim, **values: Any) -> bool:
    """Update a job if the claim still holds. If so, the row is locked until the commit."""
    return _update(session, _held(claim), values)


def succeed(session: Session, claim: Claim, **values: Any) -> bool:
    return write(
        session, claim, status="succeeded", stage=None, fraction=1.0, finished_at=now(), **values
    )


def fail(session: Session, claim: Claim, code: str, detail: str) -> None:
    error = {"code": code, "detail": detail}
    _abandon(session, claim.job_id, _held(claim), status="failed", error=error, finished_at=now())


def release(session: Session, claim: Claim, failure: str | None = None) -> None:
    """Put a job back in the queue, unless it has now failed too often."""
    failures = session.scalar(select(JobRow.failures).where(_held(claim))) or 0
    failures += failure is not None
    if failures >= MAX_FAILURES:
        detail = (
            f"{failure}, and the job has now been cut short {failures} times. The usual cause is "
            "too little memory: use fewer rows or smaller trees, or a larger machine."
        )
        fail(session, claim, "worker_died", detail)
    else:
        fresh = {"status": "queued", "fraction": 0.0, "started_at": None, "failures": failures}
        _abandon(session, claim.job_id, _held(claim), **fresh)


def cancel(session: Session, job_id: str) -> None:
    active = (JobRow.id == job_id) & JobRow.status.in_(ACTIVE)
    _abandon(session, job_id, active, status="cancelled", finished_at=now())


def _held(claim: Claim) -> ColumnElement[bool]:
    return (
        (JobRow.id == claim.job_id)
        & (JobRow.attempt == claim.attempt)
        & (JobRow.status == "running")
    )


def _update(session: Session, condition: ColumnElement[bool], values: dict[str, Any]) -> bool:
    statement = update(JobRow).where(condition).values(values).returning(JobRow.seq)
    return session.scalar(statement, execution_options={"synchronize_session": False}) is not None


def _abandon(session: Session, job_id: str, condition: ColumnElement[bool], **values: Any) -> None:
    """Leave a job unfinished, and remove the model that it had begun."""
    if _update(session, condition, values | {"stage": None, "model_id": None}):
        session.execute(delete(ModelRow).where(ModelRow.job_id == job_id))
