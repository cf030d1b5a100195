"""Checkpoints for a boosting run: its rounds so far, in segments."""

import time
from collections.abc import Callable

from stumpwork.execution.checkpoints import Checkpoints
from stumpwork.methods.base import Method
from stumpwork.predictors.ensemble import Ensemble, joined


class RoundCheckpoints:
    """Saves and restores rounds. A segment is keyed by its first round, so attempts join up."""

    def __init__(self, checkpoints: Checkpoints, learner: Method) -> None:
        self._checkpoints, self._learner = checkpoints, learner
        self._n_kept = 0
        self._kept_at = time.monotonic()

    def recall(self) -> Ensemble | None:
        """The rounds of earlier attempts."""
        found: list[Ensemble] = []
        while segment := self._checkpoints.recall(["rounds", self._learner, self._n_kept]):
            found.append(segment)
            self._n_kept += segment.size
        return joined(found) if found else None

    @property
    def is_due(self) -> bool:
        return time.monotonic() - self._kept_at >= self._checkpoints.seconds / 2

    def keep(self, n_rounds: int, since: Callable[[int], Ensemble]) -> None:
        """Save the rounds that are new. since(n) gives the rounds after the first n."""
        if n_rounds > self._n_kept:
            self._checkpoints.keep(["rounds", self._learner, self._n_kept], since(self._n_kept))
            self._n_kept, self._kept_at = n_rounds, time.monotonic()
