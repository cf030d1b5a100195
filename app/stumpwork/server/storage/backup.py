"""A whole install as one zip file: a SQLite copy of its records, and the files they refer to.

Records are copied row by row, so a backup of SQLite restores into Postgres, and the reverse.
"""

import os
import shutil
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO, Any, cast

from sqlalchemy import (
    URL,
    Connection,
    NullPool,
    Table,
    create_engine,
    delete,
    func,
    insert,
    select,
    update,
)
from sqlalchemy.exc import DatabaseError
from sqlalchemy.orm import Session

from stumpwork.errors import ConflictError, InvalidInputError
from stumpwork.server.storage.counters import announce_change, lock_queue
from stumpwork.server.storage.database import Database
from stumpwork.server.storage.dataset_store import DatasetStore, missing_file, missing_predictions
from stumpwork.server.storage.files import Files, new_file
from stumpwork.server.storage.migrate import upgrade
from stumpwork.server.storage.tables import Base, DatasetRow, JobRow, KeyRow, ModelRow

_RECORDS = "stumpwork.db"
_JOURNAL_BYTES_AT = 18  # in SQLite's header: 1 for a rollback journal, 2 for a write-ahead log
# Counters and loose files belong to the install and are left alone. Keys are merged.
_REPLACED = [
    table
    for table in Base.metadata.sorted_tables
    if table.name not in ("keys", "counters", "loose_files")
]
_KEYS = cast(Table, KeyRow.__table__)


def back_up(database: Database, files: Files, path: Path) -> None:
    """Write a consistent snapshot to a zip file. The service may be running."""
    if path.exists():
        raise ConflictError("backup_exists", f"{path} exists. Choose another name.")
    missing = None
    while True:
        try:
            return _write_archive(database, files, path)
        except ConflictError as error:
            # A dataset or job that was deleted meanwhile is not in the next copy of the records.
            if error.message == missing:
                raise
            missing = error.message


def restore(database: Database, files: Files, path: Path, replace: bool) -> None:
    """Restore a backup in one transaction. The service may be running."""
    datasets = DatasetStore(database, files)
    with database.transaction() as session:
        _require_empty(session, replace)
    with _opened(path) as (archive, source), ExitStack() as writing:
        new_keys = {}
        for column, _, old_key in _files_of(source):
            folder = "datasets" if column is DatasetRow.key else "predictions"
            new_keys[column, old_key] = key = writing.enter_context(datasets.new_key(folder))
            with archive.open(old_key) as packed, files.writing(key) as file:
                shutil.copyfileobj(packed, file)
        with database.transaction() as session:
            lock_queue(session)
            announce_change(session)  # its lock also blocks changes to aliases
            _require_empty(session, replace)
            for _, _, key in _files_of(session.connection()):
                datasets.discard(session, key)
            _replace_records(source, session)
            for (column, old_key), key in new_keys.items():
                session.execute(
                    update(column.class_).where(column == old_key).values({column: key})
                )
                datasets.keep(session, key)
    datasets.remove_loose()
    database.erase_deleted()


def _write_archive(database: Database, files: Files, path: Path) -> None:
    with _scratch_database(path.parent) as (records, copy), new_file(path) as file:
        upgrade(copy)
        with database.engine.connect() as source:
            if database.is_sqlite:
                source.exec_driver_sql("BEGIN")
            else:
                source.execution_options(isolation_level="REPEATABLE READ")
            for table in (*_REPLACED, _KEYS):
                _copy(table, source, copy)
        stored = _files_of(copy)
        copy.commit()
        with zipfile.ZipFile(file, "w") as archive:
            with archive.open(_RECORDS, "w", force_zip64=True) as packed:
                shutil.copyfileobj(records, packed)
            for column, record_id, key in stored:
                with archive.open(key, "w", force_zip64=True) as packed:
                    try:
                        packed.writelines(files.chunks(key))
                    except FileNotFoundError:
                        missing = missing_file if column is DatasetRow.key else missing_predictions
                        raise missing(record_id) from None


