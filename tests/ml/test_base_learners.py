"""Bagging and AdaBoost over learners other than trees."""

from dataclasses import replace

import numpy as np
import pytest
from pydantic import TypeAdapter, ValidationError
from pytest import approx
from sklearn.ensemble import (
    AdaBoostClassifier,
    AdaBoostRegressor,
    BaggingClassifier,
    BaggingRegressor,
)
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.preprocessing import scale

from stumpwork.errors import InvalidInputError
from stumpwork.execution.checkpoints import Checkpoints
from stumpwork.methods import kernel
from stumpwork.methods.registry import Learner
from stumpwork.predictors.base import Estimator
from stumpwork.predictors.members import MemberEnsemble
from stumpwork.training import model_file
from tests import tables
from tests.ml.fitting import NONE, Trained

LINE = {"method": "linear"}
KERNEL = {"method": "kernel", "n_landmarks": 20, "n_refinements": 0}
STUMPS = {"method": "adaboost", "n_estimators": 3, "max_depth": 1}
BASES = [
    LINE,
    KERNEL,
    STUMPS,
    {"method": "gradient_boosting", "n_estimators": 3, "max_depth": 2},
    {"method": "random_forest", "n_estimators": 3, "max_depth": 2},
    {"method": "bagging", "n_estimators": 2, "estimator": LINE},
    {"method": "stacking", "scheme": "holdout", "estimators": [LINE, {"method": "tree"}]},
]


def curved(n_rows=300, n_classes=2, seed=0):
    """Classes that a line gets partly wrong, in a way that later rounds can mend."""
    features = scale(np.random.default_rng(seed).normal(size=(n_rows, 3)))
    signal = features[:, 0] + features[:, 1] ** 2 + features[:, 2] * features[:, 0]
    edges = np.quantile(signal, np.arange(1, n_classes) / n_classes)
    return tables.columns(features, np.searchsorted(edges, signal))


@pytest.mark.parametrize("n_classes", [2, 3])
def test_boosted_logistic_regression_has_scikit_learns_errors_alphas_and_predictions(n_classes):
    table = curved(n_classes=n_classes)
    keys = {"n_estimators": 5, "learning_rate": 0.3}
    ours = Trained(table, "adaboost", estimator=LINE, validation=NONE, **keys)
    # Its weights sum to one and ours to the number of rows, which scales the penalty.
    theirs = AdaBoostClassifier(LogisticRegression(alpha=1 / 300), **keys)
    theirs.fit(features := tables.matrix(table), table["y"])
    assert len(ours.rounds) == len(theirs.estimators_) == 5
    assert ours.by_round("error") == approx(theirs.estimator_errors_)
    assert 2 * ours.by_round("alpha") == approx(theirs.estimator_weights_)
    assert np.array_equal(ours.predict(), theirs.predict(features))


def test_boosted_ridge_is_the_weighted_median_and_as_good_as_scikit_learns():
    table, new = tables.amounts(400), tables.amounts(400, seed=1)
    ours = Trained(table, "adaboost", estimator=LINE, n_estimators=8, validation=NONE)
    each = np.hstack([member.predict(ours.inputs(new)) for member in ours.predictor.members])
    order = each.argsort(axis=1)
    below = ours.predictor.weights[order].cumsum(axis=1)
    median = np.take_along_axis(each, order, 1)[np.arange(400), (below < below[:, -1:] / 2).sum(1)]
    assert ours.predictor.scores(ours.inputs(new))[:, 0] == approx(median)
    # scikit-learn draws rows where we weigh them, so only the quality can agree.
    theirs = AdaBoostRegressor(Ridge(), n_estimators=8, random_state=0)
    theirs.fit(tables.matrix(table), table["y"])
    errors = [np.std(each - new["y"]) for each in (median, theirs.predict(tables.matrix(new)))]
    assert errors[0] == approx(errors[1], rel=0.03)


@pytest.mark.parametrize("is_classes", [False, True])
def test_bagged_lines_are_scikit_learns_on_the_same_samples(is_classes):
    table = tables.classes(noise=2) if is_classes else tables.amounts()
    base = LINE | {"alpha": 1e-8}  # so that each member's own scaling makes no difference
    ours = Trained(table, "bagging", estimator=base, n_estimators=20, calibration="none")
    features, spec = tables.matrix(table), ours.report.spec
    counts = np.array([spec.sample_counts(member, 200) for member in range(20)])
    line = LogisticRegression(alpha=1e-8) if is_classes else Ridge(1e-8)

    def outputs(fitted):
        return fitted.predict_proba(features)[:, 1] if is_classes else fitted.predict(features)

    each = np.array([outputs(line.fit(features, table["y"], drawn)) for drawn in counts])
    assert ours.predictor.scores(ours.inputs())[:, -1] == approx(each.mean(axis=0), abs=2e-3)
    out_of_bag = np.average(each, axis=0, weights=counts == 0)
    error = ((out_of_bag > 0.5) != table["y"]) if is_classes else (out_of_bag - table["y"]) ** 2
    assert ours.report.validation.kind == "out_of_bag"
    assert ours.report.out_of_bag.curve[-1].error == approx(error.mean(), rel=1e-6)
    # With its own samples, it is a second estimate of the same mean.
    bagged = (BaggingClassifier if is_classes else BaggingRegressor)(line, 20, random_state=0)
    assert outputs(bagged.fit(features, table["y"])) == approx(each.mean(axis=0), abs=0.15)
    assert ours.report.importance[0].feature in ("x0", "x1")


