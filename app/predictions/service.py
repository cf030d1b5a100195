"""Predict for rows or a file. The answer is `Predictions` as JSON, written without building one."""

from pathlib import Path
from typing import Any

import numpy as np
from pydantic_core import to_json

from app.ml.model import Model
from app.predictions.answers import predict
from app.predictions.rows import Encoded, encode_file, encode_records
from app.predictions.schemas import Options
from app.reading.options import Limits, ReadOptions


def predict_records(
    model_id: str, model: Model, records: list[dict[str, Any]], options: Options
) -> bytes:
    return _predict(model_id, model, encode_records(model, records), options)


def predict_file(
    model_id: str, model: Model, path: Path, reading: ReadOptions, limits: Limits, options: Options
) -> bytes:
    return _predict(model_id, model, encode_file(model, path, reading, limits), options)


def _predict(model_id: str, model: Model, encoded: Encoded, options: Options) -> bytes:
    answer = predict(model, encoded[0], options)
    document = {
        "model_id": model_id,
        "predictions": answer.predictions,
        "classes": answer.classes or None,
        "probabilities": answer.outputs if answer.classes else None,
        "warnings": encoded[1],
    }
    return to_json(document | answer.extras, inf_nan_mode="null", fallback=np.ndarray.tolist)
