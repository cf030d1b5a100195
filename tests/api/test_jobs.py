import json
import time

import pytest

from tests import tables
from tests.server import eventually, problem


def test_a_job_is_accepted_at_once_and_can_be_waited_for(api, mixed):
    response = api.post("/v1/jobs", json={**mixed, "method": "adaboost", "n_estimators": 12})
    assert (response.status_code, response.json()["status"]) == (202, "queued")
    job = api.read(response.headers["location"], wait=60)
    assert (job["status"], job["error"], job["spec"]["seed"]) == ("succeeded", None, 0)
    assert job["progress"] == {"done": 12, "total": 12, "fraction": 1, "stage": None}
    assert job["created_at"] <= job["started_at"] <= job["finished_at"]
    assert job["finished_at"].endswith("Z")
    assert api.read(f"/v1/models/{job['model_id']}")["job_id"] == job["id"]


def test_progress_ends_at_the_served_models_rounds(api):
    dataset_id = api.upload({"x": [1, 2], "y": [0, 1]})["id"]
    job = api.finish("/v1/jobs", {"dataset_id": dataset_id, "target": "y", "method": "adaboost"})
    assert (job["progress"]["done"], job["progress"]["total"]) == (1, 1)


def test_rounds_and_progress_can_be_read_while_the_job_runs(api, large, endless):
    path = endless(**large)
    model = f"/v1/models/{eventually(lambda: api.read(path)['model_id'])}"
    rounds = eventually(lambda: api.read(f"{model}/rounds")["items"])
    assert [each["round"] for each in rounds] == list(range(1, len(rounds) + 1))
    assert api.read(model)["status"] == "training"
    assert api.read(f"{model}/rounds/1")["tree"] is None
    problem(api.post(f"{model}/predict", json={"rows": []}), 409, "model_not_ready")
    problem(api.delete(model), 409)
    problem(api.delete(path), 409)
    problem(api.delete(f"/v1/datasets/{large['dataset_id']}"), 409, "dataset_in_use")

    seen, started = set(), time.monotonic()
    while time.monotonic() - started < 2:
        seen.add(api.read(path, wait=0.02)["progress"]["done"])
    assert len(seen) >= 6
    assert api.read(path)["status"] == "running"


@pytest.mark.parametrize(
    "keys",
    [{}, {"validation": {}}, {"method": "bagging", "max_depth": None}],
    ids=["rounds", "folds", "members"],
)
def test_cancel_frees_the_cores_and_leaves_nothing_behind(api, large, mixed, endless, keys):
    def cpu_seconds():
        return sum(sum(child.cpu_times()[:2]) for child in api.process.children(recursive=True))

    path = endless(**large, **keys)
    model_id = eventually(lambda: (job := api.read(path))["progress"]["done"] and job["model_id"])
    children = api.process.children(recursive=True)
    job = api.post(f"{path}/cancel").json()
    assert (job["status"], job["model_id"]) == ("cancelled", None)
    time.sleep(2)
    before = cpu_seconds()
    time.sleep(0.5)
    assert cpu_seconds() - before < 0.05
    assert api.process.children(recursive=True) == children  # stopped, and still warm
    problem(api.get(f"/v1/models/{model_id}/rounds"), 404)
    assert not list((api.folder / "data/scratch").iterdir())
    assert api.post(f"{path}/cancel").json() == job
    api.train(**mixed, method="tree")


def test_jobs_start_in_order_and_a_queued_one_can_be_cancelled(api, large, mixed, endless):
    blocker = endless(**large)
    first, dropped, last = (f"/v1/jobs/{api.submit(**mixed, method='tree')}" for _ in range(3))
    assert api.read(first, wait=0.3)["status"] == "queued"
    api.post(f"{dropped}/cancel")
    api.post(f"{blocker}/cancel")
    assert api.read(last, wait=60)["started_at"] >= api.read(first)["finished_at"]
    assert api.read(dropped)["started_at"] is None
    problem(api.post(f"{first}/cancel"), 409, "job_ended")


def test_the_event_stream_gives_every_round_and_ends_with_the_job(api, large):
    def events(**headers):
        response = api.get(f"/v1/jobs/{job_id}/events", headers=headers)
        assert response.headers["content-type"].startswith("text/event-stream")
        blocks = [
            dict(line.split(": ", 1) for line in block.splitlines())
            for block in response.text.split("\n\n")
        ]
        return [(block["event"], json.loads(block["data"])) for block in blocks if "event" in block]

    job_id = api.submit(**large, method="adaboost", n_estimators=400, max_depth=3)
    live = events()
    fractions = [data["progress"]["fraction"] for name, data in live if name == "job"]
    assert [data["round"] for name, data in live if name == "round"] == list(range(1, 401))
    assert fractions == sorted(fractions) and len(set(fractions)) > 2
    assert live[-1] == ("job", api.read(f"/v1/jobs/{job_id}"))
    assert [name for name, _ in events(**{"last-event-id": "398"})] == ["round", "round", "job"]
    problem(api.get("/v1/jobs/nothing/events"), 404)


