import numpy as np
import pytest
from pytest import approx
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.preprocessing import scale

from tests import tables
from tests.ml.fitting import NONE, Trained

MEMBERS = [
    {"method": "random_forest", "n_estimators": 20},
    {"method": "adaboost", "n_estimators": 20, "max_depth": 2},
    {"method": "linear"},
    {"method": "tree", "name": "memoriser"},
]


@pytest.mark.parametrize("scheme", ["holdout", "out_of_fold"])
@pytest.mark.parametrize(
    "table", [tables.amounts(400), tables.classes(400, n_classes=3), tables.mixed(400)]
)
def test_weights_are_a_mixture_no_worse_than_equal_weights_or_any_member(scheme, table):
    model = Trained(table, "stacking", estimators=MEMBERS, scheme=scheme)
    weights, comparison = np.array(model.report.weights), model.report.comparison
    assert weights.min() >= 0
    assert weights.sum() == approx(1)
    assert comparison.stacked <= min(comparison.equal_weights, comparison.best_member)
    assert comparison.n_rows == (120 if scheme == "holdout" else 400)
    assert weights[3] < 0.8  # weights fitted on the members' own rows would all go to this one
    members = [member.predict(model.inputs()) for member in model.predictor.members]
    assert model.outputs() == approx(np.tensordot(weights, members, 1))


def test_the_weights_are_the_best_on_the_rows_that_members_never_saw():
    table = tables.amounts(400, noise=1)
    model = Trained(table, "stacking", estimators=MEMBERS[2:], scheme="holdout", validation=NONE)
    line, tree = (member.predict(model.inputs())[:, 0] for member in model.predictor.members)
    second = ~np.isclose(tree, table["y"], rtol=0, atol=1e-12)  # a full tree knows its own rows
    losses = [
        np.mean((w * line + (1 - w) * tree - table["y"])[second] ** 2)
        for w in np.linspace(0, 1, 1001)
    ]
    assert second.sum() == approx(120, abs=3)
    assert model.report.weights[0] == approx(np.argmin(losses) / 1000, abs=0.02)
    assert model.validation is None


def test_out_of_fold_members_are_refitted_to_every_row():
    table = tables.amounts()
    model = Trained(table, "stacking", estimators=MEMBERS[3:])
    assert model.predict() == approx(table["y"])
    assert model.report.members[0].spec.name == "memoriser"


def test_the_validation_score_is_not_the_loss_that_the_weights_were_fitted_to():
    members = [{"method": "tree", "max_features": 1, "max_depth": 2}] * 12
    model = Trained(tables.amounts(60, noise=9), "stacking", estimators=members)
    assert model.validation["mse"] > model.report.comparison.stacked * 1.01


def test_a_stack_can_be_a_member():
    inner = {"method": "stacking", "estimators": MEMBERS[2:], "scheme": "holdout"}
    model = Trained(tables.mixed(), "stacking", estimators=[inner, MEMBERS[0]])
    assert model.validation["error"] < model.report.metrics.baseline["error"] * 0.7


def test_linear_models_agree_with_scikit_learn():
    sized, labelled = tables.amounts(), tables.classes(n_classes=3)
    features = scale(tables.matrix(sized))
    ridge = Trained(sized, "linear", alpha=30, validation=NONE)
    logistic = Trained(labelled, "linear", alpha=4, validation=NONE)
    assert ridge.predict() == approx(Ridge(30).fit(features, sized["y"]).predict(features))
    expected = LogisticRegression(C=1 / 4).fit(features, labelled["y"]).predict_proba(features)
    assert logistic.outputs() == approx(expected, abs=1e-3)


def test_a_linear_model_fits_many_categories_and_gaps():
    codes = np.arange(600) % 30
    table = {"kind": [f"k{code}" if code else None for code in codes], "y": np.sin(codes)}
    model = Trained(table, "linear", alpha=1e-6, validation=NONE)
    assert model.predict() == approx(table["y"], abs=1e-4)
    assert model.predict({"kind": ["new"]}) == approx(model.predict()[:1])
