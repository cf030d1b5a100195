"""Checkpoints for a boosting run: its trees so far, in stretches."""

import time
from collections.abc import Callable

from stumpwork.execution.checkpoints import Checkpoints
from stumpwork.methods.old_learners import Learner
from stumpwork.predictors.old import Ensemble, joined


class Stretches:
    """A stretch is named by its first round, so those of any attempts fit together."""

    def __init__(self, checkpoints: Checkpoints, learner: Learner) -> None:
        self._checkpoints, self._learner = checkpoints, learner
        self._n_kept = 0
        self._kept_at = time.monotonic()

    def recall(self) -> Ensemble | None:
        """The trees of earlier attempts."""
        found: list[Ensemble] = []
        while stretch := self._checkpoints.recall(["rounds", self._learner, self._n_kept]):
            found.append(stretch)
            self._n_kept += len(stretch.weights)
        return joined(found) if found else None

    @property
    def is_due(self) -> bool:
        return time.monotonic() - self._kept_at >= self._checkpoints.seconds / 2

    def keep(self, n_trees: int, since: Callable[[int], Ensemble]) -> None:
        """since(n) gives the trees after the first n."""
        if n_trees > self._n_kept:
            self._checkpoints.keep(["rounds", self._learner, self._n_kept], since(self._n_kept))
            self._n_kept, self._kept_at = n_trees, time.monotonic()
