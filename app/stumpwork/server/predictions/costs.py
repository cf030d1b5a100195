"""Estimate a prediction's time on one core, and the size of its response."""

from weakref import WeakKeyDictionary

from stumpwork.features.encoding import TableEncoder
from stumpwork.model import Model
from stumpwork.predictors.base import SECONDS_PER_STEP, Predictor
from stumpwork.server.predictions.schemas import Options

SECONDS_PER_BYTE = 6e-8  # of a request, to read it
SECONDS_PER_VALUE = 1e-7  # of an answer, to write it
SECONDS_PER_COLUMN_READ, SECONDS_PER_COLUMN_WRITTEN = 3e-4, 2e-5  # however few a file's rows
SECONDS_PER_MEMBER = 2e-5
SECONDS_PER_NODE = 5e-8  # to explain any rows at all
_STEPS_PER_CELL = 20
# Fetching the model from memory takes as long as this many rows.
_ROWS_TO_START = 16
# Keyed by a model's encoder, which lives as long as the model. Recounting would slow one-row calls.
_steps_cache: WeakKeyDictionary[TableEncoder, tuple[float, float]] = WeakKeyDictionary()


def predicting_seconds(model: Model, n_rows: int) -> float:
    if (cached := _steps_cache.get(model.encoder)) is None:
        predictor = model.estimator.predictor
        steps, calls = predictor.steps_per_row, _n_members(predictor) * SECONDS_PER_MEMBER
        around = _STEPS_PER_CELL * (len(model.encoder.layout) + len(model.target.classes))
        to_start = steps * _ROWS_TO_START + calls / SECONDS_PER_STEP
        cached = _steps_cache[model.encoder] = to_start, steps + around
    to_start, per_row = cached
    return (to_start + per_row * n_rows) * SECONDS_PER_STEP


def values_per_row(model: Model, options: Options) -> int:
    """Count the response's values for one row, leaving out `$members`, which has its own limit."""
    n_classes = len(model.target.classes)
    n_values = 1 + n_classes + len(options.keep) + 2 * (options.interval is not None)
    if options.votes:
        n_values += n_classes + (n_classes == 2)
    if options.explain:
        n_values += (n_classes if n_classes > 2 else 1) * (len(model.encoder.features) + 2)
    return n_values


def _n_members(predictor: Predictor) -> int:
    """Count the models beneath it, each of which is a call from Python."""
    return sum(1 + _n_members(child.predictor) for child in predictor.children)
