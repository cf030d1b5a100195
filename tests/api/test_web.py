import asyncio

import httpx
import psutil
import pytest
from starlette.responses import Response

from stumpwork.server.http.browser_guard import BrowserGuard
from stumpwork.server.resources import Resources
from stumpwork.server.settings import Settings
from tests.server import Server, problem


def test_it_listens_on_loopback_only(plain_api):
    listening = [
        each for each in plain_api.process.net_connections() if each.status == psutil.CONN_LISTEN
    ]
    assert [each.laddr.ip for each in listening] == ["127.0.0.1"]


@pytest.mark.parametrize(
    "host",
    ["evil.example", "localhost.evil.example:8000", "localhost:1@evil.example", "10.0.0.7", ""],
)
def test_a_foreign_host_is_refused(plain_api, host):
    assert "STUMPWORK_ALLOWED_HOSTS" in problem(
        plain_api.get("/v1/jobs", headers={"host": host}), 400
    )


@pytest.mark.parametrize("host", ["localhost", "LOCALHOST:9", "[::1]:8000"])
def test_loopback_names_are_accepted(plain_api, host):
    assert plain_api.get("/health", headers={"host": host}).status_code == 200


@pytest.mark.parametrize(
    "headers",
    [
        {"origin": "https://evil.example"},
        {"origin": "null"},
        {"origin": "http://127.0.0.1:1"},
        {"sec-fetch-site": "cross-site"},
        {"origin": "http://127.0.0.1:1", "sec-fetch-site": "same-site"},
        {"origin": "https://evil.example", "sec-fetch-site": "none"},
        {"origin": "https://evil.example", "x-forwarded-host": "evil.example"},
    ],
)
def test_a_cross_origin_write_is_refused(plain_api, headers):
    problem(plain_api.post("/v1/datasets", content="a,b\n1,2\n", headers=headers), 403)
    assert (
        "access-control-allow-origin" not in plain_api.get("/v1/datasets", headers=headers).headers
    )


@pytest.mark.parametrize(
    ("request_line", "status"),
    [
        ("GET /v1/nothing", 404),
        ("PUT /v1/jobs", 405),
        ("GET /v1/models/%00", 404),
        ("GET /v1/jobs?limit=1001", 422),
        ("GET /v1/jobs?cursor=x", 422),
        ("GET /v1/jobs?status=done", 422),
        ("GET /v1/jobs?name=%00", 422),
        ("GET /v1/jobs?created_after=0001-01-01T00:00:00%2B05:00", 422),
        ("GET /v1/models/x/rounds/99999999999999999999", 422),
    ],
)
def test_every_error_is_a_problem(api, request_line, status):
    problem(api.request(*request_line.split()), status)


def test_limits_and_host_names_can_be_set(tmp_path):
    settings = {
        "max_upload_bytes": 1_000,
        "max_json_bytes": 100,
        "allowed_hosts": "ml.example, b.example, c.example:8080",
    }
    with Server(tmp_path, workers=0, **settings) as server:
        assert server.get("/health", headers={"host": "b.example:443"}).json()["worker"] == "none"
        check_listed_names(server)
        server.upload("a,b\n" + "1,2\n" * 200)
        for content in (b"1,2\n" * 300, iter([b"1,2\n" * 100] * 3)):
            assert "MAX_UPLOAD_BYTES" in problem(server.post("/v1/datasets", content=content), 413)
        assert "MAX_JSON_BYTES" in problem(server.post("/v1/jobs", json={"name": "x" * 100}), 413)


def check_listed_names(server):
    def status(path, host):
        return server.get(path, headers={"host": host}).status_code

    for path in ("/health", "/ready", "/metrics", "/v2/health/ready"):
        assert {status(path, host) for host in ("10.0.0.7:8000", "[fd00::7]:8000", "")} == {200}
        assert {status(path, host) for host in ("evil.example", "10.0.0.7.evil.example")} == {400}

    def may_write(origin, host="127.0.0.1:8000"):
        """Over plain HTTP, where a browser sends no Sec-Fetch-Site."""
        headers = {"origin": origin, "host": host}
        return {403: False, 404: True}[server.delete("/v1/jobs/none", headers=headers).status_code]

    assert may_write("http://ml.example") and may_write("http://c.example:8080", "c.example")
    assert not any(map(may_write, ["http://ml.example:81", "http://c.example", "http://x.example"]))
    assert not may_write("http://ml.example", "ml.example:8000")


@pytest.mark.parametrize(("prefix", "start"), [("/ml/", "/ml"), ("//evil.example", ""), ("", "")])
def test_a_location_takes_only_a_path_from_the_proxy(plain_api, prefix, start):
    spec = {"dataset_id": "sample-iris", "target": "species", "method": "tree"}
    answer = plain_api.post("/v1/jobs", json=spec, headers={"x-forwarded-prefix": prefix})
    assert answer.headers["location"] == f"{start}/v1/jobs/{answer.json()['id']}"


def test_with_keys_a_proxy_may_call_by_address(tmp_path):
    resources = Resources(Settings(data_dir=tmp_path, api_key="key", allowed_hosts="ml.example"))
    client = httpx.AsyncClient(transport=httpx.ASGITransport(BrowserGuard(Response(), resources)))
    hosts = "10.0.0.7:8000", "ml.example", "evil.example"
    answers = [asyncio.run(client.get(f"http://{host}/v1/jobs")) for host in hosts]
    assert [answer.status_code for answer in answers] == [200, 200, 400]
