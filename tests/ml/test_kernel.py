import numpy as np
import pytest
from pytest import approx
from scipy.spatial.distance import cdist
from sklearn.kernel_ridge import KernelRidge
from sklearn.preprocessing import scale

from app.errors import InvalidInputError
from app.ml import model_file
from app.ml.sealing import seal, unseal
from tests import tables
from tests.ml.fitting import NONE, Trained


def kernel(table, **keys):
    return Trained(table, "kernel", **{"validation": NONE, "n_refinements": 0} | keys)


@pytest.mark.parametrize("table", [tables.amounts(), tables.classes(n_classes=3)])
def test_it_agrees_with_scikit_learn(table):
    weight = np.random.default_rng(1).uniform(0.2, 3, 200)
    points = scale(tables.matrix(table))
    points /= np.sqrt(1 + (points / 3) ** 2)
    distances = cdist(points, points)
    near = np.exp(-distances / np.sqrt((distances**2).mean()))
    wanted = table["y"][:, None] if table["y"].dtype == float else np.eye(3)[table["y"]]
    centre = np.average(wanted, axis=0, weights=weight)
    oracle = KernelRidge(0.5, kernel="precomputed").fit(
        near, wanted - centre, weight / weight.mean()
    )
    expected = oracle.predict(near) + centre
    if expected.shape[1] > 1:
        expected = expected.clip(1e-4) / expected.clip(1e-4).sum(axis=1, keepdims=True)
    assert kernel(table | {"w": weight}, weight="w", alpha=0.5).outputs() == approx(expected)


def test_leaving_out_one_landmark_changes_little():
    table = tables.amounts(1_200)
    exact, nearly = (kernel(table, n_landmarks=count, alpha=1.0) for count in (1_200, 1_199))
    assert np.median(np.abs(exact.predict() - nearly.predict())) < 1e-3
    assert nearly.predictor.landmarks.shape == (4, 1_199)


def test_refinements_see_past_columns_of_noise():
    table, unseen = (tables.amounts(400, n_columns=30, seed=seed) for seed in (0, 1))
    plain, refined = (
        np.mean((kernel(table, n_refinements=count).predict(unseen) - unseen["y"]) ** 2)
        for count in (0, 3)
    )
    assert refined < 0.8 * plain


@pytest.mark.parametrize(
    "table",
    [
        {"x": [1.0] * 40, "y": np.arange(40.0) / 7},
        {"x": np.arange(40.0), "y": np.full(40, 2.5)},
        {"x": [None, np.inf, -1e300, 1e300] * 10, "y": [0.5, 1e60, 2.5, 3.5] * 10},
        {"x": [f"c{row % 200}" for row in range(1_000)], "y": np.arange(1_000) % 200 / 3},
    ],
    ids=["constant column", "constant target", "extremes", "many categories"],
)
@pytest.mark.parametrize("n_landmarks", [10, 2_000])
def test_awkward_tables_do_no_worse_than_the_mean(table, n_landmarks):
    keys = {"task": "regression", "n_refinements": 2, "n_landmarks": n_landmarks}
    assert kernel(table, **keys).report.metrics.train["mse"] <= np.var(table["y"]) * (1 + 1e-9)


@pytest.mark.parametrize("name", ["projection", "landmarks", "coefficients", "starts"])
def test_arrays_that_do_not_fit_together_are_refused(name):
    arrays = unseal(model_file.dump(kernel(tables.mixed(50)).model))
    arrays[f"model.{name}"] = arrays[f"model.{name}"][:-1]
    with pytest.raises(InvalidInputError, match="damaged"):
        model_file.load(seal(arrays))
