"""AdaBoost's weights over the training rows, D_t: a tree's weighted error, and the update.

In the kernels, leaves[i] is row i's row of `values` or `table`. A table is (n_values, n_classes),
and labels are uint16. Reweighting writes `weight` and `quantized` in place, and leaves each chunk's
sum of weights and of their squares in chunks.sums.
"""

import math
from typing import NamedTuple

import numpy as np

from stumpwork.engine.arithmetic import exp
from stumpwork.engine.arrays import Array, Floats, Ints, Rows
from stumpwork.engine.chunks import Chunks, chunks_of, dot, rows_in, total
from stumpwork.engine.compiling import routine, step
from stumpwork.engine.sample import MAX_TOTAL, QUANTIZATION_SCALE, Targets
from stumpwork.engine.team import in_shards

# No weight falls below this, so a row can always come back and no error underflows to zero.
_MIN_WEIGHT = 1e-100
# A larger step would push the other rows below that anyway.
_MAX_EXPONENT = 600.0


class WeightedError(NamedTuple):
    error: float
    max_abs_error: float = 1.0  # what AdaBoost.R2 divides each row's error by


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
        self.quantized: Ints = np.empty(len(start), np.int64)
        self._rescale(*self._chunks.run(_scale, 1.0, self.weight, self.quantized))

    def normalised(self) -> Floats:
        return self.weight / self.total

    def mistakes(self, leaves: Rows, values: Floats) -> WeightedError:
        """A tree's weighted error, given each row's row of its `values`.

        AdaBoost.R2 divides each row's absolute error by the largest (Drucker, 1997).
        """
        if not self._targets.n_classes:
            error_sum, _ = self._chunks.run(
                _absolute_error, leaves, values, self._targets.values, self.weight
            )
            largest = float(self._chunks.sums[1].max()) or 1.0
            return WeightedError(error_sum / largest / self.total, largest)
        wrong = self._wrong_by_vote.take(values.argmax(axis=1), axis=0)
        error_sum, _ = self._chunks.run(
            _class_error, leaves, self._targets.labels, wrong, self.weight
        )
        return WeightedError(error_sum / self.total)

    def update(
        self,
        leaves: Rows,
        values: Floats,
        alpha: float,
        real: bool,
        known: WeightedError | None = None,
    ) -> None:
        """Reweight the rows after a tree with this alpha. `known` saves measuring it again."""
        targets, weights = self._targets, (self.weight, self.quantized)
        if targets.n_classes:
            exponents = -2 * alpha * values if real else 2 * alpha * (1 - values)
            factors = np.exp(np.minimum(exponents, _MAX_EXPONENT))
            sums = self._chunks.run(_reweight_classes, leaves, targets.labels, factors, *weights)
        else:
            rate = 2 * alpha / (known or self.mistakes(leaves, values)).max_abs_error
            sums = self._chunks.run(
                _reweight_regression, leaves, values, targets.values, rate, *weights
            )
        self._rescale(*sums)

    def _rescale(self, weights: float, squares: float) -> None:
        """Bring the total back into range, given the sums of the weights and their squares."""
        if not 1 <= weights < MAX_TOTAL:
            # By a power of two, which is exact, to a total between 2 and 4.
            factor = math.ldexp(1.0, 2 - math.frexp(weights)[1])
            weights, squares = self._chunks.run(_scale, factor, self.weight, self.quantized)
        self.total = weights
        self.effective_size = weights**2 / squares  # Kish's: 1 / sum of D_t(i) squared


@routine
def _class_error_shard(
    shard: int,
    n_shards: int,
    chunks: Chunks,
    leaves: Rows,
    labels: Array,
    table: Floats,
    weight: Floats,
) -> None:
    """Sum weight * table[leaf, label] by chunk, into chunks.sums[0]."""
    for chunk in chunks_of(shard, n_shards, chunks):
        at = rows_in(chunk)
        _look_up(table, leaves[at], labels[at], chunks.scratch[shard, 0])
        chunks.sums[0, chunk] = dot(chunks.scratch[shard, 0], weight[at])