@pytest.mark.parametrize("base", BASES, ids=lambda base: base["method"])
@pytest.mark.parametrize("method", ["bagging", "adaboost"])
def test_any_learner_is_a_base_learner(method, base):
    holdout = {"validation": {"kind": "holdout"}, "n_estimators": 2}
    for table, score in (tables.mixed(120), "log_loss"), (tables.amounts(120), "mse"):
        trained = Trained(table, method, estimator=base, **holdout)
        assert trained.report.spec.estimator.method == base["method"]
        assert trained.validation[score] < trained.report.metrics.baseline[score]
        assert trained.report.n_estimators == len(trained.predictor.members)


@pytest.mark.parametrize("keys", [{}, {"variant": "real"}])
def test_the_replayed_weights_are_those_that_each_round_was_judged_by(keys):
    table = curved()
    trained = Trained(table, "adaboost", estimator=KERNEL, n_estimators=4, validation=NONE, **keys)
    replay = trained.replay()
    for number, member in enumerate(trained.predictor.members, 1):
        wrong = member.predict(trained.inputs()).argmax(axis=1) != table["y"]
        assert replay.weights(number) @ wrong == approx(trained.rounds[number - 1].error)
    assert (trained.by_round("train_error") <= trained.by_round("bound")).all()
    margins = replay.margins(4)
    assert (margins < 0).mean() == approx(trained.rounds[-1].train_error)
    assert 0.1 < margins.max() <= 1


@pytest.mark.parametrize("method", ["bagging", "adaboost"])
def test_a_trees_keys_mean_the_same_inside_estimator_as_beside_it(method):
    table, keys = tables.classes(), {"max_depth": 2, "min_samples_leaf": 3}
    beside = Trained(table, method, n_estimators=5, **keys)
    inside = Trained(table, method, n_estimators=5, estimator={"method": "tree", **keys})
    assert model_file.dump(inside.model) == model_file.dump(beside.model)
    again = Trained(table, **inside.report.spec.model_dump(exclude_none=True))
    assert model_file.dump(again.model) == model_file.dump(beside.model)


@pytest.mark.parametrize("method", ["bagging", "adaboost"])
def test_a_job_resumes_without_fitting_again_and_a_longer_one_starts_the_same(method, monkeypatch):
    table, checkpoints = curved(), Checkpoints(seconds=0)
    keys = {"estimator": KERNEL, "validation": NONE}
    first = Trained(table, method, n_estimators=3, checkpoints=checkpoints, **keys)
    earlier = first.model if method == "adaboost" else None
    longer = Trained(table, method, n_estimators=4, earlier=earlier, **keys)
    assert model_file.dump(longer.model) == model_file.dump(
        Trained(table, method, n_estimators=4, **keys).model
    )
    monkeypatch.delattr(kernel, "_fit")
    resumed = Trained(
        table, method, n_estimators=3, checkpoints=Checkpoints([checkpoints.pack()]), **keys
    )
    assert model_file.dump(resumed.model) == model_file.dump(first.model)


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"estimator": LINE, "max_depth": 2}, "max_depth is for the trees .* remove it "),
        ({"estimator": STUMPS, "max_depth": 2}, "or move it into the estimator"),
        ({"estimator": {"method": "tree", "max_depth": 3}, "max_depth": 2}, "remove one"),
        ({"estimator": KERNEL, "n_estimators": 2_001}, "lower n_estimators"),
        ({"estimator": STUMPS | {"n_estimators": 5_000}}, "200,000 trees in all"),
        ({"estimator": {"method": "adaboost", "estimator": BASES[5]}}, "at most two deep"),
        ({"estimator": {"method": "auto"}}, "does not match any of the expected tags"),
    ],
)
def test_a_spec_that_cannot_be_honoured_is_refused(keys, words):
    with pytest.raises(ValidationError, match=words):
        TypeAdapter(Learner).validate_python({"method": "bagging"} | keys)


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"estimator": {"method": "gradient_boosting", "loss": "log_loss"}}, "does not suit"),
        ({"estimator": {"method": "adaboost", "early_stopping": True}}, "is not validated"),
        ({"estimator": BASES[6], "max_samples": 10}, "Stacking needs 20 rows"),
    ],
)
def test_a_base_learner_is_checked_against_the_rows_that_it_will_get(keys, words):
    with pytest.raises(InvalidInputError, match=words):
        Trained(tables.amounts(), "bagging", **keys)


def test_a_checkpoint_holds_the_members_and_not_their_outputs():
    checkpoints = Checkpoints(seconds=0)
    table = tables.classes(5_000, n_classes=5)
    Trained(table, "bagging", estimator=LINE, n_estimators=4, checkpoints=checkpoints)
    assert len(checkpoints.pack()) < 5_000 * 5 * 8  # one member's outputs


def test_a_file_nested_deeper_than_any_spec_is_refused():
    trained = Trained(tables.amounts(), "bagging", estimator=BASES[5], n_estimators=1)
    deeper = Estimator(MemberEnsemble([trained.model.estimator], np.ones(1)))
    with pytest.raises(InvalidInputError, match="invalid members"):
        model_file.load(model_file.dump(replace(trained.model, estimator=deeper)))
