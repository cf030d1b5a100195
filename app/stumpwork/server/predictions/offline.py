"""Predict a data file from a model file, with no server and no database."""

import tempfile
from pathlib import Path
from typing import IO

from stumpwork.errors import Notice
from stumpwork.reading.options import Limits, ReadOptions
from stumpwork.server.predictions.batches import file_batches
from stumpwork.server.predictions.formats import Format
from stumpwork.server.predictions.schemas import Options
from stumpwork.server.predictions.service import write_predictions
from stumpwork.training import model_export


def predict_offline(
    model_path: Path,
    data_path: Path,
    output: IO[bytes],
    file_format: Format,
    options: Options,
    reading: ReadOptions,
) -> list[Notice]:
    """Write what the server would respond, with the file's name as the model's id."""
    model, _ = model_export.unpack(model_path)
    warnings: list[Notice] = []
    with tempfile.TemporaryDirectory() as folder:
        # The reader works beside its file, and the data's own folder may be read-only.
        (linked := Path(folder, "data")).symlink_to(data_path.resolve(strict=True))
        rows = file_batches(model, linked, reading, Limits(), options.keep, warnings)
        write_predictions(
            model_path.stem, model, rows, options, warnings, file_format, output, Path(folder)
        )
    return warnings
