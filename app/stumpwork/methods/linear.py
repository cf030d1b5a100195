"""Ridge and logistic regression, fitted by scikit-learn and kept as plain arrays."""

import warnings

import numpy as np
from scipy.sparse import csr_array

from stumpwork.engine.arrays import Floats, Rows
from stumpwork.execution.progress import Span
from stumpwork.features.dataset import Dataset
from stumpwork.features.design_matrix import DesignMatrix
from stumpwork.methods.old_learners import Linear
from stumpwork.model_selection.context import Fit
from stumpwork.predictors.old import LinearModel

_ABSENT_CLASS_LOGIT = -30.0
_MOST_DENSE_TERMS_PER_COLUMN = 4
_MAX_ITERATIONS = 2_000


def fit_linear(data: Dataset, learner: Linear, rows: Rows, span: Span) -> Fit:
    # It takes a second and 60 MB in each process, and most jobs never need it.
    from sklearn.linear_model import LogisticRegression, Ridge

    span.advance(0)
    assert data.values is not None
    cells = data.values.take(rows, axis=1)
    terms = DesignMatrix.fitted(cells, data.binned.bins)
    design = design_matrix(terms, cells)
    if design.shape[1] <= _MOST_DENSE_TERMS_PER_COLUMN * len(cells):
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


def design_matrix(terms: DesignMatrix, cells: Floats, tamed: bool = False) -> csr_array:
    (n_columns, n_rows), (term, amount) = cells.shape, terms.of(cells, tamed)
    row_starts = np.arange(n_rows + 1, dtype=np.int32) * n_columns
    entries = amount.T.ravel(), term.T.astype(np.int32).ravel(), row_starts
    return csr_array(entries, (n_rows, terms.starts[-1]))
