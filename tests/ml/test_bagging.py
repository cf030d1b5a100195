import numpy as np
import pytest
from pytest import approx
from sklearn.ensemble import RandomForestClassifier

from stumpwork.engine.predictor import find_leaves
from stumpwork.methods.bagging.method import Bagging
from tests import tables
from tests.ml.fitting import NONE, Trained


def counts(n_rows, **keys):
    learner = Bagging(method="bagging", **keys)
    return np.array(
        [learner.sample_counts(member, n_rows) for member in range(learner.n_estimators)]
    )


def test_a_bootstrap_draws_with_replacement():
    drawn = counts(1_000, n_estimators=20)
    assert set(drawn.sum(axis=1)) == {1_000}
    assert (drawn == 0).mean() == approx(1 / np.e, abs=0.01)


@pytest.mark.parametrize(("size", "expected"), [(None, 50), (0.3, 30), (7, 7)])
def test_a_subsample_draws_without_replacement(size, expected):
    drawn = counts(100, sampling="subsample", max_samples=size)
    assert (drawn.max(), set(drawn.sum(axis=1))) == (1, {expected})


def test_a_partition_gives_each_row_to_one_member():
    drawn = counts(100, sampling="partition", n_estimators=7)
    assert set(drawn.sum(axis=0)) == {1}
    assert set(drawn.sum(axis=1)) == {14, 15}


@pytest.mark.parametrize("sampling", ["bootstrap", "subsample", "partition"])
def test_out_of_bag_scores_use_only_members_that_never_saw_the_row(sampling):
    table = tables.amounts()
    model = Trained(table, "bagging", n_estimators=3, sampling=sampling)
    trees = model.predictor.trees
    said = trees.values[find_leaves(trees, model.inputs().binned), 0]
    is_out = counts(200, n_estimators=3, sampling=sampling) == 0
    covered = is_out.any(axis=0)
    expected = np.mean(
        ((said * is_out).sum(axis=0)[covered] / is_out.sum(axis=0)[covered] - table["y"][covered])
        ** 2
    )

    assert model.predict() == approx(said.mean(axis=0))
    assert said[~is_out] == approx(np.tile(table["y"], (3, 1))[~is_out])
    assert covered.all() == (sampling == "partition")
    assert model.report.validation.kind == "out_of_bag"
    assert model.report.validation.n_rows == model.report.out_of_bag.n_rows == covered.sum()
    assert model.validation["mse"] == approx(expected)
    assert [point.n_estimators for point in model.report.out_of_bag.curve] == [1, 2, 3]
    assert model.report.out_of_bag.curve[-1].error == approx(expected)


def test_with_no_row_out_of_bag_validation_uses_folds():
    model = Trained(
        tables.classes(), "bagging", n_estimators=2, sampling="subsample", max_samples=1.0
    )
    assert (model.report.validation.kind, model.report.out_of_bag) == ("kfold", None)


def test_a_forest_is_as_accurate_as_scikit_learns():
    train, test = (tables.classes(n, 10, n_classes=3, seed=n) for n in (2_000, 10_000))
    theirs = RandomForestClassifier(60, random_state=0).fit(tables.matrix(train), train["y"])
    ours = Trained(train, "random_forest", n_estimators=60, validation=NONE)
    # Either library's accuracy moves by about half a point from seed to seed.
    assert np.mean(ours.predict(test) == test["y"]) == approx(
        theirs.score(tables.matrix(test), test["y"]), abs=0.012
    )


def test_the_seed_decides_the_model():
    first, again, other = (
        Trained(tables.mixed(), "random_forest", n_estimators=5, seed=s) for s in (1, 1, 2)
    )
    assert np.array_equal(first.outputs(), again.outputs())
    assert not np.array_equal(first.outputs(), other.outputs())


@pytest.mark.parametrize("light", [1e-6, 0.01, 0.1])
def test_light_rows_count_for_little_even_in_deep_trees(light):
    table, new = tables.classes(600, noise=0), tables.classes(500, noise=0, seed=1)
    is_wrong = np.random.default_rng(1).random(600) < 0.5
    table |= {"y": table["y"] ^ is_wrong, "w": np.where(is_wrong, light, 1.0)}
    forest = Trained(table, "random_forest", weight="w")
    assert (forest.predict(new) == new["y"]).mean() > 0.9
    shifted = table | {"y": 10.0 * is_wrong + table["x0"]}
    bagged = Trained(shifted, "bagging", weight="w", validation=NONE)
    assert bagged.predict(new).mean() < 20 * light + 0.2  # with no weights it would be 5