@routine
def _reweight_classes_shard(
    shard: int,
    n_shards: int,
    chunks: Chunks,
    leaves: Rows,
    labels: Array,
    table: Floats,
    weight: Floats,
    quantized: Ints,
) -> None:
    """Multiply each weight by table[leaf, label]."""
    for chunk in chunks_of(shard, n_shards, chunks):
        at = rows_in(chunk)
        _look_up(table, leaves[at], labels[at], chunks.scratch[shard, 0])
        _multiply(chunks, chunk, chunks.scratch[shard, 0], weight[at], quantized[at])


@routine
def _scale_shard(
    shard: int, n_shards: int, chunks: Chunks, factor: float, weight: Floats, quantized: Ints
) -> None:
    """Multiply each weight by `factor`."""
    factors = chunks.scratch[shard, 0]
    for i in range(len(factors)):
        factors[i] = factor
    for chunk in chunks_of(shard, n_shards, chunks):
        _multiply(chunks, chunk, factors, weight[rows_in(chunk)], quantized[rows_in(chunk)])


@routine
def _absolute_error_shard(
    shard: int,
    n_shards: int,
    chunks: Chunks,
    leaves: Rows,
    values: Floats,
    target: Floats,
    weight: Floats,
) -> None:
    """Write each chunk's weighted sum of absolute errors, and its largest, to chunks.sums."""
    for chunk in chunks_of(shard, n_shards, chunks):
        at = rows_in(chunk)
        errors = chunks.scratch[shard, 0, : len(leaves[at])]
        _write_abs_errors(leaves[at], values, target[at], errors)
        largest = 0.0
        for error in errors:
            largest = max(largest, error)
        chunks.sums[0, chunk], chunks.sums[1, chunk] = dot(errors, weight[at]), largest


@routine
def _reweight_regression_shard(
    shard: int,
    n_shards: int,
    chunks: Chunks,
    leaves: Rows,
    values: Floats,
    target: Floats,
    rate: float,
    weight: Floats,
    quantized: Ints,
) -> None:
    """Multiply each weight by exp(rate * absolute error)."""
    for chunk in chunks_of(shard, n_shards, chunks):
        at = rows_in(chunk)
        factors = chunks.scratch[shard, 0, : len(leaves[at])]
        _write_abs_errors(leaves[at], values, target[at], factors)
        for i in range(len(factors)):
            factors[i] = exp(rate * factors[i])
        _multiply(chunks, chunk, factors, weight[at], quantized[at])


@step
def _look_up(table: Floats, leaves: Rows, labels: Array, out: Floats) -> None:
    width = np.uint64(table.shape[1])
    for i in range(len(leaves)):
        out[i] = table.flat[leaves[i] * width + labels[i]]


@step
def _write_abs_errors(leaves: Rows, values: Floats, target: Floats, errors: Floats) -> None:
    for i in range(len(leaves)):
        errors[i] = abs(values.flat[leaves[i]] - target[i])


@step
def _multiply(chunks: Chunks, chunk: int, factors: Floats, weight: Floats, quantized: Ints) -> None:
    for i in range(len(weight)):
        weight[i] = max(weight[i] * factors[i], _MIN_WEIGHT)
        quantized[i] = max(int(min(weight[i], MAX_TOTAL) * QUANTIZATION_SCALE), 1)
    chunks.sums[0, chunk], chunks.sums[1, chunk] = total(weight), dot(weight, weight)


_class_error = in_shards(_class_error_shard)
_reweight_classes = in_shards(_reweight_classes_shard)
_scale = in_shards(_scale_shard)
_absolute_error = in_shards(_absolute_error_shard)
_reweight_regression = in_shards(_reweight_regression_shard)
