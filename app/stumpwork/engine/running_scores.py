"""Add members' outputs to the scores of a fixed set of rows, and count the mistakes so far."""

from typing import NamedTuple

from stumpwork.engine.arrays import Array, Floats, Rows
from stumpwork.engine.chunks import CHUNK_ROWS, Chunks, chunks_of, dot, rows_in
from stumpwork.engine.compiling import kernel, routine, step
from stumpwork.engine.predictor import add_values
from stumpwork.engine.team import in_shards


@step
def find_mistakes(scores: Floats, target: Floats, wrong: Floats) -> None:
    """Write 1 where the highest score is not the target's, else 0. Ties go to the first class.

    scores has shape (n_rows, n_classes). A single column is the second class's lead over the first.
    """
    if scores.shape[1] == 1:
        for i in range(len(target)):
            wrong[i] = 1.0 * (scores[i, 0] > 0) != target[i]
    elif scores.shape[1] == 2:
        for i in range(len(target)):
            wrong[i] = 1.0 * (scores.flat[2 * i + 1] > scores.flat[2 * i]) != target[i]
    else:
        for i in range(len(target)):
            best, best_score = 0, scores[i, 0]
            for k in range(1, scores.shape[1]):
                best = k if scores[i, k] > best_score else best
                best_score = max(best_score, scores[i, k])
            wrong[i] = best != target[i]


@routine
def _add_votes_shard(
    shard: int,
    n_shards: int,
    chunks: Chunks,
    leaves: Rows,
    values: Floats,
    alpha: float,
    votes: Floats,
    target: Floats,
    weight: Floats,
) -> None:
    """Add alpha * values[leaves] to votes (n_rows, n_classes), and sum the mistakes' weight."""
    wrong = chunks.scratch[shard, 0]
    for chunk in chunks_of(shard, n_shards, chunks):
        at = rows_in(chunk)
        add_values(leaves[at], values, alpha, votes[at])
        find_mistakes(votes[at], target[at], wrong)
        chunks.sums[0, chunk] = dot(wrong, weight[at])


@routine
def _add_scores_shard(
    shard: int, n_shards: int, chunks: Chunks, leaves: Rows, values: Floats, raw: Floats
) -> None:
    """Add values[leaves] to raw, shape (n_rows, 1)."""
    for chunk in chunks_of(shard, n_shards, chunks):
        add_values(leaves[rows_in(chunk)], values, 1.0, raw[rows_in(chunk)])


add_votes = in_shards(_add_votes_shard)
add_scores = in_shards(_add_scores_shard)


class BaggedSums(NamedTuple):
    of_all: Floats  # (n_rows, n_outputs): the sum of every member's outputs
    out_of_bag: Floats  # the same, of the members that did not see the row
    times_out: Array  # int32 (n_rows,): how many those are


@kernel
def add_bagged(leaves: Rows, values: Floats, unseen: Rows, sums: BaggedSums) -> None:
    """Add one member's outputs, values[leaves], where `unseen` lists its out-of-bag rows."""
    add_values(leaves, values, 1.0, sums.of_all)
    for row in unseen:
        sums.times_out[row] += 1
        _add_row(values[leaves[row]], 1.0, sums.out_of_bag[row])


@kernel
def add_where(leaves: Rows, values: Floats, counts: Array, sums: Floats) -> None:
    """Add values[leaves] to sums, each `counts` times. Both have shape (n_members, n_rows)."""
    for member in range(len(leaves)):
        for row in range(len(sums)):
            _add_row(values[leaves[member, row]], float(counts[member, row]), sums[row])


@step
def _add_row(values: Floats, weight: float, sums: Floats) -> None:
    for output in range(len(sums)):
        sums[output] += weight * values[output]


@kernel
def out_of_bag_error(
    sums: BaggedSums, target: Floats, weight: Floats, scratch: Floats
) -> tuple[float, float, int]:
    """The summed weighted error, weight and number of the rows that have been out of bag.

    scratch has shape (2, CHUNK_ROWS), and is overwritten.
    """
    missed, counted, n_rows = 0.0, 0.0, 0
    errors, covered = scratch[0], scratch[1]
    for chunk in range((len(target) + CHUNK_ROWS - 1) // CHUNK_ROWS):
        at = rows_in(chunk)
        scores, times, truth = sums.out_of_bag[at], sums.times_out[at], target[at]
        if scores.shape[1] > 1:
            find_mistakes(scores, truth, errors)
        else:
            for i in range(len(truth)):
                errors[i] = (scores.flat[i] / max(times[i], 1) - truth[i]) ** 2
        for i in range(len(truth)):
            covered[i] = times[i] > 0
            errors[i] *= covered[i]
            n_rows += times[i] > 0
        missed, counted = missed + dot(errors, weight[at]), counted + dot(covered, weight[at])
    return missed, counted, n_rows
