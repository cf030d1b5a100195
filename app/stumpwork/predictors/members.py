"""An ensemble of any estimators: a stack, or bagging or AdaBoost over a base learner."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from stumpwork.budget import stop_if_abandoned
from stumpwork.engine.arrays import Array, Floats, Ints, Rows, all_rows, rows_where
from stumpwork.engine.medians import weighted_medians
from stumpwork.engine.trees import require
from stumpwork.features.inputs import Inputs
from stumpwork.features.target import Target, as_outputs
from stumpwork.predictors.base import PROBABILITY_OFFSET, Estimator, Swapped
from stumpwork.predictors.ensemble import Ensemble
from stumpwork.predictors.explainer import Contributions, Explainer, Scale, not_a_sum, output_scale
from stumpwork.predictors.stored import StoredArrays

# How members are combined: a weighted mean, and then AdaBoost's three ways.
AVERAGE, DISCRETE, REAL, MEDIAN = "stack", "discrete_vote", "real_vote", "member_median"
_OUTPUTS_PER_BLOCK = 2**21
_STEPS_PER_MEMBER = 100  # for its design matrix and its vote, in numpy


@dataclass(frozen=True)
class MemberEnsemble(Ensemble):
    kinds = AVERAGE, DISCRETE, REAL, MEDIAN

    members: list[Estimator]
    weights: Floats
    combine: str = AVERAGE

    def scores(self, inputs: Inputs) -> Floats:
        size = _OUTPUTS_PER_BLOCK // self.size
        if self.combine == MEDIAN and inputs.n_rows > size:  # it needs all the outputs at once
            blocks = np.array_split(all_rows(inputs.n_rows), math.ceil(inputs.n_rows / size))
            return np.concatenate([self.scores(inputs.take(rows)) for rows in blocks])
        return self._combined(self.members[at].predict(inputs) for at in self._used)

    def swapping(self, own: Inputs, donors: Inputs, n_copies: int) -> Swapped:
        members = [self.members[at].swapping(own, donors, n_copies) for at in self._used]
        return lambda swaps: self._combined(member(swaps) for member in members)

    @cached_property
    def _used(self) -> list[int]:
        """The members that have any weight, or else the first."""
        return np.flatnonzero(self.weights).tolist() or [0]

    def _combined(self, outputs: Iterable[Floats]) -> Floats:
        votes, weights = map(self._vote, outputs), self.weights[self._used]
        if self.combine != MEDIAN:
            return weighted_sum(votes, weights)
        return weighted_medians(*_as_table(votes, len(weights)), weights)

    def _vote(self, outputs: Floats) -> Floats:
        """Turn a member's probabilities into AdaBoost's votes. Averages take them as they are."""
        stop_if_abandoned()
        if self.combine == DISCRETE:
            return as_outputs(outputs.argmax(axis=1).astype(float), outputs.shape[1])
        return confidences(outputs + PROBABILITY_OFFSET) if self.combine == REAL else outputs

    @cached_property
    def total_vote(self) -> float | None:
        return float(self.weights.sum()) if self.combine in (DISCRETE, REAL) else None

    def between(self, first: int, last: int) -> Self:
        return replace(self, members=self.members[first:last], weights=self.weights[first:last])

    def followed_by(self, others: Sequence[Self]) -> Self:
        members = [member for each in (self, *others) for member in each.members]
        weights = np.concatenate([each.weights for each in (self, *others)])
        return replace(self, members=members, weights=weights)

    def look_up(self, inputs: Inputs) -> tuple[Rows, Floats]:
        return _as_table((self._vote(each.predict(inputs)) for each in self.members), self.size)

    def sum_where(self, inputs: Inputs, is_used: Array) -> Floats:
        n_outputs = self.members[0].predict(inputs.take(all_rows(1))).shape[1]
        sums = np.zeros((inputs.n_rows, n_outputs))
        for member, rows in zip(self.members, map(rows_where, is_used), strict=True):
            if len(rows):
                sums[rows] += member.predict(inputs.take(rows))
        return sums

    @property
    def is_boosted(self) -> bool:
        return self.combine != AVERAGE

    @property
    def member_weights(self) -> Floats:
        return self.weights

    @property
    def largest_margin(self) -> float:
        largest_vote = math.log(1 + 1 / PROBABILITY_OFFSET) / 2 if self.combine == REAL else 1.0
        return largest_vote * float(self.weights.sum())

    @property
    def children(self) -> Sequence[Estimator]:
        return self.members

    @property
    def steps_per_row(self) -> float:
        return sum(member.predictor.steps_per_row + _STEPS_PER_MEMBER for member in self.members)

    @property
    def extrapolates(self) -> bool:
        return self.members[int(self.weights.argmax())].predictor.extrapolates

    def scale(self, n_classes: int, is_averaged: bool = False) -> Scale:
        """The members' common scale. Where they are averaged, it must be that of their outputs."""
        if self.is_boosted:
            raise not_a_sum("AdaBoost takes a vote or a median of members that are not trees")
        members, wanted = [self.members[at] for at in self._used], output_scale(n_classes)
        if len(members) == 1 and not is_averaged:
            return members[0].predictor.scale(n_classes)
        if any(
            each.predictor.scale(n_classes, True) != wanted or each.calibrator for each in members
        ):
            outputs = "probabilities" if n_classes else "values"
            raise not_a_sum(f"it averages {outputs} that are curved functions of its members' sums")
        return wanted

    def explainer(self, target: Target, feature_of_column: Ints) -> Explainer:
        weights = self.weights[self._used]
        members = [
            self.members[at].predictor.explainer(target, feature_of_column) for at in self._used
        ]

        def explain(inputs: Inputs) -> Contributions:
            sums = Contributions(np.zeros(1), np.zeros(1))
            for member, weight in zip(members, weights, strict=True):
                found = zip(sums, member.explain(inputs), strict=True)
                sums = Contributions(*(total + weight * each for total, each in found))
            return sums

        base = weighted_sum((member.base for member in members), weights)
        return Explainer(base, sum(member.steps_per_row for member in members), explain)

    @classmethod
    def from_arrays(cls, kind: str, stored: StoredArrays, children: list[Estimator]) -> Self:
        require(kind == AVERAGE or (kind == MEDIAN) == (stored.n_outputs == 1), "method")
        weights = stored.floats("weights", len(children))
        require(len(weights) and weights.min() >= 0, "weights")
        require(kind != AVERAGE or np.isclose(weights.sum(), 1), "weights")
        return cls(children, weights, kind)


def _as_table(outputs: Iterable[Floats], n_members: int) -> tuple[Rows, Floats]:
    """Members' outputs in the form of `look_up`."""
    values = np.ascontiguousarray(np.concatenate([*outputs]))
    return all_rows(len(values)).reshape(n_members, -1), values


def weighted_sum(arrays: Iterable[Floats], weights: Floats) -> Floats:
    """Sum the arrays times their weights, one at a time, so that memory does not grow."""
    return sum((each * weight for each, weight in zip(arrays, weights, strict=True)), np.zeros(1))


def confidences(shares: Floats) -> Floats:
    """Real AdaBoost's votes: half of each class's centred log share, shape (n_rows, n_classes).

    For two classes the difference between them is 1/2 ln(W+ / W-); for more it is SAMME.R.
    """
    logs = np.log(shares)
    halves: Floats = (logs - logs.mean(axis=1, keepdims=True)) / 2
    return halves
