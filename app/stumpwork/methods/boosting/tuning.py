"""Let validation pick boosting's trees and rounds.

Every rung of the ladder runs for a while on every split; only the promising ones run further.
That search is made once for the served model, and once for each part of the scored rows from its
tuning parts alone, so no row has a say in the model that scores it.
"""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from stumpwork.engine.arrays import Array, Floats, Rows
from stumpwork.execution.checkpoints import resumable
from stumpwork.execution.progress import Span
from stumpwork.features.dataset import Dataset
from stumpwork.features.inputs import Inputs
from stumpwork.methods.boosting.booster import Round, Watched
from stumpwork.methods.boosting.fitting import settled, start_booster, start_follower
from stumpwork.methods.boosting.ladder import leaves_of, rungs_for
from stumpwork.methods.old_learners import Boosting, planned_size
from stumpwork.model_selection.context import TrainingContext
from stumpwork.model_selection.folds import Folds
from stumpwork.model_selection.splits import Split
from stumpwork.predictors.old import Ensemble

_FIRST_HORIZON = 100
_HORIZON_GROWTH = {"adaboost": 4, "gradient_boosting": 2}
_RUNGS_CARRIED = 2
_CHECKPOINT_SPACING = 1.3
# Both are measured by what the later half of a run's rounds gained.
_FUTURE_GAIN = 2.0  # all further rounds are taken to gain at most this many times as much
_SMALLEST_GAIN = 0.001  # as a share of the loss


class Choice(NamedTuple):
    rung: int
    n_rounds: int


@resumable
class _Run(NamedTuple):
    """One rung on one split. After a run stops, its last losses carry forward."""

    ensemble: Ensemble
    losses: Floats  # (n_checkpoints, n_parts): summed over each part's weight
    finished: bool


