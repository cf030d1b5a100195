"""Predict a data file from a model file, with no server and no database."""

import tempfile
from pathlib import Path
from typing import IO

from app.errors import Notice
from app.ml import portable
from app.predictions.batches import of_file
from app.predictions.formats import Format
from app.predictions.schemas import Options
from app.predictions.service import write_predictions
from app.reading.options import Limits, ReadOptions


def predict_offline(
    model_path: Path,
    data_path: Path,
    output: IO[bytes],
    file_format: Format,
    options: Options,
    reading: ReadOptions,
) -> list[Notice]:
    """Write what the server would answer, with the model file's name for the model's id."""
    model, _ = portable.unpack(model_path)
    warnings: list[Notice] = []
    with tempfile.TemporaryDirectory() as folder:
        # The reader works beside its file, and the data's own folder may be read-only.
        (linked := Path(folder, "data")).symlink_to(data_path.resolve(strict=True))
        rows = of_file(model, linked, reading, Limits(), options.keep, warnings)
        write_predictions(
            model_path.stem, model, rows, options, warnings, file_format, output, Path(folder)
        )
    return warnings
