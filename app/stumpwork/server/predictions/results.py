"""Predict for encoded rows. Every protocol and file format uses the resulting arrays."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from stumpwork.budget import charge
from stumpwork.engine.arrays import Array, Floats
from stumpwork.errors import InvalidInputError, Notice, TooLargeError, counted
from stumpwork.features.inputs import Inputs
from stumpwork.features.target import Decision
from stumpwork.inspection.contributions import explainer
from stumpwork.model import Model
from stumpwork.predictors.base import SECONDS_PER_STEP, Estimator
from stumpwork.predictors.ensemble import Ensemble
from stumpwork.reading.cells import Label
from stumpwork.server.predictions import costs
from stumpwork.server.predictions.schemas import Options

_MAX_MEMBER_VALUES = 2_000_000
_BATCH_VALUES = 2**18
_MAX_EXPLAINING_STEPS, _BATCHES_PER_REQUEST = 4 * 10**10, 20


@dataclass
class Result:
    classes: list[Label]  # empty for regression
    outputs: Floats  # by row: each class's probability, or the one value
    chosen: Array | None  # by row: the index of the predicted class
    # What the options added, as `Predictions` names it. An array has an entry for each row.
    extras: dict[str, Any] = field(default_factory=dict)

    @property
    def predictions(self) -> Array:
        if self.chosen is None:
            return self.outputs[:, 0]
        labels: Array = np.array(self.classes, object)[self.chosen]
        return labels

    def document(
        self, model_id: str, warnings: list[Notice], as_lists: bool = False
    ) -> dict[str, Any]:
        """Return a dict shaped like `Predictions`, unvalidated. Lists are faster for few rows."""
        classes, outputs = self.classes, self.outputs.tolist() if as_lists else self.outputs
        if as_lists and self.chosen is not None:
            predictions: Any = [classes[index] for index in self.chosen.tolist()]
        else:
            predictions = self.predictions.tolist() if as_lists else self.predictions
        return {
            "model_id": model_id,
            "predictions": predictions,
            "classes": classes or None,
            "probabilities": outputs if classes else None,
            "warnings": warnings,
            **self.extras,
        }


def predict(model: Model, values: Floats, options: Options) -> Result:
    """Predict for encoded values, shape (n_columns, n_rows), with the extras asked for."""
    inputs, classes = Inputs.from_values(values, model.bins), model.target.classes
    estimator, decision = _apply_options(model, options)
    scores = estimator.predictor.scores(inputs)
    result = _decide(estimator.outputs(scores), classes, decision)
    if options.votes:
        if estimator.predictor.total_vote is None:
            raise _invalid("$votes is for boosting on classes. Try $members.")
        result.extras["votes"] = scores
        if len(classes) == 2:
            result.extras["scores"] = scores[:, 1] - scores[:, 0]
    if options.members:
        result.extras["members"] = _members(estimator, inputs, classes)
    if options.interval is not None:
        if model.intervals is None or estimator is not model.estimator:
            raise _invalid("$interval needs a validated regression model, at its last round.")
        result.extras["intervals"] = model.intervals.around(result.predictions, options.interval)
    if options.explain:
        result.extras["explanation"] = _explanation(model, estimator, inputs)
    return result


def response_seconds(model: Model, n_rows: int, options: Options) -> float:
    n_values, predictor = n_rows * costs.values_per_row(model, options), model.estimator.predictor
    seconds = costs.predicting_seconds(model, n_rows)
    if options.members and isinstance(predictor, Ensemble):
        per_row = predictor.size * (len(model.target.classes) + 1)
        n_values += min(n_rows * per_row, _MAX_MEMBER_VALUES)
        seconds += predictor.size * costs.SECONDS_PER_MEMBER
    if options.explain:
        seconds += n_rows * _explaining_steps(model, options) * SECONDS_PER_STEP
    return seconds + n_values * costs.SECONDS_PER_VALUE


def batch_rows(model: Model, options: Options) -> int:
    """Return how many rows to predict at once, to bound a batch's size and time."""
    n_outputs = max(len(model.target.classes), 1)
    if not options.explain:
        return max(_BATCH_VALUES // n_outputs, 1)
    by_size = _BATCH_VALUES // (n_outputs * len(model.encoder.features))
    return max(min(by_size, max_explained_rows(model, options) // _BATCHES_PER_REQUEST), 1)


def max_explained_rows(model: Model, options: Options) -> int:
    """Return the most rows that one request may explain. Jobs have no such limit."""
    return max(_MAX_EXPLAINING_STEPS // _explaining_steps(model, options), 1)


def _explaining_steps(model: Model, options: Options) -> int:
    predictor = _apply_options(model, options)[0].predictor
    charge(predictor.n_nodes * costs.SECONDS_PER_NODE)  # finding out visits them all
    return explainer(model, predictor).steps_per_row


def _explanation(model: Model, estimator: Estimator, inputs: Inputs) -> dict[str, Any]:
    found, classes = explainer(model, estimator.predictor), model.target.classes
    contributions, raw_scores = found.explain(inputs)
    return {
        "scale": estimator.predictor.scale(len(classes)),
        "features": [feature.name for feature in model.encoder.features],
        "classes": [classes[model.target.positive]] if len(classes) == 2 else classes or None,
        "base": found.base.tolist(),
        "contributions": contributions.transpose(2, 0, 1),
        "raw_scores": raw_scores.T,
    }


def _decide(outputs: Floats, classes: list[Label], decision: Decision) -> Result:
    return Result(classes, outputs, decision.choose(outputs) if classes else None)


def _apply_options(model: Model, options: Options) -> tuple[Estimator, Decision]:
    estimator, decision = model.estimator, model.decision
    if options.round is not None:
        ensemble = estimator.predictor
        if not isinstance(ensemble, Ensemble) or not ensemble.is_boosted:
            raise _invalid("$round is for boosting. Remove it.")
        if options.round > ensemble.size:
            raise _invalid(f"$round is too high: the model has {counted(ensemble.size, 'round')}.")
        if options.round < ensemble.size:
            # The calibrator and any kept threshold were fitted to the last round's vote.
            estimator, decision = (
                replace(estimator, predictor=ensemble.head(options.round), calibrator=None),
                Decision(positive=decision.positive),
            )
    if options.threshold is not None:
        if len(model.target.classes) != 2:
            raise _invalid("$threshold is for a model of two classes. Remove it.")
        decision = Decision(threshold=options.threshold, positive=decision.positive)
    return estimator, decision


def _members(estimator: Estimator, inputs: Inputs, classes: list[Label]) -> list[dict[str, Any]]:
    """Return each member's predictions, as dicts shaped like `MemberVotes`."""
    predictor = estimator.predictor
    if not isinstance(predictor, Ensemble):
        raise _invalid("This model has no members. Remove $members.")
    if (weights := predictor.member_weights) is None:
        raise _invalid(
            "Gradient boosting's trees give steps, not answers. Use $round, not $members."
        )
    max_rows = _MAX_MEMBER_VALUES // (len(weights) * (len(classes) + 1))
    if inputs.n_rows > max_rows:
        raise TooLargeError(
            "too_large",
            f"With $members, send at most {counted(max_rows, 'row')}."
            if max_rows
            else f"One row's $members would be over {_MAX_MEMBER_VALUES:,} values. Remove it.",
        )
    leaves, values = predictor.look_up(inputs)
    outputs = values[leaves]
    decision = Decision()
    return [
        {
            "member": number,
            "weight": float(weight),
            "predictions": _decide(output, classes, decision).predictions,
            "values": output if classes else None,
        }
        for number, (weight, output) in enumerate(zip(weights, outputs, strict=True), 1)
    ]


def _invalid(message: str) -> InvalidInputError:
    return InvalidInputError("invalid_option", message)
