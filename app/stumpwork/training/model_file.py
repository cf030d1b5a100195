"""A model as bytes: safetensors arrays with a JSON manifest. Loading runs no code from the file."""

import math
from dataclasses import replace
from typing import Annotated, Literal

import numpy as np
from pydantic import BaseModel, Field, ValidationError

from stumpwork.checksum import load_arrays, save_arrays
from stumpwork.engine.arrays import Array, Floats
from stumpwork.engine.binning import LARGEST, MAX_CATEGORIES, MAX_VALUE_BINS, Bins
from stumpwork.engine.trees import require
from stumpwork.errors import InvalidInputError
from stumpwork.features.encoders.base import AnyEncoder
from stumpwork.features.encoding import TableEncoder
from stumpwork.features.target import Decision, Target
from stumpwork.methods.base import MAX_DEPTH, MAX_MODELS  # this registers every predictor too
from stumpwork.metrics.thresholds import ConfusionByThreshold
from stumpwork.model import Model
from stumpwork.model_selection.intervals import LEVELS, Intervals
from stumpwork.predictors.base import PREDICTORS, Calibrator, Estimator
from stumpwork.predictors.stored import StoredArrays
from stumpwork.reading.table import Column


class _Layout(BaseModel):
    """The shape of an estimator. Its arrays are named by their path from the top."""

    kind: str
    calibrated: bool
    members: list[_Layout] = []

    @property
    def depth(self) -> int:
        return max((member.depth + 1 for member in self.members), default=0)

    @property
    def n_members(self) -> int:
        return sum(member.n_members + 1 for member in self.members)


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
        _put(arrays, "intervals", {k: v for k, v in vars(model.intervals).items() if k != "bounds"})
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
    """Rebuild a model from arrays that may come from anyone. Raises ValueError or KeyError."""
    manifest = _Manifest.model_validate_json(arrays["manifest"].tobytes())
    encoder = TableEncoder(manifest.features)
    _check_columns(manifest, encoder)
    _check_classes(manifest)
    layout = manifest.estimator
    require(layout.depth <= MAX_DEPTH and layout.n_members <= MAX_MODELS, "members")
    bins, n_outputs = _get_bins(arrays["edges"], encoder), len(manifest.target.classes) or 1
    empty = [
        at for at, of in enumerate(encoder.features) if of.is_categorical and not of.n_categories
    ]
    stored = StoredArrays(arrays, bins, empty, n_outputs)
    bounds = _get_bounds(stored) if "bounds" in arrays else None
    return Model(
        encoder,
        bins,
        manifest.columns,
        manifest.target,
        replace(_get_estimator(stored.under("model"), manifest.estimator), bounds=bounds),
        manifest.decision,
        _get_intervals(stored.under("intervals"), bounds) if manifest.has_intervals else None,
        {name: _get_flagged(stored.under(f"flagged.{name}")) for name in manifest.flagged},
    )


def _put(arrays: dict[str, Array], path: str, named: dict[str, Array]) -> None:
    arrays.update({f"{path}.{name}": array for name, array in named.items()})


def _put_estimator(arrays: dict[str, Array], path: str, estimator: Estimator) -> _Layout:
    predictor, calibrator = estimator.predictor, estimator.calibrator
    _put(arrays, path, predictor.to_arrays() | (vars(calibrator) if calibrator else {}))
    members = [
        _put_estimator(arrays, f"{path}.{index}", child)
        for index, child in enumerate(predictor.children)
    ]
    return _Layout(kind=predictor.kind, calibrated=calibrator is not None, members=members)


def _get_estimator(stored: StoredArrays, layout: _Layout) -> Estimator:
    require(layout.kind in PREDICTORS, "method")
    children = [_get_estimator(stored.under(at), each) for at, each in enumerate(layout.members)]
    predictor = PREDICTORS[layout.kind].from_arrays(layout.kind, stored, children)
    require(len(predictor.children) == len(children), "members")
    if not layout.calibrated:
        return Estimator(predictor)
    require(stored.n_outputs > 1, "method")
    slopes = stored.floats("slopes", 2 if predictor.total_vote is None else 1)
    return Estimator(predictor, Calibrator(slopes, stored.floats("biases", stored.n_outputs)))


def _check_columns(manifest: _Manifest, encoder: TableEncoder) -> None:
    types, features = {column.name: column.type for column in manifest.columns}, encoder.features
    require(len(types) == len(manifest.columns) and manifest.target.name in types, "columns")
    require(len(encoder.names) == len(features), "features")
    require(len({*encoder.layout}) == len(encoder.layout), "features")
    require(all(types.get(each.name) == each.type in each.types for each in features), "features")


def _check_classes(manifest: _Manifest) -> None:
    classes, decision = manifest.target.classes, manifest.decision
    kinds = {type(label) for label in classes}
    require(len({*classes}) == len(classes) != 1 and len(kinds) < 2, "classes")
    require(kinds != {float} or all(math.isfinite(float(each)) for each in classes), "classes")
    require(kinds != {int} or all(-(2**63) <= int(each) < 2**63 for each in classes), "classes")
    require(decision.positive == manifest.target.positive in (0, 1), "classes")
    require(decision.threshold is None or len(classes) == 2, "threshold")
    if (costs := decision.costs) is not None:
        require(len(costs) == len(classes) and all(0 < c < 1e300 for c in costs), "class weights")


def _get_bins(edges: Floats, encoder: TableEncoder) -> Bins:
    shape = len(encoder.layout), MAX_VALUE_BINS + 1
    require(edges.shape == shape and edges.dtype == np.float64, "array shapes")
    require(np.isfinite(edges).all() and (edges[:, -2:] == LARGEST).all(), "bins")
    require((edges[:, :-1] <= edges[:, 1:]).all(), "bins")
    for feature, own in zip(encoder.features, edges, strict=False):
        require(feature.can_describe(own[own != LARGEST]), "bins")
    require(max(encoder.n_categories) <= MAX_CATEGORIES, "categories")
    return Bins.of(encoder.n_categories, edges)


def _get_bounds(stored: StoredArrays) -> Floats:
    bounds = stored.floats("bounds", 2, largest=np.inf)
    require(stored.n_outputs == 1 and bounds[0] <= bounds[1], "bounds")
    return bounds


def _get_flagged(stored: StoredArrays) -> ConfusionByThreshold:
    edges = stored.floats("edges", None)
    weights = stored.floats("weights", 3, len(edges), largest=1e100)
    is_ordered = (np.diff(edges) > 0).all() and (np.diff(weights) <= 0).all()
    require(len(edges) and is_ordered and edges[-1] > 1 and weights.min() >= 0, "thresholds")
    return ConfusionByThreshold(edges, weights)


def _get_intervals(stored: StoredArrays, bounds: Floats | None) -> Intervals:
    knots, band_rows = stored.floats("knots", None), stored["band_rows"]
    require(stored.n_outputs == 1 and knots.size and band_rows.size, "intervals")
    require(band_rows.min() > 0, "intervals")
    return Intervals(
        knots,
        stored.floats("sizes", len(knots)),
        stored.floats("band_edges", band_rows.size - 1),
        band_rows,
        stored.floats("quantiles", band_rows.size, len(LEVELS), largest=np.inf),
        bounds,
    )
