"""Datasets, and the predictions of scoring jobs, as immutable Parquet files.

A file that has no record, because it is being written or deleted, is listed as loose. So a crash
leaves nothing behind for long, and a file that this database never knew is never removed.
"""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import polars as pl
from sqlalchemy import ColumnElement, delete, insert, select, update
from sqlalchemy.exc import SQLAlchemyError
from sqlalchemy.orm import Session

from stumpwork.errors import ConflictError, UnavailableError, quoted
from stumpwork.reading.grid import chunk_slices
from stumpwork.reading.table import Column, LazyColumns, Table, source_name
from stumpwork.server.storage.database import Database
from stumpwork.server.storage.files import Files
from stumpwork.server.storage.parquet import write_uncompressed
from stumpwork.server.storage.tables import DatasetRow, LooseFileRow, new_id

Retrying = Callable[[Callable[[], Any]], Any]

_SECONDS_TO_WRITE = 6 * 3_600
_ROWS_LEFT_IN_FILE = 2_000_000


def columns_of(dataset: DatasetRow) -> list[Column]:
    return [Column(**column) for column in dataset.columns]


class DatasetStore:
    def __init__(self, database: Database, files: Files) -> None:
        self._database, self._files = database, files

    @contextmanager
    def new_key(self, folder: str = "datasets") -> Iterator[str]:
        """Yield a key to write to. Its file is removed unless `keep` is committed in the block."""
        key = f"{folder}/{new_id()}.parquet"
        with self._database.transaction() as session:
            deadline = self._database.clock() + _SECONDS_TO_WRITE
            session.execute(insert(LooseFileRow).values(key=key, remove_after=deadline))
        try:
            yield key
        except BaseException:
            # If a commit failed, only the database knows whether it went through.
            with suppress(SQLAlchemyError), self._database.transaction() as session:
                session.execute(update(LooseFileRow).filter_by(key=key).values(remove_after=0))
            self.remove_loose()
            raise

    def write(self, key: str, frame: pl.DataFrame) -> None:
        with self._files.writing(key) as file:
            write_uncompressed(frame, file)

    def keep(self, session: Session, key: str) -> None:
        kept = delete(LooseFileRow).filter_by(key=key).where(~self._is_due())
        if session.scalar(kept.returning(LooseFileRow.key)) is None:
            raise UnavailableError("too_slow", "Storing the table took too long. Try again.")

    def discard(self, session: Session, key: str) -> None:
        """Mark a file as loose, for `remove_loose` to delete after the commit."""
        session.add(LooseFileRow(key=key, remove_after=0))

    def remove_loose(self) -> None:
        """Delete the loose files that are due. Failures stay listed, for housekeeping to retry."""
        with suppress(SQLAlchemyError, UnavailableError):
            with self._database.transaction() as session:
                keys = session.scalars(select(LooseFileRow.key).where(self._is_due())).all()
            for key in keys:
                self._files.delete(key)
                with self._database.transaction() as session:
                    session.execute(delete(LooseFileRow).filter_by(key=key))

    def load(
        self,
        dataset: DatasetRow,
        only: Collection[str] | None = None,
        rows: slice | None = None,
        with_sources: bool = False,
    ) -> Table:
        """Read a dataset, or only some of its columns or rows.

        If it was corrected after its record was read, the table has the new types.
        """
        while True:
            try:
                return self._load(dataset, only, rows, with_sources)
            except (OSError, pl.exceptions.PolarsError) as error:
                # A file that goes while it is being read fails in more ways than one.
                current = self._database.find_or_none(DatasetRow, dataset.id)
                if current is None:
                    message = f"The dataset {quoted(dataset.id)} was deleted meanwhile."
                    raise ConflictError("dataset_changed", message) from None
                if current.key != dataset.key:
                    dataset = current
                elif isinstance(error, FileNotFoundError):
                    raise missing_file(dataset.id) from None
                else:
                    raise

    def _load(
        self,
        dataset: DatasetRow,
        only: Collection[str] | None,
        rows: slice | None,
        with_sources: bool,
    ) -> Table:
        columns = columns_of(dataset)

        def query(scan: pl.LazyFrame) -> pl.LazyFrame:
            wanted = [at for at, each in enumerate(columns) if only is None or each.name in only]
            sources = {*map(source_name, wanted)} & {*scan.collect_schema()} if with_sources else ()
            scan = scan.select(*map(str, wanted), *sorted(sources))
            return scan if rows is None else scan.slice(rows.start, rows.stop - rows.start)

        return Table(columns, self._files.read_parquet(dataset.key, query))

    def by_column(
        self, dataset: DatasetRow, columns: list[Column]
    ) -> Iterator[tuple[Column, pl.Series]]:
        """Yield each column with its values, loading only a few at a time."""
        for some in chunk_slices(len(columns), dataset.n_rows):
            table = self.load(dataset, {column.name for column in columns[some]})
            for each in columns[some]:
                yield table.column(each.name), table.series(each.name)

    def open(self, dataset: DatasetRow, retrying: Retrying) -> Table:
        """Open a dataset for training. A large one is read a column at a time, on demand."""
        if dataset.n_rows < _ROWS_LEFT_IN_FILE:
            table: Table = retrying(lambda: self.load(dataset))
            return table
        columns = columns_of(dataset)

        def read(key: str) -> pl.Series:
            only: Table = retrying(lambda: self.load(dataset, [columns[int(key)].name]))
            return only.frame.to_series()

        dtypes = retrying(lambda: self.load(dataset, rows=slice(0, 1))).frame.schema
        return Table(columns, pl.DataFrame(height=dataset.n_rows), LazyColumns(dtypes, read))

    def _is_due(self) -> ColumnElement[bool]:
        return LooseFileRow.remove_after < self._database.clock()


def missing_file(dataset_id: str) -> ConflictError:
    return ConflictError(
        "dataset_file_missing",
        f"The file of dataset {quoted(dataset_id)} is not in the store. Give every process the "
        "data folder or bucket that it was uploaded to, or upload it again.",
    )


def missing_predictions(job_id: str) -> ConflictError:
    return ConflictError(
        "predictions_file_missing",
        f"The predictions of job {job_id} are not in the store. Give every process the same data "
        "folder or bucket, or delete the job and score the dataset again.",
    )
