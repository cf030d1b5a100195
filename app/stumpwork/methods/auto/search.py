"""Validate models side by side, for as long as there is time and they still help."""

import math
import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from stumpwork.execution.progress import OutOfTimeError, Progress
from stumpwork.methods.auto.portfolio import first_choices, is_new, variations
from stumpwork.methods.auto.selection import metric_loss, select
from stumpwork.methods.base import Method
from stumpwork.methods.stacking.method import MAX_STACK_MEMBERS
from stumpwork.methods.stacking.mixture import Mixture
from stumpwork.model_selection.context import TrainingContext
from stumpwork.model_selection.importance import rows_shuffled
from stumpwork.model_selection.splits import Split
from stumpwork.model_selection.time_budget import Cost, TimeBudget
from stumpwork.model_selection.validation import Validated

_MIN_GAIN = 0.002  # as a share, for a batch of variations to be followed by another
_CELLS_FOR_ONE_WORKER = 3_000_000  # a table this large keeps every core busy with one model
_MAX_WORKERS = 8
_TIMED_ROWS = 1_000
_GRACE = 1.1  # a model that is nearly done is worth a little more than its share
# Seconds to score, report on and store a model, besides predicting with it.
_TO_FINISH, _TO_FINISH_A_SCORE, _TO_STORE_A_NODE = 0.15, 3e-7, 1e-7


@dataclass
class Trial:
    index: int
    learner: Method  # as it was tried, before validation settled anything
    validated: Validated[Method] | None  # None if its time ran out
    seconds: float
    to_finish: float = 0.0  # the seconds that it will need if it is chosen


class Search:
    def __init__(
        self,
        context: TrainingContext,
        splits: list[Split],
        metric: str,
        seed: int,
        progress: Progress,
    ) -> None:
        data, cores = context.data, context.compute.pool_size
        n_workers = min(cores, math.ceil(cores / len(splits)) + 1, _MAX_WORKERS)
        is_large = len(splits) == 1 and data.binned.codes.size > _CELLS_FOR_ONE_WORKER
        self._context = context.shared_by(1 if is_large else n_workers)
        self._splits, self._metric, self._seed, self._progress = splits, metric, seed, progress
        self._lock = threading.RLock()
        self._n_started = 0
        self._deadline, self._reserved = math.inf, 0.0
        self._weights, self._loss = np.empty(0), math.inf
        self.trials: list[Trial] = []
        self.stop_reason = "completed"

    @property
    def scored(self) -> list[Trial]:
        return [trial for trial in self.trials if trial.validated]

    @property
    def results(self) -> list[Validated[Method]]:
        return [trial.validated for trial in self.trials if trial.validated]

    def try_all(self, learners: list[Method]) -> None:
        self._run(lambda *each: self._add(self._validate(*each)), learners, self._progress)

    def try_until(self, deadline: float) -> None:
        self._deadline, data, rest = deadline, self._context.data, self._progress
        self._reserve()
        batch = first_choices(data, self._metric, self._context.splitter.forward)
        while batch := batch[: MAX_STACK_MEMBERS - len(self.trials)]:
            before = self._loss
            share, rest = rest.split([1, 1])
            self._run(self._try_in_time, batch, share)
            if self._loss >= before * (1 - _MIN_GAIN):
                break
            scored, heaviest = self.scored, np.argsort(-self._weights, kind="stable")
            members = [scored[at].learner for at in heaviest if self._weights[at]]
            batch = variations(members, [each.learner for each in self.trials], len(data.target))

    def _run(self, attempt: Callable[..., None], batch: list[Method], progress: Progress) -> None:
        """Call attempt(index, learner, progress) for each, on a few threads."""
        indices = range(self._n_started, self._n_started + len(batch))
        waiting = deque(zip(indices, batch, progress.split([1] * len(batch)), strict=True))
        self._n_started += len(batch)

        def work(_: int) -> None:
            while True:
                with self._lock:
                    if not waiting:
                        return
                    index, learner, share = waiting.popleft()
                attempt(index, learner, share)
                share.advance()

        self._context.compute.concurrently(work, range(self._context.n_parallel))

    def _validate(self, index: int, learner: Method, progress: Progress) -> Trial:
        started, validated = time.monotonic(), None
        seeded = learner.changed(seed=self._seed ^ learner.seed)
        try:
            validated = seeded.cross_validate(self._context, self._splits, progress)
        except OutOfTimeError:
            self.stop_reason = "time_limit"
        return Trial(index, learner, validated, time.monotonic() - started)

    def _add(self, trial: Trial) -> None:
        with self._lock:
            self.trials = sorted([*self.trials, trial], key=lambda each: each.index)

    def _try_in_time(self, index: int, learner: Method, progress: Progress) -> None:
        checkpoints, name = self._context.compute.checkpoints, ["finished", index, learner]
        # What an earlier attempt finished is waiting in its checkpoints, and needs no time.
        is_resumed = (sized := checkpoints.recall(name)) is not None
        if not is_resumed and not (sized := self._resize(index, learner, progress)):
            self.stop_reason = "time_limit"
            return
        learner, cost = sized
        if index and not is_resumed:
            seconds = self._seconds_left() * _GRACE * cost.validating / cost.total
            progress = replace(progress, deadline=time.monotonic() + seconds)
        trial = self._validate(index, learner, progress)
        if trial.validated:
            checkpoints.keep(name, [learner, cost])
            trial.to_finish = self._seconds_to_finish(learner, cost, trial.validated)
        with self._lock:
            self._add(trial)
            self._reserve()

    def _resize(self, index: int, learner: Method, share: Progress) -> tuple[Method, Cost] | None:
        """The learner at a size that there is time for, unless that has been tried."""
        if index and self._seconds_left() <= 0:
            return None
        idle = replace(share, end=share.start)
        budget = TimeBudget(self._context, self._splits, idle, self._seconds_left(), not index)
        sized = learner.within_budget(budget)
        return sized if sized and is_new(sized[0], [each.learner for each in self.trials]) else None

    def _seconds_left(self) -> float:
        return self._deadline - self._reserved - time.monotonic()

    def _reserve(self) -> None:
        """Set aside the time to finish with the stack as it now stands."""
        data, scored, started = self._context.data, self.scored, time.monotonic()
        reserved = _TO_FINISH + _TO_FINISH_A_SCORE * len(data.target) * (data.n_classes or 1)
        if scored:
            mixture = Mixture.of(self._context, self.results)
            self._weights = select(mixture, self._metric)
            self._loss = metric_loss(mixture, self._weights, self._metric)
            needs = [scored[at].to_finish for at in np.flatnonzero(self._weights)]
            reserved += (time.monotonic() - started) * (len(mixture.by_fold) + 1)
            reserved += max(*needs, sum(needs) / self._context.n_parallel)
        self._reserved = reserved

    def _seconds_to_finish(self, tried: Method, cost: Cost, validated: Validated[Method]) -> float:
        """The seconds to fit it to all the rows, predict for the report and store it."""
        refitting = cost.refitting * validated.learner.planned_size(True) / tried.planned_size(True)
        data, started = self._context.data, time.monotonic()
        validated.first_split.scores(data.inputs(np.resize(validated.folds[0].rows, _TIMED_ROWS)))
        per_row = (time.monotonic() - started) / _TIMED_ROWS / self._context.compute.cores
        n_predicted = len(data.target) + rows_shuffled(len(data.binned.codes), len(data.target))
        return refitting + per_row * n_predicted + _TO_STORE_A_NODE * validated.first_split.n_nodes
