"""Let validation pick boosting's trees and rounds.

Every candidate runs for a while on every split; only the promising ones run further.
That search is made once for the final model, and once for each fold from its tuning folds alone,
so no row has a say in the model that scores it.
"""

from itertools import pairwise, product
from typing import Any, NamedTuple

import numpy as np

from stumpwork.engine.arrays import Array, Floats, Rows
from stumpwork.execution.checkpoints import resumable
from stumpwork.execution.progress import Progress
from stumpwork.methods.boosting.booster import boost
from stumpwork.methods.boosting.settings import BoostingSettings
from stumpwork.model_selection.context import TrainingContext
from stumpwork.model_selection.cross_validation import CrossValidation
from stumpwork.predictors.ensemble import Ensemble

_FIRST_HORIZON = 100
_CANDIDATES_CARRIED = 2
_EVAL_SPACING = 1.3
# Both are measured by what the later half of a run's rounds gained.
_FUTURE_GAIN = 2.0  # all further rounds are taken to gain at most this many times as much
_MIN_GAIN = 0.001  # as a share of the loss


class Choice(NamedTuple):
    candidate: int
    n_rounds: int


@resumable
class _Run(NamedTuple):
    """One candidate on one split. After a run stops, its last losses carry forward."""

    ensemble: Ensemble
    losses: Floats  # (n_eval_rounds, n_folds): summed over each fold's weight
    curve: Floats  # (n_rounds, 2): the error and the loss on all its held-out rows
    finished: bool


