"""What to try: first a varied portfolio, then variations on whatever earned a place."""

from itertools import chain, zip_longest

import numpy as np

from stumpwork.features.dataset import Dataset
from stumpwork.methods.bagging.method import RandomForest
from stumpwork.methods.base import Method
from stumpwork.methods.gradient_boosting.method import (
    SMALL_TABLE_ROWS,
    GradientBoosting,
    kinds_of_tree,
)
from stumpwork.methods.kernel import Kernel
from stumpwork.methods.linear import Linear

_MAX_FOREST_ROWS = 100_000  # past this a forest is slow to store, and seldom helps
_MEMBERS_VARIED = 3


def first_choices(data: Dataset, metric: str, is_forecast: bool) -> list[Method]:
    """The specs to try first: likeliest first and varied, since time may run out at any point."""
    n_rows = len(data.target)
    kinds = kinds_of_tree(n_rows, is_forecast)[:: 1 if n_rows <= SMALL_TABLE_ROWS else -1]
    loss = "absolute_error" if metric == "mae" else None
    boosting = GradientBoosting(method="gradient_boosting", learning_rate=0.1, loss=loss)
    likelier, other = (boosting.changed(**kind) for kind in kinds)
    plain, refined = (Kernel(method="kernel", n_refinements=count) for count in (0, 2))
    forest = [RandomForest(method="random_forest")] * (n_rows <= _MAX_FOREST_ROWS)
    skewed = [likelier.changed(loss="poisson")] * _is_skewed_amount(data)
    line = Linear(method="linear")
    choices: list[Method] = [likelier, *forest, *skewed, other, plain, refined, line]
    if n_rows <= SMALL_TABLE_ROWS:
        choices = [likelier, plain, *forest, refined, *skewed, other, line]
    return [each for each in choices if data.values is not None or not each.reads_values]


def variations(members: list[Method], tried: list[Method], n_rows: int) -> list[Method]:
    """Untried variations of the members, which come heaviest first and take turns."""
    turns = zip_longest(*(member.variations(n_rows) for member in members[:_MEMBERS_VARIED]))
    found: list[Method] = []
    for each in chain(*turns):
        if each is not None and is_new(each, tried + found):
            found.append(each)
    return found


def is_new(learner: Method, tried: list[Method]) -> bool:
    return not any(_is_no_better(learner, each) for each in tried)


def _is_no_better(learner: Method, tried: Method) -> bool:
    """Whether it is the same model, with no more trees, landmarks or steps to speak of."""
    ours, theirs = (each.model_dump(exclude=each.effort_keys) for each in (learner, tried))
    return ours == theirs and learner.effort < 1.3 * tried.effort


def _is_skewed_amount(data: Dataset) -> bool:
    """Whether the target is non-negative and skewed, as counts and prices are."""
    target = data.target
    if data.n_classes or target.min() < 0:
        return False
    return bool(target.mean() > np.median(target) + 0.1 * target.std())
