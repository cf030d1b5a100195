"""Validate models side by side, for as long as there is time and they still help."""

import math
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from stumpwork.execution.progress import OutOfTimeError, Span
from stumpwork.methods.auto.portfolio import first_choices, is_new, variations
from stumpwork.methods.auto.selection import select, shortfall
from stumpwork.methods.base import Method
from stumpwork.methods.stacking.method import MAX_STACK_MEMBERS
from stumpwork.methods.stacking.mixture import Mixture
from stumpwork.model_selection.context import TrainingContext
from stumpwork.model_selection.importance import rows_shuffled
from stumpwork.model_selection.pacing import Cost, Pacer
from stumpwork.model_selection.splits import Split
from stumpwork.model_selection.validation import Validated

_SMALLEST_GAIN = 0.002  # as a share, for a wave of variations to be followed by another
_CELLS_FOR_ONE_LANE = 3_000_000  # a table this large keeps every core busy with one model
_MOST_LANES = 8
_TIMED_ROWS = 1_000
_GRACE = 1.1  # a model that is nearly done is worth a little more than its share
# Seconds to score, report on and store a model, besides predicting with it.
_TO_FINISH, _TO_FINISH_A_SCORE, _TO_STORE_A_NODE = 0.15, 3e-7, 1e-7


@dataclass
class Trial:
    place: int
    learner: Method  # as it was tried, before validation settled anything
    held: Validated[Method] | None  # None if its time ran out
    seconds: float
    to_finish: float = 0.0  # the seconds that it will need if it is chosen


class Search:
    def __init__(
        self, context: TrainingContext, splits: list[Split], metric: str, seed: int, span: Span
    ) -> None:
        data, cores = context.data, context.compute.pool_size
        n_lanes = min(cores, math.ceil(cores / len(splits)) + 1, _MOST_LANES)
        is_large = len(splits) == 1 and data.binned.codes.size > _CELLS_FOR_ONE_LANE
        self._context = context.shared_by(1 if is_large else n_lanes)
        self._splits, self._metric, self._seed, self._span = splits, metric, seed, span
        self._lock = threading.RLock()
        self._n_placed = 0
        self._deadline, self._reserved = math.inf, 0.0
        self._weights, self._shortfall = np.empty(0), math.inf
        self.trials: list[Trial] = []
        self.stop_reason = "completed"

    @property
    def scored(self) -> list[Trial]:
        return [trial for trial in self.trials if trial.held]

    def try_all(self, learners: list[Method]) -> None:
        self._run(lambda *each: self._add(self._validate(*each)), learners, self._span)

    def try_until(self, deadline: float) -> None:
        self._deadline, data, rest = deadline, self._context.data, self._span
        self._reserve()
        wave = first_choices(data, self._metric, self._context.splitter.forward)
        while wave := wave[: MAX_STACK_MEMBERS - len(self.trials)]:
            before = self._shortfall
            share, rest = rest.split([1, 1])
            self._run(self._try_in_time, wave, share)
            if self._shortfall >= before * (1 - _SMALLEST_GAIN):
                break
            scored, heaviest = self.scored, np.argsort(-self._weights, kind="stable")
            members = [scored[at].learner for at in heaviest if self._weights[at]]
            wave = variations(members, [each.learner for each in self.trials], len(data.target))

    def _run(
        self, attempt: Callable[[int, Method, Span], None], learners: list[Method], span: Span
    ) -> None:
        places = range(self._n_placed, self._n_placed + len(learners))
        waiting = deque(zip(places, learners, span.split([1] * len(learners)), strict=True))
        self._n_placed += len(learners)

        def lane(_: int) -> None:
            while True:
                with self._lock:
                    if not waiting:
                        return
                    place, learner, share = waiting.popleft()
                attempt(place, learner, share)
                share.advance()

        self._context.compute.concurrently(lane, range(self._context.n_parallel))

    def _validate(self, place: int, learner: Method, span: Span) -> Trial:
        started, held = time.monotonic(), None
        seeded = learner.changed(seed=self._seed ^ learner.seed)
        try:
            held = seeded.cross_validate(self._context, self._splits, span)
        except OutOfTimeError:
            self.stop_reason = "time_limit"
        return Trial(place, learner, held, time.monotonic() - started)

    def _add(self, trial: Trial) -> None:
        with self._lock:
            self.trials = sorted([*self.trials, trial], key=lambda each: each.place)

    def _try_in_time(self, place: int, learner: Method, span: Span) -> None:
        checkpoints, name = self._context.compute.checkpoints, ["finished", place, learner]
        # What an earlier attempt finished is waiting in its checkpoints, and needs no time.
        paced: Sequence[Any] | None = checkpoints.recall(name)
        if paced is None:
            if not place or self._seconds_left() > 0:
                idle = replace(span, end=span.start)
                pacer = Pacer(self._context, self._splits, idle, self._seconds_left(), not place)
                paced = learner.paced(pacer)
            if paced is None or not is_new(paced[0], [each.learner for each in self.trials]):
                self.stop_reason = "time_limit"
                return
            if place:
                share = _GRACE * paced[1].validating / paced[1].total
                span = replace(span, deadline=time.monotonic() + self._seconds_left() * share)
        trial = self._validate(place, paced[0], span)
        if trial.held:
            checkpoints.keep(name, list(paced))
            trial.to_finish = self._seconds_to_finish(paced[0], paced[1], trial.held)
        with self._lock:
            self._add(trial)
            self._reserve()

    def _seconds_left(self) -> float:
        return self._deadline - self._reserved - time.monotonic()

    def _reserve(self) -> None:
        """Set aside the time to finish with the stack as it now stands."""
        data, scored, started = self._context.data, self.scored, time.monotonic()
        reserved = _TO_FINISH + _TO_FINISH_A_SCORE * len(data.target) * (data.n_classes or 1)
        if scored:
            mixture = Mixture.of(self._context, [each.held for each in scored if each.held])
            self._weights = select(mixture, self._metric)
            self._shortfall = shortfall(mixture, self._weights, self._metric)
            needs = [scored[at].to_finish for at in np.flatnonzero(self._weights)]
            reserved += (time.monotonic() - started) * (len(mixture.by_part) + 1)
            reserved += max(*needs, sum(needs) / self._context.n_parallel)
        self._reserved = reserved

    def _seconds_to_finish(self, tried: Method, cost: Cost, held: Validated[Method]) -> float:
        """To fit it to all the rows, predict for the report and store it."""
        refitting = cost.refitting * held.learner.planned_size(True) / tried.planned_size(True)
        data, started = self._context.data, time.monotonic()
        held.first_split.scores(data.inputs(np.resize(held.parts[0].rows, _TIMED_ROWS)))
        per_row = (time.monotonic() - started) / _TIMED_ROWS / self._context.compute.cores
        n_predicted = len(data.target) + rows_shuffled(len(data.binned.codes), len(data.target))
        return refitting + per_row * n_predicted + _TO_STORE_A_NODE * held.first_split.n_nodes
