"""The hypotheses that the weak-learner test can ask about: those of a list, or every stump."""

import numpy as np

from stumpwork.engine.arrays import Array, Floats, Ints, Mask


class ListedHypotheses:
    def __init__(self, mistakes: list[list[int]]) -> None:
        self._mistakes = np.array(mistakes, np.float64)
        self.n_rows, self.n_cells = self._mistakes.shape[1], self._mistakes.size // 10 + 1

    def best_against(self, distribution: Floats, limit: int) -> Mask:
        return self._mistakes[np.argsort(self._mistakes @ distribution, kind="stable")[:limit]] > 0


class Stumps:
    """Every stump: any threshold or set of categories, missing values on either side, any class
    at each leaf. Unlike training, it does not bin the values that it is given.
    """

    def __init__(self, values: Floats, categorical: list[bool], labels: Ints) -> None:
        self._labels, self._n_classes = labels, int(labels.max()) + 1
        self._categorical = categorical
        self._ranks = [
            _ranks(column, is_set) for column, is_set in zip(values, categorical, strict=True)
        ]
        self.n_rows, self.n_cells = len(labels), values.size * self._n_classes

    def best_against(self, distribution: Floats, limit: int) -> Mask:
        """Each column's best stump."""
        found = []
        for ranks, is_set in zip(self._ranks, self._categorical, strict=True):
            size = int(ranks.max()) + 1
            mass = np.bincount(self._labels * size + ranks, distribution, self._n_classes * size)
            by_class = mass.reshape(self._n_classes, size).astype(np.float64)
            found.append((*(_best_set(by_class) if is_set else _best_threshold(by_class)), ranks))
        found.sort(key=lambda stump: -stump[0])
        return np.array([answers[ranks] != self._labels for _, answers, ranks in found[:limit]])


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
