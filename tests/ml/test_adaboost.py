import math

import numpy as np
import pytest
from pytest import approx
from sklearn.ensemble import AdaBoostClassifier
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from stumpwork.errors import InvalidInputError
from tests import tables
from tests.ml.fitting import NONE, Trained, boost, same_splits


def test_the_first_worked_example():
    model = boost(tables.FIRST_EXAMPLE, 3, criterion="error")
    assert model.by_round("error") == approx([3 / 10, 3 / 14, 2 / 11])
    assert model.by_round("alpha") == approx([0.423649, 0.649641, 0.752039], abs=1e-6)
    assert model.by_round("bound") == approx([0.916515, 0.752140, 0.580193], abs=1e-6)
    assert model.by_round("train_error") == approx([0.3, 0.3, 0])
    assert model.replay().weights(2) == approx([1 / 14] * 6 + [1 / 6] * 3 + [1 / 14])
    assert model.by_round("effective_sample_size")[:2] == approx([10, 1 / (7 / 14**2 + 3 / 6**2)])


def test_the_second_worked_example():
    model = boost(tables.SECOND_EXAMPLE, 3, criterion="gini")
    assert model.by_round("error") == approx([1 / 8, 1 / 7, 5 / 24])
    assert model.by_round("alpha") == approx([0.972955, 0.895880, 0.667501], abs=1e-6)
    assert model.by_round("bound") == approx([0.661438, 0.462910, 0.375991], abs=1e-6)
    votes = model.predictor.scores(model.inputs({"x": [8]}))[0]
    assert votes[1] - votes[0] == approx(1.201334, abs=1e-6)
    assert model.outputs({"x": [8]})[0, 1] == approx(0.917031, abs=1e-6)


@pytest.mark.parametrize(
    ("n_classes", "depth", "rate"), [(2, 1, 1.0), (2, 2, 0.5), (3, 1, 1.0), (5, 3, 0.7)]
)
def test_rounds_agree_with_scikit_learn(n_classes, depth, rate):
    table = tables.classes(250, n_classes=n_classes, noise=1)
    weight = np.random.default_rng(1).uniform(0.5, 2, 250)  # so that no two splits tie
    theirs = AdaBoostClassifier(
        DecisionTreeClassifier(max_depth=depth), n_estimators=40, learning_rate=rate
    )
    theirs.fit(tables.matrix(table), table["y"], weight)
    ours = boost(table | {"w": weight}, 40, depth, weight="w", learning_rate=rate)
    assert ours.by_round("error") == approx(theirs.estimator_errors_, rel=1e-9)
    assert 2 * ours.by_round("alpha") == approx(theirs.estimator_weights_, rel=1e-8)
    assert np.array_equal(ours.predict(), theirs.predict(tables.matrix(table)))


def test_regression_follows_adaboost_r2():
    table = tables.amounts(250)
    features, target = tables.matrix(table), table["y"]
    ours = boost(table, 12, 3)
    weight, outputs, alphas = np.full(250, 1 / 250), [], []
    for each in ours.rounds:
        outputs.append(
            DecisionTreeRegressor(max_depth=3).fit(features, target, weight).predict(features)
        )
        loss = np.abs(outputs[-1] - target) / np.abs(outputs[-1] - target).max()
        beta = (weight @ loss) / (1 - weight @ loss)
        alphas.append(-math.log(beta) / 2)
        median = np.quantile(outputs, 0.5, axis=0, weights=alphas, method="inverted_cdf")
        assert (each.error, each.alpha) == approx((weight @ loss, alphas[-1]))
        assert each.train_error == approx(np.mean((median - target) ** 2))
        assert each.z is each.bound is None
        weight = weight * beta ** (1 - loss) / (weight @ beta ** (1 - loss))
    assert len(alphas) == 12
    assert ours.predict() == approx(median)


