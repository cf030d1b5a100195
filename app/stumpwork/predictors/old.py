"""Fitted functions from rows to scores, shape (n_rows, n_classes) or (n_rows, 1) for regression."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, Protocol

import numpy as np

from stumpwork.engine.arithmetic import softmax_rows
from stumpwork.engine.arrays import Floats
from stumpwork.engine.chunks import CHUNK
from stumpwork.engine.compiling import kernel
from stumpwork.engine.laplace_kernel import laplace_kernel
from stumpwork.engine.medians import median_of_trees
from stumpwork.engine.predictor import sum_leaf_values
from stumpwork.engine.threads import over_rows
from stumpwork.engine.trees import Trees, concatenate
from stumpwork.execution.checkpoints import resumable
from stumpwork.features.design_matrix import DesignMatrix
from stumpwork.features.inputs import Inputs

# The last three are gradient boosting's: its sum is a value, a log mean or log odds.
Combine = Literal["vote", "mean", "median", "sum", "exp", "logit"]

# Trees give probabilities of exactly zero, which mean "small" and not "impossible".
_PROBABILITY_OFFSET = 0.005
_SMALLEST_SHARE = 1e-4
_ROWS_PER_BLOCK = 128


class Predictor(Protocol):
    @property
    def total_vote(self) -> float | None:
        """What votes add up to. None if scores are probabilities or values."""

    def scores(self, inputs: Inputs) -> Floats: ...


@resumable
@dataclass(frozen=True)
class Ensemble:
    trees: Trees
    weights: Floats  # by round or member. A round may have a tree for each class.
    combine: Combine

    @cached_property
    def total_vote(self) -> float | None:
        if self.combine == "logit":
            return 1.0
        return float(self.weights.sum()) if self.combine == "vote" else None

    @property
    def trees_per_round(self) -> int:
        return self.trees.n_trees // len(self.weights)

    def head(self, n_rounds: int) -> Ensemble:
        return self.between(0, min(n_rounds, len(self.weights)))

    def between(self, first: int, last: int) -> Ensemble:
        trees = self.trees.between(first * self.trees_per_round, last * self.trees_per_round)
        return replace(self, trees=trees, weights=self.weights[first:last])

    def scores(self, inputs: Inputs) -> Floats:
        if self.combine == "median":
            return median_of_trees(self.trees, self.weights, inputs.binned)
        sums = sum_leaf_values(self.trees, self.weights, inputs.binned)
        if self.combine in ("vote", "mean"):
            scores: Floats = sums[0] if self.combine == "vote" else sums[0] / len(self.weights)
            return scores
        return linked(sums[:, :, 0], self.combine)


def joined(stretches: list[Ensemble]) -> Ensemble:
    weights = np.concatenate([each.weights for each in stretches])
    return Ensemble(concatenate([each.trees for each in stretches]), weights, stretches[0].combine)


def linked(raw: Floats, combine: Combine) -> Floats:
    """Scores from gradient boosting's sums, shape (n_outputs, n_rows).

    Log odds are halved, which makes them votes like AdaBoost's.
    """
    if combine != "logit":
        return raw.T if combine == "sum" else np.exp(np.minimum(raw.T, 300))
    halves = np.zeros((max(len(raw), 2), raw.shape[1]))
    np.multiply(raw, 0.5, out=halves[-len(raw) :])
    return halves.T


@resumable
@dataclass(frozen=True)
class LinearModel:
    terms: DesignMatrix
    coefficients: Floats  # (n_terms, n_outputs)
    intercept: Floats
    total_vote: None = None

    def scores(self, inputs: Inputs) -> Floats:
        assert inputs.values is not None
        scores = self.terms.times(inputs.values, self.coefficients) + self.intercept
        return scores if scores.shape[1] == 1 else softmax(scores.T).T


@resumable
@dataclass(frozen=True)
class KernelModel:
    terms: DesignMatrix
    projection: Floats  # (n_terms, n_axes): from a row's terms to its point
    landmarks: Floats  # (n_axes, n_landmarks)
    coefficients: Floats  # (n_landmarks, n_outputs)
    intercept: Floats
    total_vote: None = None

    def scores(self, inputs: Inputs) -> Floats:
        values, scores = inputs.values, np.empty((inputs.n_rows, len(self.intercept)))
        assert values is not None

        def score(first: int, end: int) -> None:
            for start in range(first, end, _ROWS_PER_BLOCK):
                block = slice(start, min(start + _ROWS_PER_BLOCK, end))
                points = self.terms.times(values[:, block], self.projection, tamed=True)
                scores[block] = (
                    laplace_kernel(points, self.landmarks) @ self.coefficients + self.intercept
                )

        over_rows(score, len(scores), _ROWS_PER_BLOCK)
        if scores.shape[1] == 1:
            return scores
        shares: Floats = np.maximum(scores, _SMALLEST_SHARE)
        shares /= shares.sum(axis=1, keepdims=True)
        return shares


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

    @property
    def is_calibrated(self) -> bool:
        if isinstance(self.predictor, Stack) and self.calibrator is None:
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


def softmax(logits: Floats, factor: float = 1.0) -> Floats:
    """Of shape (n_classes, n_rows)."""
    odds: Floats = np.multiply(logits, factor, order="C")
    _softmax(odds, np.empty((2, min(odds.shape[1], CHUNK))))
    return odds


@kernel
def _softmax(odds: Floats, spare: Floats) -> None:
    for start in range(0, odds.shape[1], CHUNK):
        softmax_rows(odds, odds, slice(start, start + CHUNK), spare)