class BoostingTrials:
    def __init__(
        self, context: TrainingContext, learner: Boosting, folds: Folds, span: Span
    ) -> None:
        self._context, self._folds, self._span = context, folds, span
        # No number of rounds helps with a class that a fit never saw, so such rows have no say.
        known = [part.rows[part.known] for part in folds.parts]
        self._split_of = np.array([part.split for part in folds.parts])
        self._splits = [
            split._replace(parts=[known[at] for at in np.flatnonzero(self._split_of == index)])
            for index, split in enumerate(folds.splits)
        ]
        self._untuned = settled(learner, context.data.n_classes)
        self._stops_early = (
            learner.n_estimators is None
            if learner.early_stopping is None
            else learner.early_stopping
        )
        self._most = planned_size(learner, validated=True)
        self._rungs = rungs_for(
            learner,
            self._stops_early,
            len(context.data.target),
            context.data.n_classes,
            folds.forward,
        )
        self._part_weights = np.array([context.data.fit_weight[rows].sum() for rows in known])
        horizons = self._horizons()
        self._checkpoints = _checkpoints(horizons, self._stops_early)
        self._runs: dict[int, list[_Run]] = {}

        # For each search, how many rounds of each rung it has seen.
        searches = [None, *range(len(self._part_weights))]
        self._seen = {part: [0] * len(self._rungs) for part in searches}
        costs = np.diff([0, *horizons]) * np.r_[len(self._rungs), [1] * (len(horizons) - 1)]
        reached = 0
        for horizon, share in zip(horizons, span.split(costs.tolist()), strict=True):
            wanted = {part: self._worth_more(part, reached) for part in searches}
            self._run(sorted({rung for rungs in wanted.values() for rung in rungs}), horizon, share)
            for part, rungs in wanted.items():
                for rung in rungs:
                    self._seen[part][rung] = horizon
            reached = horizon

    def choose(self, part: int | None) -> Choice:
        """The lowest loss, unless that is simpler than the untuned model for a doubtful reason.

        Folds that are unlike the final fit cannot tell what it has to learn. In time, a fold's rows
        err together, so a model that has learnt nothing can win by luck.
        """
        seen, others = self._seen[part], self._folds.tuning_parts(part)
        rungs = [rung for rung in range(len(seen)) if self._stops_early or seen[rung] == self._most]
        best, is_unlike = self._lowest(part, rungs), self._folds.are_unlike(others)
        if not is_unlike and not self._folds.forward:
            return best
        sizes = {rung: leaves_of(self._rungs[rung]) for rung in rungs}
        enough = min(leaves_of(self._untuned), max(sizes.values()))
        cautious = self._lowest(
            part, [rung for rung in rungs if sizes[rung] >= enough], _FIRST_HORIZON
        )
        return (
            best if not is_unlike and self._is_clearly_lower(others, best, cautious) else cautious
        )

    def predictor(self, choice: Choice, split: int) -> Ensemble:
        return self._runs[choice.rung][split].ensemble.head(choice.n_rounds)

    def learner(self, choice: Choice) -> Boosting:
        settings = {"n_estimators": choice.n_rounds, "early_stopping": False}
        return self._rungs[choice.rung].model_copy(update=settings)

    def stopped_early(self, choice: Choice) -> bool:
        return choice.n_rounds < self._most

    def errors(self, choice: Choice) -> Floats:
        """The splits' mean error and loss by round."""
        learner, threads = self.learner(choice), self._context.threads_each(len(self._splits))
        splits = self._splits if self._folds.forward else self._folds.splits
        tasks = [
            (learner, split.test, self.predictor(choice, index), threads, self._span)
            for index, split in enumerate(splits)
            if len(split.test) and not split.is_warm_up
        ]
        if not tasks:
            return np.full((choice.n_rounds, 2), np.nan)
        errors: Floats = np.mean(list(self._context.map(_follow, tasks)), axis=0)
        return errors

    def ladder(self) -> list[dict[str, Any]]:
        """What each rung reached. Empty if there was nothing to choose."""
        if len(self._rungs) == 1 and not self._stops_early:
            return []
        best = [self._best(None, rung) for rung in range(len(self._rungs))]
        chosen, n_chosen = self.choose(None)
        best[chosen] = self._best(None, chosen, n_chosen, n_chosen)
        return [
            {
                **learner.model_dump(include={"max_depth", "max_leaf_nodes", "splitter"}),
                "n_estimators": n_rounds,
                "loss": loss,
                "chosen": rung == chosen,
            }
            for rung, (learner, (loss, n_rounds)) in enumerate(zip(self._rungs, best, strict=True))
        ]

    def _horizons(self) -> list[int]:
        if len(self._rungs) == 1 and not self._stops_early:
            return [self._most]
        horizons = [min(_FIRST_HORIZON, self._most)]
        while horizons[-1] < self._most:
            horizons.append(min(horizons[-1] * _HORIZON_GROWTH[self._rungs[0].method], self._most))
        return horizons

    def _worth_more(self, part: int | None, reached: int) -> list[int]:
        rungs = [rung for rung, seen in enumerate(self._seen[part]) if seen == reached]
        if not reached:
            return rungs
        best = {rung: self._best(part, rung) for rung in range(len(self._rungs))}
        leaders = sorted(best if self._stops_early else rungs, key=best.__getitem__)[
            :_RUNGS_CARRIED
        ]
        late = reached / _HORIZON_GROWTH[self._rungs[0].method] ** 0.5
        lowest = min(loss for loss, _ in best.values())

        def is_promising(rung: int) -> bool:
            if not self._stops_early:
                return True
            loss, n_rounds = best[rung]
            gain = self._best(part, rung, reached // 2)[0] - loss
            can_lead = loss - _FUTURE_GAIN * gain <= lowest and gain > _SMALLEST_GAIN * loss
            return n_rounds > late and can_lead

        return [rung for rung in leaders if rung in rungs and is_promising(rung)]

    def _lowest(self, part: int | None, rungs: list[int], from_round: int = 0) -> Choice:
        best = {rung: self._best(part, rung, from_round=from_round) for rung in rungs}
        rung = min(rungs, key=lambda rung: best[rung][0])
        return Choice(rung, best[rung][1])

    def _best(
        self, part: int | None, rung: int, by_round: int = 0, from_round: int = 0
    ) -> tuple[float, int]:
        """A rung's lowest loss so far and its round; without early stopping, its latest."""
        others, last = self._folds.tuning_parts(part), by_round or self._seen[part][rung]
        n_seen = int(np.searchsorted(self._checkpoints, last, "right"))
        if not (weight := self._part_weights[others].sum()):
            return 0.0, int(self._checkpoints[n_seen - 1])
        curve = self._losses(rung)[:n_seen, others].sum(axis=1) / weight
        curve[:-1][self._checkpoints[: n_seen - 1] < from_round] = np.inf
        at = int(curve.argmin()) if self._stops_early else n_seen - 1
        return float(curve[at]), int(self._checkpoints[at])

    def _losses(self, rung: int) -> Floats:
        """By checkpoint and part."""
        return np.hstack([run.losses for run in self._runs[rung]])

    def _is_clearly_lower(self, parts: list[int], first: Choice, second: Choice) -> bool:
        """By two standard errors, where a split counts once, since its rows err together."""
        lower, higher = (
            self._losses(rung)[np.searchsorted(self._checkpoints, n_rounds), parts]
            for rung, n_rounds in (first, second)
        )
        weights = np.bincount(self._split_of[parts], self._part_weights[parts])
        gains = (
            np.bincount(self._split_of[parts], higher - lower)[weights > 0] / weights[weights > 0]
        )
        if len(gains) < 2:
            return bool(len(gains))
        return bool(gains.mean() > 2 * gains.std(ddof=1) / len(gains) ** 0.5)

    def _run(self, rungs: list[int], horizon: int, span: Span) -> None:
        # Deepest first, so that the pool does not end on its longest tasks.
        pairs = [(rung, split) for rung in reversed(rungs) for split in range(len(self._splits))]
        shares = span.split([2 + (self._rungs[rung].max_depth or 0) for rung, _ in pairs])
        checkpoints = self._checkpoints[self._checkpoints <= horizon]
        threads = self._context.threads_each(len(pairs))
        tasks = [
            (
                self._rungs[rung],
                self._splits[split],
                checkpoints,
                self._runs[rung][split] if rung in self._runs else None,
                threads,
                share,
            )
            for (rung, split), share in zip(pairs, shares, strict=True)
        ]
        runs = iter(list(self._context.map(_run_on_split, tasks)))
        for rung in reversed(rungs):
            self._runs[rung] = [next(runs) for _ in self._splits]
        span.advance()


def _checkpoints(horizons: list[int], stops_early: bool) -> Array:
    """The rounds at which the loss is measured. Each takes a calibration, so they thin out."""
    spaced = np.ceil(_CHECKPOINT_SPACING ** np.arange(60)).astype(np.int64)
    return np.union1d(horizons, spaced[spaced < horizons[-1]] if stops_early else horizons)


def _run_on_split(
    data: Dataset,
    learner: Boosting,
    split: Split,
    checkpoints: Array,
    before: _Run | None,
    threads: int,
    span: Span,
) -> _Run:
    span.advance(0)
    losses = [] if before is None else list(before.losses)
    if before is not None and before.finished:
        return before._replace(losses=_padded(losses, len(checkpoints)))
    booster = start_booster(data, learner, split.train, threads, before and before.ensemble)
    ensemble = booster.play(int(checkpoints[-1]), span)
    weights = np.array([data.fit_weight[rows].sum() for rows in split.parts])
    followers = {
        part: start_follower(data, learner, _watched(data, split.parts[part]), threads)
        for part in np.flatnonzero(weights)
    }
    for first, last in pairwise([0, *checkpoints[len(losses) :].clip(max=len(ensemble.weights))]):
        if first == last:
            break
        losses.append(weights.copy())
        for part, follower in followers.items():
            follower.add_stretch(ensemble.between(first, last))
            losses[-1][part] *= follower.tuning_loss()
    return _Run(ensemble, _padded(losses, len(checkpoints)), booster.stop_reason != "completed")


def _follow(
    data: Dataset, learner: Boosting, rows: Rows, ensemble: Ensemble, threads: int, span: Span
) -> Floats:
    """The error and the method's own loss, by round."""
    follower, figures = start_follower(data, learner, _watched(data, rows), threads), []
    per_round = ensemble.trees_per_round
    for index in range(len(ensemble.weights)):
        span.advance(0)
        trees = [ensemble.trees.tree(index * per_round + turn) for turn in range(per_round)]
        follower.add(Round(trees, float(ensemble.weights[index]), {}))
        figures.append(np.array([follower.error, follower.loss]))
    return _padded(figures, learner.n_estimators or 0)


def _watched(data: Dataset, rows: Rows) -> Watched:
    return Watched(Inputs(data.binned.take(rows)), data.target[rows], data.fit_weight[rows])


def _padded(rows: list[Floats], length: int) -> Floats:
    return np.array(rows + rows[-1:] * (length - len(rows)))
