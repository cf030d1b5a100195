from functools import partial

import numpy as np
import pytest
from sklearn import metrics
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

from stumpwork.errors import InvalidInputError
from tests import tables
from tests.ml.fitting import NONE, Trained, same_splits


def fit(columns, n_estimators=10, **keys):
    keys = {"validation": NONE} | keys
    return Trained(columns, "gradient_boosting", n_estimators=n_estimators, **keys)


def counts(n_rows=250, seed=0):
    table = tables.amounts(n_rows, seed=seed)
    return table | {"y": np.random.default_rng(seed).poisson(np.exp(table["x0"])) * 1.0}


def test_a_worked_example():
    # From the mean of 4, the sides' residuals sum to -6 and 6. Each step is half of 6 / (2 + 1).
    table = {"x": [1, 2, 3, 4], "y": [0.0, 2.0, 6.0, 8.0]}
    model = fit(table, 1, max_depth=1, learning_rate=0.5, task="regression")
    assert list(model.predict()) == [3, 3, 5, 5]
    assert model.by_round("train_loss") == [5]


@pytest.mark.parametrize("l2", [0.0, 3.0])
@pytest.mark.parametrize("size", [{"max_leaf_nodes": 6}, {"max_depth": 3, "max_leaf_nodes": None}])
@pytest.mark.parametrize(
    "table", [tables.amounts(250), tables.classes(250)], ids=["amounts", "two"]
)
def test_it_agrees_with_scikit_learn(table, size, l2):
    # With 250 rows every value has its own bin. Random weights leave no ties.
    weight = np.random.default_rng(1).uniform(0.5, 1.5, 250)
    weight /= weight.mean()
    keys = size | {"l2_regularization": l2, "min_samples_leaf": 8, "learning_rate": 0.3}
    oracle = (
        HistGradientBoostingClassifier
        if table["y"].dtype.kind == "i"
        else HistGradientBoostingRegressor
    )
    theirs = oracle(max_iter=10, **keys).fit(tables.matrix(table), table["y"], weight)
    expected = getattr(theirs, "predict_proba", theirs.predict)(tables.matrix(table))
    ours = fit(table | {"w": weight}, weight="w", **keys)
    # Its gradients are float32.
    assert ours.outputs().squeeze() == pytest.approx(expected, abs=1e-5)


def test_a_softmax_round_takes_a_newton_step_for_each_class():
    table = {"x": [0, 0, 0, 1, 1, 1], "y": [*"aabbcc"]}
    model = fit(table, 1, max_depth=1, learning_rate=1, l2_regularization=0)
    # Each hessian is 3/2 * 1/3 * 2/3, so a side's sum is 1, and its step is its count less 1.
    odds = np.exp([1, 0, -1])
    assert model.outputs()[0] == pytest.approx(odds / odds.sum())
    assert model.predictor.trees.n_trees == 3


@pytest.mark.parametrize(
    ("table", "keys", "loss"),
    [
        (tables.amounts(), {}, metrics.mean_squared_error),
        (tables.amounts(), {"loss": "absolute_error"}, metrics.mean_absolute_error),
        (
            tables.amounts(),
            {"loss": "quantile", "quantile": 0.8},
            partial(metrics.mean_pinball_loss, alpha=0.8),
        ),
        (counts(), {"loss": "poisson", "task": "regression"}, metrics.mean_poisson_deviance),
        (tables.classes(), {}, metrics.log_loss),
        (tables.classes(n_classes=4), {"subsample": 0.6, "max_features": 2}, metrics.log_loss),
    ],
)
def test_each_loss_falls_and_its_rounds_describe_the_served_model(table, keys, loss):
    test = {name: values[:60] for name, values in table.items()}
    named = {"kind": "dataset", "dataset_id": "test"}
    model = fit(table, 30, test=test, validation=named, calibration="none", **keys)
    last = model.rounds[-1]
    assert last.train_loss == pytest.approx(loss(table["y"], model.outputs().squeeze()))
    assert last.validation_loss == pytest.approx(loss(test["y"], model.outputs(test).squeeze()))
    scores = model.report.metrics.train
    assert last.train_error == pytest.approx(scores.get("error", scores.get("mse")))
    assert last.train_loss < 0.6 * model.rounds[0].train_loss


