"""The weights over the training rows, D_t, and how a round moves them."""

import math
from typing import NamedTuple

import numpy as np

from stumpwork.engine.arithmetic import exp
from stumpwork.engine.arrays import Array, Floats, Ints, Rows
from stumpwork.engine.chunks import Chunks, chunks_of, dot, rows_in, total
from stumpwork.engine.compiling import in_parts, routine, step
from stumpwork.engine.sample import MAX_TOTAL, UNITS, Targets

# No weight falls below this, so a row can always come back and no error underflows to zero.
_FLOOR = 1e-100
# A larger step would push the other rows below the floor anyway.
_LARGEST_EXPONENT = 600.0


class Mistakes(NamedTuple):
    error: float
    largest_miss: float = 1.0  # in AdaBoost.R2


class Distribution:
    """Weights are kept in proportion to D_t, with a total between 1 and MAX_TOTAL.

    Rows that a discrete round gets right keep their weight bit for bit, which lets the root
    histogram be updated from the mistakes alone. Training and replay both use this class.
    """

    def __init__(self, targets: Targets, start: Floats, threads: int = 1) -> None:
        self._targets = targets
        self._chunks = Chunks.of(len(start), threads)
        self._wrong_by_vote = 1 - np.eye(targets.n_classes)
        self.weight: Floats = start / start.sum()
        self.units: Ints = np.empty(len(start), np.int64)
        self._settle(*self._chunks.run(_scale, 1.0, self.weight, self.units))

    def normalised(self) -> Floats:
        return self.weight / self.total

    def mistakes(self, leaves: Rows, values: Floats) -> Mistakes:
        """A tree's weighted error, given each row's row of its `values`.

        In AdaBoost.R2, a row's error is its miss as a share of the largest (Drucker, 1997).
        """
        if not self._targets.n_classes:
            missed, _ = self._chunks.run(
                _measure, leaves, values, self._targets.values, self.weight
            )
            largest = float(self._chunks.sums[1].max()) or 1.0
            return Mistakes(missed / largest / self.total, largest)
        wrong = self._wrong_by_vote.take(values.argmax(axis=1), axis=0)
        missed, _ = self._chunks.run(_weigh, leaves, self._targets.channel, wrong, self.weight)
        return Mistakes(missed / self.total)

    def update(
        self, leaves: Rows, values: Floats, alpha: float, real: bool, known: Mistakes | None = None
    ) -> None:
        """Move to the next round."""
        weights = self.weight, self.units
        if self._targets.n_classes:
            exponents = -2 * alpha * values if real else 2 * alpha * (1 - values)
            factors = np.exp(np.minimum(exponents, _LARGEST_EXPONENT))
            sums = self._chunks.run(_reweight, leaves, self._targets.channel, factors, *weights)
        else:
            rate = 2 * alpha / (known or self.mistakes(leaves, values)).largest_miss
            sums = self._chunks.run(_grow, leaves, values, self._targets.values, rate, *weights)
        self._settle(*sums)

    def _settle(self, weights: float, squares: float) -> None:
        if not 1 <= weights < MAX_TOTAL:
            # By a power of two, which is exact, to a total between 2 and 4.
            factor = math.ldexp(1.0, 2 - math.frexp(weights)[1])
            weights, squares = self._chunks.run(_scale, factor, self.weight, self.units)
        self.total = weights
        self.effective_size = weights**2 / squares  # Kish's: 1 / sum of D_t(i) squared


@routine
def _weigh_part(
    part: int,
    n_parts: int,
    chunks: Chunks,
    leaves: Rows,
    channel: Array,
    table: Floats,
    weight: Floats,
) -> None:
    for chunk in chunks_of(part, n_parts, chunks):
        at = rows_in(chunk)
        _look_up(table, leaves[at], channel[at], chunks.scratch[part, 0])
        chunks.sums[0, chunk] = dot(chunks.scratch[part, 0], weight[at])


@routine
def _reweight_part(
    part: int,
    n_parts: int,
    chunks: Chunks,
    leaves: Rows,
    channel: Array,
    table: Floats,
    weight: Floats,
    units: Ints,
) -> None:
    for chunk in chunks_of(part, n_parts, chunks):
        at = rows_in(chunk)
        _look_up(table, leaves[at], channel[at], chunks.scratch[part, 0])
        _multiply(chunks, chunk, chunks.scratch[part, 0], weight[at], units[at])


@routine
def _scale_part(
    part: int, n_parts: int, chunks: Chunks, factor: float, weight: Floats, units: Ints
) -> None:
    factors = chunks.scratch[part, 0]
    for i in range(len(factors)):
        factors[i] = factor
    for chunk in chunks_of(part, n_parts, chunks):
        _multiply(chunks, chunk, factors, weight[rows_in(chunk)], units[rows_in(chunk)])


@routine
def _measure_part(
    part: int,
    n_parts: int,
    chunks: Chunks,
    leaves: Rows,
    values: Floats,
    target: Floats,
    weight: Floats,
) -> None:
    for chunk in chunks_of(part, n_parts, chunks):
        at = rows_in(chunk)
        misses = chunks.scratch[part, 0, : len(leaves[at])]
        _miss(leaves[at], values, target[at], misses)
        largest = 0.0
        for miss in misses:
            largest = max(largest, miss)
        chunks.sums[0, chunk], chunks.sums[1, chunk] = dot(misses, weight[at]), largest


@routine
def _grow_part(
    part: int,
    n_parts: int,
    chunks: Chunks,
    leaves: Rows,
    values: Floats,
    target: Floats,
    rate: float,
    weight: Floats,
    units: Ints,
) -> None:
    for chunk in chunks_of(part, n_parts, chunks):
        at = rows_in(chunk)
        factors = chunks.scratch[part, 0, : len(leaves[at])]
        _miss(leaves[at], values, target[at], factors)
        for i in range(len(factors)):
            factors[i] = exp(rate * factors[i])
        _multiply(chunks, chunk, factors, weight[at], units[at])


@step
def _look_up(table: Floats, leaves: Rows, channel: Array, found: Floats) -> None:
    width = np.uint64(table.shape[1])
    for i in range(len(leaves)):
        found[i] = table.flat[leaves[i] * width + channel[i]]


@step
def _miss(leaves: Rows, values: Floats, target: Floats, misses: Floats) -> None:
    for i in range(len(leaves)):
        misses[i] = abs(values.flat[leaves[i]] - target[i])


@step
def _multiply(chunks: Chunks, chunk: int, factors: Floats, weight: Floats, units: Ints) -> None:
    for i in range(len(weight)):
        weight[i] = max(weight[i] * factors[i], _FLOOR)
        units[i] = max(int(min(weight[i], MAX_TOTAL) * UNITS), 1)
    chunks.sums[0, chunk], chunks.sums[1, chunk] = total(weight), dot(weight, weight)


_weigh = in_parts(_weigh_part)
_reweight = in_parts(_reweight_part)
_scale = in_parts(_scale_part)
_measure = in_parts(_measure_part)
_grow = in_parts(_grow_part)
