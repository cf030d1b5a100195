"""Train a spec from start to finish: validate, fit the served model, and report on it."""

from dataclasses import dataclass, replace

from app.ml.compute import Compute
from app.ml.inputs import Inputs
from app.ml.learners.boosting.booster import Watched
from app.ml.learners.methods import fit_learner
from app.ml.learners.served import Observer, develop, fit_warnings
from app.ml.learners.study import Fit, Study
from app.ml.learners.validation import Validated
from app.ml.model import Model
from app.ml.predictors import Ensemble, Estimator, LinearModel, Predictor, Stack
from app.ml.preparation.bounds import possible_range
from app.ml.preparation.data import TrainingData, encode_rows, fit_encoder, training_data
from app.ml.preparation.encoding import Encoder
from app.ml.preparation.plan import Plan, plan_training
from app.ml.preparation.target import Decision
from app.ml.progress import Span
from app.ml.report import Report
from app.ml.scoring import pitfalls
from app.ml.scoring.assessment import from_parts, from_test_set
from app.ml.scoring.duplicates import duplicates_across
from app.ml.scoring.findings import cost_of_scoring, score_model
from app.ml.scoring.intervals import fit_intervals
from app.ml.specs.jobs import Spec
from app.reading.table import Table, typing_of

_SCORING_SHARE = 0.05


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

    fitting, scoring = span.split([1, _SCORING_SHARE * cost_of_scoring(plan)])
    fit, validated = develop(study, spec, plan, test, sources.earlier, fitting, observer)
    estimator = _estimator(fit, validated, plan)
    weighs_classes = spec.class_weight is not None and estimator.is_calibrated
    decision = Decision(
        costs=plan.class_costs.tolist() if weighs_classes else None,
        threshold=spec.threshold,
        positive=plan.target.positive,
    )

    observer.entered("scoring")
    notices = [
        *plan.warnings,
        *fit_warnings(spec, fit, validated),
        *pitfalls.data_warnings(plan, table, encoder, data),
    ]
    unseen, intervals, bounds = None, None, estimator.bounds
    if validated:
        unseen = from_parts(study, plan, validated.parts, bounds, [] if test else notices)
        intervals = None if bounds is None else fit_intervals(unseen.scored, bounds)
    if test:
        unseen = from_test_set(study, spec, estimator, test)
    columns = typing_of(table.columns)
    model = Model(encoder, data.binned.bins, columns, plan.target, estimator, decision, intervals)
    findings = score_model(study, plan, table, fit, model, unseen, scoring, notices)
    if unseen and not plan.is_expanded:
        notices += duplicates_across(plan, table, unseen.parts, sources.test_table)
    outcome = {
        "spec": fit.learner,
        "warnings": notices,
        "n_estimators": _size(fit),
        "stop_reason": fit.stop_reason,
        "calibrated": estimator.is_calibrated,
    }
    return (
        replace(model, flagged=findings.flagged),
        Report.model_validate(dict(report) | outcome | fit.details | findings.fields),
    )


def _prepare(
    spec: Spec, plan: Plan, table: Table, earlier: Model | None
) -> tuple[Encoder, TrainingData]:
    """An earlier model's trees name its own columns and bins, so those are kept."""
    if earlier is None:
        encoder, bins = fit_encoder(table, plan.features, plan.train, plan.target), None
    else:
        encoder, bins = earlier.encoder, earlier.bins
    return encoder, training_data(encoder, table, plan.train, plan.class_costs, [spec], bins)


def _estimator(fit: Fit, validated: Validated | None, plan: Plan) -> Estimator:
    if plan.target.classes:
        return Estimator(fit.predictor, validated.calibrator if validated else None)
    extrapolates = plan.scheme.splitter.forward or _is_line(fit.predictor)
    bounds = possible_range(plan.target.name, plan.train.target, extrapolates)
    return Estimator(fit.predictor, bounds=bounds)


def _is_line(predictor: Predictor) -> bool:
    if isinstance(predictor, Stack):
        return _is_line(predictor.members[int(predictor.weights.argmax())].predictor)
    return isinstance(predictor, LinearModel)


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
