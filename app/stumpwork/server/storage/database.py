"""Connections and transactions."""

import sqlite3
import time
from contextlib import AbstractContextManager, suppress
from typing import Any

from sqlalchemy import URL, ColumnElement, Double, cast, create_engine, event, func
from sqlalchemy.exc import OperationalError
from sqlalchemy.orm import Session, sessionmaker

from stumpwork.errors import InvalidInputError
from stumpwork.server.storage.records import find, find_or_none
from stumpwork.server.storage.tables import Record

_OLDEST_SQLITE = (3, 35)  # for RETURNING
_UNIX_EPOCH_JULIAN_DAY = 2_440_587.5
_BUSY_SECONDS = 60
_SQLITE_PRAGMAS = (
    "page_size=16384",
    "journal_mode=WAL",
    "synchronous=FULL",
    "fullfsync=ON",  # on macOS, a plain sync stops at the drive's cache
    "foreign_keys=ON",
    "secure_delete=ON",
)
# Without these, a connection to a machine that has vanished hangs for a quarter of an hour.
_POSTGRES_TIMEOUTS = {"connect_timeout": 5, "tcp_user_timeout": 20_000, "keepalives_idle": 10}
_FROZEN_SECONDS = 15


class Database:
    def __init__(self, url: URL) -> None:
        self.is_sqlite = url.get_backend_name() == "sqlite"
        if self.is_sqlite and sqlite3.sqlite_version_info < _OLDEST_SQLITE:
            raise InvalidInputError(
                "sqlite_too_old",
                f"This Python has SQLite {sqlite3.sqlite_version}, and Stumpwork needs 3.35 or "
                "later. Use a Python with a newer one, such as uv's or conda's, or use Postgres "
                "with --database-url.",
            )
        defaults = {"timeout": _BUSY_SECONDS} if self.is_sqlite else _POSTGRES_TIMEOUTS
        self.engine = create_engine(
            url,
            connect_args={name: value for name, value in defaults.items() if name not in url.query},
            pool_pre_ping=not self.is_sqlite,
            hide_parameters=True,  # they hold users' data
        )
        configure = _configure_sqlite if self.is_sqlite else _configure_postgres
        event.listen(self.engine, "connect", configure)
        self._sessions = sessionmaker(self.engine, expire_on_commit=False)

    def transaction(self) -> AbstractContextManager[Session]:
        """Begin a transaction that commits when the block ends, and rolls back if it raises."""
        return self._sessions.begin()

    def find[Row: Record](self, table: type[Row], record_id: str) -> Row:
        """Fetch one record in a transaction of its own, or raise NotFoundError."""
        with self.transaction() as session:
            return find(session, table, record_id)

    def find_or_none[Row: Record](self, table: type[Row], record_id: str) -> Row | None:
        with self.transaction() as session:
            return find_or_none(session, table, record_id)

    def clock(self) -> ColumnElement[float]:
        """Return SQL for the database's time in seconds since 1970, which all workers share."""
        if self.is_sqlite:
            return (func.julianday("now", type_=Double) - _UNIX_EPOCH_JULIAN_DAY) * 86_400
        return cast(func.extract("epoch", func.clock_timestamp()), Double)

    def disable_auto_checkpoint(self) -> None:
        """Leave WAL checkpoints to other processes. One would double a large commit's time."""
        if self.is_sqlite:
            event.listen(
                self.engine, "connect", lambda each, _: each.execute("PRAGMA wal_autocheckpoint=0")
            )

    def reclaim_space(self) -> None:
        """Free the disk space that a rolled-back model took up."""
        if self.is_sqlite:
            return self.erase_deleted()
        with self.engine.connect() as connection, suppress(OperationalError):
            connection.execution_options(isolation_level="AUTOCOMMIT")
            connection.exec_driver_sql("VACUUM model_chunks")
        return None

    def erase_deleted(self) -> None:
        """Truncate SQLite's write-ahead log, which still holds copies of deleted rows.

        This gives way to a long reader, such as a backup. Housekeeping calls it again.
        """
        if self.is_sqlite:
            with self.engine.connect() as connection, suppress(OperationalError):
                connection.detach()  # its short timeout must not return to the pool
                connection.exec_driver_sql("PRAGMA busy_timeout=500")
                connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")


def _configure_sqlite(connection: sqlite3.Connection, _: object) -> None:
    deadline = time.monotonic() + _BUSY_SECONDS
    while True:
        try:
            for pragma in _SQLITE_PRAGMAS:
                connection.execute(f"PRAGMA {pragma}")
            return
        except sqlite3.OperationalError as error:
            # Processes that switch a new file to WAL together fail at once, without waiting.
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.01)


def _configure_postgres(connection: Any, _: object) -> None:
    # A frozen worker would otherwise keep its job's row locked, and nobody could take over.
    connection.execute(f"SET idle_in_transaction_session_timeout = '{_FROZEN_SECONDS}s'")
    connection.commit()
