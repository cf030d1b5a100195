"""Size a model to the time that there is, from short trials on the machine that will fit it."""

import time
import timeit
from typing import NamedTuple

import numpy as np

from stumpwork.engine.arrays import Rows
from stumpwork.execution.checkpoints import resumable
from stumpwork.execution.progress import Span
from stumpwork.features.dataset import Dataset
from stumpwork.inspection.importance import rows_shuffled
from stumpwork.methods.bagging import fit_members
from stumpwork.methods.boosting.fitting import settled, start_booster
from stumpwork.methods.kernel import MOST_AXES, SAMPLED_ROWS
from stumpwork.methods.old_learners import (
    MOST_TUNED_STEPS,
    GradientBoosting,
    Kernel,
    Learner,
    RandomForest,
)
from stumpwork.model_selection.context import TrainingContext
from stumpwork.model_selection.splits import Split

_USUAL_SHARE = 0.4  # of the time left, so that there is some for other models
_WANTED_ROUNDS, _FEWEST_ROUNDS = 300, 30
_WANTED_PATH, _QUICKEST_RATE = 25.0, 0.4  # a path is the learning rate times the rounds
_FEWEST_TREES, _FEWEST_LANDMARKS = 30, 200
_TRIAL_SECONDS = 0.02
_SCORING = 1.2  # fitting trees, and then predicting with them, takes this many times as long
_TRIAL_MATRIX = 400
# In the time of as many floating-point operations.
_PER_AXIS, _PER_PAIR, _PER_LOGIT, _ITERATIONS, _IMPORT = 5, 120, 600, 200, 3e10


@resumable
class Cost(NamedTuple):
    """In seconds, with one lane's share of the cores."""

    learner: Learner
    validating: float
    refitting: float  # if every round is kept


class Pacer:
    def __init__(self, context: TrainingContext, splits: list[Split], span: Span) -> None:
        self._context, self._span, self._rows = context, span, splits[0].train
        self._n_rows, self._sizes = len(context.data.target), [len(each.train) for each in splits]
        self._cores = max(context.compute.pool_size / context.n_abreast, 1)
        self._folds_at_once = min(len(splits), self._cores)
        self._per_operation = 0.0

    def sized(self, learner: Learner, seconds: float, is_needed: bool) -> Cost | None:
        """None if no useful size of it fits. The first model is needed, however small."""
        if isinstance(learner, GradientBoosting):
            return self._boosting(learner, seconds, is_needed)
        allowed = seconds * _USUAL_SHARE
        if isinstance(learner, RandomForest):
            return self._forest(learner, allowed)
        self._per_operation = self._per_operation or self._context.run(
            _time_an_operation, self._span
        )
        while True:
            cost = self._by_operations(learner)
            if cost.validating + cost.refitting <= allowed:
                return cost
            if not isinstance(learner, Kernel) or learner.n_landmarks < 2 * _FEWEST_LANDMARKS:
                return None
            fewer = min(learner.n_landmarks, self._n_rows) * 3 // 4
            learner = learner.model_copy(update={"n_landmarks": fewer})

    def _boosting(self, learner: GradientBoosting, seconds: float, is_needed: bool) -> Cost | None:
        threads = self._context.threads_each(len(self._sizes))
        per_round = _SCORING * self._context.run(
            _time_a_round, learner, self._rows, threads, self._span
        )
        validating, refitting = self._spread(per_round, self._folds_at_once)
        affordable = seconds / (validating + refitting)
        # What would be left is of no use unless another model can have its rounds too.
        shared = max(affordable * _USUAL_SHARE, _WANTED_ROUNDS)
        n_rounds = int(max(shared if affordable > 2 * _WANTED_ROUNDS else affordable, 1))
        if n_rounds < _FEWEST_ROUNDS and not is_needed:
            return None
        if n_rounds < MOST_TUNED_STEPS:
            rate = max(
                learner.learning_rate or 0, round(min(_WANTED_PATH / n_rounds, _QUICKEST_RATE), 3)
            )
            keys = {"n_estimators": n_rounds, "early_stopping": True, "learning_rate": rate}
            learner = learner.model_copy(update=keys)
        n_rounds = min(n_rounds, MOST_TUNED_STEPS)
        return Cost(learner, n_rounds * validating, n_rounds * refitting)

    def _forest(self, learner: RandomForest, allowed: float) -> Cost | None:
        per_tree = _SCORING * self._context.run(_time_a_tree, learner, self._rows, self._span)
        validating, refitting = (each / self._cores for each in self._spread(per_tree, 1))
        n_trees = min(learner.n_estimators, int(allowed / (validating + refitting)))
        if n_trees < _FEWEST_TREES:
            return None
        learner = learner.model_copy(update={"n_estimators": n_trees})
        return Cost(learner, n_trees * validating, n_trees * refitting)

    def _spread(self, seconds: float, at_once: float) -> tuple[float, float]:
        """From the time on the first split's rows, to that on all splits and on all rows."""
        per_row = seconds / len(self._rows)
        return per_row * sum(self._sizes) / at_once, per_row * self._n_rows

    def _by_operations(self, learner: Learner) -> Cost:
        data = self._context.data
        bins, n_outputs = data.binned.bins, data.n_classes or 1
        n_terms = int(np.where(bins.categorical, np.diff(bins.offsets), 1).sum())
        per_pair = _PER_AXIS * min(n_terms, MOST_AXES) + _PER_PAIR

        def operations(n_fitted: int, n_predicted: int) -> float:
            if not isinstance(learner, Kernel):
                per_row = n_outputs * (_PER_LOGIT + 20 * len(bins.high))
                return _ITERATIONS * n_fitted * per_row + _IMPORT / len(self._sizes)
            kept, sampled = min(learner.n_landmarks, n_fitted), min(SAMPLED_ROWS, n_fitted)
            refining = (learner.n_refinements + 0.5) * sampled**2 * (3 * per_pair + sampled / 2)
            solving = kept**2 * (kept / 2 + n_fitted + 3 * per_pair)
            return refining + solving + (n_fitted + n_predicted) * kept * per_pair

        held_out = self._n_rows - self._sizes[0]
        validating = sum(operations(size, held_out) for size in self._sizes) / self._folds_at_once
        refitting = operations(
            self._n_rows, self._n_rows + rows_shuffled(len(bins.high), self._n_rows)
        )
        return Cost(learner, validating * self._per_operation, refitting * self._per_operation)


def _time_a_round(
    data: Dataset, learner: GradientBoosting, rows: Rows, threads: int, span: Span
) -> float:
    booster = start_booster(data, settled(learner, data.n_classes), rows, threads)
    times = [time.monotonic()]
    for _ in booster.rounds(MOST_TUNED_STEPS):
        times.append(time.monotonic())
        elapsed = times[-1] - times[0]
        if elapsed > _TRIAL_SECONDS * (1 if len(times) > 3 else 20):
            break
    return float(np.median(np.diff(times)))


def _time_an_operation(data: Dataset, span: Span) -> float:
    matrix = np.ones((_TRIAL_MATRIX, _TRIAL_MATRIX))
    return min(timeit.repeat(lambda: matrix @ matrix, number=1, repeat=3)) / (2 * _TRIAL_MATRIX**3)


def _time_a_tree(data: Dataset, learner: RandomForest, rows: Rows, span: Span) -> float:
    n_trees = max(1, 5_000 // len(rows))
    return (
        timeit.timeit(
            lambda: fit_members(data, learner, rows, range(n_trees), False, span), number=1
        )
        / n_trees
    )
