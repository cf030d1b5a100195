"""The jobs table as a queue. Every change of a job's status is made here.

A worker's claim is a job id and an attempt number. Each of its writes first matches both against
the row, so a worker that lost the job, or whose job was cancelled, cannot write.
"""

from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, delete, func, select, update
from sqlalchemy.orm import Session

from stumpwork.errors import counted
from stumpwork.server.storage.database import Database
from stumpwork.server.storage.tables import JobRow, ModelRow, now

ACTIVE = ("queued", "running")
_LEASE_EXPIRED = (
    "Its worker stopped answering. It was killed, lost its machine or could not reach the database"
)


class Claim(NamedTuple):
    job_id: str
    attempt: int
    time_limit: float | None = None
    seconds_run: float = 0.0  # by earlier attempts

    @property
    def folder(self) -> str:
        return f"{self.job_id}-{self.attempt}"


def claim_next(database: Database, lease_seconds: float, max_crashes: int) -> Claim | None:
    """Take the oldest queued job, after putting back any whose worker has gone silent."""
    with database.transaction() as session:
        expired = select(JobRow.id, JobRow.attempt).where(
            JobRow.status == "running", JobRow.lease_until < database.clock()
        )
        for job_id, attempt in session.execute(expired.with_for_update(skip_locked=True)).all():
            crash(session, Claim(job_id, attempt), _LEASE_EXPIRED, max_crashes)
        waiting = select(JobRow.id).where(JobRow.status == "queued").order_by(JobRow.seq)
        while oldest := session.scalar(waiting.limit(1).with_for_update(skip_locked=True)):
            taken = session.execute(
                update(JobRow)
                .where(JobRow.id == oldest, JobRow.status == "queued")
                .values(
                    status="running",
                    stage="preparing",
                    attempt=JobRow.attempt + 1,
                    lease_until=database.clock() + lease_seconds,
                    started_at=now(),
                )
                .returning(JobRow.id, JobRow.attempt, JobRow.time_limit, JobRow.seconds_run)
            ).first()
            if taken is not None:
                return Claim(*taken)
    return None


def count_queued(session: Session) -> int:
    return session.scalars(select(func.count()).where(JobRow.status == "queued")).one()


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
    _abandon(session, claim.job_id, _held(claim), "failed", {"code": code, "detail": detail})


def release(session: Session, claim: Claim, **values: Any) -> None:
    """Put a job back in the queue. It keeps its place, its model's id and its rounds so far."""
    write(session, claim, status="queued", stage=None, **values)


def crash(session: Session, claim: Claim, cause: str, max_crashes: int) -> None:
    """Release a job whose process was lost, unless that has now happened too often."""
    crashes = session.scalar(select(JobRow.crashes + 1).where(_held(claim)))
    if crashes is None or not write(session, claim, crashes=crashes):
        return
    if crashes < max_crashes:
        release(session, claim)
        return
    detail = (
        f"{cause}, and the job has now been cut short {counted(crashes, 'time')}. The usual cause "
        "is too little memory: use fewer rows or smaller trees, or a larger machine."
    )
    fail(session, claim, "worker_died", detail)


def cancel(session: Session, job_id: str) -> None:
    _abandon(session, job_id, (JobRow.id == job_id) & JobRow.status.in_(ACTIVE), "cancelled")


def _held(claim: Claim) -> ColumnElement[bool]:
    return (
        (JobRow.id == claim.job_id)
        & (JobRow.attempt == claim.attempt)
        & (JobRow.status == "running")
    )


def _update(session: Session, condition: ColumnElement[bool], values: dict[str, Any]) -> bool:
    statement = update(JobRow).where(condition).values(values).returning(JobRow.seq)
    return session.scalar(statement, execution_options={"synchronize_session": False}) is not None


def _abandon(
    session: Session,
    job_id: str,
    condition: ColumnElement[bool],
    status: str,
    error: dict[str, str] | None = None,
) -> None:
    """End a job unfinished, and remove the model that it had begun."""
    ended = {"status": status, "error": error, "finished_at": now()}
    if _update(session, condition, ended | {"stage": None, "model_id": None}):
        session.execute(delete(ModelRow).where(ModelRow.job_id == job_id))
