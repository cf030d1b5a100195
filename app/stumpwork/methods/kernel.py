"""Kernel ridge regression. Classes are fitted as columns of zeros and ones.

It is Nystrom's approximation, by way of some landmarks. The refinements are those of the recursive
feature machine (Radhakrishnan, Beaglehole, Pandit and Belkin, 2024).
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, Literal, Self

import numpy as np
from pydantic import Field
lazy from scipy.linalg import cho_factor, cho_solve

from stumpwork.engine.arrays import Floats, Rows
from stumpwork.engine.laplace_kernel import laplace_kernel
from stumpwork.engine.seeds import Stream, generator
from stumpwork.engine.threads import map_row_ranges
from stumpwork.engine.trees import require
from stumpwork.execution.progress import Progress
from stumpwork.features.design_matrix import DesignMatrix
from stumpwork.methods.base import Fit, Method, time_a_fit
from stumpwork.methods.registry import TrainingSpec, register
from stumpwork.model_selection.context import TrainingContext
from stumpwork.model_selection.time_budget import Cost, TimeBudget
from stumpwork.predictors.base import Estimator
from stumpwork.predictors.design import DesignPredictor, stored_design
from stumpwork.predictors.stored import StoredArrays

MAX_LANDMARKS = 5_000
_MAX_SEARCHED_LANDMARKS, _MIN_USEFUL_LANDMARKS = 4_000, 250
_PILOT_LANDMARKS = 400
_MAX_AXES = 96
_SAMPLED_ROWS = 1_000  # that choose the axes
_MIN_SHARE = 1e-4
_SCORED_ROWS_PER_BLOCK = 128
_ROWS_PER_LANDMARK = 5
_ROWS_PER_BLOCK = 1_024
_MAX_REFINING_OUTPUTS = 8
_JITTER = 1e-9


class Kernel(Method):
    """A smooth model, unlike trees: a weighted sum of a row's similarity to some landmarks."""

    effort_keys: ClassVar[set[str]] = {"n_landmarks"}

    method: Literal["kernel"] = Field(description="Kernel ridge regression, for classes too.")
    alpha: float = Field(0.1, ge=1e-4, le=1e6, description="The L2 penalty.")
    n_landmarks: int = Field(
        2_000,
        ge=10,
        le=MAX_LANDMARKS,
        description="The most points to compare a row with. Each is a mean of five training rows.",
    )
    n_refinements: int = Field(
        1,
        ge=0,
        le=10,
        description="Times that it learns which directions matter, and stretches those.",
    )

    def fit(self, context: TrainingContext, rows: Rows, progress: Progress) -> Fit:
        return context.run(_fit, self, rows, progress)

    def variations(self, n_rows: int) -> list[Self]:
        more = self.changed(n_landmarks=min(2 * self.n_landmarks, _MAX_SEARCHED_LANDMARKS))
        return [more] * (self.n_landmarks < n_rows) + [
            self.changed(alpha=max(self.alpha / 10, 1e-3)),
            self.changed(alpha=min(self.alpha * 10, 10.0)),
            self.changed(n_refinements={0: 1, 2: 4}.get(self.n_refinements, 2)),
        ]

    @property
    def effort(self) -> float:
        return self.n_landmarks

    def within_budget(self, budget: TimeBudget) -> tuple[Self, Cost] | None:
        """Time two pilot fits: one with hardly any landmarks, and one with a few hundred.

        The cost of the landmarks is partly linear in their number and partly quadratic.
        """
        fixed = budget.measure(time_a_fit, self.changed(n_landmarks=10), budget.rows)
        if 1.5 * fixed.total > budget.allowance:
            return None
        pilot = budget.measure(time_a_fit, self.changed(n_landmarks=_PILOT_LANDMARKS), budget.rows)
        added = max(pilot.total - fixed.total, pilot.total / 5)
        limit = int(_PILOT_LANDMARKS * ((budget.allowance - fixed.total) / added) ** (2 / 3))
        wanted = min(self.n_landmarks, len(budget.rows))
        if limit < min(wanted, _MIN_USEFUL_LANDMARKS):
            return None
        total = fixed.total + added * (min(limit, wanted) / _PILOT_LANDMARKS) ** 1.5
        chosen = self if limit >= wanted else self.changed(n_landmarks=limit)
        return chosen, pilot.times(total / pilot.total)


