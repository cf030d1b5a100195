"""Runs migrations: on the service's connection, or from the `alembic` command by the settings."""

from alembic import context
from sqlalchemy import Connection, create_engine

from stumpwork.server.settings import Settings
from stumpwork.server.storage.tables import Base


def _run(connection: Connection) -> None:
    context.configure(connection=connection, target_metadata=Base.metadata, render_as_batch=True)
    with context.begin_transaction():
        context.run_migrations()


if given := context.config.attributes.get("connection"):
    _run(given)
else:
    settings = Settings()
    settings.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
    with create_engine(settings.database).begin() as opened:
        _run(opened)
