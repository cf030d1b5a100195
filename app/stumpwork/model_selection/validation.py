"""Score a learner on rows that it has not seen, for every method alike."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any

import numpy as np

from stumpwork.engine.arrays import Floats
from stumpwork.execution.progress import Span
from stumpwork.features.dataset import Dataset
from stumpwork.methods.boosting.tuning import BoostingTrials, Choice
from stumpwork.methods.old_learners import Boosting, Learner
from stumpwork.model_selection import calibration
from stumpwork.model_selection.context import Part, TrainingContext
from stumpwork.model_selection.folds import Folds
from stumpwork.model_selection.splits import Split
from stumpwork.predictors.old import Calibrator, Estimator, Predictor, Stack, evidence

_MOST_SCORES_AT_ONCE = 1_000_000  # past this, parts are calibrated in turn, to save memory


@dataclass
class Validated:
    learner: Learner  # with what validation settled
    folds: Folds
    parts: list[Part]
    calibrator: Calibrator | None  # from every held-out row, for the served model
    first_split: Predictor  # the settled learner as fitted to the first split
    round_errors: Callable[[], Floats] | None = None  # only worked out for a served model
    stopped_early: bool = False
    ladder: list[dict[str, Any]] = field(default_factory=list)


def validate(
    context: TrainingContext, learner: Learner, splits: list[Split], span: Span
) -> Validated:
    folds = Folds(context, splits)
    if isinstance(learner, Boosting):
        trials = BoostingTrials(context, learner, folds, span)
        choice = trials.choose(None)
        validated = score_parts(
            context, trials.learner(choice), folds, trials.choose, trials.predictor
        )
        validated.round_errors = partial(trials.errors, choice)
        validated.stopped_early = trials.stopped_early(choice)
        validated.ladder = trials.ladder()
        return validated
    fits = context.compute.concurrently(
        lambda split, share: context.abreast(len(splits)).fit(learner, split.train, share),
        splits,
        span.split([len(split.train) for split in splits]),
    )
    return score_parts(context, learner, folds, only_choice, lambda _, split: fits[split].predictor)


def only_choice(part: int | None) -> Choice:
    return Choice(0, 0)


def score_parts(
    context: TrainingContext,
    learner: Learner,
    folds: Folds,
    choose: Callable[[int | None], Choice],
    predictor_for: Callable[[Choice, int], Predictor],
    known_scores: Floats | None = None,
) -> Validated:
    """Give each part the settings that its tuning parts chose, and a calibrator fitted on them."""
    data, numbers = context.data, range(len(folds.parts))

    @cache
    def scored(choice: Choice, part: int) -> tuple[Predictor, Floats]:
        held = folds.parts[part]
        predictor = predictor_for(choice, held.split)
        if known_scores is not None:
            return predictor, known_scores[held.rows]
        return predictor, predictor.scores(data.inputs(held.rows))

    def calibrator(choice: Choice, part: int | None) -> Calibrator | None:
        # A stack averages members that are calibrated already.
        if not context.calibrate or isinstance(predictor_for(choice, 0), Stack):
            return None
        by_part = {other: scored(choice, other) for other in folds.tuning_parts(part)}
        return calibrate(data, folds, by_part, data.class_costs)

    def honest_part(part: int) -> Part:
        choice, held = choose(part), folds.parts[part]
        predictor, scores = scored(choice, part)
        estimator = Estimator(predictor, calibrator(choice, part) if served_calibrator else None)
        outputs, train = estimator.outputs(scores), folds.splits[held.split].train
        if served_calibrator and not estimator.calibrator:
            outputs = _normalised(outputs / data.class_costs)
        if held.new_classes.any():
            # By the rule of succession, a class that a fit never saw is unlikely, not impossible.
            outputs = _normalised(np.maximum(outputs, held.new_classes / (len(train) + 1)))
        return Part(held.rows, estimator, outputs, train, held.known, held.is_warm_up)

    served = choose(None)
    context.compute.concurrently(lambda part: scored(served, part), numbers)
    served_calibrator = calibrator(served, None)
    if len(data.target) * data.n_classes > _MOST_SCORES_AT_ONCE:
        honest = [*map(honest_part, numbers)]
    else:
        honest = context.compute.concurrently(honest_part, numbers)
    return Validated(learner, folds, honest, served_calibrator, predictor_for(served, 0))


def calibrate(
    data: Dataset, folds: Folds, scored: Mapping[int, tuple[Predictor, Floats]], costs: Floats
) -> Calibrator | None:
    """Fit a calibrator to some parts' scores, from models that were fitted with these class costs.

    Its biases make up for whatever a fit missed about the classes' shares. Where the folds are
    unlike the final fit, that would not carry over, so they only undo the costs, and the calibrator
    leaves the predicted class as it was.
    """
    held = [folds.parts[part] for part in scored]
    if sum(each.known.sum() for each in held) < calibration.MIN_ROWS:
        return None
    rows = np.concatenate([each.rows for each in held])
    usable = np.flatnonzero(np.concatenate([each.known for each in held]))
    target, weight = data.target[rows[usable]], data.weight[rows[usable]]
    kept, weight = calibration.thinned(target, weight, data.n_classes)
    starts = np.cumsum([0, *(len(each.rows) for each in held)])
    by_part = np.split(usable[kept], np.searchsorted(usable[kept], starts[1:-1]))
    pieces = zip(scored.values(), by_part, starts, strict=False)
    terms = np.concatenate(
        [evidence(scores[at - start], of.total_vote) for (of, scores), at, start in pieces], axis=2
    )
    biases = -np.log(costs) if folds.are_unlike([*scored]) else None
    return calibration.fit_calibrator(terms, target[kept], weight, fixed_biases=biases)[0]


def _normalised(shares: Floats) -> Floats:
    probabilities: Floats = shares / shares.sum(axis=1, keepdims=True)
    return probabilities
