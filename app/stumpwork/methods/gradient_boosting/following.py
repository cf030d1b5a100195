"""Gradient boosting's scores on a fixed set of rows, and the sample that they give a tree."""

import math
from functools import cached_property

import numpy as np

from stumpwork.engine.arrays import Floats, Ints, Rows
from stumpwork.engine.chunks import Chunks, chunks_of, dot, rows_in
from stumpwork.engine.compiling import in_parts, routine
from stumpwork.engine.predictor import add_values, find_leaves, sum_leaf_values
from stumpwork.methods.boosting.booster import Follower, Round, Watched
from stumpwork.objectives.losses import POISSON, Loss, derive, judge, predict
from stumpwork.predictors.old import Ensemble, linked


class GradientFollower(Follower):
    total_vote = 1.0

    def __init__(self, watched: Watched, loss: Loss, threads: int) -> None:
        self._binned, self._loss = watched.inputs.binned, loss
        self.target, self.weight = watched.target, watched.weight
        self._total_weight = float(self.weight.sum())
        self._chunks = Chunks.of(len(self.target), threads)
        self.raw = np.zeros((loss.n_outputs, len(self.target)))
        self._predicted = np.empty(self.raw.shape) if loss.kind >= POISSON else self.raw

    def add(self, played: Round) -> None:
        for output, tree in enumerate(played.trees):
            self.add_leaves(output, find_leaves(tree, self._binned)[0], tree.values)
        self.measure()

    def add_stretch(self, stretch: Ensemble) -> None:
        self.raw += sum_leaf_values(stretch.trees, stretch.weights, self._binned)[:, :, 0]
        self.measure()

    def tuning_loss(self) -> float:
        return self.loss

    def add_leaves(self, output: int, leaves: Rows, values: Floats) -> None:
        self._chunks.run(_add, leaves, values, self.raw[output].reshape(-1, 1))

    def measure(self) -> None:
        """Bring the predictions, the loss and the error up to date with the raw scores."""
        rows = self.raw, self._predicted, self.target, self.weight
        sums = self._chunks.run(_measure, self._loss, *rows)
        self.loss, self.error = (each / self._total_weight for each in sums)

    @property
    def scores(self) -> Floats:
        return linked(self.raw, self._loss.combine)

    def write_sample(
        self, output: int, count_bits: int, amount: Ints, moment: Ints
    ) -> tuple[float, float]:
        """Write hessians and negative gradients as integers, and return the units in one of each.

        The units are as fine as the sums allow. The lowest count_bits of an amount hold a 1.
        """
        rows = self._loss, output, self._predicted[output], self.target, self.weight
        slopes, curves = self._loss.most_derivatives(self.loss, self.error, self._mean_target)
        per_curve, per_slope = self._scale(curves, 61 - count_bits), self._scale(slopes, 61)
        self._chunks.run(_round, *rows, per_curve, per_slope, count_bits, amount, moment)
        return per_curve * 2.0**count_bits, per_slope

    @cached_property
    def _mean_target(self) -> float:
        return float(np.average(self.target, weights=self.weight))

    def _scale(self, mean_size: float, n_bits: int) -> float:
        return math.ldexp(1.0, n_bits - math.frexp(max(mean_size * self._total_weight, 1e-200))[1])


@routine
def _add_part(
    part: int, n_parts: int, chunks: Chunks, leaves: Rows, values: Floats, raw: Floats
) -> None:
    for chunk in chunks_of(part, n_parts, chunks):
        add_values(leaves[rows_in(chunk)], values, 1.0, raw[rows_in(chunk)])


@routine
def _measure_part(
    part: int,
    n_parts: int,
    chunks: Chunks,
    loss: Loss,
    raw: Floats,
    predicted: Floats,
    target: Floats,
    weight: Floats,
) -> None:
    losses, errors = chunks.scratch[part, 0], chunks.scratch[part, 1]
    for chunk in chunks_of(part, n_parts, chunks):
        at = rows_in(chunk)
        predict(loss, raw, predicted, at, chunks.scratch[part])
        judge(loss, predicted, at, target[at], losses, errors)
        chunks.sums[0, chunk], chunks.sums[1, chunk] = (
            dot(losses, weight[at]),
            dot(errors, weight[at]),
        )


@routine
def _round_part(
    part: int,
    n_parts: int,
    chunks: Chunks,
    loss: Loss,
    output: int,
    predicted: Floats,
    target: Floats,
    weight: Floats,
    per_curve: float,
    per_slope: float,
    count_bits: int,
    amount: Ints,
    moment: Ints,
) -> None:
    slopes, curves = chunks.scratch[part, 0], chunks.scratch[part, 1]
    for chunk in chunks_of(part, n_parts, chunks):
        at = rows_in(chunk)
        derive(loss, output, predicted[at], target[at], weight[at], slopes, curves)
        amounts, moments = amount[at], moment[at]
        for i in range(len(amounts)):
            amounts[i] = int(curves[i] * per_curve + 0.5) << count_bits | 1
            moments[i] = int(slopes[i] * per_slope)


_add = in_parts(_add_part)
_measure = in_parts(_measure_part)
_round = in_parts(_round_part)
