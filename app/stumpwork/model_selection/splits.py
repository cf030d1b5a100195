"""Divide rows into those that fit a model and those that score it."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from stumpwork.engine.arrays import Array, Ints, Rows
from stumpwork.engine.seeds import Stream, generator
from stumpwork.errors import InvalidInputError

N_FOLDS = 5
_WARM_UP_SHARE = 0.2


class Split(NamedTuple):
    """Training rows and held-out rows. The latter come in folds, which tune one another."""

    train: Rows
    folds: list[Rows]
    is_warm_up: bool = False  # its rows tune and calibrate later folds, and are not scored

    @property
    def test(self) -> Rows:
        return np.concatenate(self.folds)


@dataclass(frozen=True)
class Splitter:
    """A job's one rule for dividing rows. Rows of one unit always stay together."""

    strata: Ints  # a row's class, or zeros
    units: Ints  # a row's group, its rank in time, or its own number
    forward: bool  # whether tests must come later than training
    seed: int

    def k_fold(self, rows: Rows, n_splits: int) -> list[Split]:
        if self.forward:
            # The first half only trains: a model of the first few rows says little of the last.
            later = self.holdout(rows, 0.5).test
            tests = self.partition(later, n_splits)
            return [Split(rows[self.units[rows] < self.units[t].min()], [t]) for t in tests]
        tests = self.partition(rows, n_splits)
        return [_checked(np.setdiff1d(rows, test, assume_unique=True), [test]) for test in tests]

    def holdout(self, rows: Rows, test_size: float) -> Split:
        place, stratum = self._order_units(rows)
        if self.forward:
            is_test = _share_before(place) >= 1 - test_size - 1e-9
            is_test[-1] = True
            is_test[0] = False
        else:
            is_test = np.diff(np.floor(np.arange(len(stratum) + 1) * test_size + 0.5)) > 0
            # A class with a single unit is of more use in training.
            is_test &= np.bincount(stratum)[stratum] > 1
        return _checked(rows[~is_test[place]], self.partition(rows[is_test[place]]))

    def warmed_up(self, splits: list[Split]) -> list[Split]:
        """In time order, prepend a warm-up split, since a fold is tuned only by earlier ones."""
        if not self.forward or not splits or np.ptp(self.units[splits[0].train]) == 0:
            return splits
        earlier = self.holdout(splits[0].train, _WARM_UP_SHARE)
        if np.ptp(self.units[earlier.train]) == 0:  # a member that is a stack could not split it
            return splits
        return [Split(earlier.train, [earlier.test], is_warm_up=True), *splits]

    def partition(self, rows: Rows, n_folds: int = N_FOLDS) -> list[Rows]:
        """Divide rows into up to n_folds of like size and class mix, or consecutive in time."""
        if not len(rows):
            return []
        place, _ = self._order_units(rows)
        fold = place % n_folds
        if self.forward:
            fold = (_share_before(place) * n_folds).astype(int)[place]
        return [rows[fold == number] for number in np.flatnonzero(np.bincount(fold))]

    def _order_units(self, rows: Rows) -> tuple[Ints, Ints]:
        """Put units in order of time, or of class, size and chance.

        Returns the place of each row's unit, and the class at each place.
        """
        _, first, unit, size = np.unique(
            self.units[rows], return_index=True, return_inverse=True, return_counts=True
        )
        stratum = self.strata[rows[first]]
        if self.forward:
            return unit, stratum
        order = generator(self.seed, Stream.SPLIT).permutation(len(size))
        order = order[np.lexsort((-size[order], stratum[order]))]
        return np.argsort(order)[unit], stratum[order]


def _share_before(place: Ints) -> Array:
    sizes = np.bincount(place)
    shares: Array = (sizes.cumsum() - sizes) / len(place)
    return shares


def _checked(train: Rows, folds: list[Rows]) -> Split:
    if not len(train) or not folds:
        raise InvalidInputError(
            "cannot_split",
            "There are too few rows, groups or distinct times to split this way. Use more data, "
            'a share nearer one half, or "validation": {"kind": "none"}.',
        )
    return Split(train, folds)
