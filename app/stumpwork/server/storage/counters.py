"""Counters that every process shares. Incrementing one also locks it until the commit."""

from sqlalchemy import select, update
from sqlalchemy.orm import Session

from stumpwork.server.storage.tables import CounterRow


def lock_queue(session: Session) -> None:
    """Lock the queue: until the commit, no job is added and no dataset deleted or retyped."""
    _increment(session, "queue")


def announce_change(session: Session) -> None:
    """Tell every API process that a key, alias or model in its memory may be out of date."""
    _increment(session, "changes")


def count_changes(session: Session) -> int:
    return session.scalars(select(CounterRow.value).where(CounterRow.name == "changes")).one()


def _increment(session: Session, name: str) -> None:
    raised = update(CounterRow).where(CounterRow.name == name).values(value=CounterRow.value + 1)
    session.execute(raised, execution_options={"synchronize_session": False})
