"""Predict for rows or a file. The answer is `Predictions` as JSON, written without building one."""

from pathlib import Path
from typing import Any

from pydantic_core import to_json

from app.errors import InvalidInputError, TooLargeError, counted
from app.ml.arrays import Floats
from app.ml.inputs import Inputs
from app.ml.model import Model
from app.ml.predictors import Ensemble, Estimator, Stack
from app.ml.preparation.target import Decision
from app.ml.tree.predictor import find_leaves
from app.predictions.rows import Encoded, encode_file, encode_records
from app.predictions.schemas import MemberVotes, Options
from app.reading.cells import Label
from app.reading.options import Limits, ReadOptions
from app.reading.reader import read_table

_MOST_MEMBER_VALUES = 2_000_000


def predict_records(
    model_id: str, model: Model, records: list[dict[str, Any]], options: Options
) -> bytes:
    return _predict(model_id, model, encode_records(model, records), options)


def predict_file(
    model_id: str, model: Model, path: Path, reading: ReadOptions, limits: Limits, options: Options
) -> bytes:
    features = {feature.name for feature in model.encoder.features}
    read = read_table(path, reading, limits, like=model.columns, only=features)
    return _predict(model_id, model, encode_file(model, read), options)


def _predict(model_id: str, model: Model, encoded: Encoded, options: Options) -> bytes:
    values, warnings = encoded
    inputs, classes = Inputs.from_values(values, model.bins), model.target.classes
    estimator, decision = _as_asked(model, options)
    scores = estimator.predictor.scores(inputs)
    outputs = estimator.outputs(scores)
    extras: dict[str, Any] = {}
    if options.votes:
        if estimator.predictor.total_vote is None:
            raise _invalid("$votes is for boosting on classes. Try $members.")
        extras["votes"] = scores.tolist()
        if len(classes) == 2:
            extras["scores"] = (scores[:, 1] - scores[:, 0]).tolist()
    if options.members:
        extras["members"] = _members(estimator, inputs, classes)
    if options.interval is not None:
        if model.intervals is None or estimator is not model.estimator:
            raise _invalid("$interval needs a validated regression model, at its last round.")
        extras["intervals"] = model.intervals.around(outputs[:, 0], options.interval).tolist()
    answer = {
        "model_id": model_id,
        "predictions": _answers(outputs, classes, decision),
        "classes": classes or None,
        "probabilities": outputs.tolist() if classes else None,
        "warnings": warnings,
    }
    return to_json(answer | extras, inf_nan_mode="null")


def _as_asked(model: Model, options: Options) -> tuple[Estimator, Decision]:
    estimator, decision = model.estimator, model.decision
    if options.round is not None:
        ensemble = estimator.predictor
        if not isinstance(ensemble, Ensemble) or ensemble.combine == "mean":
            raise _invalid("$round is for boosting. Remove it.")
        if options.round > len(ensemble.weights):
            raise _invalid(
                f"$round is too high: the model has {counted(len(ensemble.weights), 'round')}."
            )
        if options.round < len(ensemble.weights):
            # The calibrator and any kept threshold were fitted to the last round's vote.
            estimator, decision = (
                Estimator(ensemble.head(options.round)),
                Decision(positive=decision.positive),
            )
    if options.threshold is not None:
        if len(model.target.classes) != 2:
            raise _invalid("$threshold is for a model of two classes. Remove it.")
        decision = decision.model_copy(update={"threshold": options.threshold})
    return estimator, decision


def _members(estimator: Estimator, inputs: Inputs, classes: list[Label]) -> list[MemberVotes]:
    predictor = estimator.predictor
    if not isinstance(predictor, Ensemble | Stack):
        raise _invalid("A linear model has no members. Remove $members.")
    if isinstance(predictor, Ensemble) and predictor.combine in ("sum", "exp", "logit"):
        raise _invalid(
            "Gradient boosting's trees give steps, not answers. Use $round, not $members."
        )
    weights = predictor.weights
    most_rows = max(1, _MOST_MEMBER_VALUES // (len(weights) * (len(classes) + 1)))
    if inputs.n_rows > most_rows:
        raise TooLargeError(
            "too_large", f"With $members, send at most {counted(most_rows, 'row')}."
        )
    if isinstance(predictor, Stack):
        outputs = [member.predict(inputs) for member in predictor.members]
    else:
        outputs = list(predictor.trees.values[find_leaves(predictor.trees, inputs.binned)])
        weights = weights / len(weights) if predictor.combine == "mean" else weights
    return [
        MemberVotes(
            member=number,
            weight=weight,
            predictions=_answers(said, classes, Decision()),
            values=said.tolist() if classes else None,
        )
        for number, (weight, said) in enumerate(zip(weights, outputs, strict=True), 1)
    ]


def _answers(outputs: Floats, classes: list[Label], decision: Decision) -> list[Label]:
    if classes:
        return [classes[index] for index in decision.choose(outputs).tolist()]
    values: list[Label] = outputs[:, 0].tolist()
    return values


def _invalid(message: str) -> InvalidInputError:
    return InvalidInputError("invalid_option", message)
