"""Let validation pick boosting's depth and rounds.

Every depth on the ladder runs for a while on every split; only the promising ones run further.
That search is made once for the served model, and once for each part of the scored rows without
looking at that part, so no row has a say in the model that scores it.
"""

from typing import Any, NamedTuple

import numpy as np

from app.ml.arrays import Array, Floats
from app.ml.checkpoints import resumable
from app.ml.learners.boosting.booster import Follower, Watched
from app.ml.learners.boosting.fitting import settled, start_booster
from app.ml.learners.calibration import fit_calibrator
from app.ml.learners.study import Study
from app.ml.predictors import Calibrator, Ensemble, evidence
from app.ml.preparation.data import TrainingData
from app.ml.preparation.splits import Split
from app.ml.progress import Span
from app.ml.specs import AdaBoost, Boosting, planned_size

DEPTH_LADDER = (1, 3, 6, 10, 16)
_FIRST_HORIZON = 100
_HORIZON_GROWTH = {"adaboost": 4, "gradient_boosting": 2}
_DEPTHS_CARRIED = 2
_CHECKPOINT_SPACING = 1.3


class Choice(NamedTuple):
    rung: int
    n_rounds: int


@resumable
class _Run(NamedTuple):
    """One depth on one split. After a run stops, its last error and losses carry forward."""

    ensemble: Ensemble
    errors: Floats  # (n_rounds, 2): the error and the method's own loss
    losses: Floats  # (n_checkpoints, n_parts): summed over each part's weight
    finished: bool


