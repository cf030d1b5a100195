"""A trained model: everything that a prediction needs."""

from dataclasses import dataclass, field

from app.ml.predictors import Estimator
from app.ml.preparation.encoding import Encoder
from app.ml.preparation.target import Decision, Target
from app.ml.scoring.intervals import Intervals
from app.ml.scoring.thresholds import Flagged
from app.ml.tree.binning import Bins
from app.reading.table import Column


@dataclass(frozen=True)
class Model:
    encoder: Encoder
    bins: Bins
    columns: list[Column]  # all of the dataset's, as they were typed at the time
    target: Target
    estimator: Estimator
    decision: Decision
    intervals: Intervals | None
    # Two classes: for restating each set of scores at another threshold. Format 1 has none.
    flagged: dict[str, Flagged] = field(default_factory=dict)
