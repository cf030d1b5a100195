"""Checkpoints for a boosting run: its trees so far, in stretches."""

import time
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from app.ml.checkpoints import Checkpoints
from app.ml.predictors import Ensemble
from app.ml.specs import Learner
from app.ml.tree.trees import concatenate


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
        if not found:
            return None
        trees = concatenate([each.trees for each in found])
        return replace(found[0], trees=trees, weights=np.concatenate([e.weights for e in found]))

    @property
    def is_due(self) -> bool:
        return time.monotonic() - self._kept_at >= self._checkpoints.seconds / 2

    def keep(self, n_trees: int, since: Callable[[int], Ensemble]) -> None:
        """since(n) gives the trees after the first n."""
        if n_trees > self._n_kept:
            self._checkpoints.keep(["rounds", self._learner, self._n_kept], since(self._n_kept))
            self._n_kept, self._kept_at = n_trees, time.monotonic()
