"""A model as one file that can leave its install: its stored form, with its report and rounds."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from pydantic import BaseModel, Field, ValidationError

from stumpwork.checksum import load_arrays
from stumpwork.engine.arrays import Array
from stumpwork.engine.trees import require
from stumpwork.errors import InvalidInputError
from stumpwork.methods.rounds import RoundReport
from stumpwork.model import Model
from stumpwork.specs import MAX_ESTIMATORS, Name
from stumpwork.training import model_file
from stumpwork.training.report import Report

SUFFIX = ".stumpwork"
_REMEDY = "Download it again with GET /v1/models/{id}/file."


class Metadata(BaseModel):
    """What the database knows of a model."""

    name: Name | None
    threshold: float | None = Field(ge=0, le=1)
    report: Report
    rounds: list[RoundReport] = Field(max_length=MAX_ESTIMATORS)


def pack(stored: bytes | Path, metadata: Metadata) -> dict[str, Array]:
    """The arrays of the exported file: the stored model's, and its metadata."""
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
        _check_metadata(metadata, model)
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


def _check_metadata(metadata: Metadata, model: Model) -> None:
    report, target = metadata.report, model.target
    reported = report.target, report.task, report.classes or [], report.features, report.method
    features = [feature.name for feature in model.encoder.features]
    actual = target.name, target.task, target.classes, features, report.spec.method
    require(reported == actual and 0 < report.n_rows < 2**31, "facts in its report")
    positive = target.classes[target.positive] if len(target.classes) == 2 else None
    require(report.positive_class == positive and _is_scored(report), "classes")
    require(metadata.threshold is None or len(target.classes) == 2, "threshold")
    size = model.estimator.predictor.size
    numbers = [each.round for each in metadata.rounds]
    require(report.n_estimators == size and numbers in ([], [*range(1, size + 1)]), "rounds")
