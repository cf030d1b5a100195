"""What every fit in a job has to hand, and what a fit gives back."""

import threading
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from app.ml.arrays import Floats, Mask, Rows
from app.ml.checkpoints import resumable
from app.ml.compute import Compute
from app.ml.predictors import Estimator, Predictor
from app.ml.preparation.data import TrainingData
from app.ml.preparation.splits import Splitter
from app.ml.progress import Span
from app.ml.specs.learners import Auto, Learner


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
class Study:
    data: TrainingData
    compute: Compute
    splitter: Splitter
    n_splits: int
    calibrate: bool
    # Handed in because stacks fit their members, whatever the method, through the study.
    fitter: Callable[[Study, Learner, Rows, Span], Fit]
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

    def abreast(self, n_fits: int) -> Study:
        """For one of several fits that run at once, and so share the cores."""
        return replace(self, n_abreast=self.n_abreast * n_fits)

    def run[Result](self, task: Callable[..., Result], *arguments: Any) -> Result:
        return next(self.map(task, [arguments]))
