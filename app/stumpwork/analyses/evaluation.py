"""Score models on labelled rows, side by side."""

from dataclasses import dataclass

import numpy as np
from pydantic import BaseModel, Field

from stumpwork.engine.arrays import Array, Floats, is_among
from stumpwork.errors import Notice, counted, listing
from stumpwork.metrics import breakdown, scoring
from stumpwork.metrics.breakdown import Confusion, Residuals
from stumpwork.metrics.scoring import ScoredRows, Scores
from stumpwork.model import Model
from stumpwork.specs import JobKeys, Name

_MAX_MODELS = 50


class EvaluationSpec(JobKeys):
    """Each model is scored against its own target, which the dataset must have."""

    name: Name | None = Field(None, description="A name to know it by.")
    dataset_id: str = Field(description="The labelled dataset.")
    model_ids: list[str] = Field(
        min_length=1, max_length=_MAX_MODELS, description="The models, by id or alias."
    )
    weight: str | None = Field(None, description="A column of row weights, for every model alike.")


class Gap(BaseModel):
    metric: str = Field(description="`log_loss` or `mse`.")
    difference: float = Field(description="Its loss less the lowest. 0 for the best model.")
    standard_error: float = Field(
        description="Of that difference, row by row. Under twice this, it may be chance."
    )


class ModelScores(BaseModel):
    model_id: str = Field(description="The model.")
    name: str | None = Field(description="Its name.")
    method: str = Field(description="Its method.")
    target: str = Field(description="The column that it was scored against.")
    n_rows: int = Field(description="Rows that have that target, and so were scored.")
    n_training_rows: int | None = Field(
        description="Of those, rows that equal one that it was trained on. Null if unknown."
    )
    metrics: Scores = Field(description="Its scores, with its kept threshold.")
    standard_error: Scores = Field(description="Of each score, taking the rows as independent.")
    behind_best: Gap | None = Field(
        None, description="Null unless there are several models, with one target and task."
    )
    confusion: Confusion | None = Field(description="Classes: where its errors fall.")
    residuals: Residuals | None = Field(description="Regression: its errors.")
    warnings: list[Notice] = Field(description="What to know before trusting these scores.")


class EvaluationResult(BaseModel):
    dataset_id: str = Field(description="The dataset.")
    models: list[ModelScores] = Field(description="In the order asked for.")
    warnings: list[Notice] = Field(description="What to know about the comparison.")


@dataclass(frozen=True)
class ModelEvaluation:
    scores: ModelScores
    losses: Floats  # by row
    weight: Floats


@dataclass(frozen=True)
class TrainingRows:
    hashes: Array  # of the rows that a model was trained on, with their targets
    is_same_dataset: bool


def evaluate(
    model: Model,
    scored: ScoredRows,
    hashes: Array,
    training: TrainingRows | None,
    identity: dict[str, str | None],
    warnings: list[Notice],
) -> ModelEvaluation:
    """Score one model. `hashes` cover each scored row's features and target."""
    classes, n_rows = model.target.classes, len(scored.target)
    n_seen = None if training is None else int(is_among(hashes, training.hashes).sum())
    scores = ModelScores.model_validate(
        {
            **identity,
            "target": model.target.name,
            "n_rows": n_rows,
            "n_training_rows": n_seen,
            "metrics": scoring.measure(scored, model.decision),
            "standard_error": scoring.standard_errors(scored, model.decision, np.arange(n_rows)),
            "confusion": breakdown.confusion(scored, model.decision, classes) if classes else None,
            "residuals": None if classes else breakdown.residuals(scored),
            "warnings": _overlap_warnings(n_seen, n_rows, training) + warnings,
        }
    )
    return ModelEvaluation(scores, scoring.row_losses(scored.outputs, scored.target), scored.weight)


def compare(dataset_id: str, evaluated: list[ModelEvaluation]) -> EvaluationResult:
    """Give each model its paired difference in loss from the best, if they are comparable."""
    models, warnings = [each.scores for each in evaluated], []
    if len({(each.target, each.confusion is None, each.n_rows) for each in models}) > 1:
        targets = listing(dict.fromkeys(each.target for each in models))
        message = f"The models differ in target, task or rows, so do not compare them: {targets}."
        warnings.append(Notice(code="not_comparable", message=message))
    elif len(models) > 1:
        share = evaluated[0].weight / evaluated[0].weight.sum()
        best = min(evaluated, key=lambda each: float(each.losses @ share))
        for each in evaluated:
            gaps = each.losses - best.losses
            each.scores.behind_best = Gap(
                metric="mse" if each.scores.confusion is None else "log_loss",
                difference=gaps @ share,
                standard_error=scoring.error_of_sum(share * (gaps - gaps @ share)) or 0.0,
            )
    return EvaluationResult(dataset_id=dataset_id, models=models, warnings=warnings)


def _overlap_warnings(
    n_seen: int | None, n_rows: int, training: TrainingRows | None
) -> list[Notice]:
    if n_seen is None or training is None:
        message = (
            "The model's dataset is not here, so these rows could not be checked against it. If it "
            "was trained on some of them, its scores are too good."
        )
        return [Notice(code="training_rows_unknown", message=message)]
    # New rows repeat training rows about as often as those repeat each other (Good and Turing).
    counts = np.unique(training.hashes, return_counts=True)[1]
    by_chance = n_rows * float(counts[counts > 1].sum() / counts.sum())
    most_by_chance = min(by_chance + 3 * np.sqrt(by_chance), n_rows - 1)
    if n_seen <= most_by_chance and not training.is_same_dataset:
        return []
    chance = f" About {by_chance:,.0f} would by chance." if by_chance >= 1 else ""
    message = (
        f"{n_seen:,} of {counted(n_rows, 'row')} equal a training row in the target and every "
        f"feature.{chance} Scores on rows that a model was trained on are too good: use new rows."
    )
    return [Notice(code="trained_on_these_rows", message=message)]
