"""A new method or loss is one module. Those in `additions` join a copy of our package."""

from pathlib import Path

import numpy as np
import pytest
from pytest import approx

import stumpwork
from tests import tables
from tests.server import STUMPWORK, Server, problem

TOY = {"method": "centroids", "shrinkage": 2}
ROWS = tables.records(tables.classes(20, seed=1))


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder, ours = tmp_path_factory.mktemp("additions"), Path(stumpwork.__file__).parent
    package, additions = folder / "source" / "stumpwork", Path(__file__).with_name("additions")
    for added in additions.glob("*/*.py"):
        (grown := package / added.parent.name).mkdir(parents=True)
        for each in added, *(ours / grown.name).iterdir():
            (grown / each.name).symlink_to(each)
    for each in ours.iterdir():
        if not (package / each.name).exists():
            (package / each.name).symlink_to(each)
    variables = {"PYTHONPATH": str(package.parent)}
    with Server(folder, command=[STUMPWORK, "serve"], variables=variables) as server:
        yield server
        assert server.faults() == []


@pytest.fixture(scope="module")
def keys(server):
    return {"dataset_id": server.upload(tables.classes(400))["id"], "target": "y"}


def test_the_method_is_documented_and_checked(server, keys):
    assert (
        "shrinkage"
        in server.read("/openapi.json")["components"]["schemas"]["CentroidsSpec"]["properties"]
    )
    assert "shrinkage" in problem(server.post("/v1/jobs", json=keys | TOY | {"shrinkage": -1}), 422)
    regression = server.post("/v1/jobs", json=keys | TOY | {"target": "x0"})
    assert "for classification" in problem(regression, 422, "invalid_spec")


def test_the_method_validates_calibrates_stores_loads_and_predicts(server, keys):
    model, raw = (server.train(**keys, **TOY, calibration=each) for each in ("auto", "none"))
    assert model["validation"]["n_splits"] == 5 and model["calibrated"]
    scores = model["metrics"]["validation"]
    assert scores["error"] < 0.2
    assert scores["log_loss"] < 0.8 * raw["metrics"]["validation"]["log_loss"]
    assert {each["feature"] for each in model["importance"][:2]} == {"x0", "x1"}
    answer = server.predict(model, ROWS)
    assert np.mean(np.equal(answer["predictions"], [row["y"] for row in ROWS])) > 0.7
    file = server.get(f"/v1/models/{model['id']}/file").content
    copy = server.post("/v1/models", content=file).json()
    assert server.predict(copy, ROWS)["probabilities"] == answer["probabilities"]


def test_the_method_is_stacked_searched_bagged_and_boosted(server, keys):
    stump = {"method": "tree", "max_depth": 1}
    stack = server.train(**keys, method="stacking", estimators=[TOY, stump])
    assert stack["weights"][0] > 0.8
    others = [
        server.train(**keys, method="auto", estimators=[TOY, stump]),
        server.train(**keys, method="bagging", estimator=TOY, n_estimators=10),
        server.train(**keys, method="adaboost", estimator=TOY, n_estimators=3),
    ]
    for model in stack, *others:
        assert model["metrics"]["validation"]["error"] < 0.2
        assert len(server.predict(model, ROWS)["predictions"]) == len(ROWS)


def test_the_loss_trains_and_is_the_one_reported(server):
    table = tables.amounts()
    table["y"][:4] += 500
    keys = {"dataset_id": server.upload(table)["id"], "target": "y", "validation": {"kind": "none"}}
    model = server.train(**keys, method="gradient_boosting", loss="huber", n_estimators=300)
    misses = np.abs(server.predict(model, tables.records(table))["predictions"] - table["y"])
    assert np.median(misses) < 0.5 and misses[:4].min() > 450  # the outliers are not chased
    last = server.read(f"/v1/models/{model['id']}/rounds/300")
    assert last["train_loss"] == approx(np.where(misses < 1, misses**2 / 2, misses - 0.5).mean())
