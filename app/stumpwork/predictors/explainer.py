"""The form in which a predictor splits its raw score into a base and a part for each feature."""

from collections.abc import Callable
from typing import Literal, NamedTuple

from stumpwork.engine.arrays import Floats
from stumpwork.errors import InvalidInputError
from stumpwork.features.inputs import Inputs
from stumpwork.features.target import Target

Scale = Literal["value", "probability", "vote", "log_odds", "logit", "log_mean"]


class Contributions(NamedTuple):
    contributions: Floats  # (n_outputs, n_features, n_rows)
    raw_scores: Floats  # (n_outputs, n_rows)


class Explainer(NamedTuple):
    """Splits raw scores by feature. There is one output, or with over two classes one for each."""

    base: Floats  # by output
    steps_per_row: int  # a measure of the work
    explain: Callable[[Inputs], Contributions]


def output_scale(n_classes: int) -> Scale:
    return "probability" if n_classes else "value"


def linear_scale(n_classes: int) -> Scale:
    """The scale of a sum that is a value, or that goes through a softmax."""
    return "log_odds" if n_classes == 2 else "logit" if n_classes else "value"


def positive_lead(target: Target, by_class: Floats) -> Floats:
    """The positive class's column less the other's, as one column."""
    return by_class[:, [target.positive]] - by_class[:, [1 - target.positive]]


def not_a_sum(cause: str) -> InvalidInputError:
    return InvalidInputError(
        "not_a_sum",
        f"This model is not a sum: {cause}. So no contributions add up to its score. See its "
        "partial-dependence and its importance, or train gradient_boosting to explain single rows.",
    )
