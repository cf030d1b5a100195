"""Kernel ridge regression. Classes are fitted as columns of zeros and ones.

It is Nystrom's approximation, by way of some landmarks. The refinements are those of the recursive
feature machine (Radhakrishnan, Beaglehole, Pandit and Belkin, 2024).
"""

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from stumpwork.engine.arrays import Floats, Rows
from stumpwork.engine.laplace_kernel import laplace_kernel
from stumpwork.engine.seeds import Stream, generator
from stumpwork.execution.progress import Span
from stumpwork.features.dataset import Dataset
from stumpwork.features.design_matrix import DesignMatrix
from stumpwork.methods.linear import design_matrix
from stumpwork.methods.old_learners import Kernel
from stumpwork.model_selection.context import Fit
from stumpwork.predictors.old import KernelModel

MOST_AXES = 96
SAMPLED_ROWS = 1_000  # that choose the axes
_ROWS_PER_LANDMARK = 5
_ROWS_PER_BLOCK = 1_024
_MOST_REFINING_OUTPUTS = 8
_JITTER = 1e-9


def fit_kernel(data: Dataset, learner: Kernel, rows: Rows, span: Span) -> Fit:
    span.advance(0)
    assert data.values is not None
    random = generator(learner.seed, Stream.LANDMARKS)
    rows = random.permutation(rows)  # so that the first few are a sample
    cells, weight = data.values.take(rows, axis=1), data.fit_weight[rows]
    terms, wanted = DesignMatrix.fitted(cells, data.binned.bins), data.target[rows, None]
    if data.n_classes:
        wanted = (wanted == np.arange(data.n_classes)) * 1.0
    intercept = np.average(wanted, axis=0, weights=weight)
    spread = np.abs(wanted - intercept).max() or 1.0
    wanted, sample = (wanted - intercept) / spread, slice(SAMPLED_ROWS)

    design = design_matrix(terms, cells[:, sample], tamed=True)
    sketch = design.T @ random.normal(size=(design.shape[0], min(design.shape[1], MOST_AXES)))
    projection = np.linalg.qr(design.T @ (design @ sketch))[0]
    projection = projection @ _spanning_axes(design @ projection)
    projection /= _usual_distance(design @ projection)
    start = projection
    for _ in range(learner.n_refinements):
        span.advance(0)
        slopes = _slope_products(
            design @ projection, wanted[sample], weight[sample], learner.alpha, random
        )
        # From the first axes each time, or the stretching would feed on itself.
        turn = np.linalg.lstsq(start, projection)[0]
        sizes, axes = np.linalg.eigh(turn @ slopes @ turn.T)
        if sizes.max() > 0:
            projection = start @ axes * np.maximum(sizes / sizes.max(), 1e-12) ** 0.25
            projection /= _usual_distance(design @ projection)

    points = terms.times(cells, projection, tamed=True)
    landmarks = _landmarks(points[: learner.n_landmarks])
    coefficients = _solve_in_blocks(points, landmarks, wanted, weight, learner.alpha, span)
    span.advance()
    return Fit(KernelModel(terms, projection, landmarks, coefficients * spread, intercept), learner)


def _landmarks(points: Floats) -> Floats:
    """Means of neighbours. Rows themselves fit a little better, but would outlive a dataset."""
    n_near = min(_ROWS_PER_LANDMARK, len(points))
    nearest = [
        laplace_kernel(block, points.T).argpartition(-n_near)[:, -n_near:].copy()
        for block in np.array_split(points, len(points) // _ROWS_PER_BLOCK + 1)
    ]
    return np.ascontiguousarray(points[np.concatenate(nearest)].mean(axis=1).T)


def _spanning_axes(points: Floats) -> Floats:
    """At least one, and none along which the points do not vary."""
    sizes, axes = np.linalg.eigh(np.atleast_2d(np.cov(points.T, bias=True)))
    kept: Floats = axes[:, sizes >= min(sizes.max() * 1e-10, sizes.max())][:, ::-1]
    return kept


def _usual_distance(points: Floats) -> float:
    """The root mean square, between two of them."""
    distance = float(np.sqrt(2 * points.var(axis=0).sum()))
    return distance if distance > 1e-9 else 1.0


def _slope_products(
    points: Floats, wanted: Floats, weight: Floats, alpha: float, random: np.random.Generator
) -> Floats:
    """The sum of the outer products of a fit's gradients at its own points."""
    near = laplace_kernel(points, points.T)
    pulls = near / np.where(near < 1 - 1e-6, -np.log(near), np.inf)
    if wanted.shape[1] > _MOST_REFINING_OUTPUTS:  # random mixtures have the same mean product
        wanted = wanted @ random.normal(size=(wanted.shape[1], _MOST_REFINING_OUTPUTS))
    products = np.zeros((points.shape[1], points.shape[1]))
    for coefficients in _solve(near, alpha / weight, wanted).T:
        slopes = pulls @ (coefficients[:, None] * points) - (pulls @ coefficients)[:, None] * points
        products += slopes.T @ (slopes * weight[:, None])
    return products


def _solve_in_blocks(
    points: Floats, landmarks: Floats, wanted: Floats, weight: Floats, alpha: float, span: Span
) -> Floats:
    normal = laplace_kernel(landmarks.T, landmarks) * alpha
    moments = np.zeros((len(normal), wanted.shape[1]))
    for start in range(0, len(points), _ROWS_PER_BLOCK):
        span.advance(start / len(points))
        block = slice(start, start + _ROWS_PER_BLOCK)
        near, root = laplace_kernel(points[block], landmarks), np.sqrt(weight[block, None])
        near *= root
        normal += near.T @ near
        moments += near.T @ (wanted[block] * root)
    # Landmarks that coincide would make it singular.
    return _solve(normal, _JITTER * normal.diagonal(), moments)


def _solve(matrix: Floats, ridge: Floats, wanted: Floats) -> Floats:
    """Overwrites the matrix, which is symmetric."""
    matrix[np.diag_indices(len(matrix))] += np.maximum(ridge, _JITTER)
    factor = cho_factor(matrix.T, overwrite_a=True, check_finite=False)
    return np.ascontiguousarray(cho_solve(factor, wanted, check_finite=False))
