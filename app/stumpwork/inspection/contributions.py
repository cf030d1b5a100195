"""Split a model's raw score into a base and a part for each feature."""

import numpy as np

from stumpwork.errors import InvalidInputError
from stumpwork.model import Model
from stumpwork.predictors.base import Predictor
from stumpwork.predictors.explainer import Explainer


def is_a_sum(model: Model) -> bool:
    try:
        return bool(model.estimator.predictor.scale(len(model.target.classes)))
    except InvalidInputError:
        return False


def explainer(model: Model, predictor: Predictor) -> Explainer:
    """The explainer of the model's predictor or its first rounds. A date is one feature."""
    predictor.scale(len(model.target.classes))  # raises if it is not a sum
    feature_of_column = np.array([feature for feature, _ in model.encoder.layout], np.int64)
    return predictor.explainer(model.target, feature_of_column)