def _files_of(records: Connection) -> list[tuple[Any, str, str]]:
    """List the stored files, each as its record's column, its record's id and its key."""
    return [
        (column, record_id, key)
        for column in (DatasetRow.key, JobRow.predictions_key)
        for record_id, key in records.execute(
            select(column.class_.id, column).where(column.is_not(None))
        )
    ]


@contextmanager
def _opened(path: Path) -> Iterator[tuple[zipfile.ZipFile, Connection]]:
    with _scratch_database(None) as (records, source), ExitStack() as opened:
        try:
            archive = opened.enter_context(zipfile.ZipFile(path))
            if damaged := archive.testzip():
                raise zipfile.BadZipFile(f"{damaged} fails its checksum")
            with archive.open(_RECORDS) as packed:
                shutil.copyfileobj(packed, records)
            # Older backups are marked as using a write-ahead log, which needs a file with a name.
            records.seek(_JOURNAL_BYTES_AT)
            records.write(b"\1\1")
            records.flush()
            upgrade(source)
            for _, _, key in _files_of(source):
                archive.getinfo(key)
        except (zipfile.BadZipFile, KeyError, DatabaseError) as error:
            raise InvalidInputError(
                "damaged_backup",
                f"{path} is damaged, or not a backup: {getattr(error, 'orig', error)}. Nothing was "
                "changed. Use another backup.",
            ) from error
        yield archive, source


@contextmanager
def _scratch_database(folder: Path | None) -> Iterator[tuple[IO[bytes], Connection]]:
    """Create an empty SQLite file, and yield it with a connection.

    It loses its name before it holds anything, so that a killed process leaves no copy behind.
    """
    descriptor, name = tempfile.mkstemp(dir=folder)
    engine = create_engine(
        URL.create("sqlite", database=name), poolclass=NullPool, hide_parameters=True
    )
    try:
        with os.fdopen(descriptor, "r+b") as file, engine.connect() as connection:
            connection.exec_driver_sql("PRAGMA journal_mode=OFF")  # a journal would have a name
            with suppress(PermissionError):  # on Windows, while it is open
                Path(name).unlink()
            yield file, connection
    finally:
        Path(name).unlink(missing_ok=True)


def _require_empty(session: Session, replace: bool) -> None:
    tables = DatasetRow, JobRow, ModelRow
    if not replace and any(session.scalar(select(table.id).limit(1)) for table in tables):
        raise ConflictError(
            "not_empty",
            "This install has datasets, jobs or models. To delete them and put the backup's in "
            "their place, add --replace. To keep them, restore into another --data-dir.",
        )


def _replace_records(source: Connection, session: Session) -> None:
    target = session.connection()
    attempts = session.scalar(select(func.max(JobRow.attempt))) or 0
    for table in reversed(_REPLACED):
        target.execute(delete(table))
    for table in _REPLACED:
        _copy(table, source, target)
    # No claim from before the restore may come to match one of these jobs again.
    resumed = {"status": "queued", "stage": None, "attempt": JobRow.attempt + attempts}
    target.execute(update(JobRow).where(JobRow.finished_at.is_(None)).values(resumed))
    # Keys that were made or revoked since the backup stay so.
    known = {*session.scalars(select(KeyRow.id))}
    for key in source.execute(select(_KEYS).order_by(KeyRow.seq)).mappings():
        if key["id"] not in known:
            target.execute(insert(_KEYS), _without_seq(key))


def _copy(table: Table, source: Connection, target: Connection) -> None:
    """Copy a table's rows in order, with new `seq` numbers so Postgres's sequences stay ahead."""
    batch = 4 if table.name == "model_chunks" else 500
    query = select(table).order_by(*table.primary_key).execution_options(yield_per=batch)
    for rows in source.execute(query).mappings().partitions():
        target.execute(insert(table), [_without_seq(row) for row in rows])


def _without_seq(row: Any) -> dict[str, Any]:
    return {name: value for name, value in row.items() if name != "seq"}
