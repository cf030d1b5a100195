"""Validate models side by side, for as long as there is time and they still help."""

import math
import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from stumpwork.execution.progress import OutOfTimeError, Span
from stumpwork.inspection.importance import rows_shuffled
from stumpwork.methods.auto.pacing import Cost, Pacer
from stumpwork.methods.auto.portfolio import first_choices, is_new, variations
from stumpwork.methods.auto.selection import select, shortfall
from stumpwork.methods.mixture import Mixture
from stumpwork.methods.old_learners import MAX_STACK_MEMBERS, Learner, planned_size
from stumpwork.model_selection.context import TrainingContext
from stumpwork.model_selection.splits import Split
from stumpwork.model_selection.validation import Validated, validate
from stumpwork.predictors.old import Ensemble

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
    learner: Learner  # as it was tried, before validation settled anything
    held: Validated | None  # None if its time ran out
    seconds: float
    to_finish: float = 0.0  # the seconds that it will need if it is chosen


class Search:
    def __init__(
        self, context: TrainingContext, splits: list[Split], metric: str, seed: int, span: Span
    ) -> None:
        data, cores = context.data, context.compute.pool_size
        n_lanes = min(cores, math.ceil(cores / len(splits)) + 1, _MOST_LANES)
        is_large = len(splits) == 1 and data.binned.codes.size > _CELLS_FOR_ONE_LANE
        self._context = context.abreast(1 if is_large else n_lanes)
        self._splits, self._metric, self._seed, self._span = splits, metric, seed, span
        self._pacer = Pacer(self._context, splits, span.split([0, 1])[0])
        self._lock = threading.RLock()
        self._n_placed = 0
        self._deadline, self._reserved = math.inf, 0.0
        self._weights, self._shortfall = np.empty(0), math.inf
        self.trials: list[Trial] = []
        self.stop_reason = "completed"

    @property
    def scored(self) -> list[Trial]:
        return [trial for trial in self.trials if trial.held]

    def try_all(self, learners: list[Learner]) -> None:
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
        self, attempt: Callable[[int, Learner, Span], None], learners: list[Learner], span: Span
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

        self._context.compute.concurrently(lane, range(self._context.n_abreast))

    def _validate(self, place: int, learner: Learner, span: Span) -> Trial:
        started, held = time.monotonic(), None
        seeded = learner.model_copy(update={"seed": self._seed ^ learner.seed})
        try:
            held = validate(self._context, seeded, self._splits, span)
        except OutOfTimeError:
            self.stop_reason = "time_limit"
        return Trial(place, learner, held, time.monotonic() - started)

    def _add(self, trial: Trial) -> None:
        with self._lock:
            self.trials = sorted([*self.trials, trial], key=lambda each: each.place)

    def _try_in_time(self, place: int, learner: Learner, span: Span) -> None:
        checkpoints, name = self._context.compute.checkpoints, ["finished", place, learner]
        # What an earlier attempt finished is waiting in its checkpoints, and needs no time.
        cost: Cost | None = checkpoints.recall(name)
        if cost is None:
            if not place or self._seconds_left() > 0:
                cost = self._pacer.sized(learner, self._seconds_left(), is_needed=not place)
            if cost is None or not is_new(cost.learner, [each.learner for each in self.trials]):
                self.stop_reason = "time_limit"
                return
            if place:
                share = _GRACE * cost.validating / (cost.validating + cost.refitting)
                span = replace(span, deadline=time.monotonic() + self._seconds_left() * share)
        trial = self._validate(place, cost.learner, span)
        if trial.held:
            checkpoints.keep(name, cost)
            trial.to_finish = self._seconds_to_finish(cost, trial.held)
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
            reserved += max(*needs, sum(needs) / self._context.n_abreast)
        self._reserved = reserved

    def _seconds_to_finish(self, cost: Cost, held: Validated) -> float:
        refitting = (
            cost.refitting * planned_size(held.learner, True) / planned_size(cost.learner, True)
        )
        if not isinstance(held.first_split, Ensemble):
            return refitting  # which counts its predictions already
        data, started = self._context.data, time.monotonic()
        n_rows, rows = len(data.target), held.parts[0].rows[:_TIMED_ROWS]
        held.first_split.scores(data.inputs(rows))
        n_predicted = n_rows + rows_shuffled(len(data.binned.codes), n_rows)
        predicting = (
            (time.monotonic() - started) * n_predicted / _TIMED_ROWS / self._context.compute.cores
        )
        return refitting + predicting + _TO_STORE_A_NODE * len(held.first_split.trees.column)
