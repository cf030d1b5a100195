"""From a table to a model in use, as people go."""

import re

import polars as pl
from playwright.sync_api import expect

from tests import tables
from tests.dashboard.visitor import Visitor
from tests.server import Server, eventually


def test_a_first_model_takes_two_clicks(visitor):
    page = visitor.open("/")
    page.get_by_role("button", name="Iris").click()
    expect(visitor.field("time_limit")).to_have_value("10")
    visitor.field("time_limit").fill("1")  # only to keep the test short
    visitor.press("Train")
    model = visitor.model()
    assert (model["method"], model["target"]) == ("auto", "species")
    visitor.follow("Members")
    expect(visitor.card("Leaderboard").locator("tbody tr")).to_have_count(len(model["leaderboard"]))
    visitor.follow("Predict")
    expect(visitor.figure("species")).to_have_text("setosa")
    assert visitor.bars("Why")


def test_a_file_is_corrected_trained_on_and_promoted(visitor, plain_api):
    table = tables.mixed() | {"zip": [1000 + row % 3 for row in range(300)]}
    page = visitor.open("/")
    visitor.upload("members.csv", pl.DataFrame(table).write_csv())
    expect(page.get_by_role("heading", level=1)).to_have_text("members.csv")
    expect(page.locator(".histogram")).to_have_count(len(table))

    for column, kind in (("zip", "category"), ("colour", "text")):
        visitor.field(f"Type of {column}").select_option(kind)
        expect(visitor.field(f"Type of {column}")).to_have_value(kind)
    expect(visitor.field("Type of zip")).to_have_value("category")
    expect(visitor.field("Use colour")).not_to_be_checked()
    visitor.field("Use colour").check()
    visitor.field("Use joined").uncheck()
    visitor.field("Column to predict").select_option("y")
    visitor.field("Method").select_option("adaboost")
    visitor.field("n_estimators").fill("7")
    visitor.field("max_depth").fill("2")
    visitor.field("name").fill("Who leaves")
    visitor.press("Train")
    model = visitor.model()
    assert (model["name"], model["n_estimators"]) == ("Who leaves", 7)
    assert model["features"] == ["size", "colour", "member", "zip"]

    visitor.press("Promote")
    visitor.field("Alias").fill("leavers")
    visitor.press("Promote", page.get_by_role("dialog"))
    expect(page.locator("header.page .badge")).to_have_text("leavers")
    assert plain_api.read("/v1/aliases/leavers")["model_id"] == model["id"]

    visitor.follow("Stumpwork")
    visitor.follow("Who leaves")
    assert visitor.model()["id"] == model["id"]


def test_a_dropped_file_that_is_refused_is_read_again_with_an_option(visitor):
    visitor.provoked = {422}
    page = visitor.open("/")
    dragged = page.evaluate_handle(
        """text => {
            const transfer = new DataTransfer();
            transfer.items.add(new File([text], "ragged.csv"));
            return transfer;
        }""",
        "a,b,c\n" + "1,2,3\n" * 9 + "4,5\n" + "6,7,8\n" * 9,
    )
    page.locator(".drop").dispatch_event("drop", {"dataTransfer": dragged})
    expect(page.get_by_role("alert")).to_contain_text("ragged_rows")
    visitor.field("ragged_rows").select_option("drop")
    visitor.press("Read ragged.csv again")
    expect(page.locator(".facts")).to_contain_text("18 rows")


def test_a_job_is_watched_cancelled_and_run_again_with_changes(visitor, plain_api):
    dataset_id = plain_api.upload(tables.classes(5_000, 10))["id"]
    spec = {"dataset_id": dataset_id, "target": "y", "method": "adaboost", "max_depth": 6}
    job_id = plain_api.submit(**spec, n_estimators=50_000, validation={"kind": "none"})
    try:
        model_id = eventually(lambda: plain_api.read(f"/v1/jobs/{job_id}")["model_id"])
        page = visitor.open(f"/models/{model_id}")  # which leads to its job while it trains
        n_drawn = len(visitor.plotted("Error under the bound")[0])
        expect(page.get_by_text(re.compile("rounds? so far"))).not_to_have_text(
            re.compile(f"^{n_drawn:,} ")
        )
        numbers = visitor.plotted("Error under the bound")[0]
        assert numbers == list(range(1, len(numbers) + 1))
        assert len(numbers) > n_drawn
        visitor.press("Cancel")
        expect(page.get_by_text("This job was cancelled")).to_be_visible()
    finally:
        plain_api.post(f"/v1/jobs/{job_id}/cancel")

    visitor.follow("Run again with changes")
    visitor.field("n_estimators").fill("3")
    visitor.press("Train")
    asked = plain_api.read(f"/v1/jobs/{visitor.model()['job_id']}")["spec"]
    assert asked == plain_api.read(f"/v1/jobs/{job_id}")["spec"] | {"n_estimators": 3}

    visitor.open(f"/jobs?dataset_id={dataset_id}")
    expect(page.locator("tbody .badge")).to_have_text(["Succeeded", "Cancelled"])
    visitor.field("Status").select_option("cancelled")
    expect(page.locator("tbody .badge")).to_have_text(["Cancelled"])
    page.reload()
    expect(page.locator("tbody .badge")).to_have_text(["Cancelled"])
    visitor.field("To").fill("2020-01-01")
    expect(page.get_by_text("No job matches")).to_be_visible()