def test_history_is_filtered_and_paged(api):
    keys = {"dataset_id": api.upload(tables.XOR)["id"], "target": "y"}
    ids = [
        api.submit(**keys, method="tree", name="first"),
        api.submit(**keys, method="adaboost", max_depth=1),
        api.submit(**keys, method="tree"),
    ]
    api.read(f"/v1/jobs/{ids[2]}", wait=60)
    failed = api.read(f"/v1/jobs/{ids[1]}")

    def found(**filters):
        return [
            ids.index(job["id"])
            for job in api.read_all("/v1/jobs", dataset_id=keys["dataset_id"], **filters)
        ]

    assert found(limit=1) == found(status=["failed", "succeeded"]) == [2, 1, 0]
    assert (found(status="failed"), found(method="tree"), found(name="first")) == ([1], [2, 0], [0])
    assert (
        found(created_after=failed["created_at"]),
        found(created_before=failed["created_at"]),
    ) == ([2], [0])
    assert found(kind="bias_variance") == []
    assert (failed["error"]["code"], failed["model_id"]) == ("no_weak_learner", None)
    assert len(api.read_all("/v1/models", dataset_id=keys["dataset_id"])) == 2
    assert api.delete(f"/v1/jobs/{ids[0]}").status_code == 204
    assert found() == [2, 1]
    assert len(api.read_all("/v1/models", dataset_id=keys["dataset_id"])) == 2


@pytest.fixture(scope="session")
def awkward(api):
    table = tables.classes(30) | {
        "same": ["a"] * 30,
        "endless": [float("inf"), *[0.5, 1.5] * 14, 2.5],
        "negative": [-1] + [1] * 29,
        "zeros": [0] * 30,
        "empty": [None] * 30,
    }
    return api.upload(table)["id"]


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"method": "xgboost"}, "method: must be one of auto, adaboost"),
        ({"n_estimator": 5}, "did you mean n_estimators"),
        ({"sampling": "bootstrap"}, "sampling: this key does not apply"),
        ({"n_estimators": 0}, "n_estimators: must be greater"),
        ({"n_estimators": True}, "n_estimators"),
        ({"max_features": 99}, "max_features is 99"),
        ({"max_features": "half"}, "'sqrt'"),
        ({"criterion": "squared_error", "task": "classification"}, "does not suit classification"),
        ({"name": "a\0"}, "name"),
        ({"dataset_id": "no\0where"}, "There is no dataset"),
        ({"target": "Y"}, "Did you mean 'y'?"),
        ({"target": "same"}, "one class only"),
        ({"target": "same", "task": "regression"}, "needs numbers"),
        ({"target": "endless"}, "must be finite"),
        ({"target": "empty"}, "No row"),
        ({"ignore": ["x9"]}, "'x9' is not in the dataset"),
        ({"features": ["y"]}, "not a feature"),
        ({"features": ["x0"], "ignore": ["x1"]}, "not both"),
        ({"weight": "negative"}, "Row 0"),
        ({"weight": "zeros"}, "above zero"),
        ({"weight": "same"}, "must hold numbers"),
        ({"class_weight": {"7": 2}}, "'7' is not among"),
        ({"positive_class": "maybe"}, "'maybe' is not among"),
        ({"target": "x0", "threshold": 0.5}, "two classes"),
        ({"target": "x0", "variant": "real"}, "for classification"),
        ({"early_stopping": True, "validation": {"kind": "none"}}, "needs validation"),
        ({"validation": {"kind": "group"}}, "needs column"),
        ({"validation": {"kind": "kfold", "test_size": 0.2}}, "does not use test_size"),
        ({"validation": {"kind": "holdout", "test_size": 0.001}}, "too few rows"),
        ({"validation": {"kind": "group", "column": "same"}}, "too few rows"),
        ({"validation": {"kind": "time", "column": "same"}}, "dates or numbers"),
        ({"validation": {"kind": "column", "column": "same", "test_value": "b"}}, "No row"),
        ({"validation": {"kind": "dataset", "dataset_id": "sample-iris"}}, "lacks 'y'"),
        ({"method": "bagging", "sampling": "partition"}, "cannot make 100 parts"),
        (
            {"method": "stacking", "estimators": [{"method": "tree", "target": "y"}]},
            "estimators.0.target",
        ),
    ],
)
def test_a_bad_spec_is_refused_at_submission_with_the_cause(api, awkward, keys, cause):
    spec = {"dataset_id": awkward, "target": "y", "method": "adaboost"} | keys
    assert cause in problem(api.post("/v1/jobs", json=spec), 422)
    assert api.read("/v1/jobs", dataset_id=awkward)["items"] == []


@pytest.mark.parametrize(
    ("content", "content_type", "cause"),
    [
        (b"{", "application/json", "not valid JSON"),
        (b"[]", "application/json", "body"),
        (b"", "application/json", "required"),
        (b'{"method": "tree", "\\ud800": 1, "target": "\\ud800"}', "application/json", ""),
        (b'{"method": "adaboost", "learning_rate": NaN}', "application/json", "finite"),
        (
            b'{"method": "tree"}',
            "application/x-www-form-urlencoded",
            "Content-Type: application/json",
        ),
    ],
)
def test_a_bad_body_is_a_problem_too(api, content, content_type, cause):
    assert cause in problem(
        api.post("/v1/jobs", content=content, headers={"content-type": content_type}), 422
    )


def test_analyses_are_jobs_with_a_result(api, mixed):
    game = api.finish("/v1/analyses/weak-learner", {"mistakes": [[1, 0, 0], [0, 1, 0], [0, 0, 1]]})
    assert (game["kind"], game["result"]["edge"]) == ("weak_learner", pytest.approx(1 / 6))
    stumps = api.finish("/v1/analyses/weak-learner", mixed)
    assert len(stumps["result"]["distribution"]) == 300
    split = api.finish(
        "/v1/analyses/bias-variance", {**mixed, "estimators": [{"method": "tree"}], "repeats": 3}
    )
    assert split["result"]["estimators"][0]["variance"] > 0
    assert api.read(f"/v1/jobs/{split['id']}") == split
    assert "same length" in problem(
        api.post("/v1/analyses/weak-learner", json={"mistakes": [[1], []]}), 422
    )
    body = {**mixed, "estimators": [{"method": "tree"}], "truth": "size"}
    problem(api.post("/v1/analyses/bias-variance", json=body), 422, "invalid_truth")
