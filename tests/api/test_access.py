import re
from contextlib import ExitStack

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families
from sqlalchemy import text

from tests.browser import chromium
from tests.conftest import DATABASES, empty_database
from tests.server import Server, eventually, problem, stumpwork

FIRST_KEY = "a-first-key-that-is-long-enough"
PREDICTING = ("/predict", "/invocations", "/infer")
SPEC = {"dataset_id": "sample-iris", "target": "species", "method": "tree"}


@pytest.fixture(scope="module", params=DATABASES)
def locked(request, tmp_path_factory):
    settings = {"api_key": FIRST_KEY, "workers": 0, "max_queued_jobs": 2, "max_streams": 2}
    with (
        empty_database(request.param) as url,
        Server(tmp_path_factory.mktemp("locked"), database_url=url, **settings) as server,
    ):
        yield server
        assert FIRST_KEY not in server.log and "sw_" not in server.log


@pytest.fixture
def queued(locked):
    job_ids = [locked.submit(**SPEC) for _ in range(2)]
    yield job_ids
    for job_id in job_ids:
        locked.post(f"/v1/jobs/{job_id}/cancel")


def bearing(key):
    return {"authorization": f"Bearer {key}"}


def operations(server):
    """Each documented call, and the scope that the document says it needs."""
    for path, methods in server.read("/openapi.json")["paths"].items():
        for method, operation in methods.items():
            scopes = operation.get("security", [{"key": [None]}])[0]["key"]
            yield method, re.sub(r"{\w+}", "1", path), scopes[0]


@pytest.mark.parametrize("authorization", ["", "Bearer", "Bearer wrong", f"Basic {FIRST_KEY}"])
def test_only_probes_and_docs_answer_without_a_key(locked, authorization):
    headers = {"authorization": authorization}
    answers = {
        path: locked.request(method, path, headers=headers)
        for method, path, _ in operations(locked)
    }
    assert {path for path, each in answers.items() if each.status_code != 401} == {
        "/health",
        "/ready",
    }
    assert answers["/v1/jobs"].headers["www-authenticate"] == "Bearer"
    assert locked.get("/docs", headers=headers).is_success


def test_a_key_has_its_scopes_alone_is_stored_hashed_and_can_be_revoked(locked):
    for scope in ("predict", "read", "write"):
        key = locked.run("keys", "create", f"for {scope}", "--scope", scope).stdout.strip()
        for method, path, needed in operations(locked):
            status = locked.request(method, path, headers=bearing(key)).status_code
            assert status != 401 and (status == 403) == (needed not in (None, scope)), (
                method,
                path,
            )
            assert (needed == "write") == (method != "get" and not path.endswith(PREDICTING))
    with locked.database() as session:
        assert key.rpartition("_")[2] not in str(session.execute(text("SELECT * FROM keys")).all())

    once = {"idempotency-key": "same"}
    uploads = [
        locked.post("/v1/datasets", content="a,b\n1,2\n", headers=once | bearing(each)).json()["id"]
        for each in (key, FIRST_KEY)
    ]
    assert uploads[0] != uploads[1]

    key_id = locked.run("keys", "list").stdout.splitlines()[-1].split()[0]
    assert locked.run("keys", "revoke", key_id).returncode == 0
    eventually(lambda: locked.delete("/v1/jobs/1", headers=bearing(key)).status_code == 401, 3)


def test_the_first_key_closes_a_running_service_and_revoking_it_does_not_open_it(tmp_path):
    with Server(tmp_path, workers=0) as server:
        assert "Choose scopes" in server.run("keys", "create", "--scope", "admin").stderr
        server.read("/v1/jobs")
        key = server.run("keys", "create").stdout.strip()
        eventually(lambda: server.get("/v1/jobs").status_code == 401, 3)
        assert server.get("/v1/jobs", headers=bearing(key) | {"host": "ml.example"}).is_success
        server.run("keys", "revoke", key.split("_")[1])
        eventually(lambda: server.get("/v1/jobs", headers=bearing(key)).status_code == 401, 3)
        problem(server.get("/v1/jobs"), 401)
    exposed = server.settings | {"host": "0.0.0.0"}
    assert "no API key" in stumpwork("serve", **exposed, api_key=key).stderr
    assert "16 characters" in stumpwork("serve", **exposed, api_key="guessable").stderr


def test_a_key_works_in_the_docs(locked):
    with chromium() as browser:
        page = browser.new_page()
        page.goto(f"{locked.base_url}/docs")
        page.get_by_role("button", name="Authorize", exact=True).click()
        dialog = page.locator(".modal-ux")
        dialog.locator("input").fill(FIRST_KEY)
        dialog.locator("button.authorize").click()
        dialog.locator("button.btn-done").click()
        section = page.locator("#operations-Datasets-list_samples")
        section.locator(".opblock-summary-control").click()
        with page.expect_response(lambda response: "/v1/" in response.url) as answer:
            section.get_by_role("button", name="Execute").click()
        assert answer.value.status == 200


