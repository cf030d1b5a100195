"""`Ensemble`: weighted members, whether they are trees or any other estimators."""

from abc import abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import Self

from stumpwork.engine.arrays import Array, Floats, Rows
from stumpwork.features.inputs import Inputs
from stumpwork.predictors.base import Predictor


class Ensemble(Predictor):
    weights: Floats  # by round or member
    combine: str  # how the members' outputs make its scores

    @abstractmethod
    def between(self, first: int, last: int) -> Self:
        """The rounds or members from first up to last."""

    @abstractmethod
    def followed_by(self, others: Sequence[Self]) -> Self: ...

    @abstractmethod
    def look_up(self, inputs: Inputs) -> tuple[Rows, Floats]:
        """The members' outputs, as `leaves` (n_members, n_rows) that index rows of `values`."""

    @abstractmethod
    def sum_where(self, inputs: Inputs, is_used: Array) -> Floats:
        """Sum the outputs of the members that is_used (n_members, n_rows) marks for each row."""

    @property
    @abstractmethod
    def is_boosted(self) -> bool:
        """Whether its members are rounds, so that its first few make a model too."""

    @property
    @abstractmethod
    def member_weights(self) -> Floats | None:
        """Each member's weight in the scores. None if they give steps and not answers."""

    @property
    @abstractmethod
    def largest_margin(self) -> float:
        """The most by which one class's vote could lead another's."""

    @property
    def kind(self) -> str:
        return self.combine

    @cached_property
    def size(self) -> int:
        return len(self.weights)

    def head(self, n_rounds: int) -> Self:
        return self.between(0, min(n_rounds, self.size))


def joined[Kind: Ensemble](ensembles: Sequence[Kind]) -> Kind:
    return ensembles[0].followed_by(ensembles[1:])