@register
class KernelSpec(TrainingSpec, Kernel):
    """Train kernel ridge regression."""


@dataclass(frozen=True)
class KernelModel(DesignPredictor):
    kinds = ("kernel",)
    squashes = True

    projection: Floats  # (n_terms, n_axes): from a row's terms to its point
    landmarks: Floats  # (n_axes, n_landmarks)
    coefficients: Floats  # (n_landmarks, n_outputs)
    intercept: Floats

    @property
    def table(self) -> Floats:
        return self.projection

    def scores_from(self, products: Callable[[slice], Floats], n_rows: int) -> Floats:
        scores = np.empty((n_rows, len(self.intercept)))

        def score(first: int, end: int) -> None:
            for start in range(first, end, _SCORED_ROWS_PER_BLOCK):
                block = slice(start, min(start + _SCORED_ROWS_PER_BLOCK, end))
                similarity = laplace_kernel(products(block), self.landmarks)
                scores[block] = similarity @ self.coefficients + self.intercept

        map_row_ranges(score, n_rows, _SCORED_ROWS_PER_BLOCK)
        if scores.shape[1] == 1:
            return scores
        shares: Floats = np.maximum(scores, _MIN_SHARE)
        shares /= shares.sum(axis=1, keepdims=True)
        return shares

    @property
    def steps_per_row(self) -> float:
        to_point = len(self.design.centre) * len(self.landmarks)
        return (to_point + self.landmarks.size + self.coefficients.size) / 3

    @classmethod
    def from_arrays(cls, kind: str, stored: StoredArrays, children: list[Estimator]) -> Self:
        design, landmarks = stored_design(stored), stored.floats("landmarks", None, None)
        n_axes, n_landmarks = landmarks.shape
        require(landmarks.size and max(n_axes, n_landmarks) <= MAX_LANDMARKS, "size")
        return cls(
            design,
            stored.floats("projection", design.starts[-1], n_axes),
            landmarks,
            stored.floats("coefficients", n_landmarks, stored.n_outputs),
            stored.floats("intercept", stored.n_outputs),
        )


def _fit(context: TrainingContext, learner: Kernel, rows: Rows, progress: Progress) -> Fit:
    progress.advance(0)
    data = context.data
    assert data.values is not None
    random = generator(learner.seed, Stream.LANDMARKS)
    rows = random.permutation(rows)  # so that the first few are a sample
    cells, weight = data.values.take(rows, axis=1), data.fit_weight[rows]
    terms, targets = DesignMatrix.fitted(cells, data.binned.bins), data.target[rows, None]
    if data.n_classes:
        targets = (targets == np.arange(data.n_classes)) * 1.0
    intercept = np.average(targets, axis=0, weights=weight)
    spread = np.abs(targets - intercept).max() or 1.0
    targets, sample = (targets - intercept) / spread, slice(_SAMPLED_ROWS)

    design = terms.sparse(cells[:, sample], squashed=True)
    sketch = design.T @ random.normal(size=(design.shape[0], min(design.shape[1], _MAX_AXES)))
    projection = np.linalg.qr(design.T @ (design @ sketch))[0]
    projection = projection @ _spanning_axes(design @ projection)
    projection /= _rms_distance(design @ projection)
    start = projection
    for _ in range(learner.n_refinements):
        progress.advance(0)
        gradients = _gradient_outer_product(
            design @ projection, targets[sample], weight[sample], learner.alpha, random
        )
        # From the first axes each time, or the stretching would feed on itself.
        turn = np.linalg.lstsq(start, projection)[0]
        eigenvalues, axes = np.linalg.eigh(turn @ gradients @ turn.T)
        if eigenvalues.max() > 0:
            projection = start @ axes * np.maximum(eigenvalues / eigenvalues.max(), 1e-12) ** 0.25
            projection /= _rms_distance(design @ projection)

    points = terms.times(cells, projection, squashed=True)
    landmarks = _landmarks(points[: learner.n_landmarks])
    coefficients = _solve_in_blocks(points, landmarks, targets, weight, learner.alpha, progress)
    progress.advance()
    return Fit(KernelModel(terms, projection, landmarks, coefficients * spread, intercept), learner)


