"""Score a fitted model, on its own rows and on unseen ones, and warn of what flatters it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from stumpwork.errors import Notice
from stumpwork.execution.progress import Progress
from stumpwork.features.ids import id_numbers
from stumpwork.methods.base import Fit
from stumpwork.metrics import scoring
from stumpwork.metrics.scoring import ScoredRows
from stumpwork.metrics.thresholds import ConfusionByThreshold
from stumpwork.model import Model
from stumpwork.model_selection.context import TrainingContext
from stumpwork.reading.table import Table
from stumpwork.training.held_out import HeldOutRows, assess
from stumpwork.training.plan import Plan
from stumpwork.training.report import Metrics
from stumpwork.training.unseen_ids import repeated_id_warnings, score_unseen_ids

_UNSEEN_IDS_COST = 6  # beside that of the other scores


@dataclass(frozen=True)
class Findings:
    fields: dict[str, Any]  # of the report
    flagged: dict[str, ConfusionByThreshold]  # for the model to keep


def cost_of_scoring(plan: Plan) -> float:
    is_scored = plan.scheme.strategy != "none" or plan.test is not None
    return is_scored + _UNSEEN_IDS_COST * bool(plan.id_column)


def score_model(
    context: TrainingContext,
    plan: Plan,
    table: Table,
    fit: Fit,
    model: Model,
    held_out: HeldOutRows | None,
    progress: Progress,
    notices: list[Notice],
) -> Findings:
    data, decision, scores = context.data, model.decision, fit.train_scores
    if scores is None:
        scores = fit.predictor.scores(data.inputs())
    scored = {"train": ScoredRows(model.estimator.outputs(scores), data.target, data.weight)}
    on_train = scoring.measure(scored["train"], decision)
    fields: dict[str, Any] = {"metrics": Metrics(train=on_train)}
    assessing, refitting = progress.split([1, _UNSEEN_IDS_COST * bool(plan.id_column)])
    if held_out is not None:
        scored["validation"], seed = held_out.scored, fit.learner.seed
        fields = assess(
            context, plan, model.encoder, held_out, decision, on_train, seed, assessing, notices
        )
    if held_out is not None and plan.id_column:
        ids = id_numbers(table, plan.id_column, plan.train.rows)
        if new := score_unseen_ids(context, ids, fit, model.estimator, held_out, refitting):
            scored["unseen_ids"] = new
            fields["metrics"].unseen_ids = scoring.measure(new, decision)
            fields["validation"].id_column = plan.id_column
            notices += repeated_id_warnings(plan.id_column, fields["metrics"])
    if data.n_classes != 2:
        return Findings(fields, {})

    # The counts are exact at the thresholds that the model is likeliest to be given.
    cuts = [decision.cut, decision.model_copy(update={"threshold": None}).cut]
    wanted = np.array([*cuts, *(row.threshold for row in fields.get("thresholds", ()))])
    return Findings(
        fields,
        {
            name: ConfusionByThreshold.of(each, decision.positive, wanted)
            for name, each in scored.items()
        },
    )
