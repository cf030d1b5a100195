"""Does a weak learner exist: a hypothesis better than one half, however the rows are weighted?"""

import math

import numpy as np

from stumpwork.analyses.game import TOLERANCE, Bounds, solve
from stumpwork.analyses.hypotheses import ListedHypotheses, Stumps
from stumpwork.analyses.plans import AnalysisPlan, plan_weak_learner
from stumpwork.analyses.specs import WeakLearnerResult, WeakLearnerSpec
from stumpwork.engine.arrays import Floats
from stumpwork.engine.binning import MAX_VALUE_BINS, MISSING_BIN, bin_table
from stumpwork.errors import Notice, listing
from stumpwork.execution.progress import Progress
from stumpwork.features.dataset import encode_rows, fit_encoder
from stumpwork.methods.adaboost.method import AdaBoostSpec
from stumpwork.reading.table import Table
from stumpwork.specs import MAX_ESTIMATORS


def weak_learner(
    spec: WeakLearnerSpec, table: Table | None, progress: Progress
) -> WeakLearnerResult:
    if table is None:
        bounds = solve(ListedHypotheses(spec.mistakes or []), progress)
        return _result(bounds, bounds.distribution, [])
    plan = plan_weak_learner(spec, table)
    rows = plan.examples.rows
    encoder = fit_encoder(table, plan.features, plan.examples, plan.target)
    categorical = [count > 0 for count in encoder.n_categories]
    labels = plan.examples.target.astype(np.int64)
    values = encode_rows(encoder, table, rows)
    codes = bin_table(values.__getitem__, encoder.n_categories, len(rows), None).codes
    coarse = [
        column
        for column, is_set in enumerate(categorical)
        if not is_set and len(np.unique(codes[column])) < len(np.unique(values[column]))
    ]
    on_values, on_bins = progress.split([1, bool(coarse)])
    bounds = solve(Stumps(values, categorical, labels), on_values)
    distribution = np.zeros(len(table.frame))
    distribution[rows] = bounds.distribution
    result = _result(bounds, distribution, plan.warnings)

    if result.exists and coarse:
        # Training has fewer thresholds to choose from, so its promise needs a game of its own.
        values[coarse] = np.where(codes[coarse] == MISSING_BIN, np.nan, codes[coarse])
        bounds = solve(Stumps(values, categorical, labels), on_bins)
        result.rounds = _rounds(bounds)
        names = {encoder.features[encoder.layout[column][0]].name: None for column in coarse}
        result.warnings.append(_binned(list(names), bounds))
    if result.rounds and result.rounds > MAX_ESTIMATORS:
        message = (
            f"The guarantee takes {result.rounds:,} rounds and a model has at most "
            f"{MAX_ESTIMATORS:,}, so there is no `spec`. Far fewer are often enough: try "
            "criterion 'error', or deeper trees."
        )
        result.warnings.append(Notice(code="too_many_rounds", message=message))
    elif result.rounds:
        result.spec = _training_spec(spec, plan, result.rounds, _edges(bounds)[0])
    if len(plan.target.classes) > 2:
        message = (
            "With over two classes, edge and rounds are still measured against one half, as for "
            "AdaBoost.M1. SAMME's alphas are larger, and have no such guarantee."
        )
        if result.spec:
            message += " So `spec` lowers the learning_rate until they do."
        result.warnings.append(Notice(code="many_classes", message=message))
    return result


def _training_spec(
    asked: WeakLearnerSpec, plan: AnalysisPlan, rounds: int, edge: float
) -> AdaBoostSpec:
    """The AdaBoost spec for which the guarantee holds.

    SAMME adds ln(K - 1) to a stump's log odds, and the learning rate takes it out again.
    At the least edge, alpha is then AdaBoost.M1's. At a greater one it lies between that and M1's
    own, where z is no larger. So z never exceeds sqrt(1 - 4 edge^2), as with two classes.
    """
    rate, n_classes = 1.0, len(plan.target.classes)
    if n_classes > 2:
        log_odds = math.log((0.5 + edge) / (0.5 - edge))
        rate = log_odds / (log_odds + math.log(n_classes - 1))
    return AdaBoostSpec.model_validate(
        {
            "dataset_id": asked.dataset_id,
            "target": plan.target.name,
            "task": "classification",
            "features": [column.name for column in plan.features],
            "method": "adaboost",
            "max_depth": 1,
            "criterion": "error",
            "n_estimators": rounds,
            "learning_rate": rate,
            "validation": {"kind": "none"},
            "calibration": "none",
        }
    )


def _binned(names: list[str], bounds: Bounds) -> Notice:
    outcome = (
        f"`rounds` is for those, whose edge is at least {_edges(bounds)[0]:.6g}."
        if _rounds(bounds)
        else "No edge was found for those, so no rounds are promised. Try deeper trees."
    )
    message = (
        f"Training bins {listing(names)} into {MAX_VALUE_BINS} ranges, so it has fewer stumps to "
        f"choose from. {outcome}"
    )
    return Notice(code="binned_in_training", message=message)


def _edges(bounds: Bounds) -> tuple[float, float]:
    """The least and the most that the edge can be."""
    lower, upper = (round(0.5 - value, 12) + 0.0 for value in (bounds.at_most, bounds.at_least))
    return lower, upper


def _rounds(bounds: Bounds) -> int | None:
    """The rounds T at which the bound on training error, exp(-2 T edge^2), is below 1 / n."""
    if (edge := _edges(bounds)[0]) <= TOLERANCE:
        return None
    n_rows = len(bounds.distribution)
    return 1 if edge == 0.5 else math.floor(math.log(n_rows) / (2 * edge**2)) + 1


def _result(bounds: Bounds, distribution: Floats, warnings: list[Notice]) -> WeakLearnerResult:
    lower, upper = _edges(bounds)
    exists = True if lower > TOLERANCE else False if upper <= TOLERANCE or bounds.meet else None
    if not bounds.meet:
        message = (
            f"The game is too large to solve. Its edge is between {lower:.6g} and {upper:.6g}."
        )
        warnings = [*warnings, Notice(code="bounds_only", message=message)]
    return WeakLearnerResult(
        exists=exists,
        edge=upper if bounds.meet else None,
        exact=bounds.meet,
        edge_lower=min(lower, upper),
        edge_upper=upper,
        distribution=distribution.tolist(),
        rounds=_rounds(bounds),
        warnings=warnings,
    )
