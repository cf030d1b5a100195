"""Bring a database's schema up to date."""

from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import Connection, func

from stumpwork.errors import ConflictError, listing
from stumpwork.server.storage.database import Database

# A wheel holds a copy of the checkout's alembic folder.
_SHIPPED = Path(__file__).with_name("migrations")
_MIGRATIONS = _SHIPPED if _SHIPPED.is_dir() else Path(__file__).resolve().parents[4] / "alembic"
_MIGRATION_LOCK = 0x5354_554D


def migrate(database: Database) -> None:
    """Apply all migrations in one transaction, locking out other processes."""
    with database.engine.connect() as connection:
        if database.is_sqlite:
            # With foreign keys on, a table that is rebuilt would take its children along.
            connection.exec_driver_sql("PRAGMA foreign_keys=OFF")
            connection.exec_driver_sql("BEGIN IMMEDIATE")
        else:
            connection.execute(func.pg_advisory_xact_lock(_MIGRATION_LOCK).select())
        upgrade(connection)
        connection.commit()
    database.engine.dispose()


def upgrade(connection: Connection) -> None:
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(_MIGRATIONS).replace("%", "%%"))
    known = {each.revision for each in ScriptDirectory.from_config(config).walk_revisions()}
    if unknown := {*MigrationContext.configure(connection).get_current_heads()} - known:
        raise ConflictError(
            "newer_database",
            f"The database has schema {listing(unknown)}, from a newer version of Stumpwork. "
            "Nothing was changed. Upgrade Stumpwork, or restore an older backup elsewhere.",
        )
    command.upgrade(config, "head")
