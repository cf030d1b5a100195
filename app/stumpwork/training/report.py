"""What a trained model says about itself."""

from typing import Literal

from pydantic import BaseModel, Field

from stumpwork.errors import Notice
from stumpwork.methods.registry import Learner, Spec
from stumpwork.metrics.breakdown import Confusion, Residuals, ThresholdScore
from stumpwork.metrics.curves import Curves
from stumpwork.metrics.scoring import Scores
from stumpwork.model_selection.importance import Importance
from stumpwork.reading.cells import Label
from stumpwork.specs import Task

# A report's fields that grow with its classes, columns or members. Lists leave them out.
DETAILS = {"confusion", "thresholds", "roc", "reliability", "residual_bands", "importance"}
DETAILS |= {"out_of_bag", "members", "leaderboard"}


class Metrics(BaseModel):
    """Scores by name: `error`, `log_loss` and `auc`, or `mse`, `rmse`, `mae` and `r2`."""

    train: Scores = Field(description="On the rows that the model was fitted to.")
    validation: Scores | None = Field(None, description="On unseen rows. Null with no validation.")
    standard_error: Scores | None = Field(
        None, description="Of each validation score. Twice this either side is about 95%."
    )
    baseline: Scores | None = Field(
        None,
        description="On the validation rows, of the best constant answer: the commonest class, "
        "the class shares or the mean.",
    )
    unseen_ids: Scores | None = Field(
        None,
        description="On rows whose `validation.id_column` is new to the model, if one repeats.",
    )


class ValidationReport(BaseModel):
    kind: str = Field(description="The kind that was used: as in a spec, or `out_of_bag`.")
    column: str | None = Field(description="The column that decided the split.")
    n_splits: int = Field(description="Folds; 1 for a holdout, a test set or out-of-bag rows.")
    n_rows: int = Field(description="Rows that were scored.")
    threshold: float | None = Field(description="The threshold that the scores were measured at.")
    id_column: str | None = Field(None, description="The id that `metrics.unseen_ids` is about.")


class TreeCandidate(BaseModel):
    """A kind of tree that was tried."""

    max_depth: int | None = Field(description="Its depth.")
    max_leaf_nodes: int | None = Field(description="Its leaves.")
    splitter: str | None = Field(description="How its cuts were chosen.")
    n_estimators: int = Field(description="The rounds at which it was judged.")
    loss: float = Field(description="Its validation loss there: calibrated log loss, or its own.")
    chosen: bool = Field(description="Whether the served model uses it.")


class CurvePoint(BaseModel):
    n_estimators: int = Field(description="Members so far.")
    error: float = Field(description="The share of mistakes, or the mean squared error.")
    n_rows: int = Field(description="Rows that have been out of bag so far.")


class OutOfBagReport(BaseModel):
    n_rows: int = Field(description="Rows that were out of bag at least once. Only they count.")
    metrics: Scores = Field(description="Their scores, before calibration.")
    curve: list[CurvePoint] = Field(description="The error by number of members.")


class StackMember(BaseModel):
    spec: Learner = Field(description="Its spec, with its seed and what validation settled.")
    weight: float = Field(description="Its weight in the stack.")
    loss: float = Field(description="Its own loss on the rows that set the weights.")


class LeaderboardEntry(BaseModel):
    spec: Learner = Field(description="A model that was tried, with what validation settled.")
    score: float | None = Field(
        description="Its own `metric` on unseen rows. Null if its time ran out first."
    )
    weight: float = Field(description="Its weight in the stack. Zero if it earned no place.")
    seconds: float = Field(description="How long its validation took, beside other models'.")


class Comparison(BaseModel):
    metric: Literal["log_loss", "mse"] = Field(description="The loss.")
    n_rows: int = Field(description="Rows that set the weights.")
    stacked: float = Field(description="With the fitted weights.")
    equal_weights: float = Field(description="With equal weights.")
    best_member: float = Field(description="Of the best member alone.")


class Report(Curves):
    """Fields with a default are filled in when training ends."""

    method: str = Field(description="The method.")
    task: Task = Field(description="Classification or regression.")
    target: str = Field(description="The column that it predicts.")
    classes: list[Label] | None = Field(description="In the order that probabilities come in.")
    positive_class: Label | None = Field(description="Of two classes, the one thresholds are for.")
    features: list[str] = Field(description="The columns that a prediction needs.")
    columns: list[str] | None = Field(
        None, description="Its table's columns in order, without the target. Older models lack it."
    )
    n_rows: int = Field(description="Training rows.")
    spec: Spec = Field(description="The spec, with what validation settled filled in.")
    warnings: list[Notice] = Field(description="What to know before trusting it.")
    n_estimators: int | None = Field(None, description="Its rounds or members.")
    stop_reason: str | None = Field(
        None,
        description="`completed`, `perfect_fit`, `no_weak_learner`, `early_stopping`, for "
        "logistic regression `iteration_limit`, or for `auto`, `time_limit`.",
    )
    calibrated: bool = Field(False, description="Whether its probabilities are calibrated.")
    metrics: Metrics | None = Field(None, description="Its scores.")
    validation: ValidationReport | None = Field(None, description="How it was validated.")
    confusion: Confusion | None = Field(None, description="Classes: where validation errors fall.")
    residuals: Residuals | None = Field(None, description="Regression: the validation errors.")
    thresholds: list[ThresholdScore] | None = Field(
        None, description="Two classes: validation results by threshold."
    )
    importance: list[Importance] | None = Field(
        None, description="Features by permutation importance on unseen rows, highest first."
    )
    tuning: list[TreeCandidate] | None = Field(
        None, description="Boosting: what validation chose from."
    )
    out_of_bag: OutOfBagReport | None = Field(None, description="Bagging: out-of-bag scores.")
    n_processes: int | None = Field(None, description="Bagging: processes that fitted members.")
    weights: list[float] | None = Field(None, description="Stacking: the members' weights.")
    members: list[StackMember] | None = Field(None, description="Stacking: the members.")
    comparison: Comparison | None = Field(
        None, description="Stacking: losses on the rows that set the weights."
    )
    leaderboard: list[LeaderboardEntry] | None = Field(
        None, description="`auto`: what it tried, best first."
    )
