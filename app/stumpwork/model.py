"""A trained model: everything that a prediction needs."""

from dataclasses import dataclass, field

from stumpwork.engine.binning import Bins
from stumpwork.features.encoding import TableEncoder
from stumpwork.features.target import Decision, Target
from stumpwork.metrics.thresholds import ConfusionByThreshold
from stumpwork.model_selection.intervals import Intervals
from stumpwork.predictors.base import Estimator
from stumpwork.reading.table import Column


@dataclass(frozen=True)
class Model:
    encoder: TableEncoder
    bins: Bins
    columns: list[Column]  # all of the dataset's, as they were typed at the time
    target: Target
    estimator: Estimator
    decision: Decision
    intervals: Intervals | None
    # Two classes: for restating each set of scores at another threshold. Format 1 has none.
    flagged: dict[str, ConfusionByThreshold] = field(default_factory=dict)