def _landmarks(points: Floats) -> Floats:
    """The mean of each point's neighbours. Rows fit a little better, but would leak the data."""
    n_near = min(_ROWS_PER_LANDMARK, len(points))
    nearest = [
        laplace_kernel(block, points.T).argpartition(-n_near)[:, -n_near:].copy()
        for block in np.array_split(points, len(points) // _ROWS_PER_BLOCK + 1)
    ]
    return np.ascontiguousarray(points[np.concatenate(nearest)].mean(axis=1).T)


def _spanning_axes(points: Floats) -> Floats:
    """The principal axes along which the points vary, and at least one."""
    eigenvalues, axes = np.linalg.eigh(np.atleast_2d(np.cov(points.T, bias=True)))
    kept: Floats = axes[:, eigenvalues >= min(eigenvalues.max() * 1e-10, eigenvalues.max())][
        :, ::-1
    ]
    return kept


def _rms_distance(points: Floats) -> float:
    """The root mean square distance between two of the points."""
    distance = float(np.sqrt(2 * points.var(axis=0).sum()))
    return distance if distance > 1e-9 else 1.0


def _gradient_outer_product(
    points: Floats, targets: Floats, weight: Floats, alpha: float, random: np.random.Generator
) -> Floats:
    """The sum of the outer products of a fit's gradients at its own points."""
    similarity = laplace_kernel(points, points.T)
    pulls = similarity / np.where(similarity < 1 - 1e-6, -np.log(similarity), np.inf)
    if targets.shape[1] > _MAX_REFINING_OUTPUTS:  # random mixtures have the same mean product
        targets = targets @ random.normal(size=(targets.shape[1], _MAX_REFINING_OUTPUTS))
    products = np.zeros((points.shape[1], points.shape[1]))
    for coefficients in _solve(similarity, alpha / weight, targets).T:
        gradients = pulls @ (coefficients[:, None] * points)
        gradients -= (pulls @ coefficients)[:, None] * points
        products += gradients.T @ (gradients * weight[:, None])
    return products


def _solve_in_blocks(
    points: Floats,
    landmarks: Floats,
    targets: Floats,
    weight: Floats,
    alpha: float,
    progress: Progress,
) -> Floats:
    normal = laplace_kernel(landmarks.T, landmarks) * alpha
    moments = np.zeros((len(normal), targets.shape[1]))
    for start in range(0, len(points), _ROWS_PER_BLOCK):
        progress.advance(start / len(points))
        block = slice(start, start + _ROWS_PER_BLOCK)
        similarity, root = laplace_kernel(points[block], landmarks), np.sqrt(weight[block, None])
        similarity *= root
        normal += similarity.T @ similarity
        moments += similarity.T @ (targets[block] * root)
    # Landmarks that coincide would make it singular.
    return _solve(normal, _JITTER * normal.diagonal(), moments)


def _solve(matrix: Floats, ridge: Floats, targets: Floats) -> Floats:
    """Solve (matrix + diag(ridge)) x = targets, overwriting the symmetric matrix."""
    matrix[np.diag_indices(len(matrix))] += np.maximum(ridge, _JITTER)
    factor = cho_factor(matrix.T, overwrite_a=True, check_finite=False)
    return np.ascontiguousarray(cho_solve(factor, targets, check_finite=False))
