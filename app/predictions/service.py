"""Predict for a few rows at once, or for any number into a file."""

import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, Any

from app.errors import InvalidInputError, Notice, TooLargeError, counted
from app.ml.model import Model
from app.predictions import batches, formats
from app.predictions.answers import batch_rows, most_explained_rows, predict
from app.predictions.batches import Batch
from app.predictions.formats import Answered, Format
from app.predictions.rows import encode_records
from app.predictions.schemas import Options


def predict_records(
    model_id: str, model: Model, records: list[dict[str, Any]], options: Options
) -> bytes:
    """`Predictions` as JSON, all in memory."""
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
    if options.members and file_format != "json":
        raise InvalidInputError("invalid_option", "$members does not fit a table. Ask for JSON.")
    with tempfile.TemporaryDirectory(dir=working_dir) as folder:
        answers = answers_to(model, rows, options)
        formats.write(file_format, model_id, answers, warnings, Path(folder), file)


def within_request_limit(model: Model, rows: Iterable[Batch], options: Options) -> Iterator[Batch]:
    """Explaining can take hours, and a request cannot be followed or cancelled."""
    most_rows, n_rows = most_explained_rows(model, options) if options.explain else None, 0
    for batch in rows:
        n_rows += batch.values.shape[1]
        if most_rows is not None and n_rows > most_rows:
            raise TooLargeError(
                "too_large",
                f"This model explains at most {counted(most_rows, 'row')} in one request. Upload "
                'the rows as a dataset, and POST /v1/models/{id}/scorings with "explain": true.',
            )
        yield batch


def answers_to(model: Model, rows: Iterable[Batch], options: Options) -> Iterator[Answered]:
    size = batch_rows(model, options)
    for number, batch in enumerate(each for part in rows for each in part.split(size)):
        if number and options.members:
            raise TooLargeError("too_large", "The rows are too many for $members. Send fewer.")
        yield predict(model, batch.values, options), batch.kept
