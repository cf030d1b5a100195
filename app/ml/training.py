"""Train a spec from start to finish: validate, fit the served model, and report on it."""

from dataclasses import dataclass
from typing import Any

from app.ml.compute import Compute
from app.ml.inputs import Inputs
from app.ml.learners.boosting.booster import Watched
from app.ml.learners.methods import fit_learner
from app.ml.learners.served import Observer, develop, fit_warnings
from app.ml.learners.study import Fit, Study
from app.ml.model import Model
from app.ml.predictors import Ensemble, Estimator, Stack
from app.ml.preparation.data import encode_rows, fit_encoder, training_data
from app.ml.preparation.plan import Plan, make_plan
from app.ml.preparation.target import Decision
from app.ml.progress import Span
from app.ml.report import Metrics, Report
from app.ml.scoring import metrics, pitfalls
from app.ml.scoring.assessment import Unseen, assess, from_parts, from_test_set
from app.ml.scoring.intervals import fit_intervals
from app.ml.scoring.metrics import Scored
from app.ml.specs.jobs import Spec
from app.reading.table import Table, typing_of

_ASSESSMENT_SHARE = 0.05


@dataclass(frozen=True)
class Sources:
    table: Table
    test_table: Table | None = None
    earlier: Model | None = None  # a boosted model whose rounds are carried on


def train(
    spec: Spec, sources: Sources, compute: Compute, span: Span, observer: Observer
) -> tuple[Model, Report]:
    table = sources.table
    plan = make_plan(spec, table, sources.test_table)
    report = _outline(spec, plan)
    observer.planned(report)
    encoder = fit_encoder(table, plan.features, plan.train.rows)
    data = training_data(encoder, table, plan.train, plan.class_costs, [spec])
    calibrate = spec.calibration == "auto" and bool(data.n_classes)
    study = Study(data, compute, plan.scheme.splitter, plan.scheme.n_splits, calibrate, fit_learner)
    test = None
    if plan.test is not None:
        values = encode_rows(encoder, sources.test_table or table, plan.test.rows)
        test = Watched(
            Inputs.from_values(values, data.binned.bins), plan.test.target, plan.test.weight
        )

    is_scored = plan.scheme.shape != "none" or test is not None
    fitting, assessing = span.split([1, _ASSESSMENT_SHARE * is_scored])
    fit, validated = develop(study, spec, plan, test, sources.earlier, fitting, observer)
    estimator = Estimator(fit.predictor, validated.calibrator if validated else None)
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
    on_train = metrics.measure(
        Scored(estimator.outputs(scores), data.target, data.weight), decision
    )
    notices = [
        *plan.warnings,
        *fit_warnings(spec, fit, validated),
        *pitfalls.data_warnings(plan, table, encoder, data),
    ]
    findings: dict[str, Any] = {"metrics": Metrics(train=on_train)}
    inner = from_parts(study, plan, validated.parts) if validated else None
    unseen: Unseen | None = from_test_set(study, spec, estimator, test) if test else inner
    if unseen is not None:
        findings = assess(
            study, plan, encoder, unseen, decision, on_train, spec.seed, assessing, notices
        )
        notices += pitfalls.duplicates_across(plan, table, unseen.parts, sources.test_table)

    intervals = fit_intervals(inner.scored) if inner and not data.n_classes else None
    outcome = {
        "spec": fit.learner,
        "warnings": notices,
        "n_estimators": _size(fit),
        "stop_reason": fit.stop_reason,
        "calibrated": estimator.is_calibrated,
    }
    return (
        Model(
            encoder,
            data.binned.bins,
            typing_of(table.columns),
            plan.target,
            estimator,
            decision,
            intervals,
        ),
        Report.model_validate(dict(report) | outcome | fit.details | findings),
    )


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
