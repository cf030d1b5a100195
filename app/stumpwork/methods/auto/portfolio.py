"""What to try: first a varied portfolio, then variations on whatever earned a place."""

from itertools import chain, zip_longest
from typing import Any

import numpy as np

from stumpwork.features.dataset import Dataset
from stumpwork.methods.boosting.ladder import SMALL_TABLE_ROWS, gradient_trees
from stumpwork.methods.old_learners import (
    GradientBoosting,
    Kernel,
    Learner,
    Linear,
    RandomForest,
    planned_size,
)

_MOST_FOREST_ROWS = 100_000  # past this a forest is slow to store, and seldom helps
_MOST_LANDMARKS = 4_000
_SLOWEST_RATE = 0.015
_MEMBERS_VARIED = 3


def first_choices(data: Dataset, metric: str, is_forecast: bool) -> list[Learner]:
    """Most promising first, with unlike ones side by side, since any start of it may be all."""
    n_rows = len(data.target)
    kinds = gradient_trees(n_rows, is_forecast)[:: 1 if n_rows <= SMALL_TABLE_ROWS else -1]
    loss = "absolute_error" if metric == "mae" else None
    boosting = GradientBoosting(method="gradient_boosting", learning_rate=0.1)
    likelier, other = (_changed(boosting, loss=loss, **kind) for kind in kinds)
    plain, refined = (Kernel(method="kernel", n_refinements=count) for count in (0, 2))
    forest, line = RandomForest(method="random_forest"), Linear(method="linear")
    skewed = [_changed(likelier, loss="poisson")] * _is_skewed_amount(data)
    choices: list[Learner] = [likelier, forest, *skewed, other, plain, refined, line]
    if n_rows <= SMALL_TABLE_ROWS:
        choices = [likelier, plain, forest, refined, *skewed, other, line]
    return [
        each
        for each in choices
        if (data.values is not None or not isinstance(each, Kernel | Linear))
        and (n_rows <= _MOST_FOREST_ROWS or not isinstance(each, RandomForest))
    ]


def variations(members: list[Learner], tried: list[Learner], n_rows: int) -> list[Learner]:
    """members come heaviest first, and take turns."""
    turns = zip_longest(*(_varied(member, n_rows) for member in members[:_MEMBERS_VARIED]))
    found: list[Learner] = []
    for each in chain(*turns):
        if each is not None and is_new(each, tried + found):
            found.append(each)
    return found


def is_new(learner: Learner, tried: list[Learner]) -> bool:
    return not any(_is_no_better(learner, each) for each in tried)


def _is_no_better(learner: Learner, tried: Learner) -> bool:
    """The same model, with no more trees or landmarks and no finer steps, to speak of."""
    sizes = {"n_estimators", "early_stopping", "n_landmarks", "learning_rate"}
    if learner.model_dump(exclude=sizes) != tried.model_dump(exclude=sizes):
        return False
    return _effort(learner) < 1.3 * _effort(tried)


def _effort(learner: Learner) -> float:
    if isinstance(learner, GradientBoosting):
        return 1 / (learner.learning_rate or 1)
    return learner.n_landmarks if isinstance(learner, Kernel) else planned_size(learner, True)


def _varied(member: Learner, n_rows: int) -> list[Learner]:
    changes: list[dict[str, Any]] = []
    if isinstance(member, GradientBoosting):
        rate = max((member.learning_rate or 0.1) / 2.5, _SLOWEST_RATE)
        if depth := member.max_depth:
            sizes = [{"max_depth": min(depth + 2, 10)}, {"max_depth": max(depth - 2, 2)}]
        else:
            leaves = member.max_leaf_nodes or 31
            sizes = [
                {"max_leaf_nodes": min(leaves * 3, 1_000)},
                {"max_leaf_nodes": max(leaves // 3, 4)},
            ]
        other_cuts = {"splitter": "best" if member.splitter == "random" else "random"}
        changes = [{"learning_rate": rate}, *sizes, other_cuts]
        changes = [each | {"n_estimators": None, "early_stopping": None} for each in changes]
    elif isinstance(member, Kernel):
        changes = [{"alpha": max(member.alpha / 10, 1e-3)}, {"alpha": min(member.alpha * 10, 10.0)}]
        changes.append({"n_refinements": {0: 1, 2: 4}.get(member.n_refinements, 2)})
        if member.n_landmarks < n_rows:
            changes.insert(0, {"n_landmarks": min(2 * member.n_landmarks, _MOST_LANDMARKS)})
    elif isinstance(member, RandomForest):
        changes = [{"splitter": "random", "max_features": 0.5}, {"n_estimators": 300}]
    elif isinstance(member, Linear):
        changes = [{"alpha": min(member.alpha * 10, 1e3)}, {"alpha": max(member.alpha / 10, 0.01)}]
    return [_changed(member, **each) for each in changes]


def _changed(learner: Learner, **keys: Any) -> Learner:
    return learner.model_copy(update=keys)


def _is_skewed_amount(data: Dataset) -> bool:
    """Counts and prices, whose causes tend to multiply."""
    target = data.target
    if data.n_classes or target.min() < 0:
        return False
    return bool(target.mean() > np.median(target) + 0.1 * target.std())
