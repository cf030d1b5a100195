"""Estimate what a model will cost, from short trials on the machine that will fit it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from stumpwork.engine.arrays import Rows
from stumpwork.execution.checkpoints import resumable
from stumpwork.execution.progress import Progress
from stumpwork.model_selection.context import TrainingContext
from stumpwork.model_selection.splits import Split

_USUAL_SHARE = 0.4  # of the time left, so that there is some for other models
_WITH_SCORING = 1.2  # fitting and then predicting takes this many times as long as fitting


@resumable
class Cost(NamedTuple):
    """A model's cost in seconds, with one model's share of the cores."""

    validating: float
    refitting: float  # if every round is kept

    @property
    def total(self) -> float:
        return self.validating + self.refitting

    def times(self, factor: float) -> Cost:
        return Cost(self.validating * factor, self.refitting * factor)


@dataclass(frozen=True)
class TimeBudget:
    context: TrainingContext
    splits: list[Split]
    progress: Progress
    seconds_left: float
    is_first: bool  # the first model is needed, however small

    @property
    def allowance(self) -> float:
        """The seconds that one model should take."""
        return _USUAL_SHARE * self.seconds_left

    @property
    def rows(self) -> Rows:
        return self.splits[0].train

    def measure(
        self, task: Callable[..., float], learner: Any, rows: Rows, is_parallel: bool = False
    ) -> Cost:
        """The cost of every split and the final fit, if it is in proportion to their rows.

        task(context, learner, rows, threads, progress) returns its seconds. is_parallel says that
        a single fit can keep every core busy.
        """
        context, sizes = self.context, [len(split.train) for split in self.splits]
        seconds = context.run(task, learner, rows, context.threads_each(len(sizes)), self.progress)
        per_row = _WITH_SCORING * seconds / len(rows)
        cores = max(context.compute.pool_size / context.n_parallel, 1)
        validating = per_row * sum(sizes) / (cores if is_parallel else min(len(sizes), cores))
        return Cost(validating, per_row * len(context.data.target) / (cores if is_parallel else 1))
