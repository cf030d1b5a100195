import pytest

from tests import tables


@pytest.fixture(scope="session")
def mixed(api):
    """The keys that every spec on the mixed table needs."""
    return {"dataset_id": api.upload(tables.mixed())["id"], "target": "y"}


@pytest.fixture(scope="session")
def boosted(api, mixed):
    return api.train(**mixed, method="adaboost", n_estimators=25, max_depth=2)


@pytest.fixture(scope="session")
def forest(api, mixed):
    return api.train(**mixed, method="random_forest", n_estimators=7, calibration="none")


@pytest.fixture(scope="session")
def regression(api):
    dataset_id = api.upload(tables.amounts())["id"]
    return api.train(
        dataset_id=dataset_id, target="y", method="adaboost", n_estimators=9, max_depth=3
    )


@pytest.fixture(scope="session")
def large(api):
    return {"dataset_id": api.upload(tables.classes(20_000, 20))["id"], "target": "y"}


@pytest.fixture
def endless(api):
    """Submits jobs that would run for minutes, and cancels them afterwards."""
    submitted = []

    def submit(**spec):
        defaults = {"method": "adaboost", "max_depth": 3, "validation": {"kind": "none"}}
        submitted.append(api.submit(**defaults | spec, n_estimators=50_000))
        return f"/v1/jobs/{submitted[-1]}"

    yield submit
    for job_id in submitted:
        api.post(f"/v1/jobs/{job_id}/cancel")