def test_a_full_queue_refuses_until_there_is_room(locked, queued):
    refused = locked.post("/v1/jobs", json=SPEC)
    assert "MAX_QUEUED_JOBS" in problem(refused, 429, "queue_full")
    assert refused.headers["retry-after"]
    locked.post(f"/v1/jobs/{queued[0]}/cancel")
    queued.append(locked.submit(**SPEC))


def test_streams_are_limited_and_a_client_that_leaves_frees_its_place(locked, queued):
    path = f"/v1/jobs/{queued[0]}"
    with ExitStack() as streams:
        for _ in range(2):
            assert streams.enter_context(locked.stream("GET", f"{path}/events")).is_success
        problem(locked.get(f"{path}/events"), 429, "too_many_streams")
        problem(locked.get(path, params={"wait": 60}), 429, "too_many_streams")
        assert locked.get(path).is_success
    eventually(lambda: "stumpwork_open_streams 0" in locked.get("/metrics").text, 5)
    with pytest.raises(httpx.ReadTimeout):
        locked.get(path, params={"wait": 600}, timeout=0.2)
    eventually(lambda: "stumpwork_open_streams 0" in locked.get("/metrics").text, 5)


@pytest.mark.parametrize(
    ("keys", "status", "cause"),
    [
        ({"ignore": ["x" * 1_000] * 2_000}, 413, "1,048,576 bytes"),
        ({"features": ["x"] * 100_001}, 422, "at most 100000"),
        ({"method": "bagging", "n_estimators": 50_001}, 422, "50000"),
        (
            {
                "method": "stacking",
                "estimators": [{"method": "bagging", "n_estimators": 50_000}] * 5,
            },
            422,
            "200,000 trees",
        ),
    ],
)
def test_a_spec_past_a_limit_is_refused(locked, keys, status, cause):
    assert cause in problem(locked.post("/v1/jobs", json=SPEC | keys), status)


def test_metrics_count_requests_by_route_and_jobs_by_status(locked, queued):
    locked.read(f"/v1/jobs/{queued[0]}")
    families = text_string_to_metric_families(locked.get("/metrics").text)
    values = {(s.name, *s.labels.values()): s.value for each in families for s in each.samples}
    assert values["stumpwork_jobs", "queued"] == 2
    assert values["stumpwork_oldest_queued_job_seconds",] > 0
    assert values["stumpwork_request_seconds_count", "GET", "/v1/jobs/{job_id}", "200"] >= 1


def test_the_log_leads_from_a_request_to_its_job_and_holds_no_rows(api, mixed, boosted):
    spec, headers = mixed | {"method": "tree"}, {"x-request-id": "trace-7"}
    answer = api.post("/v1/jobs?wait=60", json=spec, headers=headers)
    assert answer.headers["x-request-id"] == "trace-7"
    [submitted] = [line for line in api.logged("Job submitted.") if line["request_id"] == "trace-7"]
    assert submitted["job_id"] == answer.json()["id"]
    eventually(
        lambda: submitted["job_id"] in [line["job_id"] for line in api.logged("Job succeeded.")]
    )

    answer = api.get(f"/v1/models/{boosted['id']}/predict", params={"size": "PrivateCell"})
    eventually(lambda: answer.headers["x-request-id"] in api.log)
    assert "PrivateCell" not in api.log


def test_a_fault_shows_the_caller_an_id_and_the_log_frames_but_neither_any_data(tmp_path):
    with Server(tmp_path, workers=0) as server:
        dataset_id = server.upload("a,b\n1,2\n")["id"]
        with server.database() as session:
            session.execute(text("""UPDATE datasets SET columns = '[{"name": "PrivateCell"}]'"""))
        answer = server.get(f"/v1/datasets/{dataset_id}")
        assert answer.headers["x-request-id"] in problem(answer, 500)
        assert ".py" not in answer.text and "PrivateCell" not in answer.text + server.log
        [line] = server.logged("A request hit a fault.")
        assert line["request_id"] == answer.headers["x-request-id"] and line["frames"]


def test_a_full_queue_is_refused_before_any_table_is_looked_at(locked, queued):
    keys = {"dataset_id": "none", "target": "y"}
    for path, body in {
        "analyses/weak-learner": keys,
        "analyses/bias-variance": keys | {"estimators": [{"method": "tree"}]},
        "models/none/scorings": {"dataset_id": "none"},
        "evaluations": {"dataset_id": "none", "model_ids": ["none"]},
    }.items():
        problem(locked.post(f"/v1/{path}", json=body), 429, "queue_full")
