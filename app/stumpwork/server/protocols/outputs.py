"""A model's outputs by name, as the protocols ask for them."""

from collections.abc import Collection

import numpy as np
from pydantic import BaseModel

from stumpwork.budget import charge
from stumpwork.engine.arrays import Array, Floats
from stumpwork.errors import InvalidInputError, listing, quoted
from stumpwork.model import Model
from stumpwork.server.predictions.costs import SECONDS_PER_VALUE, predicting_seconds
from stumpwork.server.predictions.limits import check_response_size
from stumpwork.server.predictions.results import Result, batch_rows, predict
from stumpwork.server.predictions.routes import options_from
from stumpwork.server.settings import Settings


class DecisionOptions(BaseModel):
    """The prediction options that do not change the response's shape."""

    threshold: float | None = None
    round: int | None = None


def outputs_for(
    model: Model,
    values: Floats,
    choices: DecisionOptions,
    wanted: Collection[str],
    settings: Settings,
) -> dict[str, Array]:
    """Predict the wanted outputs, each (n_rows, width), named as in MLServer's sklearn runtime."""
    given = ("$threshold", choices.threshold), ("$round", choices.round)
    options = options_from(*[(name, str(value)) for name, value in given if value is not None])
    classes, n_rows = model.target.classes, values.shape[1]
    per_row = len(wanted) + (len(classes) - 1) * ("predict_proba" in wanted and bool(classes))
    check_response_size(model, n_rows, per_row, values.size, settings)
    charge(predicting_seconds(model, n_rows) + n_rows * per_row * SECONDS_PER_VALUE)
    size, outputs = batch_rows(model, options), {}
    for start in range(0, max(n_rows, 1), size):
        batch = _by_name(predict(model, values[:, start : start + size], options), wanted)
        if n_rows <= size:
            return batch
        for name, cells in batch.items():
            if name not in outputs:
                outputs[name] = np.empty((n_rows, cells.shape[1]), cells.dtype)
            outputs[name][start : start + size] = cells
    return outputs


def outputs_of_no_rows(model: Model) -> dict[str, Array]:
    classes = model.target.classes
    chosen = np.empty(0, int) if classes else None
    return _by_name(Result(classes, np.empty((0, len(classes) or 1)), chosen))


def _by_name(result: Result, wanted: Collection[str] | None = None) -> dict[str, Array]:
    if result.chosen is None:
        outputs = {"predict": result.outputs}
    else:
        labels = np.array(result.classes, object if isinstance(result.classes[0], str) else None)
        outputs = {"predict": labels.take(result.chosen)[:, None], "predict_proba": result.outputs}
        if not wanted or not outputs.keys() >= set(wanted):
            # A decoder that makes a frame needs each class's probabilities apart.
            for index, label in enumerate(result.classes):
                outputs[f"probability_{label}"] = result.outputs[:, index, None]
    for name in wanted or ():
        if name not in outputs:
            raise InvalidInputError(
                "invalid_option", f"There is no output {quoted(name)}. Ask for {listing(outputs)}."
            )
    return {name: outputs[name] for name in wanted or outputs}
