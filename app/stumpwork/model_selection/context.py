"""What every fit in a job has to hand, and what a fit gives back."""

import threading
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from stumpwork.engine.arrays import Floats, Mask, Rows
from stumpwork.execution.checkpoints import resumable
from stumpwork.execution.compute import Compute
from stumpwork.execution.progress import Span
from stumpwork.features.dataset import Dataset
from stumpwork.methods.old_learners import Auto, Learner
from stumpwork.model_selection.splits import Splitter
from stumpwork.predictors.old import Estimator, Predictor


@dataclass(frozen=True)
class Part:
    """Some rows, an estimator that owes nothing to them, and its outputs for them."""

    rows: Rows
    estimator: Estimator
    outputs: Floats
    train: Rows  # what a baseline for these rows may learn from
    known: Mask  # by row: whether the estimator had the chance to learn its class
    is_warm_up: bool = False


@resumable
@dataclass
class Fit:
    predictor: Predictor
    learner: Learner | Auto  # with everything that was left open filled in
    stop_reason: str = "completed"
    train_scores: Floats | None = None  # where fitting gave them for free
    parts: list[Part] = field(default_factory=list)  # likewise
    details: dict[str, Any] = field(default_factory=dict)  # fields of the model's report


@dataclass
class TrainingContext:
    data: Dataset
    compute: Compute
    splitter: Splitter
    n_splits: int
    calibrate: bool
    # Handed in because stacks fit their members, whatever the method, through the context.
    fitter: Callable[[TrainingContext, Learner, Rows, Span], Fit]
    n_abreast: int = 1
    _shared: list[object] = field(default_factory=list)  # one key, for this and its copies
    _sharing: threading.Lock = field(default_factory=threading.Lock)

    def fit(self, learner: Learner, rows: Rows, span: Span) -> Fit:
        return self.fitter(self, learner, rows, span)

    def map[Result](
        self, task: Callable[..., Result], arguments: Iterable[tuple[Any, ...]]
    ) -> Iterator[Result]:
        """Call task(data, *each) in the pool's processes, which all map one copy of the data."""
        with self._sharing:
            self._shared[:] = self._shared or [self.compute.share(self.data)]
        return self.compute.map(task, self._shared[0], arguments)

    def threads_each(self, n_tasks: int) -> int:
        return self.compute.threads_each(n_tasks * self.n_abreast)

    def abreast(self, n_fits: int) -> TrainingContext:
        """For one of several fits that run at once, and so share the cores."""
        return replace(self, n_abreast=self.n_abreast * n_fits)

    def run[Result](self, task: Callable[..., Result], *arguments: Any) -> Result:
        return next(self.map(task, [arguments]))
