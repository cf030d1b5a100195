"""From a spec's tree settings to the engine's."""

import math

from stumpwork.engine.criteria import CRITERIA
from stumpwork.engine.growing import UNLIMITED, Growth
from stumpwork.features.dataset import Dataset
from stumpwork.methods.old_learners import (
    BaggingSettings,
    GradientBoosting,
    RandomForest,
    TreeSettings,
)


def growth_for(learner: TreeSettings, data: Dataset) -> Growth:
    n_columns = len(data.binned.bins.high)
    max_features = _max_features(learner, n_columns, data.n_classes)
    splits_classes = data.n_classes and not isinstance(learner, GradientBoosting)
    return Growth(
        criterion=CRITERIA[learner.criterion or ("gini" if splits_classes else "squared_error")],
        max_depth=learner.max_depth or UNLIMITED,
        max_leaf_nodes=learner.max_leaf_nodes or UNLIMITED,
        min_samples_leaf=learner.min_samples_leaf or min(20, max(1, len(data.target) // 40)),
        max_features=max_features,
        shuffle_root=max_features < n_columns or isinstance(learner, BaggingSettings),
        random_cuts=learner.splitter == "random",
    )


def _max_features(learner: TreeSettings, n_columns: int, n_classes: int) -> int:
    rule = learner.max_features
    if rule is None and isinstance(learner, RandomForest):
        rule = "sqrt" if n_classes else 0.5
    if isinstance(rule, int):
        return rule
    if isinstance(rule, str):
        return max(1, int(math.sqrt(n_columns) if rule == "sqrt" else math.log2(n_columns)))
    return max(1, int((rule or 1.0) * n_columns))
