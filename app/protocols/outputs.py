"""The model that a request names, and its outputs by name."""

from typing import NamedTuple

import numpy as np
from fastapi import Request
from pydantic import BaseModel

from app.ml.arrays import Array, Floats
from app.ml.model import Model
from app.predictions.answers import Answer, predict
from app.predictions.routes import served_model
from app.predictions.schemas import Options
from app.web.options import parse_options
from app.web.parameters import IdOrAlias


class Served(NamedTuple):
    id: str
    model: Model


class Choices(BaseModel):
    """The options of a prediction that leave its shape alone."""

    threshold: float | None = None
    round: int | None = None


async def served(model_id: IdOrAlias, request: Request) -> Served:
    return Served(*await served_model(request, model_id))


def outputs_for(model: Model, values: Floats, choices: Choices) -> dict[str, Array]:
    """Each has a row for each row, and is named as in MLServer's scikit-learn runtime."""
    given = choices.model_dump(include={*Choices.model_fields}, exclude_none=True)
    options = parse_options(Options, [(f"${name}", str(value)) for name, value in given.items()])
    return _by_name(predict(model, values, options))


def outputs_of_no_rows(model: Model) -> dict[str, Array]:
    classes = model.target.classes
    chosen = np.empty(0, int) if classes else None
    return _by_name(Answer(classes, np.empty((0, len(classes) or 1)), chosen))


def _by_name(answer: Answer) -> dict[str, Array]:
    if answer.chosen is None:
        return {"predict": answer.outputs}
    labels = np.array(answer.classes, object if isinstance(answer.classes[0], str) else None)
    # A decoder that makes a frame needs each class's probabilities apart.
    apart = {
        f"probability_{label}": answer.outputs[:, index, None]
        for index, label in enumerate(answer.classes)
    }
    return {"predict": labels[answer.chosen, None], "predict_proba": answer.outputs} | apart
