"""Fitted functions from rows to scores, shape (n_rows, n_classes) or (n_rows, 1) for regression."""

from dataclasses import dataclass, replace
from typing import Literal, Protocol

import numpy as np

from app.ml.arrays import Floats, Ints, Mask
from app.ml.checkpoints import resumable
from app.ml.tally import MedianTally, SumTally
from app.ml.tree.predictor import Inputs, find_leaves
from app.ml.tree.trees import Trees

_LEAVES_PER_BLOCK = 2**21
# Trees give probabilities of exactly zero, which mean "small" and not "impossible".
_PROBABILITY_OFFSET = 0.005
_MOST_DEVIATIONS = 1e6


class Predictor(Protocol):
    @property
    def total_vote(self) -> float | None:
        """The sum of the alphas if scores are votes; None if they are probabilities or values."""

    def scores(self, inputs: Inputs) -> Floats: ...


@resumable
@dataclass(frozen=True)
class Ensemble:
    trees: Trees
    weights: Floats
    combine: Literal["vote", "mean", "median"]

    @property
    def total_vote(self) -> float | None:
        return float(self.weights.sum()) if self.combine == "vote" else None

    def head(self, n_trees: int) -> "Ensemble":
        n_trees = min(n_trees, self.trees.n_trees)
        return replace(self, trees=self.trees.between(0, n_trees), weights=self.weights[:n_trees])

    def scores(self, inputs: Inputs) -> Floats:
        scores = np.empty((len(inputs.rows), self.trees.values.shape[1]))
        block_size = _LEAVES_PER_BLOCK // self.trees.n_trees
        for start in range(0, len(scores), block_size):
            block = slice(start, start + block_size)
            shape = scores[block].shape
            tally = MedianTally(shape[0]) if self.combine == "median" else SumTally(*shape)
            tally.add(find_leaves(self.trees, inputs.part(block)), self.trees.values, self.weights)
            scores[block] = tally.scores
        return scores / self.trees.n_trees if self.combine == "mean" else scores


@resumable
@dataclass(frozen=True)
class LinearTerms:
    """Gives each cell one term: a standardised number, or 1 for a category or a gap."""

    starts: Ints  # column c has the terms from starts[c]; the first is for missing cells
    categorical: Mask
    centre: Floats
    spread: Floats

    def of(self, column: int, cells: Floats) -> tuple[Ints, Floats]:
        missing = np.isnan(cells)
        if self.categorical[column]:
            codes = np.where(missing, 0, cells).astype(np.int64)
            return self.starts[column] + codes, np.ones(len(cells))
        with np.errstate(over="ignore"):
            deviations = (cells - self.centre[column]) / self.spread[column]
        # Infinite cells have no place on a line; they share the term for missing ones.
        missing |= np.abs(cells) == np.finfo(np.float64).max
        amounts = np.where(missing, 1.0, deviations.clip(-_MOST_DEVIATIONS, _MOST_DEVIATIONS))
        return self.starts[column] + ~missing, amounts


@resumable
@dataclass(frozen=True)
class LinearModel:
    terms: LinearTerms
    coefficients: Floats  # (n_terms, n_outputs)
    intercept: Floats
    total_vote: None = None

    def scores(self, inputs: Inputs) -> Floats:
        scores = np.tile(self.intercept, (len(inputs.rows), 1))
        for column, cells in enumerate(inputs.matrix):
            terms, amounts = self.terms.of(column, cells[inputs.rows])
            scores += amounts[:, None] * self.coefficients[terms]
        return scores if scores.shape[1] == 1 else softmax(scores.T).T


@dataclass(frozen=True)
class Calibrator:
    slopes: Floats
    biases: Floats

    def logits(self, evidence: Floats) -> Floats:
        logits: Floats = (self.slopes[:, None, None] * evidence).sum(axis=0) + self.biases[:, None]
        return logits


@dataclass(frozen=True)
class Estimator:
    """A predictor whose outputs are probabilities, or values for regression."""

    predictor: Predictor
    calibrator: Calibrator | None = None

    def predict(self, inputs: Inputs) -> Floats:
        return self.outputs(self.predictor.scores(inputs))

    def outputs(self, scores: Floats) -> Floats:
        total_vote = self.predictor.total_vote
        if self.calibrator is not None:
            return softmax(self.calibrator.logits(evidence(scores, total_vote))).T
        # The vote estimates half the log odds (Friedman, Hastie and Tibshirani, 2000).
        return scores if total_vote is None else softmax(2 * scores.T).T

    @property
    def is_calibrated(self) -> bool:
        if isinstance(self.predictor, Stack):
            return all(member.is_calibrated for member in self.predictor.members)
        return self.calibrator is not None


@dataclass(frozen=True)
class Stack:
    members: list[Estimator]
    weights: Floats
    total_vote: None = None

    def scores(self, inputs: Inputs) -> Floats:
        used = np.flatnonzero(self.weights)
        return blend([self.members[index].predict(inputs) for index in used], self.weights[used])


def blend(outputs: list[Floats], weights: Floats) -> Floats:
    blended: Floats = np.sum(
        [w * output for w, output in zip(weights, outputs, strict=True)], axis=0
    )
    return blended


def evidence(scores: Floats, total_vote: float | None) -> Floats:
    """What a calibrator weighs, shape (n_terms, n_classes, n_rows).

    Votes count as shares of the total, which carry over from a fold's model to the served one.
    """
    by_class = np.ascontiguousarray(scores.T)
    if total_vote is None:
        return np.array([np.log(by_class + _PROBABILITY_OFFSET), by_class])
    return by_class[None] / (total_vote or 1.0)


def softmax(logits: Floats) -> Floats:
    """Over the first axis: numpy is slow to reduce a short last one."""
    logits = np.ascontiguousarray(logits)
    odds: Floats = np.exp(logits - logits.max(axis=0))
    odds /= odds.sum(axis=0)
    return odds
