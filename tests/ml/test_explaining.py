"""Contributions against Shapley values found by trying every coalition."""

from itertools import combinations
from math import comb

import numpy as np
import pytest
from pytest import approx

from stumpwork.budget import AbandonedError, Budget, current_budget
from stumpwork.errors import InvalidInputError
from stumpwork.inspection.contributions import explainer
from stumpwork.inspection.readable import readable_tree
from tests import tables
from tests.ml.fitting import NONE, Trained, boost

COUNTS = tables.amounts() | {"y": np.random.default_rng(0).poisson(30, 200)}
WIDE = tables.mixed(2_000) | {"colour": [f"c{row % 300}" for row in range(2_000)]}


def explained(trained, columns=None):
    found = explainer(trained.model, trained.predictor)
    return found, found.explain(trained.inputs(columns))


def goes_left(model, node, cells):
    """By the readable rule and the unbinned value, so nothing is shared with the kernel."""
    index = [each.name for each in model.encoder.features].index(node.feature)
    value = cells[model.encoder.layout.index((index, node.part))]
    if np.isnan(value) or (node.categories and not value):
        return node.missing == "left"
    if node.categories:
        category = model.encoder.features[index].categories[int(value) - 1]
        return (category in node.categories) == (node.operator == "in")
    return node.operator == "is present" if node.threshold is None else value <= node.threshold


def brute_force(trained, cells):
    """By output: the base, and each feature's mean gain over every order of learning them."""
    model, ensemble, names = trained.model, trained.predictor, trained.report.features
    trees = [ensemble.trees.tree(index) for index in range(ensemble.trees.n_trees)]
    readable = [readable_tree(tree, model.encoder, model.bins, [], 10_000) for tree in trees]
    nodes = [{node.id: node for node in tree.nodes} for tree in readable]

    def expected(index, at, known):
        tree, node = trees[index], nodes[index][at]
        if tree.column[at] < 0:
            return tree.values[tree.child[at]]
        if node.feature in known:
            return expected(
                index, node.left if goes_left(model, node, cells) else node.right, known
            )
        both = [node.left, node.right]
        return np.average([expected(index, at, known) for at in both], 0, tree.cover[both].tolist())

    def worth(known):
        by_tree = [expected(index, 0, known) for index in range(len(trees))]
        return ensemble.weights @ np.reshape(by_tree, (len(ensemble.weights), -1))

    sizes = range(len(names) + 1)
    worths = {frozenset(known): worth(known) for n in sizes for known in combinations(names, n)}
    gains = [
        sum(
            (worths[known | {name}] - worths[known]) / len(names) / comb(len(names) - 1, len(known))
            for known in worths
            if name not in known
        )
        for name in names
    ]
    return np.column_stack([worths[frozenset()], *gains])


@pytest.mark.parametrize(
    ("table", "method", "keys", "shown"),
    [
        (tables.mixed(), "adaboost", {"positive_class": "stays"}, [[-1, 1]]),
        (tables.mixed(), "adaboost", {"variant": "real", "positive_class": "leaves"}, [[1, -1]]),
        (tables.classes(n_classes=3), "adaboost", {}, np.eye(3)),
        (tables.mixed(), "random_forest", {"max_depth": 9}, [[1 / 3, 0]]),
        (tables.amounts(60, n_columns=6), "bagging", {"max_depth": 12}, [[1 / 3]]),
        (tables.mixed(), "gradient_boosting", {"positive_class": "leaves"}, [[-1]]),
        (tables.classes(n_classes=3), "gradient_boosting", {}, np.eye(3)),
        (COUNTS, "gradient_boosting", {"loss": "poisson"}, [[1]]),
        (WIDE, "bagging", {}, [[1 / 3, 0]]),
    ],
)
def test_contributions_are_the_shapley_values(table, method, keys, shown):
    keys = {"n_estimators": 3, "max_depth": 4, "validation": NONE} | keys
    trained = Trained(table, method, **keys)
    found, (contributions, raw_scores) = explained(trained)
    for row in (0, 11, 13, len(table["y"]) - 1):
        ours = np.column_stack([found.base, contributions[:, :, row]])
        assert ours == approx(shown @ brute_force(trained, trained.inputs().values[:, row]))
    assert found.base[:, None] + contributions.sum(axis=1) == approx(raw_scores)