class BoostingTrials[Learner: BoostingSettings]:
    def __init__(
        self, context: TrainingContext, learner: Learner, cv: CrossValidation, progress: Progress
    ) -> None:
        self._context, self._cv = context, cv
        # No number of rounds helps with a class that a fit never saw, so such rows have no say.
        known = [fold.rows[fold.known] for fold in cv.folds]
        self._split_of = np.array([fold.split for fold in cv.folds])
        # By split: its training rows, and its held-out rows by fold, with new classes last.
        self._splits: list[tuple[Rows, list[Rows]]] = []
        for index, split in enumerate(cv.splits):
            own = np.flatnonzero(self._split_of == index)
            new = [cv.folds[at].rows[~cv.folds[at].known] for at in own]
            rest = np.concatenate(new)[: 0 if cv.forward else None]
            self._splits.append((split.train, [*(known[at] for at in own), rest]))
        data = context.data
        self._untuned, self._stops_early = learner.settled(data.n_classes), learner.stops_early
        self._max_rounds, self._growth = learner.planned_size(True), learner.horizon_growth
        self._candidates = learner.candidates(len(data.target), data.n_classes, cv.forward)
        self._fold_weights = np.array([context.data.fit_weight[rows].sum() for rows in known])
        horizons = self._horizons()
        self._eval_rounds = _eval_rounds(horizons, self._stops_early)
        self._runs: dict[int, list[_Run]] = {}

        # For each search, how many rounds of each candidate it has seen.
        searches = [None, *range(len(self._fold_weights))]
        self._seen = {fold: [0] * len(self._candidates) for fold in searches}
        costs = np.diff([0, *horizons]) * np.r_[len(self._candidates), [1] * (len(horizons) - 1)]
        reached = 0
        for horizon, share in zip(horizons, progress.split(costs.tolist()), strict=True):
            wanted = {fold: self._promising(fold, reached) for fold in searches}
            self._run(sorted(set().union(*wanted.values())), horizon, share)
            for fold, candidates in wanted.items():
                for candidate in candidates:
                    self._seen[fold][candidate] = horizon
            reached = horizon

    def choose(self, fold: int | None) -> Choice:
        """The lowest loss, unless that is simpler than the untuned model for a doubtful reason.

        Folds that are unlike the final fit cannot tell what it has to learn. In time, a fold's rows
        err together, so a model that has learnt nothing can win by luck.
        """
        seen, others = self._seen[fold], self._cv.tuning_folds(fold)
        candidates = [at for at, n in enumerate(seen) if self._stops_early or n == self._max_rounds]
        best, is_unlike = self._lowest(fold, candidates), self._cv.are_unlike(others)
        if not is_unlike and not self._cv.forward:
            return best
        sizes = {candidate: self._candidates[candidate].max_leaves for candidate in candidates}
        enough = min(self._untuned.max_leaves, max(sizes.values()))
        large_enough = [each for each in candidates if sizes[each] >= enough]
        cautious = self._lowest(fold, large_enough, _FIRST_HORIZON)
        is_clear = not is_unlike and self._is_clearly_lower(others, best, cautious)
        return best if is_clear else cautious

    def predictor(self, choice: Choice, split: int) -> Ensemble:
        return self._runs[choice.candidate][split].ensemble.head(choice.n_rounds)

    def learner(self, choice: Choice) -> Learner:
        chosen = self._candidates[choice.candidate]
        return chosen.changed(n_estimators=choice.n_rounds, early_stopping=False)

    def curve(self, choice: Choice) -> Floats | None:
        """The splits' mean error and loss by round, shape (n_rounds, 2)."""
        runs = zip(self._runs[choice.candidate], self._cv.splits, strict=True)
        curves = [
            _padded([*run.curve[: choice.n_rounds]], choice.n_rounds)
            for run, split in runs
            if len(run.curve) and not split.is_warm_up
        ]
        return np.mean(curves, axis=0) if curves else None

    def summary(self) -> list[dict[str, Any]]:
        """What each candidate reached. Empty if there was nothing to choose."""
        if len(self._candidates) == 1 and not self._stops_early:
            return []
        best = [self._best(None, candidate) for candidate in range(len(self._candidates))]
        chosen, n_chosen = self.choose(None)
        best[chosen] = self._best(None, chosen, n_chosen, n_chosen)
        return [
            {
                **self._candidates[at].model_dump(
                    include={"max_depth", "max_leaf_nodes", "splitter"}
                ),
                "n_estimators": n_rounds,
                "loss": loss,
                "chosen": at == chosen,
            }
            for at, (loss, n_rounds) in enumerate(best)
        ]

    def _horizons(self) -> list[int]:
        if len(self._candidates) == 1 and not self._stops_early:
            return [self._max_rounds]
        horizons = [min(_FIRST_HORIZON, self._max_rounds)]
        while horizons[-1] < self._max_rounds:
            horizons.append(min(horizons[-1] * self._growth, self._max_rounds))
        return horizons

    def _promising(self, fold: int | None, reached: int) -> list[int]:
        """The candidates that this fold's search runs beyond the horizon that it has reached."""
        candidates = [each for each, seen in enumerate(self._seen[fold]) if seen == reached]
        if not reached:
            return candidates
        best = {each: self._best(fold, each) for each in range(len(self._candidates))}
        ranked = sorted(best if self._stops_early else candidates, key=best.__getitem__)
        late = reached / self._growth**0.5
        lowest = min(loss for loss, _ in best.values())

        def is_promising(candidate: int) -> bool:
            if not self._stops_early:
                return True
            loss, n_rounds = best[candidate]
            gain = self._best(fold, candidate, reached // 2)[0] - loss
            can_lead = loss - _FUTURE_GAIN * gain <= lowest and gain > _MIN_GAIN * loss
            return n_rounds > late and can_lead

        leaders = ranked[:_CANDIDATES_CARRIED]
        return [each for each in leaders if each in candidates and is_promising(each)]

    def _lowest(self, fold: int | None, candidates: list[int], from_round: int = 0) -> Choice:
        best = {each: self._best(fold, each, from_round=from_round) for each in candidates}
        candidate = min(candidates, key=lambda candidate: best[candidate][0])
        return Choice(candidate, best[candidate][1])

    def _best(
        self, fold: int | None, candidate: int, by_round: int = 0, from_round: int = 0
    ) -> tuple[float, int]:
        """A candidate's lowest loss so far and its round; without early stopping, its latest."""
        others, last = self._cv.tuning_folds(fold), by_round or self._seen[fold][candidate]
        n_seen = int(np.searchsorted(self._eval_rounds, last, "right"))
        if not (weight := self._fold_weights[others].sum()):
            return 0.0, int(self._eval_rounds[n_seen - 1])
        curve = self._losses(candidate)[:n_seen, others].sum(axis=1) / weight
        curve[:-1][self._eval_rounds[: n_seen - 1] < from_round] = np.inf
        at = int(curve.argmin()) if self._stops_early else n_seen - 1
        return float(curve[at]), int(self._eval_rounds[at])

    def _losses(self, candidate: int) -> Floats:
        """A candidate's summed losses, shape (n_eval_rounds, n_folds)."""
        return np.hstack([run.losses for run in self._runs[candidate]])

    def _is_clearly_lower(self, folds: list[int], first: Choice, second: Choice) -> bool:
        """Whether first wins by two standard errors. A split counts once: its rows err together."""
        lower, higher = (
            self._losses(candidate)[np.searchsorted(self._eval_rounds, n_rounds), folds]
            for candidate, n_rounds in (first, second)
        )
        splits = self._split_of[folds]
        weights = np.bincount(splits, self._fold_weights[folds])
        gains = np.bincount(splits, higher - lower)[weights > 0] / weights[weights > 0]
        if len(gains) < 2:
            return bool(len(gains))
        return bool(gains.mean() > 2 * gains.std(ddof=1) / len(gains) ** 0.5)

    def _run(self, candidates: list[int], horizon: int, progress: Progress) -> None:
        # Deepest first, so that the pool does not end on its longest tasks.
        pairs = list(product(reversed(candidates), range(len(self._splits))))
        shares = progress.split([2 + (self._candidates[each].max_depth or 0) for each, _ in pairs])
        eval_rounds = self._eval_rounds[self._eval_rounds <= horizon]
        threads = self._context.threads_each(len(pairs))
        tasks = [
            (
                self._candidates[candidate],
                *self._splits[split],
                eval_rounds,
                self._runs[candidate][split] if candidate in self._runs else None,
                threads,
                share,
            )
            for (candidate, split), share in zip(pairs, shares, strict=True)
        ]
        runs = iter(list(self._context.map(_run_on_split, tasks)))
        for candidate in reversed(candidates):
            self._runs[candidate] = [next(runs) for _ in self._splits]
        progress.advance()


def _eval_rounds(horizons: list[int], stops_early: bool) -> Array:
    """The rounds at which the loss is measured. Each takes a calibration, so they thin out."""
    spaced = np.ceil(_EVAL_SPACING ** np.arange(60)).astype(np.int64)
    return np.union1d(horizons, spaced[spaced < horizons[-1]] if stops_early else horizons)


def _run_on_split(
    context: TrainingContext,
    learner: BoostingSettings,
    train: Rows,
    held_out: list[Rows],
    eval_rounds: Array,
    before: _Run | None,
    threads: int,
    progress: Progress,
) -> _Run:
    """Boost up to the last of eval_rounds. The last of `held_out` counts only in the curve."""
    progress.advance(0)
    losses, curve = ([], []) if before is None else (list(before.losses), list(before.curve))
    if before is not None and before.finished:
        return before._replace(losses=_padded(losses, len(eval_rounds)))
    state = learner.start(context, train, threads, progress, before and before.ensemble)
    weights = [float(context.data.fit_weight[rows].sum()) for rows in held_out[:-1]]
    sampled = [rows[:: state.stride(len(rows))] for rows in held_out]
    slices = [slice(*ends) for ends in pairwise(np.cumsum([0, *map(len, sampled[:-1])]).tolist())]
    if len(rows := np.concatenate(sampled)):
        state.add_evaluation_set(context.data.subset(rows, with_values=bool(learner.members)))

    def measure() -> None:
        folds, sets = zip(weights, slices, strict=True), state.evaluation_sets
        losses.append([weight and weight * sets[0].tuning_loss(at) for weight, at in folds])

    if before is not None:
        state.skip(before.ensemble)
    first, last = state.n_rounds, int(eval_rounds[-1])
    for _ in boost(state, last):
        curve += [(each.error, each.loss) for each in state.evaluation_sets]
        if state.n_rounds == eval_rounds[len(losses)]:
            measure()
        progress.advance((state.n_rounds - first) / (last - first))
    if state.n_rounds not in eval_rounds:
        measure()
    progress.advance()
    is_finished = state.stop_reason != "completed"
    return _Run(state.ensemble(), _padded(losses, len(eval_rounds)), np.array(curve), is_finished)


def _padded(rows: list[Any], length: int) -> Floats:
    return np.array(rows + rows[-1:] * (length - len(rows)))
