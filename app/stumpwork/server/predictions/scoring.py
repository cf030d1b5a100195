"""Score a stored dataset, and read a scoring job's stored predictions."""

from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import polars as pl

from stumpwork.budget import charge
from stumpwork.errors import ConflictError, Notice
from stumpwork.execution.progress import Progress
from stumpwork.reading.grid import chunk_slices
from stumpwork.reading.table import records_of
from stumpwork.server.paging import Page, Paging
from stumpwork.server.predictions import costs, formats, tables
from stumpwork.server.predictions.dataset_view import DatasetView
from stumpwork.server.predictions.results import predict
from stumpwork.server.predictions.schemas import ScoredRows, ScoringResult, ScoringSpec
from stumpwork.server.predictions.service import predict_batches
from stumpwork.server.resources import Resources
from stumpwork.server.storage.dataset_store import missing_predictions
from stumpwork.server.storage.tables import JobRow

_PAGE_CELLS, _SECONDS_PER_PAGE_CELL = 2**18, 1e-6


def check(spec: ScoringSpec, view: DatasetView) -> None:
    """Validate a scoring request by checking its size and predicting its first row."""
    tables.check_width(n_columns := costs.values_per_row(view.model, spec.options))
    tables.check_parquet_rows(view.n_rows, n_columns)
    [batch] = view.batches(spec.keep, [], [slice(0, 1)])
    tables.column_names(predict(view.model, batch.values, spec.options), batch.kept)


def score(
    spec: ScoringSpec, view: DatasetView, progress: Progress, folder: Path, file: IO[bytes]
) -> ScoringResult:
    warnings: list[Notice] = []
    table, n_done = tables.ResultTable(folder), 0
    batches = view.batches(spec.keep, warnings)
    for result, kept in predict_batches(view.model, batches, spec.options):
        table.add(result, kept)
        n_done += len(result.outputs)
        progress.advance(n_done / view.n_rows)
    table.write_parquet(spec.model_id, warnings, file)
    return ScoringResult(
        model_id=spec.model_id, n_rows=n_done, columns=table.names, warnings=warnings
    )


class StoredPredictions:
    """The predictions of a finished scoring job."""

    def __init__(self, resources: Resources, job_id: str) -> None:
        job = resources.database.find(JobRow, job_id)
        if job.predictions_key is None or job.result is None:
            raise ConflictError(
                "no_predictions",
                f"Only a scoring job that has succeeded has predictions. This {job.kind} job's "
                f"status is {job.status}: see GET /v1/jobs/{job_id}?wait=60.",
            )
        self.result = ScoringResult(**job.result)
        self._files, self._key, self._job_id = resources.files, job.predictions_key, job_id
        charge(len(self.result.columns) * costs.SECONDS_PER_COLUMN_WRITTEN)
        self._read(slice(0, 0))  # a lost file must show before an answer starts

    def page(self, paging: Paging) -> ScoredRows:
        n_columns = len(self.result.columns)
        rows = paging.of(self.result.n_rows)[: max(_PAGE_CELLS // n_columns, 1)]
        charge(len(rows) * n_columns * _SECONDS_PER_PAGE_CELL)
        records = records_of(self.result.columns, self._read(slice(rows.start, rows.stop)))
        page = Page[dict[str, Any]].at(rows, self.result.n_rows, records)
        return ScoredRows(**dict(page), model_id=self.result.model_id)

    def chunks(self, file_format: formats.Format) -> Iterator[bytes]:
        if file_format == "parquet":
            return self._files.chunks(self._key)
        slices = chunk_slices(self.result.n_rows, len(self.result.columns))
        return tables.csv_chunks(self.result.columns, map(self._read, slices))

    def _read(self, rows: slice) -> pl.DataFrame:
        try:
            return self._files.read_parquet(self._key, lambda scan: scan[rows])
        except FileNotFoundError:
            raise missing_predictions(self._job_id) from None
