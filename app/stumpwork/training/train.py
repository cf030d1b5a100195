"""Train a spec from start to finish: validate, fit the final model, and report on it."""

from dataclasses import dataclass, replace
from typing import Protocol

from stumpwork.execution.compute import Compute
from stumpwork.execution.progress import Progress
from stumpwork.features.dataset import Dataset, fit_encoder
from stumpwork.features.encoding import TableEncoder
from stumpwork.features.target import Decision
from stumpwork.features.target_range import infer_target_range
from stumpwork.methods import base
from stumpwork.methods.base import Fit, Job
from stumpwork.methods.registry import Spec
from stumpwork.methods.rounds import RoundReport
from stumpwork.model import Model
from stumpwork.model_selection.context import TrainingContext
from stumpwork.model_selection.intervals import fit_intervals
from stumpwork.predictors.base import Estimator
from stumpwork.reading.table import Table, without_warnings
from stumpwork.training import data_checks
from stumpwork.training.duplicates import duplicate_warnings
from stumpwork.training.held_out import from_folds, from_test_set
from stumpwork.training.plan import Plan, plan_training
from stumpwork.training.report import Report
from stumpwork.training.scoring import cost_of_scoring, score_model

_SCORING_SHARE = 0.05


class Observer(base.Observer, Protocol):
    def on_plan(self, report: Report) -> None: ...


class NullObserver:
    def on_plan(self, report: Report) -> None: ...

    def on_stage(self, stage: str) -> None: ...

    def on_round(self, boosting_round: RoundReport) -> None: ...


@dataclass(frozen=True)
class Sources:
    table: Table
    test_table: Table | None = None
    earlier: Model | None = None  # a boosted model whose rounds are carried on


def train(
    spec: Spec, sources: Sources, compute: Compute, progress: Progress, observer: Observer
) -> tuple[Model, Report]:
    plan, table = plan_training(spec, sources.table, sources.test_table)
    if len(classes := plan.target.classes) == 2:
        spec = spec.model_copy(update={"positive_class": classes[plan.target.positive]})
    report = _outline(spec, plan, table)
    observer.on_plan(report)
    encoder, data, test = _prepare(spec, plan, table, sources)
    calibrate, scheme = spec.calibration == "auto" and bool(data.n_classes), plan.scheme
    context = TrainingContext(data, compute, scheme.splitter, scheme.n_splits, calibrate)
    earlier = sources.earlier.estimator.predictor if sources.earlier else None
    job = Job(scheme, observer, test, earlier, bool(plan.id_column) and not scheme.splitter.forward)

    fitting, scoring = progress.split([1, _SCORING_SHARE * cost_of_scoring(plan)])
    fit = spec.train(context, job, fitting)
    estimator = _estimator(fit, plan)
    weighs_classes = spec.class_weight is not None and estimator.is_calibrated
    decision = Decision(
        costs=plan.class_costs.tolist() if weighs_classes else None,
        threshold=spec.threshold,
        positive=plan.target.positive,
    )

    observer.on_stage("scoring")
    notices = [
        *plan.warnings,
        *spec.warnings(fit),
        *data_checks.data_warnings(plan, table, encoder, data),
    ]
    held_out, intervals, bounds = None, None, estimator.bounds
    if fit.validated:
        held_out = from_folds(context, plan, fit.validated.folds, bounds, [] if test else notices)
        intervals = None if bounds is None else fit_intervals(held_out.scored, bounds)
    if test:
        held_out = from_test_set(context, spec, estimator, test)
    columns = without_warnings(table.columns)
    model = Model(encoder, data.binned.bins, columns, plan.target, estimator, decision, intervals)
    fields, flagged = score_model(context, plan, table, fit, model, held_out, scoring, notices)
    if held_out and not plan.is_expanded:
        notices += duplicate_warnings(plan, table, held_out.folds, sources.test_table)
    outcome = {
        "spec": fit.learner,
        "warnings": notices,
        "n_estimators": fit.predictor.size,
        "stop_reason": fit.stop_reason,
        "calibrated": estimator.is_calibrated,
    }
    report = Report.model_validate(dict(report) | outcome | fit.details | fields)
    return replace(model, flagged=flagged), report


def _prepare(
    spec: Spec, plan: Plan, table: Table, sources: Sources
) -> tuple[TableEncoder, Dataset, Dataset | None]:
    """The encoder, the training rows and any test set. An earlier model keeps its own bins."""
    if sources.earlier is None:
        encoder, bins = fit_encoder(table, plan.features, plan.train, plan.target), None
    else:
        encoder, bins = sources.earlier.encoder, sources.earlier.bins
    with_values = spec.needs_values(len(plan.train.rows) * len(encoder.layout))
    data = Dataset.of(encoder, table, plan.train, plan.class_costs, with_values, bins)
    if plan.test is None:
        return encoder, data, None
    table, bins = sources.test_table or table, data.binned.bins
    return encoder, data, Dataset.of(encoder, table, plan.test, plan.class_costs, with_values, bins)


def _estimator(fit: Fit, plan: Plan) -> Estimator:
    if plan.target.classes:
        return Estimator(fit.predictor, fit.validated.calibrator if fit.validated else None)
    extrapolates = plan.scheme.splitter.forward or fit.predictor.extrapolates
    bounds = infer_target_range(plan.target.name, plan.train.target, extrapolates)
    return Estimator(fit.predictor, bounds=bounds)


def _outline(spec: Spec, plan: Plan, table: Table) -> Report:
    classes = plan.target.classes
    return Report(
        method=spec.method,
        task=plan.target.task,
        target=spec.target,
        classes=classes or None,
        positive_class=classes[plan.target.positive] if len(classes) == 2 else None,
        features=[column.name for column in plan.features],
        columns=[column.name for column in table.columns if column.name != spec.target],
        n_rows=len(plan.train.rows),
        spec=spec,
        warnings=plan.warnings,
    )
