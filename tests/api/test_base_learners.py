import numpy as np
import pytest
from pytest import approx

from tests import tables
from tests.server import problem

LINE = {"method": "linear"}
KERNEL = {"method": "kernel", "n_landmarks": 20, "n_refinements": 0}


@pytest.fixture(scope="module")
def keys(plain_api):
    return {"dataset_id": plain_api.upload(tables.mixed())["id"], "target": "y"}


def test_boosted_kernels_have_rounds_weights_votes_and_a_file(plain_api, keys):
    model = plain_api.train(**keys, method="adaboost", estimator=KERNEL, n_estimators=3)
    path, rows = f"/v1/models/{model['id']}", tables.records(tables.mixed(5, seed=1))
    rounds = plain_api.read_all(f"{path}/rounds")
    assert [each["validation_error"] < 0.5 for each in rounds] == [True] * 3
    assert plain_api.read(f"{path}/rounds/2") == rounds[1] | {"tree": None, "trees": None}
    weights = np.array([each["weight"] for each in plain_api.read_all(f"{path}/rounds/2/weights")])
    assert 1 / (weights**2).sum() == approx(rounds[1]["effective_sample_size"])
    sample = plain_api.read(f"{path}/rounds/2/sample")["items"]
    assert [each["weight"] for each in sample] == approx(weights * len(weights))
    answer = plain_api.predict(model, rows, members=True, votes=True)
    votes = sum(each["weight"] * np.array(each["values"]) for each in answer["members"])
    assert votes == approx(np.array(answer["votes"]))
    first = plain_api.predict(model, rows, round=1)["predictions"]
    assert first == answer["members"][0]["predictions"]
    refused = plain_api.post(f"{path}/predict?$explain=true", json={"rows": rows})
    problem(refused, 422, "not_a_sum")
    copy = plain_api.post("/v1/models", content=plain_api.get(f"{path}/file").content).json()
    assert plain_api.predict(copy, rows)["probabilities"] == answer["probabilities"]


def test_bagged_kernels_are_fitted_in_several_processes_and_show_their_samples(plain_api, keys):
    model = plain_api.train(**keys, method="bagging", estimator=KERNEL, n_estimators=30)
    assert model["n_processes"] == 2
    assert model["out_of_bag"]["metrics"]["error"] < 0.35
    path = f"/v1/models/{model['id']}/members"
    assert plain_api.read_all(path)[2] == {"member": 3, "n_leaves": None}
    member = plain_api.read(f"{path}/3")
    assert (member["n_drawn"], member["tree"]) == (300, None)


def test_bagging_lowers_the_variance_of_a_kernel_but_not_of_a_line(plain_api):
    sharp = KERNEL | {"alpha": 1e-3}
    bagged = [{"method": "bagging", "n_estimators": 8, "estimator": each} for each in (sharp, LINE)]
    spec = {"dataset_id": plain_api.upload(tables.amounts(noise=1))["id"], "target": "y"}
    spec |= {"estimators": [sharp, LINE, *bagged], "repeats": 8}
    result = plain_api.finish("/v1/analyses/bias-variance", spec)["result"]
    kernel, line, bagged_kernel, bagged_line = (each["variance"] for each in result["estimators"])
    assert result["estimators"][3]["name"] == "bagging of linear"
    assert bagged_kernel < 0.8 * kernel
    assert 0.9 * line < bagged_line < 2 * line  # eight members add some noise of their own
