"""Does a weak learner exist: a hypothesis better than one half, however the rows are weighted?"""

import math

import numpy as np

from app.errors import Notice, listing
from app.ml.analyses.game import TOLERANCE, Bounds, solve
from app.ml.analyses.plans import plan_weak_learner
from app.ml.analyses.specs import WeakLearnerResult, WeakLearnerSpec
from app.ml.arrays import Array, Floats, Ints, Mask
from app.ml.preparation.data import encode_rows, fit_encoder
from app.ml.progress import Span
from app.ml.tree.binning import MAX_VALUE_BINS
from app.reading.table import Table


class Listed:
    def __init__(self, mistakes: list[list[int]]) -> None:
        self._mistakes = np.array(mistakes, np.float64)
        self.n_rows, self.n_cells = self._mistakes.shape[1], self._mistakes.size // 10 + 1

    def best_against(self, distribution: Floats, most: int) -> Mask:
        return self._mistakes[np.argsort(self._mistakes @ distribution, kind="stable")[:most]] > 0


class Stumps:
    """Every stump: any threshold or set of categories, missing values on either side, any class
    at each leaf. Unlike training, this does not bin, so that the answer is about the data.
    """

    def __init__(self, values: Floats, categorical: list[bool], labels: Ints) -> None:
        self._labels, self._n_classes = labels, int(labels.max()) + 1
        self._categorical = categorical
        self._ranks = [
            _ranks(column, is_set) for column, is_set in zip(values, categorical, strict=True)
        ]
        self.n_rows, self.n_cells = len(labels), values.size * self._n_classes

    def best_against(self, distribution: Floats, most: int) -> Mask:
        """Each column's best stump."""
        found = []
        for ranks, is_set in zip(self._ranks, self._categorical, strict=True):
            size = int(ranks.max()) + 1
            mass = np.bincount(self._labels * size + ranks, distribution, self._n_classes * size)
            by_class = mass.reshape(self._n_classes, size).astype(np.float64)
            found.append((*(_best_set(by_class) if is_set else _best_threshold(by_class)), ranks))
        found.sort(key=lambda stump: -stump[0])
        return np.array([answers[ranks] != self._labels for _, answers, ranks in found[:most]])


def _ranks(column: Floats, categorical: bool) -> Ints:
    """0 for a missing value, and the others in order from 1."""
    known = ~np.isnan(column) & ((column != 0) | (not categorical))
    ranks = np.zeros(len(column), np.int64)
    ranks[known] = np.unique(column[known], return_inverse=True)[1] + 1
    return ranks


def _best_threshold(mass: Floats) -> tuple[float, Array]:
    """From the classes' weights by rank: the weight the best stump gets right, and its answers."""
    total, missing = mass.sum(axis=1, keepdims=True), mass[:, :1]
    with_missing = mass.cumsum(axis=1)
    left = np.hstack([with_missing, with_missing - missing]) if missing.any() else with_missing
    right = total - left
    correct = left.max(axis=0) + right.max(axis=0)
    best = int(correct.argmax())
    missing_right, last_left = divmod(best, mass.shape[1])
    goes_left = np.arange(mass.shape[1]) <= last_left
    goes_left[0] = not missing_right
    return float(correct[best]), np.where(
        goes_left, left[:, best].argmax(), right[:, best].argmax()
    )


def _best_set(mass: Floats) -> tuple[float, Array]:
    correct = np.array([np.maximum(mass, of_class).sum(axis=1) for of_class in mass])
    first, second = divmod(int(correct.argmax()), len(mass))
    return float(correct.max()), np.where(mass[first] >= mass[second], first, second)


def weak_learner(spec: WeakLearnerSpec, table: Table | None, span: Span) -> WeakLearnerResult:
    if table is None:
        bounds = solve(Listed(spec.mistakes or []), span)
        return _result(bounds, bounds.distribution, [])
    plan = plan_weak_learner(spec, table)
    rows = plan.examples.rows
    encoder = fit_encoder(table, plan.features, rows)
    categorical = [count > 0 for count in encoder.n_categories]
    labels = plan.examples.target.astype(np.int64)
    bounds = solve(Stumps(encode_rows(encoder, table, rows), categorical, labels), span)
    distribution = np.zeros(len(table.frame))
    distribution[rows] = bounds.distribution
    result = _result(bounds, distribution, plan.warnings)

    fine = [
        column.name
        for column, feature in zip(plan.features, encoder.features, strict=True)
        if column.n_distinct > MAX_VALUE_BINS and not feature.is_categorical
    ]
    if result.exists and fine:
        message = (
            f"Training bins {listing(fine)} into {MAX_VALUE_BINS} ranges, so it has fewer "
            "stumps to choose from than `rounds` assumes."
        )
        result.warnings.append(Notice(code="binned_in_training", message=message))
    if len(plan.target.classes) > 2:
        message = (
            "With over two classes, edge and rounds are still measured against one half, as for "
            "AdaBoost.M1. SAMME asks less of a stump, but then has no such guarantee."
        )
        result.warnings.append(Notice(code="many_classes", message=message))
    return result


def _result(bounds: Bounds, distribution: Floats, warnings: list[Notice]) -> WeakLearnerResult:
    lower, upper = (round(0.5 - value, 12) + 0.0 for value in (bounds.at_most, bounds.at_least))
    exists = True if lower > TOLERANCE else False if upper <= TOLERANCE or bounds.meet else None
    rounds = None
    if exists:
        # The training error is at most exp(-2 T edge^2), and below 1 / n it is zero.
        n_rows = len(bounds.distribution)
        rounds = 1 if lower == 0.5 else math.floor(math.log(n_rows) / (2 * lower**2)) + 1
    if not bounds.meet:
        message = (
            f"The game is too large to solve. Its edge is between {lower:.6g} and {upper:.6g}."
        )
        warnings = [*warnings, Notice(code="bounds_only", message=message)]
    return WeakLearnerResult(
        exists=exists,
        edge=upper if bounds.meet else None,
        exact=bounds.meet,
        edge_lower=min(lower, upper),
        edge_upper=upper,
        distribution=distribution.tolist(),
        rounds=rounds,
        warnings=warnings,
    )
