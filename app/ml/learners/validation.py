"""Score a learner on rows that it has not seen, for every method alike."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any

import numpy as np

from app.ml.arrays import Floats, Rows
from app.ml.learners import calibration
from app.ml.learners.boosting.tuning import BoostingTrials, Choice
from app.ml.learners.study import Part, Study
from app.ml.predictors import Calibrator, Estimator, Predictor, Stack, evidence
from app.ml.preparation.splits import Split
from app.ml.progress import Span
from app.ml.specs.learners import Boosting, Learner


@dataclass
class Validated:
    learner: Learner  # with what validation settled
    parts: list[Part]
    calibrator: Calibrator | None  # from every scored row, for the served model
    first_split: Predictor  # the settled learner as fitted to the first split
    round_errors: Callable[[], Floats] | None = None  # only worked out for a served model
    stopped_early: bool = False
    ladder: list[dict[str, Any]] = field(default_factory=list)


def validate(study: Study, learner: Learner, splits: list[Split], span: Span) -> Validated:
    if isinstance(learner, Boosting):
        trials = BoostingTrials(study, learner, splits, span)
        choice = trials.choose(None)
        validated = score_parts(
            study, trials.learner(choice), splits, trials.choose, trials.predictor
        )
        validated.round_errors = partial(trials.errors, choice)
        validated.stopped_early = trials.stopped_early(choice)
        validated.ladder = trials.ladder()
        return validated
    fits = study.compute.concurrently(
        lambda split, share: study.abreast(len(splits)).fit(learner, split.train, share),
        splits,
        span.split([len(split.train) for split in splits]),
    )
    return score_parts(study, learner, splits, only_choice, lambda _, split: fits[split].predictor)


def only_choice(without: int | None) -> Choice:
    return Choice(0, 0)


def score_parts(
    study: Study,
    learner: Learner,
    splits: list[Split],
    choose: Callable[[int | None], Choice],
    predictor_for: Callable[[Choice, int], Predictor],
    known_scores: Floats | None = None,
) -> Validated:
    """Give each part the settings that the other parts chose, and a calibrator fitted on them."""
    parts = [(index, rows) for index, split in enumerate(splits) for rows in split.parts]

    @cache
    def scored(choice: Choice, part: int) -> tuple[Predictor, Floats]:
        split, rows = parts[part]
        predictor = predictor_for(choice, split)
        if known_scores is not None:
            return predictor, known_scores[rows]
        return predictor, predictor.scores(study.data.inputs(rows))

    def calibrator(choice: Choice, without: int | None) -> Calibrator | None:
        # A stack averages members that are calibrated already.
        if not study.calibrate or isinstance(predictor_for(choice, 0), Stack):
            return None
        others = [part for part in range(len(parts)) if part != without]
        return calibrate(
            study, [parts[part][1] for part in others], [scored(choice, part) for part in others]
        )

    def honest_part(part: int) -> Part:
        choice = choose(part)
        predictor, scores = scored(choice, part)
        estimator = Estimator(predictor, calibrator(choice, part) if served_calibrator else None)
        split, rows = parts[part]
        return Part(rows, estimator, estimator.outputs(scores), splits[split].train)

    served = choose(None)
    study.compute.concurrently(lambda part: scored(served, part), range(len(parts)))
    served_calibrator = calibrator(served, None)
    honest = study.compute.concurrently(honest_part, range(len(parts)))
    return Validated(learner, honest, served_calibrator, predictor_for(served, 0))


def calibrate(
    study: Study, parts: list[Rows], scored: list[tuple[Predictor, Floats]]
) -> Calibrator | None:
    if sum(map(len, parts)) < calibration.MIN_ROWS:
        return None
    rows = np.concatenate(parts)
    terms = np.concatenate([evidence(scores, of.total_vote) for of, scores in scored], axis=2)
    target, weight = study.data.target[rows], study.data.weight[rows]
    kept, weight = calibration.thinned(target, weight, study.data.n_classes)
    return calibration.fit_calibrator(terms.take(kept, axis=2), target[kept], weight)[0]
