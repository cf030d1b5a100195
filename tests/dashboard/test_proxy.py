"""The dashboard, the docs and the clients behind a real nginx, with TLS and a sub-path."""

import ssl

import httpx
import pytest
from playwright.sync_api import expect

from stumpwork import Client
from tests.dashboard.visitor import Visitor
from tests.server import stumpwork
from tests.system.examples import script_of
from tests.system.programs import nginx

SPEC = {"dataset_id": "sample-iris", "target": "species", "method": "tree"}
LOCATIONS = """
location /bare/ { proxy_pass http://127.0.0.1:8000/; }
location /a/b/ {
    proxy_pass http://127.0.0.1:8000/;
    proxy_set_header Host $host;
    proxy_set_header X-Forwarded-Proto $scheme;
}
location /elsewhere { default_type text/html; return 200 "Another site"; }
"""


@pytest.fixture(scope="module")
def proxy(plain_api, tmp_path_factory):
    locations = LOCATIONS + script_of("running.md", "nginx")
    folder = tmp_path_factory.mktemp("nginx")
    with nginx(folder, locations.replace(":8000", f":{plain_api.port}")) as running:
        yield running


@pytest.fixture
def caller(proxy):
    trusting = ssl.create_default_context(cafile=proxy.certificate)
    with httpx.Client(base_url=f"https://localhost:{proxy.https}", verify=trusting) as client:
        yield client


@pytest.mark.parametrize("address", ["https://ml.test:{}/bare", "https://localhost:{}/a/b"])
def test_the_dashboard_and_the_docs_work_with_no_setting(browser, plain_api, proxy, address):
    address = address.format(proxy.https)
    with Visitor(browser, plain_api, address, ignore_https_errors=True) as visitor:
        page = visitor.open("/")
        visitor.upload("proxied.csv", "x,y\n" + "1,no\n2,yes\n" * 20)
        visitor.field("Method").select_option("tree")
        visitor.press("Train")
        model = visitor.model()
        assert model["features"] == ["x"]

        visitor.open(f"/jobs/{model['job_id']}")
        visitor.press("Show as code: This job")
        curl, python = visitor.code(page.get_by_role("dialog"))
        assert f"'{address}/v1/jobs/{model['job_id']}'" in curl
        assert f'Client("{address}")' in python
        page.keyboard.press("Escape")

        page.get_by_role("link", name="API", exact=True).click()
        page.locator(".opblock-post [data-path^='/v1/samples']").click()
        with page.expect_response(f"{address}/v1/samples/*") as answer:
            visitor.press("Execute")
        assert answer.value.ok


def test_the_dashboard_says_when_the_proxy_refuses_a_large_file(browser, plain_api, proxy):
    address = f"https://ml.test:{proxy.https}/bare"
    with Visitor(browser, plain_api, address, ignore_https_errors=True) as visitor:
        visitor.provoked = {413}
        page = visitor.open("/")
        visitor.upload("large.csv", "x,y\n" * 300_000)
        expect(page.get_by_role("alert")).to_contain_text("client_max_body_size")


def test_other_pages_still_cannot_write(browser, plain_api, proxy):
    service = f"https://ml.test:{proxy.https}"
    rebound = f"http://rebound.test:{proxy.http}"  # a stranger's name that leads to the proxy
    attempts = [
        (f"https://other.test:{proxy.https}", service),
        (f"https://blog.ml.test:{proxy.https}", service),
        (f"http://ml.test:{proxy.http}", service),
        (f"http://other.test:{proxy.http}", f"http://ml.test:{proxy.http}"),
        (rebound, rebound),
    ]
    with browser.new_context(ignore_https_errors=True) as context:
        page = context.new_page()
        for site, target in attempts:
            page.goto(f"{site}/elsewhere")
            with page.expect_response(url := f"{target}/bare/v1/datasets?name=planted") as answer:
                page.evaluate(
                    "url => fetch(url, {method: 'POST', mode: 'no-cors', body: 'a,b\\n1,2'})", url
                )
            assert answer.value.status == 403, site
    assert "planted" not in [each["name"] for each in plain_api.read_all("/v1/datasets")]


@pytest.mark.parametrize("prefix", ["/bare", "/a/b", "/stumpwork"])
def test_a_redirect_keeps_the_scheme_the_port_and_the_sub_path(caller, prefix):
    for path in ("/v1/jobs", "/health", "/docs"):
        answer = caller.get(f"{prefix}{path}/?limit=1", follow_redirects=True)
        assert answer.status_code == 200
        assert answer.url == f"{caller.base_url}{prefix}{path}?limit=1"


def test_a_new_job_is_at_its_location(caller):
    answer = caller.post("/stumpwork/v1/jobs", json=SPEC)
    assert (
        caller.get(answer.url.join(answer.headers["location"])).json()["id"] == answer.json()["id"]
    )


def test_events_arrive_while_the_job_runs(caller, plain_api, mixed):
    job_id = plain_api.submit(**mixed, method="adaboost", n_estimators=50_000, max_depth=1)
    try:
        # It waits behind the first, so its one event is far too small to fill a buffer.
        queued = plain_api.submit(**SPEC)
        with caller.stream("GET", f"/bare/v1/jobs/{queued}/events") as stream:
            assert '"queued"' in next(line for line in stream.iter_lines() if "status" in line)
    finally:
        plain_api.post(f"/v1/jobs/{job_id}/cancel")


@pytest.mark.filterwarnings("ignore::stumpwork.StumpworkWarning")
def test_the_client_and_the_command_work_through_it(proxy, tmp_path, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(proxy.certificate))
    url = f"https://localhost:{proxy.https}/stumpwork"
    # Past nginx's default limit of 1 MB.
    (table := tmp_path / "table.csv").write_text("x,y\n" + f"1,{'n' * 60}\n2,yes\n" * 16_000)
    with Client(url, progress=False) as client:
        model = client.train(table, target="y", method="tree")
        assert client.predict(model, [{"x": 2}])["prediction"][0] == "yes"
    assert model.id in stumpwork("models", "list", url=f"{url}/").stdout