def test_running_again_unchanged_asks_for_exactly_the_same(visitor, plain_api, mixed):
    members = [
        {"method": "bagging", "n_estimators": 3, "max_samples": 1.0, "max_features": 1},
        {"method": "tree", "max_features": 1.0, "seed": 2**62 + 1},
    ]
    first = plain_api.train(
        **mixed,
        method="stacking",
        estimators=members,
        features=["colour", "size"],
        class_weight={"leaves": 2.5},
        positive_class="leaves",
        validation={"kind": "holdout", "test_size": 0.3},
    )
    visitor.open(f"/models/{first['id']}")
    visitor.follow("Run again with changes")
    visitor.press("Train")
    second = visitor.model()
    assert second["id"] != first["id"]
    assert repr(second["spec"]) == repr(first["spec"])  # as text, since 1 == 1.0


def test_a_model_is_trained_and_explored_by_keyboard_alone(visitor):
    page = visitor.open("/")

    def tab_to(target):
        target.wait_for()
        for _ in range(40):
            page.keyboard.press("Tab")
            if target.evaluate("element => element === document.activeElement"):
                return
        raise AssertionError(f"Tab never reaches {target}")

    tab_to(page.get_by_role("button", name="Wine"))
    page.keyboard.press("Enter")
    tab_to(visitor.field("Method"))
    page.keyboard.type("Ada")
    for label, text in (("n_estimators", "6"), ("max_depth", "1")):
        tab_to(visitor.field(label))
        page.keyboard.type(text)
    page.keyboard.press("Enter")
    visitor.model()
    tab_to(page.get_by_role("link", name="Rounds"))
    page.keyboard.press("Enter")
    tab_to(page.get_by_role("slider"))
    page.keyboard.press("End")
    page.keyboard.press("ArrowLeft")
    page.wait_for_url(re.compile("round=5$"))


def test_a_key_is_asked_for_and_never_shown(browser, tmp_path):
    key = "a-key-that-is-long-enough-to-use"
    with Server(tmp_path, api_key=key, workers=0) as server, Visitor(browser, server) as visitor:
        visitor.provoked, page = {401}, visitor.page
        page.goto(visitor.origin)
        visitor.field("API key").fill("wrong")
        visitor.press("Use this key")
        expect(page.get_by_role("alert")).to_contain_text("unknown or revoked")
        visitor.field("API key").fill(key)
        visitor.press("Use this key")
        expect(page.get_by_text("No jobs yet")).to_be_visible()
        for section in ("Datasets", "Models", "Aliases"):
            expect(visitor.follow(section).get_by_text(f"No {section.lower()} yet")).to_be_visible()

        page.reload()
        job_id = server.submit(dataset_id="sample-iris", target="species", method="tree")
        visitor.open(f"/jobs/{job_id}")
        server.post(f"/v1/jobs/{job_id}/cancel")
        expect(page.get_by_text("This job was cancelled")).to_be_visible()

        visitor.press("Show as code: This job")
        for code in visitor.code(page.get_by_role("dialog")):
            assert "STUMPWORK_API_KEY" in code
            assert key not in code
        assert not any(key in request.url for request in visitor.requests)


def test_a_watched_job_is_picked_up_again_after_the_stream_breaks(visitor, plain_api, mixed):
    visitor.provoked = {502}
    spec = {"method": "adaboost", "n_estimators": 50_000, "max_depth": 1}
    job_id = plain_api.submit(**mixed, **spec)
    try:
        visitor.page.route("**/events", lambda route: route.fulfill(status=502), times=1)
        page = visitor.open(f"/jobs/{job_id}")
        expect(page.get_by_role("alert")).to_contain_text("not answering")
    finally:
        plain_api.post(f"/v1/jobs/{job_id}/cancel")
    expect(page.get_by_text("This job was cancelled")).to_be_visible()
