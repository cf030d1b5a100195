"""A model as one file that can leave its install: its stored form, with its report and rounds.

Such a file may come from anyone, so it is held to more than a stored model is.
"""

from dataclasses import replace
from pathlib import Path

import numpy as np
from pydantic import BaseModel, Field, ValidationError

from stumpwork.checksum import load_arrays
from stumpwork.engine.arrays import Array
from stumpwork.engine.binning import LARGEST
from stumpwork.engine.trees import LEAF, Trees, require
from stumpwork.errors import InvalidInputError
from stumpwork.methods.old_learners import MAX_ESTIMATORS
from stumpwork.model import Model
from stumpwork.predictors.old import Ensemble, Estimator, KernelModel, LinearModel, Stack
from stumpwork.specs import Name
from stumpwork.training import model_file
from stumpwork.training.report import Report, RoundReport

SUFFIX = ".stumpwork"
_LARGEST = 1e140  # the product of two, summed over every tree, is still finite
_REMEDY = "Download it again with GET /v1/models/{id}/file."


class Metadata(BaseModel):
    """What the database knows of a model."""

    name: Name | None
    threshold: float | None = Field(ge=0, le=1)
    report: Report
    rounds: list[RoundReport] = Field(max_length=MAX_ESTIMATORS)


def pack(stored: bytes | Path, metadata: Metadata) -> dict[str, Array]:
    """The arrays to save_arrays."""
    text = np.frombuffer(metadata.model_dump_json().encode(), np.uint8)
    return load_arrays(stored) | {"papers": text}


def unpack(content: bytes | Path) -> tuple[Model, Metadata]:
    try:
        arrays = load_arrays(content)
        require("papers" in arrays, "contents")
        # Written out and read again, which leaves no infinity or NaN for a database to refuse.
        metadata = Metadata.model_validate_json(arrays.pop("papers").tobytes())
        metadata = Metadata.model_validate_json(metadata.model_dump_json())
        model = model_file.from_arrays(arrays)
        arrays.clear()
        _check_model(model)
        _check_papers(metadata, model)
    except (ValueError, KeyError) as error:
        raise InvalidInputError(
            "damaged_model", f"The model's file is damaged: {_cause(error)}. {_REMEDY}"
        ) from error
    decision = model.decision.model_copy(update={"threshold": metadata.threshold})
    return replace(model, decision=decision), metadata


def _cause(error: BaseException) -> str:
    if isinstance(error, ValidationError):  # its own words would quote the file
        return "its description is invalid, or from a later version of Stumpwork"
    return f"it lacks the array {error}" if isinstance(error, KeyError) else str(error)


def _check_model(model: Model) -> None:
    names, classes = [column.name for column in model.columns], model.target.classes
    require(len({*names}) == len(names) and model.target.name in names, "columns")
    types = {column.name: column.type for column in model.columns}
    features = model.encoder.features
    require(len(model.encoder.names) == len(features), "features")
    require(len({*model.encoder.layout}) == len(model.encoder.layout), "features")
    require(all(types[each.name] == each.type for each in features), "features")
    require(all(each.type in each.types for each in features), "features")
    kinds = {type(label) for label in classes}
    require(len({*classes}) == len(classes) and len(kinds) < 2, "classes")
    require(kinds - {int, float} or all(abs(float(each)) < 1e300 for each in classes), "classes")
    require(kinds != {int} or all(abs(int(each)) < 2**63 for each in classes), "classes")
    require(all(0 < cost < _LARGEST for cost in model.decision.costs or ()), "class weights")
    require(model.intervals is None or not classes, "intervals")
    require(model.decision.positive == model.target.positive, "classes")
    for feature, edges in zip(features, model.bins.edges, strict=False):
        require(feature.can_describe(edges[edges != LARGEST]), "bins")
    # A column with no categories still has a bin for one, which no split may name.
    empty = [
        at for at, each in enumerate(features) if each.is_categorical and not each.n_categories
    ]
    _check_estimator(model.estimator, empty)


def _check_estimator(estimator: Estimator, empty_columns: list[int]) -> None:
    predictor, numbers = estimator.predictor, []
    if estimator.calibrator is not None:
        numbers += [estimator.calibrator.slopes, estimator.calibrator.biases]
    if isinstance(predictor, Ensemble):
        require(predictor.weights.min() >= 0, "weights")
        numbers += [predictor.weights, predictor.trees.values]
        _check_trees(predictor.trees)
        require(not np.isin(predictor.trees.column, empty_columns).any(), "categories")
    elif isinstance(predictor, LinearModel):
        numbers += [predictor.coefficients, predictor.intercept]
    elif isinstance(predictor, KernelModel):
        numbers += [predictor.coefficients, predictor.intercept]
        numbers += [predictor.projection, predictor.landmarks]
    elif isinstance(predictor, Stack):
        require(np.isclose(predictor.weights.sum(), 1), "weights")
        for member in predictor.members:
            _check_estimator(member, empty_columns)
    require(all(np.abs(array).max() < _LARGEST for array in numbers), "numbers")


def _check_trees(trees: Trees) -> None:
    """Shared children would make a walk over every path take exponential time."""
    roots = trees.starts[:-1, 0]
    lefts = (np.repeat(roots, np.diff(trees.starts[:, 0])) + trees.child)[trees.column != LEAF]
    reached = np.bincount(np.r_[roots, lefts, lefts + 1], minlength=len(trees.column))
    require((reached == 1).all(), "children")
    require(not ((trees.cover < 0) | (trees.cover > 2)).any(), "covers")


def _is_scored(report: Report) -> bool:
    """Whether it has all that restating it for another threshold reads."""
    if (metrics := report.metrics) is None or report.positive_class is None:
        return metrics is not None
    errors = [
        each.get("error", -1) for each in (metrics.validation, metrics.standard_error) if each
    ]
    has_classes = report.confusion is not None and len(report.confusion.classes) == 2
    cuts = [row.threshold for row in report.thresholds or ()]
    return all(each is None or 0 <= each <= 1.01 for each in errors) and (
        not cuts or (has_classes and cuts == sorted(cuts))
    )


def _check_papers(metadata: Metadata, model: Model) -> None:
    report, target, predictor = metadata.report, model.target, model.estimator.predictor
    told = report.target, report.task, report.classes or [], report.features, report.method
    features = [feature.name for feature in model.encoder.features]
    held = target.name, target.task, target.classes, features, report.spec.method
    require(told == held and 0 < report.n_rows < 2**31, "facts in its report")
    positive = target.classes[target.positive] if len(target.classes) == 2 else None
    require(report.positive_class == positive and _is_scored(report), "classes")
    require(metadata.threshold is None or len(target.classes) == 2, "threshold")
    size = len(predictor.weights) if isinstance(predictor, Ensemble | Stack) else 1
    numbers = [each.round for each in metadata.rounds]
    require(report.n_estimators == size and numbers in ([], [*range(1, size + 1)]), "rounds")
