"""Split a model's raw score into a base and a part for each feature."""

from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np

from stumpwork.engine.arrays import Floats, Ints
from stumpwork.engine.predictor import sum_leaf_values
from stumpwork.engine.tree_shap import TreeShap
from stumpwork.errors import InvalidInputError
from stumpwork.features.inputs import Inputs
from stumpwork.model import Model
from stumpwork.predictors.old import Ensemble, LinearModel, Predictor, Stack, blend

Scale = Literal["value", "probability", "vote", "log_odds", "logit", "log_mean"]

_SCALES: dict[str, Scale] = {"vote": "vote", "sum": "value", "exp": "log_mean"}


class Parts(NamedTuple):
    contributions: Floats  # (n_outputs, n_features, n_rows)
    raw_scores: Floats  # (n_outputs, n_rows)


class Explainer(NamedTuple):
    """Regression has one output, two classes have one for the positive, and more have one each."""

    scale: Scale
    base: Floats  # by output
    steps_per_row: int  # a measure of the work
    explain: Callable[[Inputs], Parts]


def is_a_sum(model: Model) -> bool:
    try:
        return bool(_scale(model, model.estimator.predictor))
    except InvalidInputError:
        return False


def explainer(model: Model, predictor: Predictor) -> Explainer:
    """predictor is the model's own, or a part of it."""
    scale = _scale(model, predictor)
    if isinstance(predictor, Ensemble):
        return _of_trees(model, predictor, scale)
    if isinstance(predictor, LinearModel):
        return _of_line(model, predictor, scale)
    assert isinstance(predictor, Stack)
    return _of_stack(model, predictor, scale)


def _scale(model: Model, predictor: Predictor, is_averaged: bool = False) -> Scale:
    """What the predictor's sum is. One that a stack averages must be its output as well."""
    classes = model.target.classes
    output: Scale = "probability" if classes else "value"
    logit: Scale = "log_odds" if len(classes) == 2 else "logit"
    if isinstance(predictor, Ensemble):
        if predictor.combine == "median":
            raise _not_a_sum("AdaBoost.R2 takes the weighted median of its trees")
        return (_SCALES | {"mean": output, "logit": logit})[predictor.combine]
    if isinstance(predictor, LinearModel):
        return logit if classes else output
    if not isinstance(predictor, Stack):
        raise _not_a_sum("it is, or it holds, something other than trees or a line")
    members = [predictor.members[at] for at in np.flatnonzero(predictor.weights)]
    if len(members) == 1 and not is_averaged:
        return _scale(model, members[0].predictor)
    if any(_scale(model, each.predictor, True) != output or each.calibrator for each in members):
        outputs = "probabilities" if classes else "values"
        raise _not_a_sum(f"it averages {outputs} that are curved functions of its members' sums")
    return output


def _of_trees(model: Model, ensemble: Ensemble, scale: Scale) -> Explainer:
    trees, combine, target = ensemble.trees, ensemble.combine, model.target
    weights = ensemble.weights / (len(ensemble.weights) if combine == "mean" else 1)
    values = trees.values
    if len(target.classes) == 2:
        if combine == "logit":
            values = values if target.positive else -values
        else:
            values = values[:, [target.positive]] if combine == "mean" else _lead(model, values)
    trees = trees._replace(values=np.ascontiguousarray(values))
    shap = TreeShap(trees, weights, _feature_of_column(model))

    def explain(inputs: Inputs) -> Parts:
        sums = sum_leaf_values(trees, weights, inputs.binned)
        return Parts(shap.contributions(inputs.binned), np.concatenate(sums.transpose(0, 2, 1)))

    return Explainer(scale, shap.base, shap.steps_per_row, explain)


def _of_line(model: Model, line: LinearModel, scale: Scale) -> Explainer:
    """The base is the intercept: numbers at their training means, and no category."""
    coefficients, base = line.coefficients, line.intercept
    if len(model.target.classes) == 2:
        coefficients, [base] = _lead(model, coefficients), _lead(model, base[None])
    feature_of = _feature_of_column(model)

    def explain(inputs: Inputs) -> Parts:
        assert inputs.values is not None
        found = np.zeros((len(base), len(model.encoder.features), inputs.n_rows))
        for column, (terms, amounts) in enumerate(zip(*line.terms.of(inputs.values), strict=True)):
            found[:, feature_of[column]] += amounts * coefficients[terms].T
        return Parts(found, base[:, None] + found.sum(axis=1))

    return Explainer(scale, base, len(feature_of) * len(base), explain)


def _of_stack(model: Model, stack: Stack, scale: Scale) -> Explainer:
    used = np.flatnonzero(stack.weights)
    members = [explainer(model, stack.members[at].predictor) for at in used]
    weights = stack.weights[used]

    def explain(inputs: Inputs) -> Parts:
        by_member = [member.explain(inputs) for member in members]
        return Parts(*(blend(list(arrays), weights) for arrays in zip(*by_member, strict=True)))

    base = blend([member.base for member in members], weights)
    return Explainer(scale, base, sum(each.steps_per_row for each in members), explain)


def _lead(model: Model, by_class: Floats) -> Floats:
    """Of the positive class over the other, as one column."""
    return by_class[:, [model.target.positive]] - by_class[:, [1 - model.target.positive]]


def _feature_of_column(model: Model) -> Ints:
    """A date and its parts are one player."""
    return np.array([feature for feature, _ in model.encoder.layout], np.int64)


def _not_a_sum(cause: str) -> InvalidInputError:
    return InvalidInputError(
        "not_a_sum",
        f"This model is not a sum: {cause}. So no contributions add up to its score. See its "
        "partial-dependence and its importance, or train gradient_boosting to explain single rows.",
    )
