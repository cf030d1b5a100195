"""`Predictor`, a fitted function from rows to scores, and `Estimator`, which makes them outputs."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from stumpwork.engine.arrays import Array, Floats, Ints
from stumpwork.engine.linear_algebra import softmax
from stumpwork.execution.checkpoints import resumable
from stumpwork.features.inputs import Inputs
from stumpwork.features.target import Target
from stumpwork.predictors.explainer import Explainer, Scale, not_a_sum
from stumpwork.predictors.stored import StoredArrays

PREDICTORS: dict[str, type[Predictor]] = {}

# Trees give probabilities of exactly zero, which mean "small" and not "impossible".
PROBABILITY_OFFSET = 0.005
SECONDS_PER_STEP = 1e-9  # of those that `steps_per_row` counts, such as adding a product

# Takes the columns to swap in each copy of some rows, and gives the copies' scores, end to end.
type Swapped = Callable[[list[list[int]]], Floats]


class Predictor(ABC):
    """A fitted function from rows to scores. Subclasses are dataclasses.

    One that can be stored names its `kinds`, which registers it.
    Only `scores` and `from_arrays` must be written. The rest have defaults that suit any model.
    """

    kinds: ClassVar[tuple[str, ...]] = ()  # its names in a model file

    def __init_subclass__(cls) -> None:
        resumable(cls)
        PREDICTORS.update(dict.fromkeys(vars(cls).get("kinds", ()), cls))

    @abstractmethod
    def scores(self, inputs: Inputs) -> Floats:
        """Probabilities or votes, shape (n_rows, n_classes), or values, shape (n_rows, 1)."""

    @classmethod
    def from_arrays(cls, kind: str, stored: StoredArrays, children: list[Estimator]) -> Self:
        """Rebuild it from a model file, which may come from anyone: check all that it relies on."""
        raise NotImplementedError

    def to_arrays(self) -> dict[str, Array]:
        return {name: each for name, each in vars(self).items() if isinstance(each, np.ndarray)}

    @property
    def kind(self) -> str:
        return self.kinds[0]

    @property
    def children(self) -> Sequence[Estimator]:
        """The estimators that it holds, which are stored beneath it."""
        return ()

    @property
    def reads_values(self) -> bool:
        """Whether it reads the columns' values, and not only their bins."""
        return True

    @property
    def total_vote(self) -> float | None:
        """What its votes add up to. None if its scores are probabilities or values."""
        return None

    @property
    def size(self) -> int:
        """The number of its rounds or members."""
        return 1

    @property
    def n_nodes(self) -> int:
        return sum(child.predictor.n_nodes for child in self.children)

    @property
    def n_bytes(self) -> int:
        own = sum(array.nbytes for array in self.to_arrays().values())
        return own + sum(child.predictor.n_bytes for child in self.children)

    @property
    def steps_per_row(self) -> float:
        """About how many multiplications and additions one prediction takes."""
        return self.n_bytes / 8

    @property
    def extrapolates(self) -> bool:
        """Whether its values go on rising beyond the training rows' range."""
        return False

    def scale(self, n_classes: int, is_averaged: bool = False) -> Scale:
        """What its contributions add up to. Raises InvalidInputError if it is not a sum."""
        raise not_a_sum("it is, or it holds, something other than trees or a line")

    def explainer(self, target: Target, feature_of_column: Ints) -> Explainer:
        """What splits its raw scores by feature. Only called if it has a `scale`."""
        raise NotImplementedError

    def swapping(self, own: Inputs, donors: Inputs, n_copies: int) -> Swapped:
        """Scores for `own` with some columns from `donors`. It is for one thread at a time.

        The copies are made once and each swap is undone, so other columns cost nothing.
        """
        n_rows, bins = own.n_rows, own.binned.bins
        kept = own if self.reads_values else own._replace(values=None)
        copies = kept.take(np.tile(np.arange(n_rows, dtype=np.uint32), n_copies))

        def write(swaps: list[list[int]], source: Inputs) -> None:
            for number, columns in enumerate(swaps):
                copy = slice(number * n_rows, (number + 1) * n_rows)
                for rows in map(bins.rows_of, columns):
                    copies.binned.codes[rows, copy] = source.binned.codes[rows]
                if copies.values is not None and source.values is not None:
                    copies.values[columns, copy] = source.values[columns]

        def swapped(swaps: list[list[int]]) -> Floats:
            write(swaps, donors)
            found = self.scores(copies)
            write(swaps, own)
            return found

        return swapped


@resumable
@dataclass(frozen=True)
class Calibrator:
    slopes: Floats  # (n_terms,)
    biases: Floats  # (n_classes,)

    def logits(self, evidence: Floats) -> Floats:
        logits: Floats = (self.slopes[:, None, None] * evidence).sum(axis=0) + self.biases[:, None]
        return logits


def evidence(scores: Floats, total_vote: float | None) -> Floats:
    """The inputs of a calibrator, shape (n_terms, n_classes, n_rows).

    Votes count as shares of the total, which carry over from a fold's model to the final one.
    """
    by_class = np.ascontiguousarray(scores.T)
    if total_vote is None:
        return np.array([np.log(by_class + PROBABILITY_OFFSET), by_class])
    return by_class[None] / (total_vote or 1.0)


@resumable
@dataclass(frozen=True)
class Estimator:
    """A predictor whose outputs are probabilities, or values for regression."""

    predictor: Predictor
    calibrator: Calibrator | None = None
    bounds: Floats | None = None  # for regression: the lowest and the highest possible value

    def predict(self, inputs: Inputs) -> Floats:
        return self.outputs(self.predictor.scores(inputs))

    def outputs(self, scores: Floats) -> Floats:
        if self.bounds is not None:
            # np.clip takes several times as long on one row.
            values: Floats = np.minimum(np.maximum(scores, self.bounds[0]), self.bounds[1])
            return values
        total_vote = self.predictor.total_vote
        if self.calibrator is not None:
            return softmax(self.calibrator.logits(evidence(scores, total_vote))).T
        # The vote estimates half the log odds (Friedman, Hastie and Tibshirani, 2000).
        return scores if total_vote is None else softmax(scores.T, 2.0).T

    def swapping(self, own: Inputs, donors: Inputs, n_copies: int) -> Swapped:
        """Like the predictor's `swapping`, but the function gives outputs."""
        scores = self.predictor.swapping(own, donors, n_copies)
        return lambda swaps: self.outputs(scores(swaps))

    @property
    def is_calibrated(self) -> bool:
        """Whether it has a calibrator, or every one of its members does."""
        members = {child.is_calibrated for child in self.predictor.children}
        return self.calibrator is not None or members == {True}
