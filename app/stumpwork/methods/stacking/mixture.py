"""Weighted averages of members' predictions for unseen rows, and the weights that suit them."""

from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np
lazy from scipy.optimize import minimize

from stumpwork.engine.arrays import Floats, Mask, Rows
from stumpwork.metrics.scoring import SMALLEST_PROBABILITY, ScoredRows
from stumpwork.model_selection.context import TrainingContext
from stumpwork.model_selection.cross_validation import CrossValidation
from stumpwork.model_selection.validation import ScoredFold, Validated, calibrate
from stumpwork.predictors.base import Calibrator
from stumpwork.predictors.members import MemberEnsemble, weighted_sum

_NEGLIGIBLE_WEIGHT = 1e-6


@dataclass(frozen=True)
class Mixture:
    context: TrainingContext
    cv: CrossValidation
    by_fold: dict[int, list[ScoredFold]]  # then by member

    @classmethod
    def of(cls, context: TrainingContext, members: list[Validated[Any]]) -> Mixture:
        by_fold = map(list, zip(*(each.folds for each in members), strict=True))
        return cls(context, members[0].cv, dict(enumerate(by_fold)))

    @property
    def drifts(self) -> bool:
        return self.cv.drift([*self.by_fold])

    def only(self, members: Mask) -> Mixture:
        by_fold = {fold: [*compress(each, members)] for fold, each in self.by_fold.items()}
        return Mixture(self.context, self.cv, by_fold)

    def tuning_set(self, fold: int) -> Mixture | None:
        by_fold = {other: self.by_fold[other] for other in self.cv.tuning_folds(fold)}
        return Mixture(self.context, self.cv, by_fold) if by_fold else None

    @property
    def n_members(self) -> int:
        return len(next(iter(self.by_fold.values())))

    @property
    def is_regression(self) -> bool:
        return not self.context.data.n_classes

    @cached_property
    def rows(self) -> Rows:
        return np.concatenate([members[0].rows for members in self.by_fold.values()])

    @property
    def alone(self) -> Floats:
        """A row of weights for each member by itself."""
        return np.eye(self.n_members)

    @property
    def equal(self) -> Floats:
        return np.full(self.n_members, 1 / self.n_members)

    def scored(self, weights: Floats) -> ScoredRows:
        outputs = np.concatenate([self.outputs(fold, weights) for fold in self.by_fold])
        return ScoredRows(outputs, self.context.data.target[self.rows], self._weight)

    def outputs(self, fold: int, weights: Floats) -> Floats:
        used = np.flatnonzero(weights)
        return weighted_sum((self.by_fold[fold][at].outputs for at in used), weights[used])

    def calibrator(self, stack: MemberEnsemble) -> Calibrator | None:
        """A calibrator for the average, which is underconfident. A lone member needs none."""
        data = self.context.data
        if not self.context.calibrate or np.count_nonzero(stack.weights) == 1:
            return None
        by_fold = {fold: (stack, self.outputs(fold, stack.weights)) for fold in self.by_fold}
        return calibrate(data, self.cv, by_fold, np.ones(data.n_classes))

    def loss(self, weights: Floats) -> float:
        """Squared error, or log loss."""
        mixed = weights @ self._terms
        losses = mixed**2 if self.is_regression else -np.log(mixed.clip(SMALLEST_PROBABILITY, 1))
        return float(losses @ self._shares)

    def best_weights(self) -> Floats:
        """The weights of least loss: non-negative, with a sum of one."""
        best: Floats = min([self.solve(self.equal), self.equal, *self.alone], key=self.loss)
        return best

    def solve(self, start: Floats, l2: float = 0.0, absolute: bool = False) -> Floats:
        """The weights of least loss, over the members to which `start` gives any.

        l2 is a penalty on their squares, in rows' worth of loss.
        """
        used = np.flatnonzero(start)
        terms, penalty = self._terms[used], l2 / len(self.rows)

        def measure(weights: Floats) -> tuple[float, Floats]:
            mixed = weights @ terms
            if absolute:
                losses, gradients = np.abs(mixed), np.sign(mixed)
            elif self.is_regression:
                losses, gradients = mixed**2, 2 * mixed
            else:
                # A softer floor than the metric's keeps the gradient in the solver's range.
                mixed = np.maximum(mixed, 0) + SMALLEST_PROBABILITY**0.5
                losses, gradients = -np.log(mixed), -1 / mixed
            return float(losses @ self._shares), terms @ (gradients * self._shares)

        first = start[used] / start.sum()
        scale = abs(measure(first)[0]) or 1.0

        def objective(weights: Floats) -> tuple[float, Floats]:
            loss, gradient = measure(weights)
            penalised = loss / scale + penalty * float(weights @ weights)
            return penalised, gradient / scale + 2 * penalty * weights

        solved = minimize(
            objective,
            first,
            jac=True,
            method="SLSQP",
            bounds=[(0, 1)] * len(terms),
            constraints={"type": "eq", "fun": lambda weights: weights.sum() - 1},
            options={"ftol": 1e-7 if l2 else 1e-12, "maxiter": 300},
        ).x
        weights, is_kept = np.zeros(len(start)), solved > _NEGLIGIBLE_WEIGHT
        weights[used] = np.where(is_kept, solved, 0.0) if is_kept.any() else first
        weights /= weights.sum()
        return weights

    @cached_property
    def _weight(self) -> Floats:
        """The rows' weights, which include the class weights unless members are calibrated."""
        data = self.context.data
        return (data.weight if self.context.calibrate else data.fit_weight)[self.rows]

    @cached_property
    def _shares(self) -> Floats:
        shares: Floats = self._weight / self._weight.sum()
        return shares

    @cached_property
    def _terms(self) -> Floats:
        """The residual, or the true class's probability, shape (n_members, n_rows)."""

        def of(fold: ScoredFold) -> Floats:
            target = self.context.data.target[fold.rows]
            if self.is_regression:
                return fold.outputs[:, 0] - target
            return fold.outputs[np.arange(len(target)), target.astype(np.int64)]

        return np.hstack([[of(fold) for fold in members] for members in self.by_fold.values()])