class BoostingTrials:
    def __init__(self, study: Study, learner: Boosting, splits: list[Split], span: Span) -> None:
        self._study, self._splits = study, splits
        self._stops_early = (
            learner.n_estimators is None
            if learner.early_stopping is None
            else learner.early_stopping
        )
        self._most = planned_size(learner, validated=True)
        self._rungs = _ladder(learner, min(len(split.train) for split in splits))
        self._part_weights = np.array(
            [study.data.weight[part].sum() for split in splits for part in split.parts]
        )
        horizons = self._horizons()
        self._checkpoints = _checkpoints(horizons, self._stops_early)
        self._runs: dict[int, list[_Run]] = {}

        # For each search, how many rounds of each depth it has seen.
        searches = [None, *range(len(self._part_weights))]
        self._seen = {without: [0] * len(self._rungs) for without in searches}
        costs = np.diff([0, *horizons]) * np.r_[len(self._rungs), [1] * (len(horizons) - 1)]
        reached = 0
        for horizon, share in zip(horizons, span.split(costs.tolist()), strict=True):
            wanted = {without: self._worth_more(without, reached) for without in searches}
            self._run(sorted({rung for rungs in wanted.values() for rung in rungs}), horizon, share)
            for without, rungs in wanted.items():
                for rung in rungs:
                    self._seen[without][rung] = horizon
            reached = horizon

    def choose(self, without: int | None) -> Choice:
        seen = self._seen[without]
        rungs = [rung for rung in range(len(seen)) if self._stops_early or seen[rung] == self._most]
        rung = min(rungs, key=lambda rung: self._best(without, rung)[0])
        return Choice(rung, self._best(without, rung)[1])

    def predictor(self, choice: Choice, split: int) -> Ensemble:
        return self._runs[choice.rung][split].ensemble.head(choice.n_rounds)

    def learner(self, choice: Choice) -> Boosting:
        settings = {"n_estimators": choice.n_rounds, "early_stopping": False}
        return self._rungs[choice.rung].model_copy(update=settings)

    def stopped_early(self, choice: Choice) -> bool:
        return choice.n_rounds < self._most

    def errors(self, choice: Choice) -> Floats:
        """The splits' mean error and loss by round."""
        errors: Floats = np.mean([run.errors for run in self._runs[choice.rung]], axis=0)
        return errors

    def ladder(self) -> list[dict[str, Any]]:
        """What each depth reached. Empty if there was nothing to choose."""
        if len(self._rungs) == 1 and not self._stops_early:
            return []
        best = [self._best(None, rung) for rung in range(len(self._rungs))]
        chosen = self.choose(None).rung
        return [
            {
                "max_depth": learner.max_depth,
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

    def _worth_more(self, without: int | None, reached: int) -> list[int]:
        rungs = [rung for rung, seen in enumerate(self._seen[without]) if seen == reached]
        if not reached:
            return rungs
        best = {rung: self._best(without, rung) for rung in range(len(self._rungs))}
        leaders = sorted(best if self._stops_early else rungs, key=best.__getitem__)[
            :_DEPTHS_CARRIED
        ]
        return [rung for rung in leaders if rung in rungs and best[rung][1] > reached / 2]

    def _best(self, without: int | None, rung: int) -> tuple[float, int]:
        """A depth's lowest loss so far and its round; without early stopping, its latest."""
        counted = np.arange(len(self._part_weights)) != without
        n_seen = int(np.searchsorted(self._checkpoints, self._seen[without][rung], "right"))
        if not counted.any():
            return 0.0, int(self._checkpoints[n_seen - 1])
        losses = np.hstack([run.losses[:n_seen] for run in self._runs[rung]])
        curve = losses[:, counted].sum(axis=1) / self._part_weights[counted].sum()
        at = int(curve.argmin()) if self._stops_early else n_seen - 1
        return float(curve[at]), int(self._checkpoints[at])

    def _run(self, rungs: list[int], horizon: int, span: Span) -> None:
        # Deepest first, so that the pool does not end on its longest tasks.
        pairs = [(rung, split) for rung in reversed(rungs) for split in range(len(self._splits))]
        shares = span.split([2 + (self._rungs[rung].max_depth or 0) for rung, _ in pairs])
        checkpoints = self._checkpoints[self._checkpoints <= horizon]
        threads = self._study.compute.threads_each(len(pairs))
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
        runs = iter(list(self._study.map(_run_on_split, tasks)))
        for rung in reversed(rungs):
            self._runs[rung] = [next(runs) for _ in self._splits]
        span.advance()


def _ladder(learner: Boosting, n_rows: int) -> list[Boosting]:
    if not learner.tree_size_is_open:
        return [learner]
    if not isinstance(learner, AdaBoost):
        return [settled(learner, 0)]
    # Past a depth with a leaf for every row, a deeper tree has nothing to add.
    previous = (0, *DEPTH_LADDER)
    depths = [
        depth for below, depth in zip(previous, DEPTH_LADDER, strict=False) if 2**below <= n_rows
    ]
    return [learner.model_copy(update={"max_depth": depth}) for depth in depths]


def _checkpoints(horizons: list[int], stops_early: bool) -> Array:
    """The rounds at which the loss is measured. Each takes a calibration, so they thin out."""
    spaced = np.ceil(_CHECKPOINT_SPACING ** np.arange(60)).astype(np.int64)
    return np.union1d(horizons, spaced[spaced < horizons[-1]] if stops_early else horizons)


def _run_on_split(
    data: TrainingData,
    learner: Boosting,
    split: Split,
    checkpoints: Array,
    before: _Run | None,
    threads: int,
    span: Span,
) -> _Run:
    span.advance(0)
    horizon = int(checkpoints[-1])
    if before is not None and before.finished:
        return _carried_forward(before, horizon, len(checkpoints))
    booster = start_booster(data, learner, split.train, threads, before and before.ensemble)
    followers = [
        booster.follower(Watched(data.inputs(rows), data.target[rows], data.weight[rows]))
        for rows in split.parts
    ]
    weights = np.array([data.weight[rows].sum() for rows in split.parts])
    scorers = [_PartLoss(follower, data.n_classes) for follower in followers]
    errors, losses = [], [] if before is None else list(before.losses)
    for number, played in enumerate(booster.rounds(horizon), 1):
        for follower in followers:
            follower.add(played)
        errors.append(weights @ [(each.error, each.loss) for each in followers] / weights.sum())
        if number == checkpoints[len(losses)]:
            losses.append(weights * [scorer.measure() for scorer in scorers])
        span.advance(number / horizon)
    if len(losses) < len(checkpoints):
        losses.append(weights * [scorer.measure() for scorer in scorers])
    span.advance()
    run = _Run(
        booster.ensemble(), np.array(errors), np.array(losses), booster.stop_reason != "completed"
    )
    return _carried_forward(run, horizon, len(checkpoints))


def _carried_forward(run: _Run, horizon: int, n_checkpoints: int) -> _Run:
    return run._replace(
        errors=np.pad(run.errors, [(0, horizon - len(run.errors)), (0, 0)], "edge"),
        losses=np.pad(run.losses, [(0, n_checkpoints - len(run.losses)), (0, 0)], "edge"),
    )


class _PartLoss:
    """The loss that tuning lowers: the method's own or squared error, or calibrated log loss.

    The raw vote grows overconfident long before it stops improving, and a count of mistakes is
    too coarse to compare by.
    """

    def __init__(self, follower: Follower, n_classes: int) -> None:
        self._follower, self._n_classes = follower, n_classes
        self._calibrator: Calibrator | None = None

    def measure(self) -> float:
        follower = self._follower
        if not self._n_classes:
            return follower.error if np.isnan(follower.loss) else follower.loss
        terms = evidence(follower.scores, follower.total_vote)
        self._calibrator, loss = fit_calibrator(
            terms, follower.target, follower.weight, self._calibrator
        )
        return loss
