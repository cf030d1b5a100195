"""Split a model's raw score into a base and a part for each feature."""

from collections.abc import Callable
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from app.errors import InvalidInputError
from app.ml.arrays import Floats, Ints
from app.ml.explaining.tree_shap import TreeShap
from app.ml.inputs import Inputs
from app.ml.model import Model
from app.ml.predictors import Ensemble, Estimator, LinearModel, Predictor, Stack, blend
from app.ml.tree.predictor import sum_leaf_values

Scale: TypeAlias = Literal["value", "probability", "vote", "log_odds", "logit", "log_mean"]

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


def explainer(model: Model, predictor: Predictor) -> Explainer:
    """predictor is the model's own, or a part of it."""
    if isinstance(predictor, Ensemble):
        return _of_trees(model, predictor)
    if isinstance(predictor, LinearModel):
        return _of_line(model, predictor)
    if isinstance(predictor, Stack):
        if np.count_nonzero(predictor.weights) == 1:
            return explainer(model, predictor.members[predictor.weights.argmax()].predictor)
        return _of_stack(model, predictor)
    raise _not_a_sum("part of it is neither trees nor a line")


def _of_trees(model: Model, ensemble: Ensemble) -> Explainer:
    trees, weights, combine = ensemble.trees, ensemble.weights, ensemble.combine
    if combine == "median":
        raise _not_a_sum("AdaBoost.R2 takes the weighted median of its trees")
    scale, values, target = _SCALES.get(combine, _logit_scale(model)), trees.values, model.target
    if combine == "mean":
        scale, weights = _output_scale(model), weights / len(weights)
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


def _of_line(model: Model, line: LinearModel) -> Explainer:
    """The base is the intercept: numbers at their training means, and no category."""
    coefficients, base = line.coefficients, line.intercept
    if len(model.target.classes) == 2:
        coefficients, [base] = _lead(model, coefficients), _lead(model, base[None])
    feature_of = _feature_of_column(model)

    def explain(inputs: Inputs) -> Parts:
        assert inputs.values is not None
        found = np.zeros((len(base), len(model.encoder.features), inputs.n_rows))
        for column, cells in enumerate(inputs.values):
            terms, amounts = line.terms.of(column, cells)
            found[:, feature_of[column]] += amounts * coefficients[terms].T
        return Parts(found, base[:, None] + found.sum(axis=1))

    scale = _logit_scale(model) if model.target.classes else "value"
    return Explainer(scale, base, len(feature_of) * len(base), explain)


def _of_stack(model: Model, stack: Stack) -> Explainer:
    used = np.flatnonzero(stack.weights)
    members, weights = [_of_output(model, stack.members[at]) for at in used], stack.weights[used]

    def explain(inputs: Inputs) -> Parts:
        by_member = [member.explain(inputs) for member in members]
        return Parts(*(blend(list(arrays), weights) for arrays in zip(*by_member, strict=True)))

    base = blend([member.base for member in members], weights)
    return Explainer(members[0].scale, base, sum(each.steps_per_row for each in members), explain)


def _of_output(model: Model, member: Estimator) -> Explainer:
    """A stack adds its members' outputs, so each of those has to be a sum itself."""
    inner = member.predictor
    found = _of_stack(model, inner) if isinstance(inner, Stack) else explainer(model, inner)
    if found.scale != _output_scale(model) or member.calibrator is not None:
        outputs = "probabilities" if model.target.classes else "values"
        raise _not_a_sum(f"it averages {outputs} that are curved functions of its members' sums")
    return found


def _lead(model: Model, by_class: Floats) -> Floats:
    """Of the positive class over the other, as one column."""
    return by_class[:, [model.target.positive]] - by_class[:, [1 - model.target.positive]]


def _output_scale(model: Model) -> Scale:
    return "probability" if model.target.classes else "value"


def _logit_scale(model: Model) -> Scale:
    return "log_odds" if len(model.target.classes) == 2 else "logit"


def _feature_of_column(model: Model) -> Ints:
    """A date and its parts are one player."""
    return np.array([feature for feature, _ in model.encoder.layout], np.int64)


def _not_a_sum(cause: str) -> InvalidInputError:
    return InvalidInputError(
        "not_a_sum",
        f"This model is not a sum: {cause}. So no contributions add up to its score. See its "
        "partial-dependence and its importance, or train gradient_boosting to explain single rows.",
    )
