"""Datasets as immutable Parquet files, found by key so that the folder can be moved."""

import os
from collections.abc import Collection
from pathlib import Path

import polars as pl

from app.errors import ConflictError, quoted
from app.reading.table import Column, Table
from app.storage.tables import DatasetRow, new_id


def columns_of(dataset: DatasetRow) -> list[Column]:
    return [Column(**column) for column in dataset.columns]


class DatasetStore:
    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._folder = folder.resolve()

    def put(self, frame: pl.DataFrame) -> str:
        """The file is on disk when this returns, so a record may safely refer to it."""
        key = f"{new_id()}.parquet"
        try:
            with (self._folder / key).open("xb") as file:
                # Measured numbers hardly compress, and trying takes longer than writing them.
                frame.write_parquet(file, compression="uncompressed", statistics=False)
                file.flush()
                os.fsync(file.fileno())
            self._sync_folder()
        except BaseException:
            self.delete(key)
            raise
        return key

    def delete(self, key: str) -> None:
        (self._folder / key).unlink(missing_ok=True)

    def load(
        self,
        dataset: DatasetRow,
        only: Collection[str] | None = None,
        rows: slice | None = None,
        with_sources: bool = False,
    ) -> Table:
        """Read a dataset, or only some of its columns or rows."""
        columns = columns_of(dataset)
        scan = pl.scan_parquet(self._folder / dataset.key, glob=False, hive_partitioning=False)
        if not with_sources:
            scan = scan.select(
                str(at) for at, each in enumerate(columns) if only is None or each.name in only
            )
        if rows is not None:
            scan = scan.slice(rows.start, rows.stop - rows.start)
        try:
            return Table(columns, scan.collect())
        except FileNotFoundError:
            raise ConflictError(
                "dataset_file_missing",
                f"The file of dataset {quoted(dataset.id)} is not in the data folder. Start the "
                "service with the data folder that it was uploaded to, or upload it again.",
            ) from None

    def _sync_folder(self) -> None:
        if os.name == "posix":
            descriptor = os.open(self._folder, os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)
