"""The positive class, a kept threshold, and the values that a prediction may take."""

import numpy as np
import pytest
from pytest import approx

from stumpwork.training.rescoring import rescored
from tests import tables
from tests.ml.fitting import NONE, Trained


@pytest.mark.parametrize(
    ("common", "rare", "positive"),
    [
        ("legit", "fraud", "fraud"),
        ("benign", "malignant", "malignant"),
        (2, 1, 1),
        (1, 0, 1),
        (1, -1, 1),
        (True, False, True),
        ("Yes", "no", "Yes"),
        ("Y", "N", "Y"),
        ("positive", "negative", "positive"),
        ("spam", "not spam", "spam"),
        ("Smoker", "Non-smoker", "Smoker"),
    ],
)
def test_the_positive_class_is_the_true_one_or_else_the_rarer(common, rare, positive):
    report = Trained({"x": range(8), "y": [common] * 6 + [rare] * 2}, "tree").report
    assert report.positive_class == report.spec.positive_class == positive


def test_the_rarer_class_goes_by_weight_and_a_tie_goes_to_the_last():
    table = {"x": range(4), "y": list("aabb"), "w": [1, 1, 1, 2]}
    assert Trained(table, "tree").report.positive_class == "b"
    assert Trained(table, "tree", weight="w").report.positive_class == "a"


def skewed(n_rows):
    table = tables.classes(n_rows, n_classes=4, noise=1.5)
    return table | {"y": np.where(table["y"] == 3, "fraud", "legit"), "w": 1 + table["x3"] ** 2}


@pytest.mark.parametrize(
    ("n_rows", "keys", "before", "after"),
    [
        (300, {}, None, 0.123456),
        (300, {"weight": "w", "positive_class": "legit"}, 0.5, 0.9),
        (300, {"class_weight": "balanced"}, 0.7, None),
        (300, {"validation": NONE}, None, 1.0),
        (6_000, {}, None, 0.215),
    ],
)
def test_a_report_restated_for_a_threshold_is_that_of_training_with_it(n_rows, keys, before, after):
    old, new = (
        Trained(skewed(n_rows), "tree", max_depth=5, threshold=threshold, **keys)
        for threshold in (before, after)
    )
    restated, wanted = rescored(old.report, after, old.model), new.report
    assert (restated.spec, restated.validation) == (wanted.spec, wanted.validation)
    assert restated.metrics.train == approx(wanted.metrics.train)
    if wanted.validation:
        assert restated.metrics.validation == approx(wanted.metrics.validation)
        assert restated.metrics.baseline == wanted.metrics.baseline
        errors = restated.metrics.standard_error, wanted.metrics.standard_error
        assert errors[0] == approx(errors[1], rel=0.3 if "weight" in keys else 1e-6)
        assert np.array(restated.confusion.matrix) == approx(np.array(wanted.confusion.matrix))


def test_without_its_counts_a_report_goes_by_the_nearest_tabled_threshold():
    old, new = (Trained(skewed(300), "linear", threshold=each).report for each in (None, 0.2))
    restated = rescored(old, 0.20001)
    assert (restated.spec.threshold, restated.validation.threshold) == (0.20001, 0.2)
    assert restated.metrics.validation == approx(new.metrics.validation)
    assert restated.metrics.train["error"] is None
    assert np.array(restated.confusion.matrix) == approx(np.array(new.confusion.matrix))


@pytest.mark.parametrize("keys", [{"threshold": 0.1}, {"class_weight": {"fraud": 20}}])
def test_the_baseline_is_the_best_constant_answer_whatever_the_decision(keys):
    assert Trained(skewed(400), "tree", **keys).report.metrics.baseline["error"] == approx(0.25)


TARGETS = {
    "amount": (lambda signal: np.exp(2 * signal), 0, np.inf),
    "debt": (lambda signal: -np.exp(2 * signal), -np.inf, 0),
    "count": (lambda signal: np.exp(signal - 1).round(), 0, np.inf),
    "rating": (lambda signal: (3 + signal).round().clip(1, 5), 1, 5),
    "capped": (lambda signal: (20 * signal).clip(max=25), -np.inf, 25),
    "correlation": (lambda signal: np.tanh(signal), -1, 1),
    "share": (lambda signal: 1 / (1 + np.exp(-3 * signal)), 0, 1),
}


@pytest.mark.parametrize("name", TARGETS)
@pytest.mark.parametrize(
    "keys",
    [
        {"method": "gradient_boosting", "n_estimators": 40, "max_depth": 2},
        {"method": "gradient_boosting", "n_estimators": 20, "loss": "quantile", "quantile": 0.9},
        {"method": "kernel", "n_landmarks": 50},
    ],
    ids=["boosting", "quantile", "kernel"],
)
def test_predictions_and_intervals_stay_possible(name, keys):
    form, low, high = TARGETS[name]
    table, new = tables.amounts(300), tables.amounts(300, seed=1)
    model = Trained(table | {"y": form(table["y"] / 2)}, task="regression", **keys)
    predictions = model.predict(new)
    for level in (0.2, 0.9):
        lower, upper = model.model.intervals.around(predictions, level).T
        assert ((low <= lower) & (lower <= predictions)).all()
        assert ((predictions <= upper) & (upper <= high)).all()
    truth = form(new["y"] / 2)
    assert np.mean((lower <= truth) & (truth <= upper)) > 0.8


def test_a_line_goes_beyond_its_rows_but_keeps_its_sign():
    model = Trained({"x": range(100), "y": np.arange(100.0)}, "linear", alpha=1e-6)
    assert model.predict({"x": [-50, 150]}) == approx([0, 150])


def test_the_last_step_of_a_trend_is_no_ceiling():
    model = Trained({"day": range(300), "y": 1 + np.arange(300) // 30}, "linear", task="regression")
    assert model.predict({"day": [500]}) == approx([17], abs=0.5)
