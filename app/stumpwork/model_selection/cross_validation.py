"""The folds of a cross-validation, and which of them may tune which."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from stumpwork.engine.arrays import Floats, Ints, Mask, Rows
from stumpwork.model_selection.context import TrainingContext
from stumpwork.model_selection.drift import drifts
from stumpwork.model_selection.splits import Split

# A fit knows a class if it had this many of its rows, or this share of them.
_ENOUGH_ROWS, _ENOUGH_SHARE = 10, 0.25
_MAX_NEW_SHARE = 0.02
# Freeman and Tukey's statistic by row. A class that goes from 10% to 15% gives about this.
_MAX_SHIFT = 0.02


@dataclass(frozen=True)
class Fold:
    split: int
    rows: Rows
    is_warm_up: bool
    new_classes: Mask  # by class: the split's fit had too few rows to learn it
    known: Mask  # by row: its class is not new
    found: Ints  # by class: its rows here
    expected: Floats  # by class: as many as the split's training rows would suggest


class CrossValidation:
    """The folds of some splits. In time order, earlier folds come first."""

    def __init__(self, context: TrainingContext, splits: list[Split]) -> None:
        self.splits, self.forward, data = splits, context.splitter.forward, context.data
        self._data, self._times = data, context.splitter.units
        self._drifts: dict[int, bool] = {}
        n_classes = data.n_classes or 1
        labels = data.target.astype(np.int64) if data.n_classes else np.zeros(len(data.target), int)
        enough = np.minimum(np.bincount(labels) * _ENOUGH_SHARE, _ENOUGH_ROWS)
        self.folds: list[Fold] = []
        for index, split in enumerate(splits):
            trained = np.bincount(labels[split.train], minlength=n_classes)
            # Out of bag, the training rows include the one that is scored.
            is_new = trained - (len(split.train) == len(labels)) < enough
            is_new &= bool(data.n_classes)
            for rows in split.folds:
                found = np.bincount(labels[rows], minlength=n_classes)
                expected = trained * len(rows) / len(split.train)
                known = ~is_new[labels[rows]]
                self.folds.append(
                    Fold(index, rows, split.is_warm_up, is_new, known, found, expected)
                )

    def tuning_folds(self, fold: int | None) -> list[int]:
        """The folds that choose a fold's settings. None stands for the final model.

        A warm-up fold has nothing before it. It may learn from itself, since it is never scored.
        """
        if fold is not None and self.forward:
            return [fold] if self.folds[fold].is_warm_up else [*range(fold)]
        return [other for other in range(len(self.folds)) if other != fold]

    def are_unlike(self, folds: Sequence[int]) -> bool:
        """Whether what is learnt from these folds may not hold for a fit to all the rows."""
        return self._miss_classes(folds) or self._shift_classes(folds) or self.drift(folds)

    def drift(self, folds: Sequence[int]) -> bool:
        """Whether the target's level had moved in time, by the end of the last of them."""
        if not self.forward or not folds:
            return False
        if (last := folds[-1]) not in self._drifts:
            rows = self._in_order
            end = np.searchsorted(
                self._times[rows], self._times[self.folds[last].rows].max(), "right"
            )
            self._drifts[last] = drifts(self._data, rows[:end])
        return self._drifts[last]

    @cached_property
    def _in_order(self) -> Rows:
        rows: Rows = np.concatenate([self.splits[-1].train, self.splits[-1].test])
        return rows.take(np.argsort(self._times[rows], kind="stable"))

    def _miss_classes(self, folds: Sequence[int]) -> bool:
        """Whether their fits lacked classes that the final fit has, a few lone rows aside."""
        chosen = [self.folds[fold] for fold in folds]
        n_new = sum((each.found * each.new_classes for each in chosen), np.zeros(1))
        n_rows = sum(len(each.rows) for each in chosen)
        return bool(n_new.max() > 2 or n_new.sum() > _MAX_NEW_SHARE * n_rows)

    def _shift_classes(self, folds: Sequence[int]) -> bool:
        """Whether the classes' shares differ from those that their fits saw, beyond chance."""
        chosen = [self.folds[fold] for fold in folds]
        distance = sum(4 * ((each.found**0.5 - each.expected**0.5) ** 2).sum() for each in chosen)
        by_chance = 2 * sum(np.count_nonzero(each.expected) - 1 for each in chosen) + 10
        return bool(distance > by_chance + _MAX_SHIFT * sum(len(each.rows) for each in chosen))
