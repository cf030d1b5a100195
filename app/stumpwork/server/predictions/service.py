"""Predict for a few rows at once, or for any number into a file."""

import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, Any

from stumpwork.budget import charge
from stumpwork.errors import InvalidInputError, Notice, TooLargeError
from stumpwork.model import Model
from stumpwork.server.predictions import batches, costs, formats, tables
from stumpwork.server.predictions.batches import Batch
from stumpwork.server.predictions.encoding import encode_records
from stumpwork.server.predictions.formats import Format, KeptResult
from stumpwork.server.predictions.results import batch_rows, predict, response_seconds
from stumpwork.server.predictions.schemas import Options


def predict_records(
    model_id: str, model: Model, records: list[dict[str, Any]], options: Options
) -> bytes:
    """Return `Predictions` as JSON, built in memory."""
    kept = batches.kept_cells(records, options.keep) if options.keep else None
    values, warnings = encode_records(model, records, options.keep)
    document = predict(model, values, options).document(model_id, warnings, as_lists=True)
    return formats.as_json(document | {"kept": kept} if kept else document)


def write_predictions(
    model_id: str,
    model: Model,
    rows: Iterable[Batch],
    options: Options,
    warnings: list[Notice],
    file_format: Format,
    file: IO[bytes],
    working_dir: Path,
) -> None:
    """Write all the results. Output starts after the last batch, once the warnings are known."""
    if options.members and file_format != "json":
        raise InvalidInputError("invalid_option", "$members does not fit a table. Ask for JSON.")
    if file_format != "json":
        tables.check_width(n_columns := costs.values_per_row(model, options))
        charge(n_columns * costs.SECONDS_PER_COLUMN_WRITTEN)
    with tempfile.TemporaryDirectory(dir=working_dir) as folder:
        results = predict_batches(model, rows, options)
        if file_format == "json":
            formats.write_json(model_id, results, warnings, Path(folder), file)
            return
        table = tables.ResultTable(Path(folder))
        for result, kept in results:
            table.add(result, kept)
        if file_format == "csv":
            formats.write_chunks(table.csv_chunks(), file)
        else:
            table.write_parquet(model_id, warnings, file)


def predict_batches(model: Model, rows: Iterable[Batch], options: Options) -> Iterator[KeptResult]:
    size, is_first = batch_rows(model, options), True
    for chunk in rows:
        charge(response_seconds(model, chunk.values.shape[1], options))
        for batch in chunk.split(size):
            if options.members and not is_first:
                raise TooLargeError("too_large", "The rows are too many for $members. Send fewer.")
            is_first = False
            yield predict(model, batch.values, options), batch.kept
