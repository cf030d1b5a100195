"""A model as bytes: safetensors arrays with a JSON manifest. Loading runs no code from the file."""

from dataclasses import fields, replace
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BaseModel, Field, ValidationError

from stumpwork.checksum import load_arrays, save_arrays
from stumpwork.engine.arrays import Array
from stumpwork.engine.binning import LARGEST, MAX_CATEGORIES, MAX_VALUE_BINS, Bins
from stumpwork.engine.trees import Trees, check, narrowed, require, widened
from stumpwork.errors import InvalidInputError
from stumpwork.features.design_matrix import DesignMatrix, term_starts
from stumpwork.features.encoders.base import AnyEncoder
from stumpwork.features.encoding import TableEncoder
from stumpwork.features.target import Decision, Target
from stumpwork.methods.old_learners import MAX_ESTIMATORS, MAX_LANDMARKS
from stumpwork.metrics.thresholds import Flagged
from stumpwork.model import Model
from stumpwork.model_selection.intervals import LEVELS, Intervals
from stumpwork.predictors.old import (
    Calibrator,
    Combine,
    Ensemble,
    Estimator,
    KernelModel,
    LinearModel,
    Stack,
)
from stumpwork.reading.table import Column

_INTERVALS = "knots", "sizes", "band_edges", "band_rows", "quantiles"


class _Layout(BaseModel):
    """The shape of an estimator. Its arrays are named by their path from the top."""

    kind: Combine | Literal["linear", "kernel", "stack"]
    calibrated: bool
    members: list[_Layout] = []


class _Manifest(BaseModel):
    format: Literal[1, 2]  # 2 adds bounds, which a reader of 1 would silently ignore
    features: Annotated[list[AnyEncoder], Field(min_length=1)]
    columns: list[Column]
    target: Target
    decision: Decision
    estimator: _Layout
    has_intervals: bool
    flagged: list[str] = []


def dump(model: Model) -> bytes:
    return save_arrays(to_arrays(model))


def to_arrays(model: Model) -> dict[str, Array]:
    arrays: dict[str, Array] = {"edges": model.bins.edges}
    manifest = _Manifest(
        format=2,
        features=model.encoder.features,
        columns=model.columns,
        target=model.target,
        decision=model.decision,
        estimator=_put_estimator(arrays, "model", model.estimator),
        has_intervals=model.intervals is not None,
        flagged=[*model.flagged],
    )
    if model.estimator.bounds is not None:
        arrays["bounds"] = model.estimator.bounds
    if model.intervals is not None:
        _put(arrays, "intervals", {name: getattr(model.intervals, name) for name in _INTERVALS})
    for name, flagged in model.flagged.items():
        _put(arrays, f"flagged.{name}", vars(flagged))
    # An array, since safetensors limits its own metadata to 100 MB and reads it only from files.
    arrays["manifest"] = np.frombuffer(manifest.model_dump_json().encode(), np.uint8)
    return arrays


def load(content: bytes) -> Model:
    try:
        return from_arrays(load_arrays(content))
    except (ValueError, KeyError) as error:
        # pydantic's own words would quote the file.
        cause = "its manifest is invalid" if isinstance(error, ValidationError) else error
        raise InvalidInputError(
            "damaged_model", f"The model's file is damaged: {cause}. Train the model again."
        ) from error


def from_arrays(arrays: dict[str, Array]) -> Model:
    """Raises ValueError or KeyError."""
    manifest = _Manifest.model_validate_json(arrays["manifest"].tobytes())
    encoder = TableEncoder(manifest.features)
    n_outputs = len(manifest.target.classes) or 1
    _check_manifest(manifest)
    bins, bounds = _get_bins(arrays, encoder), _get_bounds(arrays, n_outputs)
    estimator = _get_estimator(arrays, "model", manifest.estimator, bins, n_outputs)
    return Model(
        encoder,
        bins,
        manifest.columns,
        manifest.target,
        replace(estimator, bounds=bounds),
        manifest.decision,
        _get_intervals(arrays, bounds) if manifest.has_intervals else None,
        {name: _get_flagged(arrays, name) for name in manifest.flagged},
    )


