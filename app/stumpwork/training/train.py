"""Train a spec from start to finish: validate, fit the served model, and report on it."""

from dataclasses import dataclass, replace

from stumpwork.execution.compute import Compute
from stumpwork.execution.progress import Span
from stumpwork.features.bounds import possible_range
from stumpwork.features.dataset import Dataset, encode_rows, fit_encoder, training_data
from stumpwork.features.encoding import TableEncoder
from stumpwork.features.inputs import Inputs
from stumpwork.features.target import Decision
from stumpwork.methods.boosting.booster import Watched
from stumpwork.methods.methods import fit_learner
from stumpwork.methods.old_jobs import Spec
from stumpwork.model import Model
from stumpwork.model_selection.context import Fit, TrainingContext
from stumpwork.model_selection.intervals import fit_intervals
from stumpwork.model_selection.validation import Validated
from stumpwork.predictors.old import Ensemble, Estimator, LinearModel, Predictor, Stack
from stumpwork.reading.table import Table, typing_of
from stumpwork.training import pitfalls
from stumpwork.training.assessment import from_parts, from_test_set
from stumpwork.training.duplicates import duplicates_across
from stumpwork.training.final_fit import Observer, develop, fit_warnings
from stumpwork.training.findings import cost_of_scoring, score_model
from stumpwork.training.plan import Plan, plan_training
from stumpwork.training.report import Report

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
    context = TrainingContext(
        data, compute, plan.scheme.splitter, plan.scheme.n_splits, calibrate, fit_learner
    )
    test = None
    if plan.test is not None:
        values = encode_rows(encoder, sources.test_table or table, plan.test.rows)
        test = Watched(
            Inputs.from_values(values, data.binned.bins), plan.test.target, plan.test.weight
        )

    fitting, scoring = span.split([1, _SCORING_SHARE * cost_of_scoring(plan)])
    fit, validated = develop(context, spec, plan, test, sources.earlier, fitting, observer)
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
        unseen = from_parts(context, plan, validated.parts, bounds, [] if test else notices)
        intervals = None if bounds is None else fit_intervals(unseen.scored, bounds)
    if test:
        unseen = from_test_set(context, spec, estimator, test)
    columns = typing_of(table.columns)
    model = Model(encoder, data.binned.bins, columns, plan.target, estimator, decision, intervals)
    findings = score_model(context, plan, table, fit, model, unseen, scoring, notices)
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
) -> tuple[TableEncoder, Dataset]:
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
