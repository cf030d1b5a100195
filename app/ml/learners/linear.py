"""Ridge and logistic regression, fitted by scikit-learn and kept as plain arrays."""

import warnings

import numpy as np
from scipy.sparse import csr_array

from app.ml.arrays import Floats, Rows
from app.ml.learners.study import Fit
from app.ml.predictors import LinearModel, LinearTerms
from app.ml.preparation.data import TrainingData
from app.ml.progress import Span
from app.ml.specs import Linear
from app.ml.tree.binning import LARGEST

_ABSENT_CLASS_LOGIT = -30.0
_MOST_DENSE_TERMS_PER_COLUMN = 4
_MAX_ITERATIONS = 2_000


def fit_linear(data: TrainingData, learner: Linear, rows: Rows, span: Span) -> Fit:
    # It takes a second and 60 MB in each process, and most jobs never need it.
    from sklearn.linear_model import LogisticRegression, Ridge

    span.advance(0)
    assert data.values is not None
    cells = data.values.take(rows, axis=1)
    terms = _fit_terms(cells, data)
    design = _design(terms, cells)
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
            logistic = LogisticRegression(C=1 / learner.alpha, max_iter=_MAX_ITERATIONS)
            # Its remarks would only reach the log. The model reports a failure to converge.
            with warnings.catch_warnings(action="ignore", category=UserWarning):
                logistic.fit(design, target, weight)
            converged = logistic.n_iter_.max() < _MAX_ITERATIONS
            # Of two classes, scikit-learn models the second against the first.
            modelled = present[-len(logistic.coef_) :]
            coefficients[:, modelled] = logistic.coef_.T
            intercept[modelled] = logistic.intercept_
    span.advance()
    stop_reason = "completed" if converged else "iteration_limit"
    return Fit(LinearModel(terms, coefficients, intercept), learner, stop_reason)


def _fit_terms(cells: Floats, data: TrainingData) -> LinearTerms:
    categorical = np.array(data.binned.bins.categorical)
    n_terms = np.where(categorical, np.diff(data.binned.bins.offsets), 2)
    centre, spread = np.zeros(len(cells)), np.ones(len(cells))
    for column in np.flatnonzero(~categorical):
        finite = cells[column][np.abs(cells[column]) < LARGEST]
        if len(finite):
            size = np.abs(finite).max() or 1.0  # squares of large values would overflow
            centre[column] = (finite / size).mean() * size
            spread[column] = (finite / size).std() * size or 1.0
    return LinearTerms(np.r_[0, n_terms.cumsum()], categorical, centre, spread)


def _design(terms: LinearTerms, cells: Floats) -> csr_array | Floats:
    n_columns, n_rows = cells.shape
    term, amount = np.empty((n_rows, n_columns), np.int32), np.empty((n_rows, n_columns))
    for column in range(n_columns):
        term[:, column], amount[:, column] = terms.of(column, cells[column])
    row_starts = np.arange(n_rows + 1, dtype=np.int32) * n_columns
    design = csr_array((amount.ravel(), term.ravel(), row_starts), (n_rows, terms.starts[-1]))
    return (
        design.toarray() if terms.starts[-1] <= _MOST_DENSE_TERMS_PER_COLUMN * n_columns else design
    )