@pytest.mark.parametrize("level", [0.1, 0.9])
def test_a_quantile_has_that_share_of_new_rows_below_it(level):
    model = fit(tables.amounts(3_000, noise=1), 100, loss="quantile", quantile=level, max_depth=3)
    fresh = tables.amounts(3_000, noise=1, seed=1)
    assert np.mean(fresh["y"] < model.predict(fresh)) == pytest.approx(level, abs=0.04)


def test_validation_stops_early_on_noise_and_goes_on_where_there_is_signal():
    noise, signal = (
        Trained(table, "gradient_boosting") for table in (tables.noise(), tables.amounts(1_000))
    )
    assert noise.report.stop_reason == "early_stopping"
    assert noise.validation["error"] > 0.42
    assert signal.validation["r2"] > 0.96
    assert signal.report.n_estimators == len(signal.rounds) > 25


def test_validation_picks_sharp_trees_for_steps_and_leaves_given_keys_alone():
    table = tables.amounts(600)
    table["y"] = (table["x0"] > 0.3) * (table["x1"] > -0.2) * 10.0 + np.arange(600) % 2 / 100
    picked = Trained(table, "gradient_boosting", max_features=1.0, learning_rate=0.3)
    spec = picked.report.spec
    assert [(rung.splitter, rung.chosen) for rung in picked.report.tuning] == [
        ("random", False),
        ("best", True),
    ]
    assert (spec.max_features, spec.learning_rate, spec.max_leaf_nodes) == (1.0, 0.3, 31)
    assert np.array_equal(Trained(table, **spec.model_dump()).outputs(), picked.outputs())


@pytest.mark.parametrize("table", [tables.amounts(), tables.classes(n_classes=3)])
def test_a_run_carried_on_in_validation_is_the_same_as_one_long_run(table):
    keys = {"max_depth": 2, "learning_rate": 0.003, "validation": {"kind": "holdout"}}
    carried = fit(table, 250, early_stopping=True, **keys)  # by way of 100 and 200 rounds
    assert carried.rounds == fit(table, 250, **keys).rounds


@pytest.mark.parametrize("scale", [1e-30, 1e30])
def test_scaling_the_target_changes_no_split(scale):
    table = tables.amounts()
    assert same_splits(fit(table), fit(table | {"y": table["y"] * scale}))


def test_continuing_gives_the_model_of_one_long_run():
    table, keys = tables.mixed(), {"subsample": 0.8}
    continued = fit(table, 12, earlier=fit(table, 5, **keys).model, **keys)
    assert np.array_equal(continued.outputs(), fit(table, 12, **keys).outputs())


def test_a_constant_target_and_a_separable_one_stay_finite():
    assert set(fit({"x": range(50), "y": [0.1] * 50}, task="regression").predict()) == {0.1}
    model = fit(
        {"x": range(50), "y": [0] * 25 + [1] * 25}, 2_000, learning_rate=10, l2_regularization=0
    )
    assert np.isfinite(model.outputs()).all() and model.rounds[-1].train_error == 0


@pytest.mark.parametrize(
    ("table", "keys", "cause"),
    [
        (tables.amounts(), {"loss": "poisson"}, "zero or more"),
        (tables.amounts(), {"loss": "log_loss"}, "does not suit regression"),
        (tables.mixed(), {"loss": "absolute_error"}, "does not suit classification"),
        (tables.amounts(), {"learning_rate": 10, "n_estimators": 500}, "Lower learning_rate"),
    ],
)
def test_what_cannot_work_is_refused(table, keys, cause):
    with pytest.raises(InvalidInputError, match=cause):
        fit(table, **keys)
