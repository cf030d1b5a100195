"""What a boosting method provides."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from stumpwork.engine.arrays import Floats, Rows
from stumpwork.engine.binning import Binned
from stumpwork.engine.trees import Trees, concatenate
from stumpwork.execution.progress import Span
from stumpwork.features.inputs import Inputs
from stumpwork.methods.boosting.crowding import giving_way
from stumpwork.predictors.old import Combine, Ensemble, joined


class Watched(NamedTuple):
    """Rows on which to follow a run round by round."""

    inputs: Inputs
    target: Floats
    weight: Floats


class Round(NamedTuple):
    trees: list[Trees]  # one, or in gradient boosting one for each of over two classes
    alpha: float
    figures: dict[str, Any]  # fields of its report


class Follower(ABC):
    """The ensemble on some rows, as rounds are added."""

    target: Floats
    weight: Floats
    error = np.nan  # the share of mistakes, or the mean squared error
    loss = np.nan  # the method's own, if it has one
    total_vote = 0.0

    @abstractmethod
    def add(self, played: Round) -> None: ...

    @abstractmethod
    def add_stretch(self, stretch: Ensemble) -> None:
        """Many rounds at once, which is much quicker. `error` may be left behind."""

    @abstractmethod
    def tuning_loss(self) -> float:
        """What validation lowers when it picks rounds and trees."""

    @property
    @abstractmethod
    def scores(self) -> Floats: ...


class Booster(ABC):
    """Boosts on some rows. Given an earlier run's ensemble, it replays that and carries on."""

    def __init__(
        self, binned: Binned, rows: Rows, combine: Combine, earlier: Ensemble | None, threads: int
    ):
        self.binned = binned if len(rows) == binned.codes.shape[1] else binned.take(rows)
        self.stop_reason = "completed"
        self.played: list[Round] = []
        self._combine, self._earlier, self._threads = combine, earlier, threads

    def rounds(self, n_rounds: int, first: int = 0) -> Iterator[Round]:
        """Each is added to `played` before it is yielded."""
        return giving_way(self._rounds(range(first, n_rounds)), self._threads)

    @abstractmethod
    def _rounds(self, indices: range) -> Iterator[Round]: ...

    def play(self, n_rounds: int, span: Span) -> Ensemble:
        """For when no round is looked at."""
        skipped = self._skip_earlier()
        first = sum(len(each.weights) for each in skipped)
        for done, _ in enumerate(self.rounds(n_rounds, first), 1):
            span.advance(done / (n_rounds - first))
        span.advance()
        return joined([*skipped, self.ensemble()])

    def _skip_earlier(self) -> list[Ensemble]:
        """Take in the earlier run at one stroke, if the method can, and return it."""
        return []

    @abstractmethod
    def train_scores(self) -> Floats | None:
        """The ensemble's scores for its own rows, where they are to hand."""

    def ensemble(self, first: int = 0) -> Ensemble:
        rounds = self.played[first:]
        trees = concatenate([tree for each in rounds for tree in each.trees])
        return Ensemble(trees, np.array([each.alpha for each in rounds]), self._combine)

    def earlier_tree(self, index: int) -> Trees | None:
        if self._earlier is None or index >= self._earlier.trees.n_trees:
            return None
        return self._earlier.trees.tree(index)
