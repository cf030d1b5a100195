"""The boosting loop, and what a method provides for it."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any

import numpy as np

from stumpwork.engine.arrays import Floats
from stumpwork.features.dataset import Dataset
from stumpwork.predictors.ensemble import Ensemble, joined


class ScoreUpdater(ABC):
    """The ensemble's scores on a fixed set of rows, kept up to date as rounds are added."""

    error = np.nan  # the share of mistakes, or the mean squared error
    loss = np.nan  # the method's own, if it has one

    @abstractmethod
    def add(self, rounds: Ensemble) -> None: ...

    @abstractmethod
    def tuning_loss(self, rows: slice) -> float:
        """The loss by which validation picks rounds and trees, on some of the rows."""


class Booster(ABC):
    """The state of one run. Given an earlier run's ensemble, it starts with those rounds."""

    max_scored_rows: int | None = None  # where scoring is slow, an evaluation set is cut to this

    def __init__(self, earlier: Ensemble | None) -> None:
        self.earlier, self.n_rounds, self.stop_reason = earlier, 0, "completed"
        self.rounds: list[Ensemble] = []
        self.evaluation_sets: list[ScoreUpdater] = []
        self.diagnostics: dict[str, Any] = {}  # the latest round's, as fields of its report

    @abstractmethod
    def fit_round(self, known: Ensemble | None) -> Ensemble | None:
        """Fit the next round, or replay the known one. None if there is no round worth adding."""

    @abstractmethod
    def score_updater(self, data: Dataset) -> ScoreUpdater: ...

    @abstractmethod
    def train_scores(self) -> Floats | None:
        """The ensemble's scores for its own rows, if fitting has kept them."""

    def add_evaluation_set(self, data: Dataset) -> ScoreUpdater:
        self.evaluation_sets.append(self.score_updater(data))
        return self.evaluation_sets[-1]

    def skip(self, earlier: Ensemble) -> None:
        """Add the earlier run's rounds, without yielding each."""
        for _ in boost(self, earlier.size):
            pass

    def stride(self, n_rows: int) -> int:
        """The step between rows that keeps an evaluation set within `max_scored_rows`."""
        return -(-n_rows // (self.max_scored_rows or n_rows)) if n_rows else 1

    def ensemble(self, first: int = 0) -> Ensemble:
        return joined(self.rounds[first:])


def boost(state: Booster, n_rounds: int) -> Iterator[Ensemble]:
    """Add rounds until there are n_rounds or the method stops, and yield each once it is scored."""
    while (index := state.n_rounds) < n_rounds and state.stop_reason == "completed":
        known = None
        if state.earlier is not None and index < state.earlier.size:
            known = state.earlier.between(index, index + 1)
        if (added := state.fit_round(known)) is None:
            return
        state.rounds.append(added)
        state.n_rounds += 1
        for each in state.evaluation_sets:
            each.add(added)
        yield added
