"""A toy method: each class's probability falls with the distance to its mean row."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from pydantic import Field

from stumpwork.methods.base import Fit, Method, invalid_spec
from stumpwork.methods.registry import TrainingSpec, register
from stumpwork.predictors.base import Predictor


@dataclass(frozen=True)
class CentroidModel(Predictor):
    kinds = ("centroids",)

    means: np.ndarray  # (n_classes, n_columns)

    def scores(self, inputs):
        rows = np.nan_to_num(inputs.values.T)
        nearness = 1 / (1 + ((rows[:, None] - self.means) ** 2).sum(axis=2))
        return nearness / nearness.sum(axis=1, keepdims=True)

    @classmethod
    def from_arrays(cls, kind, stored, children):
        return cls(stored.floats("means", stored.n_outputs, len(stored.bins.high)))


class Centroids(Method):
    method: Literal["centroids"] = Field(description="The nearest class mean.")
    shrinkage: float = Field(0.0, ge=0, description="Pulls the means towards zero.")

    def check(self, problem):
        if not problem.target.classes:
            raise invalid_spec("centroids is for classification.")

    def fit(self, context, rows, progress):
        data = context.data
        weight = data.fit_weight[rows] * (data.target[rows] == np.arange(data.n_classes)[:, None])
        sums = weight @ np.nan_to_num(data.values[:, rows].T)
        return Fit(CentroidModel(sums / (weight.sum(axis=1) + self.shrinkage)[:, None]), self)


@register
class CentroidsSpec(TrainingSpec, Centroids):
    """Train nearest centroids."""
