"""Gradient boosting's passes over the rows, compiled once for each `Objective`."""

from collections.abc import Callable
from functools import cache
from typing import Any

from stumpwork.engine.arrays import Floats, Ints
from stumpwork.engine.chunks import Chunks, chunks_of, dot, rows_in
from stumpwork.engine.compiling import method, routine
from stumpwork.engine.team import in_shards

_predict, _losses, _errors = method("predict"), method("losses"), method("errors")
_derivatives = method("derivatives")


@cache
def kernels_for(module: str) -> tuple[Callable[..., None], Callable[..., None]]:
    """The kernels that evaluate this module's losses, and that quantize their derivatives."""
    return in_shards(_evaluate_shard, module), in_shards(_quantize_shard, module)


@routine
def _evaluate_shard(
    shard: int,
    n_shards: int,
    chunks: Chunks,
    objective: Any,
    raw: Floats,
    predicted: Floats,
    target: Floats,
    weight: Floats,
) -> None:
    """Write `predicted` from `raw`, both (n_outputs, n_rows); sum the weighted loss and error."""
    losses, errors = chunks.scratch[shard, 0], chunks.scratch[shard, 1]
    for chunk in chunks_of(shard, n_shards, chunks):
        at = rows_in(chunk)
        _predict(objective, raw, predicted, at, chunks.scratch[shard])
        _losses(objective, predicted, at, target[at], losses)
        _errors(objective, raw, predicted, at, target[at], errors)
        chunks.sums[0, chunk] = dot(losses, weight[at])
        chunks.sums[1, chunk] = dot(errors, weight[at])


@routine
def _quantize_shard(
    shard: int,
    n_shards: int,
    chunks: Chunks,
    objective: Any,
    output: int,
    predicted: Floats,
    target: Floats,
    weight: Floats,
    gradient_scale: float,
    hessian_scale: float,
    count_bits: int,
    gradients: Ints,
    hessians: Ints,
) -> None:
    """Write one output's weighted, scaled derivatives as integers. Every array is (n_rows,).

    The lowest count_bits of each hessian hold a 1, so that their sums also count rows.
    """
    first, second = chunks.scratch[shard, 0], chunks.scratch[shard, 1]
    for chunk in chunks_of(shard, n_shards, chunks):
        at = rows_in(chunk)
        _derivatives(objective, output, predicted[at], target[at], first, second)
        weights, to_gradients, to_hessians = weight[at], gradients[at], hessians[at]
        for i in range(len(weights)):
            to_gradients[i] = int(weights[i] * first[i] * gradient_scale)
            to_hessians[i] = int(weights[i] * second[i] * hessian_scale + 0.5) << count_bits | 1
