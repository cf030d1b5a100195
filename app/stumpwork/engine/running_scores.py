"""Add up trees' outputs for a fixed set of rows, and count the mistakes so far."""

from stumpwork.engine.arrays import Floats, Rows
from stumpwork.engine.chunks import Chunks, chunks_of, dot, rows_in
from stumpwork.engine.compiling import in_parts, routine, step
from stumpwork.engine.predictor import add_values


@routine
def _add_and_judge_part(
    part: int,
    n_parts: int,
    chunks: Chunks,
    leaves: Rows,
    values: Floats,
    alpha: float,
    scores: Floats,
    target: Floats,
    weight: Floats,
) -> None:
    """Add a tree's votes to `scores`, and sum the weight of the rows that they now get wrong."""
    wrong = chunks.scratch[part, 0]
    for chunk in chunks_of(part, n_parts, chunks):
        at = rows_in(chunk)
        add_values(leaves[at], values, alpha, scores[at])
        find_mistakes(scores[at], target[at], wrong)
        chunks.sums[0, chunk] = dot(wrong, weight[at])


add_and_judge = in_parts(_add_and_judge_part)


@step
def find_mistakes(scores: Floats, target: Floats, wrong: Floats) -> None:
    """Write 1 where the highest score is not the target's. Ties go to the first class."""
    if scores.shape[1] == 2:
        for i in range(len(target)):
            wrong[i] = 1.0 * (scores.flat[2 * i + 1] > scores.flat[2 * i]) != target[i]
        return
    for i in range(len(target)):
        best, best_score = 0, scores[i, 0]
        for k in range(1, scores.shape[1]):
            best = k if scores[i, k] > best_score else best
            best_score = max(best_score, scores[i, k])
        wrong[i] = best != target[i]
