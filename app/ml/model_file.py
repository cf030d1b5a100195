"""A model as bytes: safetensors arrays with a JSON manifest. Loading runs no code from the file."""

from dataclasses import fields
from typing import Annotated, Any, Literal, TypeVar

import numpy as np
import safetensors.numpy
from pydantic import BaseModel, Field

from app.errors import InvalidInputError
from app.ml.arrays import Array
from app.ml.model import Model
from app.ml.predictors import Calibrator, Ensemble, Estimator, LinearModel, LinearTerms, Stack
from app.ml.preparation.encoding import Encoder, Feature
from app.ml.preparation.target import Decision, Target
from app.ml.scoring.intervals import Intervals
from app.ml.tree.trees import Trees, check
from app.reading.table import Column

Record = TypeVar("Record", Calibrator, Intervals, LinearTerms)


class _Layout(BaseModel):
    """The shape of an estimator. Its arrays are named by their path from the top."""

    kind: Literal["vote", "mean", "median", "linear", "stack"]
    calibrated: bool
    members: list["_Layout"] = []


class _Manifest(BaseModel):
    format: Literal[1]
    features: Annotated[list[Feature], Field(min_length=1)]
    columns: list[Column]
    target: Target
    decision: Decision
    estimator: _Layout
    has_intervals: bool


def dump(model: Model) -> bytes:
    arrays: dict[str, Array] = {}
    manifest = _Manifest(
        format=1,
        features=model.encoder.features,
        columns=model.columns,
        target=model.target,
        decision=model.decision,
        estimator=_put_estimator(arrays, "model", model.estimator),
        has_intervals=model.intervals is not None,
    )
    if model.intervals is not None:
        _put(arrays, "intervals", vars(model.intervals))
    # An array, since safetensors limits its own metadata to 100 MB and reads it only from files.
    arrays["manifest"] = np.frombuffer(manifest.model_dump_json().encode(), np.uint8)
    return safetensors.numpy.save(arrays)


def load(content: bytes) -> Model:
    try:
        arrays = safetensors.numpy.load(content)
        manifest = _Manifest.model_validate_json(arrays["manifest"].tobytes())
        encoder = Encoder(manifest.features)
        shape = len(encoder.layout), len(manifest.target.classes) or 1
        return Model(
            encoder,
            manifest.columns,
            manifest.target,
            _get_estimator(arrays, "model", manifest.estimator, *shape),
            manifest.decision,
            _get(arrays, "intervals", Intervals) if manifest.has_intervals else None,
        )
    except (safetensors.SafetensorError, ValueError, KeyError) as error:
        raise InvalidInputError(
            "damaged_model", f"The model's file is damaged: {error}. Train the model again."
        ) from error


def _put(arrays: dict[str, Array], path: str, named: dict[str, Any]) -> None:
    arrays.update({f"{path}.{name}": np.ascontiguousarray(array) for name, array in named.items()})


def _get(arrays: dict[str, Array], path: str, record: type[Record]) -> Record:
    return record(*(arrays[f"{path}.{field.name}"] for field in fields(record)))


def _put_estimator(arrays: dict[str, Array], path: str, estimator: Estimator) -> _Layout:
    predictor, calibrated = estimator.predictor, estimator.calibrator is not None
    if calibrated:
        _put(arrays, path, vars(estimator.calibrator))
    if isinstance(predictor, Ensemble):
        _put(arrays, path, {**predictor.trees._asdict(), "weights": predictor.weights})
        return _Layout(kind=predictor.combine, calibrated=calibrated)
    if isinstance(predictor, LinearModel):
        line = {"coefficients": predictor.coefficients, "intercept": predictor.intercept}
        _put(arrays, path, vars(predictor.terms) | line)
        return _Layout(kind="linear", calibrated=calibrated)
    assert isinstance(predictor, Stack)
    _put(arrays, path, {"weights": predictor.weights})
    members = [
        _put_estimator(arrays, f"{path}.{index}", member)
        for index, member in enumerate(predictor.members)
    ]
    return _Layout(kind="stack", calibrated=calibrated, members=members)


def _get_estimator(
    arrays: dict[str, Array], path: str, layout: _Layout, n_columns: int, n_outputs: int
) -> Estimator:
    calibrator = _get(arrays, path, Calibrator) if layout.calibrated else None
    if layout.kind == "linear":
        line = arrays[f"{path}.coefficients"], arrays[f"{path}.intercept"]
        return Estimator(LinearModel(_get(arrays, path, LinearTerms), *line), calibrator)
    weights = arrays[f"{path}.weights"]
    if layout.kind == "stack":
        members = [
            _get_estimator(arrays, f"{path}.{index}", member, n_columns, n_outputs)
            for index, member in enumerate(layout.members)
        ]
        return Estimator(Stack(members, weights), calibrator)
    # Compiled code does not check bounds, so all that it will index by is checked here.
    trees = Trees(*(arrays[f"{path}.{name}"] for name in Trees._fields))
    check(trees, n_columns)
    if weights.shape != (trees.n_trees,) or trees.values.shape[1] != n_outputs:
        raise ValueError("its trees do not match its weights or classes")
    return Estimator(Ensemble(trees, weights.astype(np.float64), layout.kind), calibrator)
