"""Ridge and logistic regression, fitted by scikit-learn and kept as plain arrays."""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
from pydantic import Field

# scikit-learn takes a second and 60 MB in each process, and most jobs never need it.
lazy from sklearn.linear_model import LogisticRegression, Ridge

from stumpwork.engine.arrays import Floats, Ints, Rows
from stumpwork.engine.linear_algebra import softmax
from stumpwork.errors import Notice
from stumpwork.execution.progress import Progress
from stumpwork.features.design_matrix import DesignMatrix
from stumpwork.features.inputs import Inputs
from stumpwork.features.target import Target
from stumpwork.methods.base import Fit, Method
from stumpwork.methods.registry import TrainingSpec, register
from stumpwork.model_selection.context import TrainingContext
from stumpwork.predictors.base import Estimator
from stumpwork.predictors.design import DesignPredictor, stored_design
from stumpwork.predictors.explainer import (
    Contributions,
    Explainer,
    Scale,
    linear_scale,
    positive_lead,
)
from stumpwork.predictors.stored import StoredArrays

_ABSENT_CLASS_LOGIT = -30.0
_MAX_DENSE_TERMS_PER_COLUMN = 4
_MAX_ITERATIONS = 2_000


class Linear(Method):
    """Ridge or logistic regression, on standardised numbers and one-hot categories."""

    method: Literal["linear"] = Field(description="Regularised linear or logistic regression.")
    alpha: float = Field(
        1.0, ge=1e-8, le=1e12, description="The L2 penalty. Logistic regression's `C` is 1 / alpha."
    )

    def fit(self, context: TrainingContext, rows: Rows, progress: Progress) -> Fit:
        return context.run(_fit, self, rows, progress)

    def warnings(self, fit: Fit) -> Iterator[Notice]:
        if fit.stop_reason == "iteration_limit":
            message = "Logistic regression did not converge. Raise alpha."
            yield Notice(code="not_converged", message=message)

    def variations(self, n_rows: int) -> list[Self]:
        alphas = min(self.alpha * 10, 1e3), max(self.alpha / 10, 0.01)
        return [self.changed(alpha=alpha) for alpha in alphas]


@register
class LinearSpec(TrainingSpec, Linear):
    """Train a linear model."""


@dataclass(frozen=True)
class LinearModel(DesignPredictor):
    kinds = ("linear",)

    coefficients: Floats  # (n_terms, n_outputs)
    intercept: Floats

    @property
    def table(self) -> Floats:
        return self.coefficients

    def scores_from(self, products: Callable[[slice], Floats], n_rows: int) -> Floats:
        scores = products(slice(None)) + self.intercept
        return scores if scores.shape[1] == 1 else softmax(scores.T).T

    @property
    def steps_per_row(self) -> float:
        return len(self.design.centre) * len(self.intercept) / 2

    @property
    def extrapolates(self) -> bool:
        return True

    def scale(self, n_classes: int, is_averaged: bool = False) -> Scale:
        return linear_scale(n_classes)

    def explainer(self, target: Target, feature_of_column: Ints) -> Explainer:
        """Coefficients times values. The base is the intercept: mean numbers, and no category."""
        coefficients, base = self.coefficients, self.intercept
        if len(target.classes) == 2:
            coefficients = positive_lead(target, coefficients)
            [base] = positive_lead(target, base[None])

        def explain(inputs: Inputs) -> Contributions:
            assert inputs.values is not None
            found = np.zeros((len(base), feature_of_column.max() + 1, inputs.n_rows))
            for feature, terms, values in zip(
                feature_of_column, *self.design.of(inputs.values), strict=True
            ):
                found[:, feature] += values * coefficients[terms].T
            return Contributions(found, base[:, None] + found.sum(axis=1))

        return Explainer(base, len(feature_of_column) * len(base), explain)

    @classmethod
    def from_arrays(cls, kind: str, stored: StoredArrays, children: list[Estimator]) -> Self:
        design = stored_design(stored)
        coefficients = stored.floats("coefficients", design.starts[-1], stored.n_outputs)
        return cls(design, coefficients, stored.floats("intercept", stored.n_outputs))


def _fit(context: TrainingContext, learner: Linear, rows: Rows, progress: Progress) -> Fit:
    progress.advance(0)
    data = context.data
    assert data.values is not None
    cells = data.values.take(rows, axis=1)
    terms = DesignMatrix.fitted(cells, data.binned.bins)
    design = terms.sparse(cells)
    if design.shape[1] <= _MAX_DENSE_TERMS_PER_COLUMN * len(cells):
        design = design.toarray()
    target, weight = data.target[rows], data.fit_weight[rows]
    coefficients = np.zeros((design.shape[1], data.n_classes or 1))
    converged = True
    if not data.n_classes:
        centre = target.mean()
        spread = np.abs(target - centre).max() or 1.0
        ridge = Ridge(learner.alpha, tol=1e-10).fit(design, (target - centre) / spread, weight)
        coefficients[:, 0] = ridge.coef_ * spread
        intercept = np.array([ridge.intercept_ * spread + centre])
    else:
        present = np.unique(target).astype(np.int64)
        intercept = np.full(data.n_classes, _ABSENT_CLASS_LOGIT)
        intercept[present] = 0.0
        if len(present) > 1:
            logistic = LogisticRegression(alpha=learner.alpha, max_iter=_MAX_ITERATIONS)
            # Its remarks would only reach the log. The model reports a failure to converge.
            with warnings.catch_warnings(action="ignore", category=UserWarning):
                logistic.fit(design, target, weight)
            converged = logistic.n_iter_.max() < _MAX_ITERATIONS
            # Of two classes, scikit-learn models the second against the first.
            modelled = present[-len(logistic.coef_) :]
            coefficients[:, modelled] = logistic.coef_.T
            intercept[modelled] = logistic.intercept_
    progress.advance()
    stop_reason = "completed" if converged else "iteration_limit"
    return Fit(LinearModel(terms, coefficients, intercept), learner, stop_reason)
