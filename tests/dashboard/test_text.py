"""Users' text stays text: in the page, and in the commands that it shows."""

import json
import shutil
import subprocess
import sys

import polars as pl
import pytest
from playwright.sync_api import expect

from tests import tables

IMAGE, SHELL, QUOTES = "<img src=x>", "$(touch ran) `touch ran`", 'it\'s "so" \\ & é'
LABELS = ["<b>yes</b>", "'; touch ran; '"]
FILE_NAME = "<i>it's; a,b.csv"


@pytest.fixture(scope="module")
def awkward():
    plain = tables.classes(80)
    columns = {
        IMAGE: plain["x0"].round(2),
        SHELL: plain["x1"].round(2),
        "__proto__": [f"<u>{row % 3}</u>" for row in range(80)],
        QUOTES: [LABELS[label] for label in plain["y"]],
    }
    return pl.DataFrame(columns).write_csv()


@pytest.fixture(scope="module")
def model(plain_api, awkward):
    dataset_id = plain_api.upload(awkward, name=FILE_NAME)["id"]
    spec = {"method": "adaboost", "n_estimators": 5, "max_depth": 2, "name": IMAGE}
    return plain_api.train(dataset_id=dataset_id, target=QUOTES, **spec)


def views_of(model):
    tabs = [f"/models/{model['id']}/{tab}" for tab in ("scores", "rounds", "columns", "predict")]
    return [f"/datasets/{model['dataset_id']}", *tabs, "/models", "/jobs", "/"]


@pytest.fixture
def run(tmp_path):
    if not shutil.which("curl"):
        pytest.skip("curl is not installed")

    def run_both(curl, python):
        """What the curl printed. Both must succeed, and neither may run a user's text."""
        strictly = 'set -e; curl() { command curl -sS --fail-with-body --noproxy "*" "$@"; }\n'
        for command in ([sys.executable, "-c", python], ["bash", "-c", strictly + curl]):
            done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
            assert done.returncode == 0, done.stdout[-500:] + done.stderr
        assert not (tmp_path / "ran").exists()
        return done.stdout

    return run_both


def test_markup_stays_text_and_every_call_that_is_shown_runs(visitor, model, run):
    codes = {}
    for path in views_of(model):
        page = visitor.open(path)
        expect(page.locator("main")).to_contain_text(IMAGE)
        expect(page.locator("main :is(img, u, i:not(:empty), b:text('yes'))")).to_have_count(0)
        for button in page.locator("[aria-label^='Show as code']").all():
            button.dispatch_event("click")
            curl, python = visitor.code(page.locator("dialog[open]"))
            assert "[object" not in page.locator("dialog[open]").text_content()
            codes[curl] = python
            page.keyboard.press("Escape")
    assert len(codes) > 12
    run("\n".join(codes), "\n".join(codes.values()))


def test_the_calls_shown_by_forms_do_what_the_forms_do(
    visitor, plain_api, model, awkward, run, tmp_path
):
    (tmp_path / FILE_NAME).write_text(awkward)
    page = visitor.open("/?options=open")
    visitor.field("like").fill("nothing")
    visitor.provoked = {404, 422}  # a refusal keeps the page here, with the file in its call
    visitor.upload(FILE_NAME, awkward)
    page.get_by_role("alert").wait_for()
    visitor.field("like").fill("")
    visitor.field("name").fill(SHELL)
    run(*visitor.code(page.locator(".code")))
    uploaded = plain_api.read("/v1/datasets", limit=2)["items"]
    assert [(each["name"], each["n_rows"]) for each in uploaded] == [(SHELL, 80)] * 2

    visitor.open(f"/datasets/{model['dataset_id']}?model={model['id']}")
    visitor.field(f"Use {SHELL}").uncheck()
    visitor.unfold("More settings")
    visitor.field("max_features").fill("1.0")
    visitor.field("early_stopping").select_option("false")
    visitor.unfold("As curl or Python")
    run(*visitor.code(page.locator("aside .code")))
    visitor.press("Train")
    visitor.model()
    specs = [job["spec"] for job in plain_api.read("/v1/jobs", limit=3)["items"]]
    assert len({repr(spec) for spec in specs}) == 1
    assert (specs[0]["ignore"], repr(specs[0]["max_features"])) == ([SHELL], "1.0")

    visitor.follow("Predict")
    visitor.unfold("As curl or Python")
    answer = json.loads(run(*visitor.code(page.locator("form .code"))))
    expect(page.locator("[role=status] strong")).to_have_text(answer["predictions"][0])


def test_the_policy_stops_strings_from_becoming_markup_or_code(visitor, plain_api):
    policy = plain_api.get("/").headers["content-security-policy"]
    assert "default-src 'none'" in policy
    assert "unsafe" not in policy
    page = visitor.open("/")
    with pytest.raises(Exception, match="TrustedHTML"):
        page.evaluate("document.body.innerHTML = '<b>text</b>'")
    assert all("Trusted" in error for error in visitor.errors)
    visitor.errors.clear()


@pytest.mark.parametrize("path", ["nothing.js", "%2e%2e/routes.py", "%00", "views"])
def test_only_the_pages_own_files_are_served(plain_api, path):
    assert plain_api.get(f"/dashboard/{path}").status_code == 404