def _put(arrays: dict[str, Array], path: str, named: dict[str, Any]) -> None:
    arrays.update({f"{path}.{name}": array for name, array in named.items()})


def _get[Record: (Calibrator, Flagged, DesignMatrix)](
    arrays: dict[str, Array], path: str, record: type[Record]
) -> Record:
    return record(*(arrays[f"{path}.{field.name}"] for field in fields(record)))


def _put_estimator(arrays: dict[str, Array], path: str, estimator: Estimator) -> _Layout:
    predictor, calibrated = estimator.predictor, estimator.calibrator is not None
    if calibrated:
        _put(arrays, path, vars(estimator.calibrator))
    if isinstance(predictor, Ensemble):
        _put(arrays, path, {**narrowed(predictor.trees)._asdict(), "weights": predictor.weights})
        return _Layout(kind=predictor.combine, calibrated=calibrated)
    if isinstance(predictor, LinearModel | KernelModel):
        own = {name: each for name, each in vars(predictor).items() if isinstance(each, np.ndarray)}
        _put(arrays, path, vars(predictor.terms) | own)
        return _Layout(
            kind="linear" if isinstance(predictor, LinearModel) else "kernel", calibrated=calibrated
        )
    assert isinstance(predictor, Stack)
    _put(arrays, path, {"weights": predictor.weights})
    members = [
        _put_estimator(arrays, f"{path}.{index}", member)
        for index, member in enumerate(predictor.members)
    ]
    return _Layout(kind="stack", calibrated=calibrated, members=members)


def _check_manifest(manifest: _Manifest) -> None:
    n_classes, decision = len(manifest.target.classes), manifest.decision
    require(n_classes != 1 and {decision.positive, manifest.target.positive} <= {0, 1}, "classes")
    require(decision.threshold is None or n_classes == 2, "threshold")
    require(decision.costs is None or len(decision.costs) == n_classes, "class weights")
    names = {column.name for column in manifest.columns}
    require(all(feature.name in names for feature in manifest.features), "features")


def _get_bins(arrays: dict[str, Array], encoder: TableEncoder) -> Bins:
    edges = arrays["edges"]
    _require_floats(edges, len(encoder.layout), MAX_VALUE_BINS + 1)
    require((edges[:, :-1] <= edges[:, 1:]).all() and (edges[:, -2:] == LARGEST).all(), "bins")
    require(max(encoder.n_categories) <= MAX_CATEGORIES, "categories")
    return Bins.of(encoder.n_categories, edges)


