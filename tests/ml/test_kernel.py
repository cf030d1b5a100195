import numpy as np
import pytest
from pytest import approx
from scipy.spatial.distance import cdist
from sklearn.kernel_ridge import KernelRidge
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import scale

from stumpwork.checksum import load_arrays, save_arrays
from stumpwork.errors import InvalidInputError
from stumpwork.training import model_file
from tests import tables
from tests.ml.fitting import NONE, Trained


def kernel(table, **keys):
    return Trained(table, "kernel", **{"validation": NONE, "n_refinements": 0} | keys)


@pytest.mark.parametrize("table", [tables.amounts(), tables.classes(n_classes=3)])
def test_it_agrees_with_scikit_learn(table):
    weight = np.random.default_rng(1).uniform(0.2, 3, 200)
    points = scale(tables.matrix(table))
    points /= np.sqrt(1 + (points / 3) ** 2)
    landmarks = points[NearestNeighbors(n_neighbors=5).fit(points).kneighbors(points)[1]].mean(
        axis=1
    )
    usual = np.sqrt((cdist(points, points) ** 2).mean())
    across, among = (np.exp(-cdist(each, landmarks) / usual) for each in (points, landmarks))
    near = across @ np.linalg.pinv(among, rcond=1e-10) @ across.T
    wanted = table["y"][:, None] if table["y"].dtype == float else np.eye(3)[table["y"]]
    centre = np.average(wanted, axis=0, weights=weight)
    oracle = KernelRidge(0.5, kernel="precomputed").fit(
        near, wanted - centre, weight / weight.mean()
    )
    expected = oracle.predict(near) + centre
    if expected.shape[1] > 1:
        expected = expected.clip(1e-4) / expected.clip(1e-4).sum(axis=1, keepdims=True)
    assert kernel(table | {"w": weight}, weight="w", alpha=0.5).outputs() == approx(
        expected, abs=1e-4
    )


def test_no_landmark_is_a_training_row():
    model = kernel(tables.amounts(1_200), n_landmarks=1_100)
    kept = model.predictor
    points = kept.design.times(model.inputs().values, kept.projection, squashed=True)
    assert kept.landmarks.shape == (4, 1_100)
    assert cdist(points, kept.landmarks.T).min() > 1e-3
    assert model.report.metrics.train["r2"] > 0.95


def test_refinements_see_past_columns_of_noise():
    table, unseen = (tables.amounts(400, n_columns=30, seed=seed) for seed in (0, 1))
    plain, refined = (
        np.mean((kernel(table, n_refinements=count).predict(unseen) - unseen["y"]) ** 2)
        for count in (0, 3)
    )
    assert refined < 0.9 * plain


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
    arrays = load_arrays(model_file.dump(kernel(tables.mixed(50)).model))
    arrays[f"model.{name}"] = arrays[f"model.{name}"][:-1]
    with pytest.raises(InvalidInputError, match="damaged"):
        model_file.load(save_arrays(arrays))
