import inspect
import os
import pickle
import subprocess
import sys
import threading
from contextlib import suppress
from datetime import date
from unittest import SkipTest

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import sklearn.linear_model
from sklearn.base import clone, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.metrics import accuracy_score
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    check_estimator,
    estimator_checks_generator,
)
from threadpoolctl import threadpool_info

import stumpwork
from stumpwork.estimators import (
    AdaBoostClassifier,
    AdaBoostRegressor,
    AutoClassifier,
    AutoRegressor,
    BaggingClassifier,
    BaggingRegressor,
    GradientBoostingClassifier,
    GradientBoostingRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from tests import tables

pytestmark = pytest.mark.filterwarnings("ignore::stumpwork.StumpworkWarning")

SMALL = {"n_estimators": 10, "max_depth": 3}
NONE = {"kind": "none"}
SMOOTH = [{"method": "linear"}, {"method": "kernel"}, {"method": "random_forest", **SMALL}]
EXPECTED_FAILURES = {
    "check_sample_weight_equivalence_on_dense_data": "Folds, bootstrap samples and leaf sizes "
    "count rows, so a row of weight 2 is not two rows."
}


def split(table):
    return tables.matrix(table), table["y"]


X, Y = split(tables.classes())


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize(
    "estimator",
    [
        AdaBoostClassifier(**SMALL),
        AdaBoostRegressor(**SMALL),
        GradientBoostingClassifier(**SMALL),
        GradientBoostingRegressor(**SMALL),
        RandomForestClassifier(**SMALL),
        RandomForestRegressor(**SMALL),
        BaggingClassifier(**SMALL),
        BaggingRegressor(**SMALL),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_scikit_learns_checks_pass(estimator):
    check_estimator(estimator, expected_failed_checks=EXPECTED_FAILURES)
    check_dataframe_column_names_consistency(type(estimator).__name__, estimator)


@pytest.mark.parametrize("kind", [AutoClassifier, AutoRegressor])
def test_scikit_learns_checks_pass_for_auto(kind):
    """Checks of the model's quality get a list of members, so that none rests on the clock."""
    listed = kind(estimators=[{"method": "linear"}, {"method": "tree"}])
    for hurried, check in estimator_checks_generator(kind(time_limit=0.01)):
        name = check.func.__name__
        if name not in EXPECTED_FAILURES:
            with suppress(SkipTest):
                check(listed if name.endswith(("_train", "_idempotent", "_int")) else hurried)


@pytest.mark.parametrize(
    ("kind", "method", "keys"),
    [
        (AdaBoostClassifier, "adaboost", {"n_estimators": 8, "class_weight": {"leaves": 3}}),
        (AdaBoostRegressor, "adaboost", SMALL),
        (GradientBoostingClassifier, "gradient_boosting", SMALL | {"threshold": 0.2}),
        (GradientBoostingRegressor, "gradient_boosting", SMALL | {"subsample": 0.5}),
        (RandomForestClassifier, "random_forest", SMALL | {"name": "forest"}),
        (BaggingRegressor, "bagging", SMALL | {"ignore": ["member"]}),
        (BaggingClassifier, "bagging", {"n_estimators": 3, "estimator": {"method": "kernel"}}),
        (AdaBoostRegressor, "adaboost", {"n_estimators": 3, "estimator": {"method": "linear"}}),
        (AutoClassifier, "auto", {"estimators": SMOOTH}),
    ],
)
def test_the_server_trains_the_same_model_and_serves_this_one(client, frame, kind, method, keys):
    estimator = kind(random_state=7, **keys)
    table = frame.with_columns(w=1 + pl.int_range(pl.len()) % 3 / 2)
    if not is_classifier(estimator):
        table = table.with_columns(y=pl.col("size").fill_null(0) + pl.col("y").str.len_bytes())
    features = table.drop("y", "w")
    estimator.fit(features, table["y"], sample_weight=table["w"])
    trained = client.train(table, target="y", weight="w", method=method, seed=7, **keys)
    uploaded = client.upload_model(estimator)
    for model in (trained, uploaded):
        answer = model.predict(features)
        assert answer["prediction"].to_list() == estimator.predict(features).tolist()
        if is_classifier(estimator):
            served = answer.select(f"probability_{each}" for each in estimator.classes_)
            assert np.array_equal(served, estimator.predict_proba(features))
        assert model.metrics.validation == estimator.report_.metrics.validation
        assert model.name == keys.get("name")
        if method.endswith(("boost", "boosting")):
            assert client.rounds(model).equals(estimator.rounds_)


def test_a_model_of_an_array_is_served_to_arrays(client):
    gappy = np.c_[np.full(len(X), np.nan), X]  # the empty column is no feature
    estimator = RandomForestClassifier(**SMALL).fit(gappy, Y)
    model = client.upload_model(estimator, "from an array")
    assert (model.features, estimator.feature_importances_[0]) == (["x1", "x2", "x3", "x4"], 0)
    for rows in (gappy, X):
        assert np.array_equal(model.predict(rows)["prediction"], estimator.predict(gappy))
    with pytest.raises(NotFittedError):
        client.upload_model(clone(estimator))
    with pytest.raises(TypeError, match="not Pipeline"):
        client.upload_model(make_pipeline(StandardScaler(), estimator))


@pytest.mark.parametrize("names", [["x0", "x1", "x2", "x3"], ["x3", "x1", "b", "x0"]])
@pytest.mark.parametrize("chosen", [[3, 2, 1, 0], [1, 0], [0, 1]])
def test_an_arrays_columns_are_in_the_order_of_training(client, names, chosen):
    table, features = pd.DataFrame(X, columns=names), [names[at] for at in chosen]
    estimator = BaggingRegressor(features=features, **SMALL).fit(table, Y, np.ones(len(Y)))
    keys = {"method": "bagging", "task": "regression", "features": features, **SMALL}
    for model in (client.upload_model(estimator), client.train(table, target=Y, **keys)):
        assert np.array_equal(model.predict(X)["prediction"], estimator.predict(table))
    if chosen == [1, 0]:
        with pytest.raises(stumpwork.StumpworkError, match="2 columns, and the model takes 4"):
            model.predict(X[:, :2])


@pytest.mark.filterwarnings("error:.*(letter_case|types=|index_column|missing_values)")
@pytest.mark.parametrize(
    "cells",
    [
        np.array(["M", "m", "F"]),
        pd.Categorical(["M", "m", "F"]),
        np.array(["1.0", "1", "1,000"]),
        np.array([-999.0, np.nan, 1.5]),
    ],
    ids=str,
)
def test_values_are_taken_as_they_are_here_and_when_served(client, cells):
    codes = np.arange(90) % 3
    table = pd.DataFrame({"": np.arange(90), " a": cells[codes]})
    y = np.array([-999.0, 1, 2])[codes]
    estimator = BaggingRegressor(n_estimators=3).fit(table, y)
    assert estimator.report_.features == ["column_1", "a"]
    assert estimator.predict(table) == pytest.approx(y)
    served = client.upload_model(estimator).predict(table)
    assert np.array_equal(served["prediction"], estimator.predict(table))


def test_messages_name_only_what_an_estimator_has():
    for key, hint in [
        ("foo", "are (?!.*(dataset_id|seed)).*random_state"),
        ("nthread", "use n_jobs"),
        ("label", "give X and y"),
        ("threshold", "for classifiers"),
        ("alpha", "inside estimator"),
    ]:
        with pytest.raises(TypeError, match=hint):
            BaggingRegressor(**{key: 1})
    estimator = BaggingRegressor(n_estimators=2)
    with pytest.raises(TypeError, match='"kind": "group"'):
        estimator.fit(X, Y, groups=Y)
    with pytest.raises(TypeError, match="collect"):
        estimator.fit(pl.LazyFrame(X), Y)
    with pytest.raises(ValueError, match=r"'lost'.* the dtype that it had in fit\.$"):
        estimator.fit(X, Y).predict([["lost", 1, 2, 3]])


def test_a_search_reaches_into_a_spec_and_leaves_it_as_it_was():
    bagged = BaggingClassifier(estimator=(spec := {"method": "linear"}), n_estimators=2)
    grid = {"estimator__alpha": [0.1, 1e4]}
    search = GridSearchCV(bagged, grid, scoring="neg_log_loss", cv=2, error_score="raise").fit(X, Y)
    assert search.best_estimator_.estimator == {"method": "linear", "alpha": 0.1}
    assert bagged.set_params(estimator__alpha=2).estimator["alpha"] == 2
    assert spec == {"method": "linear"}


def test_an_estimator_is_a_base_learner_for_the_client_too(client):
    keys = {"n_estimators": 2, "estimator": AdaBoostClassifier(validation=NONE, **SMALL)}
    model = client.train(X, target=Y, method="bagging", **keys)
    local = BaggingClassifier(**keys).fit(X, Y)
    assert np.array_equal(model.predict(X)["probability_1"], local.predict_proba(X)[:, 1])
    with pytest.raises(stumpwork.ApiError, match=r'such as \{"method": "linear"'):
        client.train(X, target=Y, method="bagging", estimator="linear")
    with pytest.raises(TypeError, match=r"^Ridge\(\) cannot be sent"):
        client.train(X, target=Y, method="bagging", estimator=sklearn.linear_model.Ridge())


def test_every_kind_of_table_gives_one_model(frame):
    features = frame.drop("y").with_columns(count=(pl.col("size") * 3).cast(pl.Int64))
    in_pandas = stumpwork.to_pandas(features)
    nullable = {"size": "Float64", "count": "Int64", "member": "boolean", "colour": "category"}
    kinds = [
        features.with_columns(pl.col("colour").cast(pl.Categorical)),
        features.to_arrow(),
        in_pandas,
        in_pandas.astype(nullable).set_axis(pd.MultiIndex.from_arrays([frame["y"]] * 2)),
        features.to_pandas(use_pyarrow_extension_array=True),
        in_pandas.astype(nullable).to_numpy(),
        [list(row) for row in features.rows()],
    ]
    first = GradientBoostingClassifier(**SMALL).fit(features, frame["y"])
    assert list(first.feature_names_in_) == first.report_.features == features.columns
    for table in kinds:
        other = clone(first).fit(table, frame["y"])
        assert other.n_features_in_ == 5
        assert np.array_equal(other.predict_proba(table), first.predict_proba(features))
    reader = pa.RecordBatchReader.from_stream(features)
    assert np.array_equal(first.predict(reader), first.predict(in_pandas))


def test_a_categorical_of_numbers_is_not_ordered():
    codes = pd.DataFrame({"code": pd.Categorical(np.arange(120) % 6)})
    odd = np.arange(120) % 2
    stump = AdaBoostClassifier(n_estimators=1, max_depth=1).fit(codes, odd)
    assert stump.score(codes, odd) == 1
    with pytest.warns(stumpwork.StumpworkWarning, match="'code' is '9'"):
        stump.predict(pd.DataFrame({"code": [9]}))


@pytest.mark.parametrize(
    "labels",
    [
        np.array([-999, 10, 2], np.int16),
        np.array([2.0, -1.0], np.float32),
        np.array([True, False]),
        np.array(["a", "A", " a", "", "NA"]),
        np.array(["yes", "no"], object),
        np.array(["10", "9", "09"], object),
        np.array([date(2026, 2, 1), date(2026, 1, 1)], "M8[D]"),
        pd.array([10, 9], "Int64"),
        pd.Categorical(["low", "high"], ["low", "high", "unused"]),
    ],
    ids=str,
)
def test_labels_come_back_as_they_were_given(labels):
    codes = np.arange(100) % len(labels)
    y, features = labels[codes], codes[:, None]
    estimator = BaggingClassifier(n_estimators=3).fit(features, y)
    assert np.array_equal(estimator.classes_, np.unique(y))
    assert estimator.classes_.dtype == estimator.predict(features).dtype == np.asarray(y).dtype
    assert np.array_equal(estimator.predict(features), y)
    assert np.array_equal(estimator.classes_[estimator.predict_proba(features).argmax(1)], y)


def test_a_class_with_no_weight_keeps_its_column():
    features, y = split(tables.classes(n_classes=3))
    estimator = BaggingClassifier(**SMALL).fit(features, y, sample_weight=y != 0)
    assert estimator.classes_.tolist() == [0, 1, 2]
    assert not estimator.predict_proba(features)[:, 0].any()
    assert {*estimator.predict(features)} == {1, 2}


def test_a_feature_may_share_the_targets_name():
    table = pd.DataFrame(X, columns=["y", "Y", "sample_weight", "other"])
    named = BaggingRegressor(**SMALL).fit(table, pd.Series(Y, name="y"), np.ones(len(Y)))
    assert np.array_equal(named.predict(table), BaggingRegressor(**SMALL).fit(X, Y).predict(X))


def test_importances_and_out_of_bag_scores_are_the_reports():
    forest = RandomForestClassifier(n_estimators=30).fit(X[:, ::-1], Y)
    assert forest.feature_importances_.sum() == pytest.approx(1)
    assert forest.feature_importances_[2:].min() > 0.3  # only x0 and x1 matter
    assert forest.oob_score_ == 1 - forest.report_.out_of_bag.metrics["error"]
    regressor = BaggingRegressor(**SMALL).fit(*split(tables.amounts()))
    assert regressor.oob_score_ == regressor.report_.out_of_bag.metrics["r2"]
    whole = BaggingClassifier(sampling="subsample", max_samples=1.0, validation=NONE, **SMALL)
    for each in (whole.fit(X, Y), clone(whole)):
        assert not hasattr(each, "oob_score_") and not hasattr(each, "feature_importances_")


def test_the_rounds_are_those_of_the_worked_example():
    features, y = split(tables.FIRST_EXAMPLE)
    with pytest.warns(stumpwork.StumpworkWarning, match="too small to split") as caught:
        boosted = AdaBoostClassifier(n_estimators=3, max_depth=1).fit(features, y)
    assert caught[0].filename == __file__
    assert boosted.rounds_["error"].to_list() == pytest.approx([3 / 10, 3 / 14, 2 / 11])
    assert boosted.n_estimators_ == 3


def test_it_works_in_a_pipeline_a_search_and_a_pickle():
    pipeline = make_pipeline(StandardScaler(), AdaBoostClassifier(n_estimators=5))
    grid = {
        "adaboostclassifier__max_depth": np.arange(1, 3),
        "adaboostclassifier__class_weight": [{np.int64(0): np.float64(2)}],
    }
    search = GridSearchCV(pipeline, grid, cv=2, error_score="raise").fit(X, Y)
    best = search.best_estimator_
    assert cross_val_score(clone(best), X, Y, cv=2).mean() == search.best_score_ > 0.7
    copy = pickle.loads(pickle.dumps(best))
    assert np.array_equal(copy.predict_proba(X), best.predict_proba(X))
    assert copy[-1].report_ == best[-1].report_
    assert copy[-1].to_bytes() == best[-1].to_bytes()
    assert copy.score(X, Y) == accuracy_score(Y, best.predict(X))
    assert "max_depth" in copy._repr_html_()


def test_only_the_seed_changes_the_model():
    def fitted(**params):
        return RandomForestClassifier(**SMALL, **params).fit(X, Y).predict_proba(X).tolist()

    assert fitted() == fitted(n_jobs=1) == fitted(n_jobs=-1, random_state=0)
    assert fitted() != fitted(random_state=1)
    assert fitted(random_state=None) != fitted(random_state=None)
    first, second = (fitted(random_state=np.random.RandomState(1)) for _ in range(2))
    assert first == second


def test_parameters_are_the_specs_keys_with_its_defaults():
    parameters = inspect.signature(RandomForestRegressor).parameters
    assert (parameters["n_estimators"].default, parameters["random_state"].default) == (100, 0)
    assert {"seed", "target", "threshold", "learning_rate"}.isdisjoint(parameters)
    assert "The fewest distinct rows in a leaf." in RandomForestRegressor.__doc__
    for key, hint in [("num_leaves", "use max_leaf_nodes"), ("seed", "use random_state")]:
        with pytest.raises(TypeError, match=hint):
            GradientBoostingRegressor(**{key: 1})


def test_a_search_reaches_the_parameters_of_a_base_learner():
    bagged = BaggingClassifier(estimator=AdaBoostClassifier(n_estimators=2), n_estimators=3)
    search = GridSearchCV(bagged, {"estimator__max_depth": [1, 3]}, cv=2, error_score="raise")
    best = search.fit(X, Y).best_estimator_
    assert len({*search.cv_results_["mean_test_score"]}) == 2
    spec = {"method": "adaboost", "n_estimators": 2, "max_depth": best.estimator.max_depth}
    as_spec = clone(bagged).set_params(estimator=spec).fit(X, Y)
    assert np.array_equal(as_spec.predict_proba(X), best.predict_proba(X))
    with pytest.raises(TypeError, match="cannot train LogisticRegression"):
        AdaBoostClassifier(estimator=sklearn.linear_model.LogisticRegression()).fit(X, Y)
    with pytest.raises(ValueError, match=r"^estimator\.threshold: .* outermost spec"):
        BaggingClassifier(estimator=AdaBoostClassifier(threshold=0.1)).fit(X, Y)


def test_members_of_auto_may_be_estimators():
    members = [RandomForestClassifier(**SMALL), {"method": "linear"}]
    auto = AutoClassifier(estimators=members).fit(X, Y)
    tried = {each.spec.method: each.spec for each in auto.report_.leaderboard}
    assert (tried.keys(), tried["random_forest"].max_depth) == ({"random_forest", "linear"}, 3)
    for stranger in (sklearn.linear_model.LogisticRegression(), RandomForestRegressor(), "linear"):
        with pytest.raises(TypeError, match="A base learner is a spec"):
            AutoClassifier(estimators=[stranger]).fit(X, Y)


@pytest.mark.parametrize(
    ("params", "changes", "cause"),
    [
        ({"max_depth": 0}, {}, "^max_depth: must be greater"),
        ({"random_state": -1}, {}, "^random_state: must be greater"),
        ({"n_jobs": 0}, {}, "^n_jobs"),
        ({"max_features": 9}, {}, "there are only 4"),
        ({"validation": {"kind": "dataset", "dataset_id": "a"}}, {}, "no datasets"),
        ({}, {"y": Y[1:]}, "inconsistent numbers of samples"),
        ({}, {"y": ["a", None] * 100}, "contains NaN or None"),
        ({}, {"sample_weight": -np.ones(200)}, "zero or more"),
        ({}, {"X": pl.DataFrame({"a": []}), "y": []}, "X is empty"),
        ({"validation": "none"}, {}, '^validation: .* such as {"kind": "none"}'),
        (
            {"estimator": {"method": "bagging", "max_samples": 190}},
            {},
            r"^Each member of bagging gets (\d+) of the 200 rows\. .* only \1 rows",
        ),
    ],
)
def test_bad_input_is_a_value_error_and_leaves_it_unfitted(params, changes, cause):
    estimator = BaggingClassifier(n_estimators=2).fit(X, Y).set_params(**params)
    with pytest.raises(ValueError, match=cause):
        estimator.fit(**{"X": X, "y": Y} | changes)
    with pytest.raises(NotFittedError):
        estimator.predict(X)


def test_a_time_limit_stops_the_threads_and_gives_blas_its_own_back():
    features, y = split(tables.noise(5_000))
    AdaBoostClassifier(**SMALL).fit(features, y).predict(features)  # starts the engine's threads
    threads, pools = threading.active_count(), threadpool_info()
    endless = AdaBoostClassifier(n_estimators=50_000, max_depth=6, time_limit=0.2)
    with pytest.raises(TimeoutError, match=r"time_limit of 0\.2 s"):
        endless.fit(features, y)
    assert (threading.active_count(), threadpool_info()) == (threads, pools)


SCRIPT = """
import os, signal, sys, threading
import numpy as np, psutil
from sklearn.model_selection import GridSearchCV
from stumpwork.estimators import AdaBoostClassifier, RandomForestClassifier

print("started")
X = np.random.default_rng(0).normal(size=(2_000, 4))
y = X[:, 0] * X[:, 1] > X[:, 2]
forest = RandomForestClassifier(n_estimators=20).fit(X, y)
assert forest.score(X, y) > 0.9
assert not psutil.Process().children() and not os.listdir()
assert {"fastapi", "sqlalchemy"}.isdisjoint(sys.modules)

threading.Timer(0.3, signal.pthread_kill, [threading.get_ident(), signal.SIGINT]).start()
try:
    AdaBoostClassifier(n_estimators=50_000, max_depth=3).fit(X, X[:, 3] * 1e6 % 2 > 1)
except KeyboardInterrupt:
    print("interrupted")

one, two = (GridSearchCV(forest, {"max_depth": [1, 4]}, cv=2, n_jobs=n).fit(X, y) for n in (1, 2))
assert one.best_score_ == two.best_score_ > 0.7
"""


def test_a_script_needs_no_main_guard_and_leaves_nothing_behind(tmp_path):
    (script := tmp_path / "script.py").write_text(SCRIPT)
    (empty := tmp_path / "empty").mkdir()
    # numba's last resort for threads is the one that cannot start two parallel loops at once.
    variables = {"TMPDIR": str(empty), "HOME": str(empty)}
    output = subprocess.check_output(
        [sys.executable, script], cwd=empty, env=os.environ | variables, text=True
    )
    assert output.split() == ["started", "interrupted"]
    assert not [*empty.iterdir()]
