"""Tell whether a target's level moves in time, and which models have followed it.

Forward folds then reward luck: across a change of level, a constant beats the last level seen.
"""

import numpy as np

from stumpwork.engine.arrays import Floats, Mask, Rows
from stumpwork.features.dataset import Dataset
from stumpwork.features.target import as_columns, as_outputs
from stumpwork.model_selection.context import TrainingContext
from stumpwork.predictors.base import Estimator, Predictor

_MAX_ROWS, _MAX_BLOCKS, _MIN_BLOCK_ROWS = 20_000, 200, 8
_MIN_SHARE = 0.1  # of the target's variance
_BEYOND_CHANCE = 2.0  # as a ratio of variances
_FAR_WORSE = 4.0


def drifts(data: Dataset, rows: Rows) -> bool:
    """Whether the target's level moves beyond chance, over rows in order of time."""
    rows = rows[:: len(rows) // _MAX_ROWS + 1]
    target = as_columns(data.target[rows], data.n_classes)
    levels, by_chance = _block_means(target - target.mean(axis=0))
    return bool(levels.mean() > _BEYOND_CHANCE * by_chance + _MIN_SHARE * target.var(axis=0).sum())


def follow_drift(context: TrainingContext, rows: Rows, predictors: list[Predictor]) -> Mask:
    """Mark the models, fitted to these rows, that follow the target's level nearly as the best.

    The latest level counts by itself, since new rows will start from it.
    """
    data, rows = context.data, rows[np.argsort(context.splitter.units[rows], kind="stable")]
    rows = rows[:: -(len(rows) // _MAX_ROWS + 1)][::-1]
    truth, inputs = as_outputs(data.target[rows], data.n_classes), data.inputs(rows)
    biases, allowed = [], []
    for predictor in predictors:
        levels, by_chance = _block_means(truth - Estimator(predictor).predict(inputs))
        biases.append(max(levels.mean(), levels[-1]))
        allowed.append(_FAR_WORSE * by_chance + _MIN_SHARE * truth.var(axis=0).sum())
    kept: Mask = np.array(biases) <= _FAR_WORSE * min(biases) + np.array(allowed)
    return kept


def _block_means(values: Floats) -> tuple[Floats, float]:
    """The squared means of consecutive blocks of rows, and what noise alone would give."""
    blocks = np.array_split(values, np.clip(len(values) // _MIN_BLOCK_ROWS, 1, _MAX_BLOCKS))
    size = len(values) / len(blocks)
    noise = np.mean([block.var(axis=0).sum() for block in blocks]) / max(size - 1, 1)
    return np.array([(block.mean(axis=0) ** 2).sum() for block in blocks]), float(noise)
