"""How much the loss on unseen rows rises when a feature is shuffled."""

from itertools import pairwise

import numpy as np
from pydantic import BaseModel, Field

from stumpwork.engine.arrays import Floats
from stumpwork.engine.seeds import Stream, generator
from stumpwork.execution.compute import Compute
from stumpwork.execution.progress import Progress
from stumpwork.features.encoding import TableEncoder
from stumpwork.features.inputs import Inputs
from stumpwork.metrics.scoring import ScoredRows, row_losses
from stumpwork.model_selection.validation import ScoredFold

# Every feature costs a pass over the rows, so wider tables use fewer of them.
_CELLS, _MIN_ROWS, _MAX_ROWS = 60_000, 200, 2_000
# Several features go in one call, since a fold may have few rows.
_FEATURES_PER_CALL, _OUTPUTS_PER_CALL = 8, 2**20
_MAX_TASKS = 8


class Importance(BaseModel):
    feature: str = Field(description="The column.")
    importance: float = Field(description="The rise in `log_loss` or `mse` when it is shuffled.")
    standard_error: float = Field(description="Of that rise.")


def rows_shuffled(n_features: int, n_scored: int) -> int:
    """How many predictions importance takes in all."""
    return n_features * min(n_scored, max(_MIN_ROWS, min(_CELLS // n_features, _MAX_ROWS)))


def permutation_importance(
    folds: list[ScoredFold],
    inputs: Inputs,
    scored: ScoredRows,
    encoder: TableEncoder,
    seed: int,
    compute: Compute,
    progress: Progress,
) -> list[Importance]:
    """Each feature's importance, highest first. inputs and scored hold the folds' rows."""
    n_features, n_scored = len(encoder.features), len(scored.target)
    n_rows = rows_shuffled(n_features, n_scored) // n_features
    random = generator(seed, Stream.IMPORTANCE)
    picked = np.sort(random.choice(n_scored, n_rows, replace=False)).astype(np.uint32)
    donors = random.permutation(n_rows).astype(np.uint32)
    target, weight = scored.target[picked], scored.weight[picked] / scored.weight[picked].sum()
    edges = np.searchsorted(picked, np.cumsum([0, *(len(fold.rows) for fold in folds)]))
    by_fold = [
        (fold.estimator, inputs.take(picked[start:end]), inputs.take(picked[donors[start:end]]))
        for fold, (start, end) in zip(folds, pairwise(edges), strict=True)
        if end > start
    ]
    n_outputs = scored.outputs.shape[1]
    per_call = min(max(_OUTPUTS_PER_CALL // (n_rows * n_outputs), 1), _FEATURES_PER_CALL)
    columns: list[list[int]] = [[] for _ in encoder.features]
    for column, (feature, _) in enumerate(encoder.layout):
        columns[feature].append(column)

    def measure(swaps: list[list[int]], share: Progress) -> Floats:
        """Each row's loss under each swap."""
        predictors, losses = [of.swapping(own, donor, per_call) for of, own, donor in by_fold], []
        for start in range(0, len(swaps), per_call):
            share.advance(start / len(swaps))
            some = swaps[start : start + per_call]
            padded = some + [[]] * (per_call - len(some))
            outputs = [predict(padded).reshape(per_call, -1, n_outputs) for predict in predictors]
            losses += [row_losses(each, target) for each in np.hstack(outputs)[: len(some)]]
        share.advance()
        return np.array(losses)

    swaps = [[], *columns]
    size = per_call * -(-len(swaps) // (per_call * _MAX_TASKS))
    tasks = [swaps[at : at + size] for at in range(0, len(swaps), size)]
    losses = np.vstack(compute.concurrently(measure, tasks, progress.split([*map(len, tasks)])))
    rises = losses[1:] - losses[0]
    means = rises @ weight
    errors = np.sqrt(((weight * (rises - means[:, None])) ** 2).sum(axis=1))
    measured = [
        Importance(feature=feature.name, importance=mean, standard_error=error)
        for feature, mean, error in zip(encoder.features, means, errors, strict=True)
    ]
    return sorted(measured, key=lambda item: -item.importance)
