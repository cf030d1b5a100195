import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest

from stumpwork.server.storage.model_store import read_model
from tests import tables
from tests.server import eventually, problem


@pytest.fixture
def post(api):
    headers = {"idempotency-key": uuid.uuid4().hex}
    return lambda path, **request: api.post(path, headers=headers, **request)


@pytest.mark.parametrize("call", ["upload", "join", "train", "continue", "weak", "bias"])
def test_twins_sent_at_once_or_later_create_one_thing(api, post, mixed, boosted, call):
    parts = [api.upload("a,b\n1,2\n")["id"] for _ in range(2)]
    path, request = {
        "upload": ("/v1/datasets", {"files": {"file": ("a.csv", "a,b\n1,2\n")}}),
        "join": ("/v1/datasets/join", {"json": {"dataset_ids": parts}}),
        "train": ("/v1/jobs", {"json": mixed | {"method": "tree"}}),
        "continue": (f"/v1/models/{boosted['id']}/continue", {"json": {"more_rounds": 1}}),
        "weak": ("/v1/analyses/weak-learner", {"json": {"mistakes": [[0, 1]]}}),
        "bias": (
            "/v1/analyses/bias-variance",
            {"json": mixed | {"estimators": [{"method": "tree"}]}},
        ),
    }[call]
    collection = "/v1/datasets" if "datasets" in path else "/v1/jobs"
    n_before = len(api.read_all(collection))
    with ThreadPoolExecutor() as threads:
        answers = [*threads.map(lambda _: post(path, **request), range(4)), post(path, **request)]
    assert len({answer.json()["id"] for answer in answers}) == 1
    assert sum("idempotent-replayed" in answer.headers for answer in answers) == 4
    assert len(api.read_all(collection)) == n_before + 1
    files = list((api.folder / "data/datasets").iterdir())
    assert len(files) == len(api.read_all("/v1/datasets"))


def test_a_key_is_for_one_request_and_a_refusal_does_not_use_it_up(api, post):
    problem(post("/v1/datasets", content=""), 422)
    dataset_id = post("/v1/datasets", content="a,b\n1,2\n").json()["id"]
    problem(post("/v1/datasets", content="a,b\n1,3\n"), 422, "idempotency_key_reused")
    problem(post("/v1/datasets?name=x", content="a,b\n1,2\n"), 422, "idempotency_key_reused")
    api.delete(f"/v1/datasets/{dataset_id}")
    problem(post("/v1/datasets", content="a,b\n1,2\n"), 409, "idempotent_result_deleted")


def test_a_dataset_is_never_deleted_from_under_a_job_submitted_at_that_moment(api):
    for _ in range(10):
        dataset_id = api.upload(tables.FIRST_EXAMPLE)["id"]
        spec = {"dataset_id": dataset_id, "target": "y", "method": "tree"}
        with ThreadPoolExecutor() as threads:
            submitted = threads.submit(api.post, "/v1/jobs?wait=60", json=spec)
            deleted = threads.submit(api.delete, f"/v1/datasets/{dataset_id}")
        assert deleted.result().status_code in (204, 409)
        assert submitted.result().json()["status"] in ("succeeded", 409, 422)


def test_deleted_data_leaves_the_data_folder(api):
    marker = f"Private{uuid.uuid4().hex}"
    table = {"x": [marker, "other"] * 20, "y": [f"{marker}yes", "no"] * 20}
    model = api.train(dataset_id=api.upload(table, name=marker)["id"], target="y", method="tree")

    def holders():
        files = [path for path in (api.folder / "data").rglob("*") if path.is_file()]
        return [path for path in files if marker.encode() in path.read_bytes()]

    eventually(lambda: not list((api.folder / "data").glob("scratch/*")))
    assert holders()
    for path in (
        f"datasets/{model['dataset_id']}",
        f"jobs/{model['job_id']}",
        f"models/{model['id']}",
    ):
        assert api.delete(f"/v1/{path}").status_code == 204
    assert holders() == []
    with api.database() as session:
        assert read_model(session, model["id"]) == b""
    assert marker not in api.log
