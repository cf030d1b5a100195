"""Train a spec from start to finish: validate, fit the served model, and report on it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from app.ml.compute import Compute
from app.ml.inputs import Inputs
from app.ml.learners.boosting.booster import Watched
from app.ml.learners.methods import fit_learner
from app.ml.learners.served import Observer, develop, fit_warnings
from app.ml.learners.study import Fit, Study
from app.ml.model import Model
from app.ml.predictors import Ensemble, Estimator, LinearModel, Predictor, Stack
from app.ml.preparation.bounds import possible_range
from app.ml.preparation.data import TrainingData, encode_rows, fit_encoder, training_data
from app.ml.preparation.encoding import Encoder
from app.ml.preparation.ids import id_numbers
from app.ml.preparation.plan import Plan, plan_training
from app.ml.preparation.target import Decision
from app.ml.progress import Span
from app.ml.report import Metrics, Report, ThresholdScore
from app.ml.scoring import metrics, pitfalls
from app.ml.scoring.assessment import Unseen, assess, from_parts, from_test_set
from app.ml.scoring.duplicates import duplicates_across
from app.ml.scoring.intervals import fit_intervals
from app.ml.scoring.metrics import Scored
from app.ml.scoring.thresholds import Flagged
from app.ml.scoring.unseen_ids import flattery, score_unseen_ids
from app.ml.specs.jobs import Spec
from app.reading.table import Table, typing_of

_ASSESSMENT_SHARE, _UNSEEN_IDS_SHARE = 0.05, 0.3


@dataclass(frozen=True)
class Sources:
    table: Table
    test_table: Table | None = None
    earlier: Model | None = None  # a boosted model whose rounds are carried on


def train(
    spec: Spec, sources: Sources, compute: Compute, span: Span, observer: Observer
) -> tuple[Model, Report]:
    plan, table = plan_training(spec, sources.table, sources.test_table)
    if len(classes := plan.target.classes) == 2:
        spec = spec.model_copy(update={"positive_class": classes[plan.target.positive]})
    report = _outline(spec, plan)
    observer.planned(report)
    encoder, data = _prepare(spec, plan, table, sources.earlier)
    calibrate = spec.calibration == "auto" and bool(data.n_classes)
    study = Study(data, compute, plan.scheme.splitter, plan.scheme.n_splits, calibrate, fit_learner)
    test = None
    if plan.test is not None:
        values = encode_rows(encoder, sources.test_table or table, plan.test.rows)
        test = Watched(
            Inputs.from_values(values, data.binned.bins), plan.test.target, plan.test.weight
        )

    is_scored = plan.scheme.shape != "none" or test is not None
    costs = [1, _ASSESSMENT_SHARE * is_scored, _UNSEEN_IDS_SHARE * bool(plan.id_column)]
    fitting, assessing, refitting = span.split(costs)
    fit, validated = develop(study, spec, plan, test, sources.earlier, fitting, observer)
    bounds = None
    if not classes:
        bounds = possible_range(
            data.target, plan.scheme.splitter.forward or _is_line(fit.predictor)
        )
    estimator = Estimator(fit.predictor, validated.calibrator if validated else None, bounds)
    weighs_classes = spec.class_weight is not None and estimator.is_calibrated
    decision = Decision(
        costs=plan.class_costs.tolist() if weighs_classes else None,
        threshold=spec.threshold,
        positive=plan.target.positive,
    )

    observer.entered("scoring")
    scores = fit.train_scores
    if scores is None:
        scores = fit.predictor.scores(Inputs(data.binned, data.values))
    scored = {"train": Scored(estimator.outputs(scores), data.target, data.weight)}
    notices = [
        *plan.warnings,
        *fit_warnings(spec, fit, validated),
        *pitfalls.data_warnings(plan, table, encoder, data),
    ]
    on_train = metrics.measure(scored["train"], decision)
    findings: dict[str, Any] = {"metrics": Metrics(train=on_train)}
    inner = None
    if validated:
        inner = from_parts(study, plan, validated.parts, bounds, [] if test else notices)
    unseen: Unseen | None = from_test_set(study, spec, estimator, test) if test else inner
    if unseen is not None:
        scored["validation"] = unseen.scored
        findings = assess(
            study, plan, encoder, unseen, decision, on_train, spec.seed, assessing, notices
        )
        if not plan.is_expanded:
            notices += duplicates_across(plan, table, unseen.parts, sources.test_table)
    if unseen is not None and plan.id_column:
        ids = id_numbers(table, plan.id_column, plan.train.rows)
        if new := score_unseen_ids(study, ids, fit, estimator, unseen, refitting):
            scored["unseen_ids"] = new
            findings["metrics"].unseen_ids = metrics.measure(new, decision)
            findings["validation"].id_column = plan.id_column
            notices += flattery(plan.id_column, findings["metrics"])

    model = Model(
        encoder,
        data.binned.bins,
        typing_of(table.columns),
        plan.target,
        estimator,
        decision,
        fit_intervals(inner.scored, bounds) if inner and bounds is not None else None,
        _flagged(scored, decision, findings.get("thresholds") or []) if len(classes) == 2 else {},
    )
    outcome = {
        "spec": fit.learner,
        "warnings": notices,
        "n_estimators": _size(fit),
        "stop_reason": fit.stop_reason,
        "calibrated": estimator.is_calibrated,
    }
    return model, Report.model_validate(dict(report) | outcome | fit.details | findings)


def _prepare(
    spec: Spec, plan: Plan, table: Table, earlier: Model | None
) -> tuple[Encoder, TrainingData]:
    """An earlier model's trees name its own columns and bins, so those are kept."""
    if earlier is None:
        encoder, bins = fit_encoder(table, plan.features, plan.train, plan.target), None
    else:
        encoder, bins = earlier.encoder, earlier.bins
    return encoder, training_data(encoder, table, plan.train, plan.class_costs, [spec], bins)


def _is_line(predictor: Predictor) -> bool:
    if isinstance(predictor, Stack):
        return _is_line(predictor.members[int(predictor.weights.argmax())].predictor)
    return isinstance(predictor, LinearModel)


def _flagged(
    scored: dict[str, Scored], decision: Decision, table: list[ThresholdScore]
) -> dict[str, Flagged]:
    undecided = decision.model_copy(update={"threshold": None})
    wanted = np.array([decision.cut, undecided.cut, *(row.threshold for row in table)])
    return {name: Flagged.of(each, decision.positive, wanted) for name, each in scored.items()}


def _outline(spec: Spec, plan: Plan) -> Report:
    classes = plan.target.classes
    return Report(
        method=spec.method,
        task=plan.target.task,
        target=spec.target,
        classes=classes or None,
        positive_class=classes[plan.target.positive] if len(classes) == 2 else None,
        features=[column.name for column in plan.features],
        n_rows=len(plan.train.rows),
        spec=spec,
        warnings=plan.warnings,
    )


def _size(fit: Fit) -> int:
    return len(fit.predictor.weights) if isinstance(fit.predictor, Ensemble | Stack) else 1