@pytest.mark.parametrize("seed", range(6))
def test_replayed_weights_give_each_rounds_error_and_the_bound_holds(seed):
    table = tables.mixed(seed=seed)
    variant, costs = ["discrete", "real"][seed % 2], [None, "balanced"][seed // 3]
    model = boost(table, 60, 2, variant=variant, class_weight=costs)
    assert (model.by_round("train_error") <= model.by_round("bound")).all()
    assert model.by_round("z").cumprod() == approx(model.by_round("bound"))
    for number in (1, 2, 37, 60):
        weights = model.replay().weights(number)
        tree = type(model.predictor)(model.predictor.trees.tree(number - 1), np.ones(1), "vote")
        wrong = tree.scores(model.inputs()).argmax(axis=1) != (table["y"] == "stays")
        assert weights @ wrong == approx(model.rounds[number - 1].error, rel=1e-12)
        assert 1 / (weights @ weights) == approx(
            model.rounds[number - 1].effective_sample_size, rel=1e-12
        )


def test_real_adaboost_votes_half_the_smoothed_log_odds():
    model = boost(tables.SECOND_EXAMPLE, 1, variant="real")
    votes = model.predictor.scores(model.inputs({"x": [1, 8]}))
    smoothing = 1 / 16
    odds = [smoothing / (4 / 8 + smoothing), (3 / 8 + smoothing) / (1 / 8 + smoothing)]
    assert votes[:, 1] - votes[:, 0] == approx(np.log(odds) / 2)


def test_real_adaboost_beats_discrete_stumps_on_nested_spheres():
    features = np.random.default_rng(0).normal(size=(7_000, 10))
    outside = (features**2).sum(axis=1) > 9.34
    train, test = (
        tables.columns(features[:2_000], outside[:2_000]),
        tables.columns(features[2_000:], outside[2_000:]),
    )
    real, discrete = (
        np.mean(boost(train, 400, variant=v).predict(test) != test["y"])
        for v in ("real", "discrete")
    )
    assert real <= 0.065 < discrete


def test_a_perfect_learner_stops_with_a_finite_alpha():
    model = boost({"x": list(range(100)), "y": [0] * 50 + [1] * 50}, 10)
    assert model.report.stop_reason == "perfect_fit"
    assert (model.report.n_estimators, model.rounds[0].error) == (1, 0)
    assert model.rounds[0].alpha == approx(math.log(100) / 2)
    assert list(model.predict({"x": [0, 99]})) == [0, 1]


@pytest.mark.parametrize("table", [tables.XOR, {"x": [1] * 6, "y": list("abcabc")}])
def test_a_first_learner_at_chance_is_a_clear_failure(table):
    with pytest.raises(InvalidInputError, match="no better than chance") as failure:
        boost(table, 5)
    assert failure.value.code == "no_weak_learner"


def test_deeper_trees_learn_xor_though_no_first_split_gains():
    assert boost(tables.XOR, 5, 2).report.stop_reason == "perfect_fit"


def test_constant_columns_give_the_majority_and_then_no_weak_learner():
    model = boost({"x": [3] * 9, "kind": ["a"] * 9, "y": [0] * 6 + [1] * 3}, 5)
    assert (model.report.stop_reason, model.report.n_estimators) == ("no_weak_learner", 1)
    assert model.outputs()[0] == approx([2 / 3, 1 / 3])


def coarse_table(n_rows=2_000):
    """Few distinct rows, with both labels: stumps soon have nothing more to give."""
    random = np.random.default_rng(0)
    features = random.integers(4, size=(n_rows, 3))
    return tables.columns(features, random.random(n_rows) < 0.1 + features[:, :2].sum(axis=1) / 10)


@pytest.mark.parametrize("criterion", ["gini", "entropy"])
def test_stumps_that_stall_go_on_by_least_error(criterion):
    table = tables.classes(5_000, 8, noise=1.5)
    table = {name: np.round(column, 1) for name, column in table.items()}
    model = boost(table, 200, criterion=criterion)
    alphas, replay = model.by_round("alpha"), model.replay()
    stalled = int((alphas < 0.005).argmax()) + 1
    assert 10 < stalled < 150 and model.report.stop_reason == "completed"
    assert alphas[stalled:].min() > 0.002
    for number in stalled + 1, 200:
        weighted = table | {"w": replay.weights(number)}
        [least] = boost(weighted, 1, criterion="error", weight="w").rounds
        assert model.rounds[number - 1].error == approx(least.error, rel=1e-9)
    for n_before in stalled - 1, stalled, stalled + 5:
        earlier = boost(table, n_before, criterion=criterion).model
        assert boost(table, 200, criterion=criterion, earlier=earlier).rounds == model.rounds


@pytest.mark.parametrize(("depth", "rate"), [(1, 1.0), (1, 0.5), (2, 1.0)])
def test_rounds_stop_and_say_so_when_no_tree_has_an_edge(depth, rate):
    table = coarse_table()
    model = boost(table, 20_000, depth, learning_rate=rate)
    assert model.report.stop_reason == "no_weak_learner"
    assert model.by_round("alpha").min() >= 1e-6 * rate
    weight = model.replay().weights(model.report.n_estimators + 1) * (2 * table["y"] - 1)
    sides = [table[name] <= cut for name in ("x0", "x1", "x2") for cut in range(3)]
    assert max(abs(weight @ side) + abs(weight @ ~side) for side in sides) < 1.1e-6


def test_regression_keeps_a_first_tree_that_cannot_be_boosted():
    model = boost({"x": [1] * 4, "y": [0.5, 1.5, 0.5, 1.5]}, 5, task="regression")
    assert model.report.stop_reason == "no_weak_learner"
    assert "no_weak_learner" in model.warnings
    assert model.predict() == approx([1] * 4)


def test_a_constant_target_is_a_perfect_fit_for_regression():
    model = boost({"x": list(range(30)), "y": [0.1] * 30}, 5, task="regression", validation={})
    assert model.report.stop_reason == "perfect_fit"
    assert set(model.predict()) == {0.1}


@pytest.mark.parametrize(
    ("table", "keys"),
    [
        (tables.classes(), {"n_estimators": 5_000}),
        (tables.classes(), {"n_estimators": 5_000, "max_depth": 3}),
        (tables.classes(), {"learning_rate": 10}),
        (tables.classes(n_classes=4), {"learning_rate": 100, "validation": {}}),
        (tables.classes(), {"learning_rate": 100, "variant": "real"}),
        (tables.amounts(), {"learning_rate": 100, "max_depth": 3, "validation": {}}),
    ],
)
def test_long_runs_and_high_rates_stay_finite(table, keys):
    model = boost(table, **{"n_estimators": 300} | keys)
    for field in ("error", "alpha", "train_error", "effective_sample_size"):
        assert np.isfinite(model.by_round(field)).all()
    assert np.isfinite(model.outputs()).all()
    assert model.replay().weights(len(model.rounds)).sum() == approx(1)
    if model.report.classes:
        assert np.isfinite(model.by_round("bound")).all()
        assert (model.by_round("train_error") <= model.by_round("bound")).all()
    if "learning_rate" not in keys:
        assert (len(model.rounds), model.rounds[-1].train_error) == (5_000, 0)


def test_rows_of_zero_weight_or_with_no_target_are_as_if_absent():
    table = tables.classes()
    kept = np.arange(200) % 4 > 0
    without = boost({name: values[kept] for name, values in table.items()}, 20)
    zeroed = boost(table | {"w": kept.astype(float)}, 20, weight="w")
    blanked = boost(
        table | {"y": [int(y) if keep else None for y, keep in zip(table["y"], kept, strict=True)]},
        20,
    )
    assert same_splits(zeroed, without)
    assert same_splits(blanked, without)
    assert "50 rows" in zeroed.warnings["zero_weight"]
    assert "50 rows" in blanked.warnings["missing_target"]
    assert np.array_equal(blanked.replay().rows, np.flatnonzero(kept))


def test_a_weight_counts_like_repeated_rows():
    table, repeats = tables.classes(100), np.arange(100) % 3 + 1
    weighted = boost(table | {"w": repeats}, 15, weight="w")
    repeated = boost({name: values.repeat(repeats) for name, values in table.items()}, 15)
    assert weighted.by_round("error") == approx(repeated.by_round("error"))
    assert weighted.report.metrics.train == approx(repeated.report.metrics.train)


@pytest.mark.parametrize(
    ("table", "keys"),
    [
        (tables.mixed(), {}),
        (tables.mixed(), {"variant": "real"}),
        (tables.amounts(), {"max_features": 2}),
    ],
)
def test_a_continued_model_equals_one_longer_run(table, keys):
    short, long = boost(table, 7, 3, **keys), boost(table, 20, 3, **keys)
    continued = boost(table, 20, 3, earlier=short.model, **keys)
    assert all(map(np.array_equal, continued.predictor.trees, long.predictor.trees, strict=True))
    assert np.array_equal(continued.by_round("alpha"), long.by_round("alpha"))
    assert continued.by_round("bound" if long.report.classes else "error") == approx(
        long.by_round("bound" if long.report.classes else "error")
    )


def test_validation_picks_a_depth_that_stumps_cannot_match_and_says_so():
    features = np.random.default_rng(0).normal(size=(600, 3))
    table = tables.columns(
        features, (features[:, 0] * features[:, 1] > 0) + 2 * (features[:, 2] > 1)
    )
    picked, stumps = Trained(table, "adaboost", n_estimators=30), boost(table, 30, validation={})
    depth = picked.report.spec.max_depth
    assert [rung.max_depth for rung in picked.report.tuning if rung.chosen] == [depth]
    assert f"max_depth of {depth}" in picked.warnings["depth_chosen"]
    assert picked.validation["error"] < stumps.validation["error"] / 3
    assert "depth_assumed" in Trained(table, "adaboost", validation=NONE).warnings


def test_given_rounds_are_trained_in_full_unless_early_stopping_is_asked_for():
    table = tables.classes(300, noise=3)
    full, stopped = (
        boost(table, 500, 2, validation={}, early_stopping=stop) for stop in (None, True)
    )
    assert (full.report.n_estimators, full.report.stop_reason) == (500, "completed")
    assert stopped.report.stop_reason == "early_stopping"
    assert stopped.report.n_estimators == stopped.report.spec.n_estimators < 100
    assert stopped.by_round("validation_error") == approx(
        full.by_round("validation_error")[: len(stopped.rounds)]
    )


def test_by_default_regression_stops_before_more_rounds_make_it_worse():
    def with_outliers(seed):
        table = tables.amounts(600, seed=seed)
        return table | {"y": table["y"] + np.random.default_rng(seed).standard_t(2, 600)}

    clean = tables.amounts(2_000, noise=0, seed=9)
    default, long = (
        Trained(with_outliers(1), "adaboost", max_depth=3),
        boost(with_outliers(1), 200, 3),
    )
    losses = [np.mean((model.predict(clean) - clean["y"]) ** 2) for model in (default, long)]
    assert default.report.stop_reason == "early_stopping"
    assert losses[0] < losses[1]


def test_the_hardest_rows_are_mostly_the_flipped_labels():
    table = tables.classes(1_000, noise=0)
    flipped = np.arange(0, 1_000, 50)
    table["y"][flipped] ^= 1
    hardest = boost(table, 100).replay().hardest()
    assert np.isin(hardest.rows[:20], flipped).sum() >= 15


def test_margins_are_the_true_vote_less_the_best_other():
    model = boost(tables.FIRST_EXAMPLE, 3, criterion="error")
    first, second, third = model.by_round("alpha") / model.by_round("alpha").sum()
    by_hand = np.repeat(
        [
            first + second - third,
            first - second + third,
            second + third - first,
            first + second - third,
        ],
        [3, 3, 3, 1],
    )
    assert model.replay().margins(3) == approx(by_hand)
