"""A trained model: everything that a prediction needs."""

from dataclasses import dataclass

from app.ml.predictors import Estimator
from app.ml.preparation.encoding import Encoder
from app.ml.preparation.target import Decision, Target
from app.ml.scoring.intervals import Intervals


@dataclass(frozen=True)
class Model:
    encoder: Encoder
    other_columns: list[str]  # the dataset's, which rows may bring along without comment
    target: Target
    estimator: Estimator
    decision: Decision
    intervals: Intervals | None