def test_a_worked_example():
    """Of two fair coins that must both be heads, each is worth half of 1 - 1/4."""
    trained = Trained(tables.XOR | {"y": [0, 0, 0, 1]}, "tree", validation=NONE)
    found, (contributions, _) = explained(trained)
    assert found.base == approx([1 / 4])
    assert approx(np.array([[-1, -1], [-3, 1], [1, -3], [3, 3]])) == contributions[0].T * 8


def test_a_tree_with_no_split_is_all_base():
    found, (contributions, raw_scores) = explained(boost({"x": [1] * 4, "y": [0, 0, 0, 1]}, 1))
    assert not contributions.any() and raw_scores == approx(np.full((1, 4), found.base[0]))


def test_deep_trees_on_many_columns_still_add_up():
    trained = Trained(tables.noise(1_500, 60), "bagging", n_estimators=2, validation=NONE)
    found, (contributions, _) = explained(trained)
    assert found.base + contributions[0].sum(axis=0) == approx(trained.outputs()[:, 1], abs=1e-12)


def softmax(logits):
    return np.exp(logits) / np.exp(logits).sum(axis=0)


def stack_of(*methods):
    members = [
        {"method": each} | ({"max_depth": 3} if each != "linear" else {}) for each in methods
    ]
    return {"method": "stacking", "estimators": members}


@pytest.mark.parametrize(
    ("table", "keys", "scale", "link"),
    [
        (tables.mixed(), {"method": "linear"}, "log_odds", lambda raw: softmax([*raw, *0 * raw])),
        (tables.classes(n_classes=3), {"method": "linear"}, "logit", softmax),
        (tables.classes(n_classes=3), {"method": "gradient_boosting"}, "logit", softmax),
        (tables.classes(n_classes=3), {"method": "adaboost"}, "vote", lambda raw: softmax(2 * raw)),
        (COUNTS, {"method": "gradient_boosting", "loss": "poisson"}, "log_mean", np.exp),
        (tables.amounts(), stack_of("linear", "gradient_boosting", "tree"), "value", np.array),
        (tables.classes(n_classes=3), stack_of("tree", "bagging"), "probability", np.array),
    ],
)
def test_the_sum_gives_the_prediction_through_its_scale(table, keys, scale, link):
    trained = Trained(table, **keys, validation=NONE, calibration="none")
    found, (contributions, raw_scores) = explained(trained)
    assert trained.predictor.scale(len(trained.model.target.classes)) == scale
    assert found.base[:, None] + contributions.sum(axis=1) == approx(raw_scores)
    assert approx(trained.outputs()) == link(raw_scores).T


def test_a_lines_contribution_is_its_slope_times_the_distance_from_the_mean():
    table = tables.amounts()
    table["y"] = 5 + 2 * table["x0"] - table["x1"]
    _, (contributions, _) = explained(Trained(table, "linear", alpha=1e-8, validation=NONE))
    centred = tables.matrix(table) - tables.matrix(table).mean(axis=0)
    assert approx(centred * [2, -1, 0, 0], abs=1e-6) == contributions[0].T


@pytest.mark.parametrize(
    ("table", "keys", "cause"),
    [
        (tables.amounts(), {"method": "adaboost", "n_estimators": 3}, "median"),
        (tables.mixed(), stack_of("linear", "bagging"), "averages probabilities"),
    ],
)
def test_a_model_that_is_not_a_sum_says_so(table, keys, cause):
    with pytest.raises(InvalidInputError, match=cause):
        explained(Trained(table, **keys, validation=NONE))


def test_one_slow_row_is_explained_a_few_trees_at_a_time_and_stops_when_abandoned(monkeypatch):
    trained = Trained(tables.classes(n_classes=3), "gradient_boosting", n_estimators=4, max_depth=3)
    row = tables.classes(1)
    whole = explained(trained, row)[1].contributions
    monkeypatch.setattr("stumpwork.engine.tree_shap._STEPS_BETWEEN_CHECKS", 1)
    assert np.array_equal(explained(trained, row)[1].contributions, whole)
    token = current_budget.set(Budget(is_abandoned=True))
    with pytest.raises(AbandonedError):
        explained(trained, row)
    current_budget.reset(token)