def _get_estimator(
    arrays: dict[str, Array], path: str, layout: _Layout, bins: Bins, n_outputs: int
) -> Estimator:
    has_votes, has_values = (
        layout.kind in ("vote", "logit"),
        layout.kind in ("median", "sum", "exp"),
    )
    require(not (has_values if n_outputs > 1 else has_votes or layout.calibrated), "method")
    calibrator = _get(arrays, path, Calibrator) if layout.calibrated else None
    if calibrator is not None:
        _require_floats(calibrator.slopes, 1 if has_votes else 2)
        _require_floats(calibrator.biases, n_outputs)
    if layout.kind == "linear":
        return Estimator(_get_line(arrays, path, bins, n_outputs), calibrator)
    if layout.kind == "kernel":
        return Estimator(_get_kernel(arrays, path, bins, n_outputs), calibrator)
    weights = arrays[f"{path}.weights"]
    if layout.kind == "stack":
        _require_floats(weights, len(layout.members))
        require(weights.any() and weights.min() >= 0, "weights")
        members = [
            _get_estimator(arrays, f"{path}.{index}", member, bins, n_outputs)
            for index, member in enumerate(layout.members)
        ]
        return Estimator(Stack(members, weights), calibrator)
    # Compiled code does not check bounds, so all that it will index by is checked here.
    trees = widened(Trees(*(arrays[f"{path}.{name}"] for name in Trees._fields)))
    check(trees, bins)
    per_round = n_outputs if layout.kind == "logit" and n_outputs > 2 else 1
    require(trees.n_trees % per_round == 0, "size")
    _require_floats(weights, trees.n_trees // per_round)
    require(trees.values.shape[1] == (1 if layout.kind == "logit" else n_outputs), "values")
    require(layout.kind != "median" or trees.n_trees <= MAX_ESTIMATORS, "size")
    return Estimator(Ensemble(trees, weights, layout.kind), calibrator)


def _get_terms(arrays: dict[str, Array], path: str, bins: Bins) -> DesignMatrix:
    terms, starts = _get(arrays, path, DesignMatrix), term_starts(bins)
    require(terms.starts.dtype == np.int64 and np.array_equal(terms.starts, starts), "terms")
    require(
        terms.categorical.dtype == bool and np.array_equal(terms.categorical, bins.categorical),
        "terms",
    )
    _require_floats(terms.centre, len(bins.high))
    _require_floats(terms.spread, len(bins.high))
    require(terms.spread.min() > 0, "terms")
    return terms


def _get_line(arrays: dict[str, Array], path: str, bins: Bins, n_outputs: int) -> LinearModel:
    terms = _get_terms(arrays, path, bins)
    line = LinearModel(terms, arrays[f"{path}.coefficients"], arrays[f"{path}.intercept"])
    _require_floats(line.coefficients, terms.starts[-1], n_outputs)
    _require_floats(line.intercept, n_outputs)
    return line


def _get_kernel(arrays: dict[str, Array], path: str, bins: Bins, n_outputs: int) -> KernelModel:
    terms = _get_terms(arrays, path, bins)
    names = "projection", "landmarks", "coefficients", "intercept"
    projection, landmarks, coefficients, intercept = (arrays[f"{path}.{name}"] for name in names)
    require(landmarks.ndim == 2 and min(landmarks.shape) > 0, "array shapes")
    n_axes, n_landmarks = landmarks.shape
    require(max(n_axes, n_landmarks) <= MAX_LANDMARKS, "size")
    _require_floats(landmarks, n_axes, n_landmarks)
    _require_floats(projection, terms.starts[-1], n_axes)
    _require_floats(coefficients, n_landmarks, n_outputs)
    _require_floats(intercept, n_outputs)
    return KernelModel(terms, projection, landmarks, coefficients, intercept)


def _get_bounds(arrays: dict[str, Array], n_outputs: int) -> Array | None:
    if (bounds := arrays.get("bounds")) is not None:
        _require_floats(bounds, 2)
        require(n_outputs == 1 and bounds[0] <= bounds[1], "bounds")
    return bounds


def _get_flagged(arrays: dict[str, Array], name: str) -> Flagged:
    flagged = _get(arrays, f"flagged.{name}", Flagged)
    _require_floats(flagged.edges, flagged.edges.size)
    _require_floats(flagged.weights, 3, flagged.edges.size)
    is_ordered = (np.diff(flagged.edges) > 0).all() and (np.diff(flagged.weights) <= 0).all()
    require(flagged.edges.size and is_ordered and flagged.edges[-1] > 1, "thresholds")
    require(flagged.weights.min() >= 0 and flagged.weights.max() < 1e100, "thresholds")
    return flagged


def _get_intervals(arrays: dict[str, Array], bounds: Array | None) -> Intervals:
    intervals = Intervals(
        **{name: arrays[f"intervals.{name}"] for name in _INTERVALS}, bounds=bounds
    )
    n_knots, n_bands = intervals.knots.size, intervals.band_rows.size
    require(n_knots and n_bands and intervals.band_rows.min() > 0, "intervals")
    _require_floats(intervals.knots, n_knots)
    _require_floats(intervals.sizes, n_knots)
    _require_floats(intervals.band_edges, n_bands - 1)
    _require_floats(intervals.quantiles, n_bands, len(LEVELS))
    return intervals


def _require_floats(array: Array, *shape: int) -> None:
    require(array.shape == shape and array.dtype == np.float64, "array shapes")
    require(np.isfinite(array).all(), "numbers")
