"""The weighted Mann-Whitney statistic, from which AUC and its standard error follow."""

from stumpwork.engine.arrays import Floats, Ints, Mask
from stumpwork.engine.compiling import kernel


@kernel
def mann_whitney(
    order: Ints, scores: Floats, is_positive: Mask, weight: Floats, placements: Floats
) -> tuple[float, float, float]:
    """Return U, the weight of the positive rows, and the weight of the negative rows.

    All arrays have shape (n_rows,), and `order` sorts `scores` upward. Fills `placements` with the
    weight of the other class that scores below each row, counting ties for half. U is their
    weighted sum over the positive rows.
    """
    u = positives = negatives = 0.0
    start = 0
    while start < len(order):
        end, tied_positives, tied_negatives = start, 0.0, 0.0
        while end == start or (end < len(order) and scores[order[end]] == scores[order[start]]):
            tied_positives += weight[order[end]] * is_positive[order[end]]
            tied_negatives += weight[order[end]] * (not is_positive[order[end]])
            end += 1
        of_positive, of_negative = negatives + tied_negatives / 2, positives + tied_positives / 2
        for row in order[start:end]:
            placements[row] = of_positive if is_positive[row] else of_negative
        u += tied_positives * of_positive
        positives, negatives, start = positives + tied_positives, negatives + tied_negatives, end
    return u, positives, negatives
