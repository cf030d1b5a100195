"""Connections, transactions and migrations."""

from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

from sqlalchemy import URL, ColumnElement, Double, cast, create_engine, event, func
from sqlalchemy.orm import Session, sessionmaker

_MIGRATIONS = Path(__file__).parent / "migrations"
_MIGRATION_LOCK = 0x5354_554D
_UNIX_EPOCH_JULIAN_DAY = 2_440_587.5
_SQLITE_PRAGMAS = ("page_size=16384", "journal_mode=WAL", "synchronous=FULL", "foreign_keys=ON")


class Database:
    def __init__(self, url: URL) -> None:
        self._is_sqlite = url.get_backend_name() == "sqlite"
        self.engine = create_engine(
            url,
            connect_args={"timeout": 60} if self._is_sqlite else {},
            pool_pre_ping=not self._is_sqlite,
            hide_parameters=True,  # they hold users' data, and errors are logged
        )
        if self._is_sqlite:
            event.listen(self.engine, "connect", _configure_sqlite)
        self._sessions = sessionmaker(self.engine, expire_on_commit=False)

    def transaction(self) -> AbstractContextManager[Session]:
        """Commits when the block ends, and rolls back if it raises."""
        return self._sessions.begin()

    def clock(self) -> ColumnElement[float]:
        """Seconds since 1970 on the database's clock, which every worker shares."""
        if self._is_sqlite:
            return (func.julianday("now", type_=Double) - _UNIX_EPOCH_JULIAN_DAY) * 86_400
        return cast(func.extract("epoch", func.clock_timestamp()), Double)

    def migrate(self) -> None:
        """Bring the schema up to date in one transaction, one process at a time."""
        # Imported here because the training processes never migrate.
        from alembic import command
        from alembic.config import Config

        with self.engine.connect() as connection:
            if self._is_sqlite:
                # With foreign keys on, a table that is rebuilt would take its children along.
                connection.exec_driver_sql("PRAGMA foreign_keys=OFF")
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            else:
                connection.execute(func.pg_advisory_xact_lock(_MIGRATION_LOCK).select())
            config = Config(attributes={"connection": connection})
            config.set_main_option("script_location", str(_MIGRATIONS).replace("%", "%%"))
            command.upgrade(config, "head")
            connection.commit()
        self.engine.dispose()


def _configure_sqlite(connection: Any, _: object) -> None:
    for pragma in _SQLITE_PRAGMAS:
        connection.execute(f"PRAGMA {pragma}")
