"""Each view shows what the API says."""

import re

import pytest
from playwright.sync_api import expect

from tests import tables
from tests.dashboard.visitor import Visitor


def shown(text):
    return float(text.replace(",", "").removesuffix("%"))


def test_scores_stand_beside_the_baseline_with_their_curves(visitor, boosted):
    visitor.open(f"/models/{boosted['id']}")
    errors = visitor.page.locator(".figure", has_text="Error").locator(".value")
    kinds = ("validation", "train", "baseline")
    expect(errors).to_have_text([f"{boosted['metrics'][kind]['error']:.1%}" for kind in kinds])
    counts = [f"{count:.0f}" for row in boosted["confusion"]["matrix"] for count in row]
    expect(visitor.card("Confusion matrix").locator(".count")).to_have_text(counts)
    assert visitor.plotted("ROC curve")[1] == [
        each["true_positive_rate"] for each in boosted["roc"]
    ]
    observed = [each["observed"] for each in boosted["reliability"]]
    assert visitor.plotted("Calibration")[1] == [None, *observed, None]


def test_the_slider_moves_the_tree_the_weights_and_the_margins(visitor, plain_api, boosted):
    path = f"/v1/models/{boosted['id']}"
    rounds = plain_api.read_all(f"{path}/rounds")
    page = visitor.open(f"/models/{boosted['id']}/rounds")
    for heading, keys in {
        "Error under the bound": ["train_error", "validation_error", "bound"],
        "Tree error": ["error"],
        "Tree weight": ["alpha"],
    }.items():
        assert visitor.plotted(heading)[1:] == [[each[key] for each in rounds] for key in keys]

    def dots():
        return visitor.card("Row weights").locator("canvas").evaluate("it => it.toDataURL()")

    at_first = dots()
    page.get_by_role("slider").fill("9")
    visitor.settled()
    expect(visitor.figure("Tree error")).to_have_text(f"{rounds[8]['error']:.1%}")
    nodes = plain_api.read(f"{path}/rounds/9")["tree"]["nodes"]
    covers = visitor.card("This round's tree").locator(".node small").all_text_contents()
    assert sorted(covers) == sorted(f"{node['cover']:.1%}" for node in nodes)
    margins = plain_api.read(f"{path}/rounds/9/margins")["cumulative"]
    assert visitor.plotted("Margins")[1] == pytest.approx(margins)
    assert dots() != at_first

    visitor.card("Tree weight").locator(".u-over").click(position={"x": 1, "y": 20})
    expect(page.get_by_role("slider")).to_have_value("1")
    page.get_by_role("slider").fill("9")

    hardest = [str(each["row"]) for each in plain_api.read(f"{path}/hardest-rows")["items"]]
    visitor.press("Show more")
    expect(visitor.card("Hardest rows").locator("td:first-child")).to_have_text(hardest[:20])

    for column in ("joined", "member", "colour"):
        visitor.field("Column for y").select_option(column)
        expect(page.get_by_role("img", name=f"and {column}, each")).to_be_visible()
    page.wait_for_url(re.compile("round=9"))
    page.reload()
    expect(visitor.field("Column for y")).to_have_value("colour")
    visitor.press("Play")
    expect(page.get_by_role("slider")).to_have_value("12")


def test_the_scatter_has_the_weights_of_the_worked_example(visitor, plain_api):
    dataset_id = plain_api.upload(tables.FIRST_EXAMPLE)["id"]
    spec = {"method": "adaboost", "n_estimators": 3, "max_depth": 1, "criterion": "error"}
    model = plain_api.train(dataset_id=dataset_id, target="y", **spec)
    visitor.open(f"/models/{model['id']}/rounds?round=2&x=x&y=x")
    plot = visitor.card("Row weights").locator("chart-plot:has(canvas)")
    locate = "({chart}, x) => ({x: chart.valToPos(x, 'x'), y: chart.valToPos(x, 'y')})"
    for row, weight in ((7, 1 / 6), (4, 1 / 14)):
        plot.locator(".u-over").hover(position=plot.evaluate(locate, row))
        expect(plot.locator(".tip")).to_contain_text(f"Row{row}Weight{10 * weight:.3g} ")


def test_5000_rounds_are_all_drawn_and_a_fast_slider_skips_requests(visitor, plain_api):
    dataset_id = plain_api.upload(tables.classes(100))["id"]
    spec = {"method": "adaboost", "max_depth": 1, "validation": {"kind": "none"}}
    model = plain_api.train(dataset_id=dataset_id, target="y", n_estimators=5000, **spec)
    page = visitor.open(f"/models/{model['id']}/rounds")
    assert visitor.plotted("Tree weight")[0] == list(range(1, 5001))
    visitor.requests.clear()
    page.get_by_role("slider").evaluate(
        """slider => {
            for (let round = 10; round <= 5000; round += 10) {
                slider.value = round;
                slider.dispatchEvent(new Event("input"));
            }
        }"""
    )
    visitor.settled()
    asked = [re.search(r"rounds/(\d+)/sample", each.url) for each in visitor.requests]
    assert [match[1] for match in asked if match] == ["10", "5000"]


def test_importance_leads_to_partial_dependence(visitor, plain_api, boosted):
    def means(column):
        path = f"/v1/models/{boosted['id']}/partial-dependence"
        positive = boosted["classes"].index(boosted["positive_class"])
        points = plain_api.read(path, column=column)["points"]
        return {each["value"]: each["mean"][positive] for each in points}

    visitor.open(f"/models/{boosted['id']}/columns?column=joined")
    assert list(visitor.bars("Importance")) == [each["feature"] for each in boosted["importance"]]
    assert visitor.plotted("Partial dependence")[1] == list(means("joined").values())
    visitor.press("colour")
    visitor.settled()
    expected = {value or "missing": f"{mean:.1%}" for value, mean in means("colour").items()}
    assert visitor.bars("Partial dependence") == expected


def test_a_row_is_predicted_and_explained(visitor, plain_api, boosted):
    row = {"size": 1.25, "colour": "007", "member": "true", "joined": None}
    page = visitor.open(f"/models/{boosted['id']}/predict")
    visitor.field("size").fill("1.25")
    visitor.field("colour").select_option("007")
    visitor.field("member").select_option("true")
    visitor.field("joined").fill("")
    visitor.press("Predict")
    page.wait_for_url(re.compile("row="))
    page.reload()
    visitor.settled()
    answer = plain_api.predict(boosted, [row], explain=True)
    shares = (f"{share:.1%}" for share in answer["probabilities"][0])
    assert visitor.bars("Prediction") == dict(zip(answer["classes"], shares, strict=True))
    effects = [shown(text) for text in visitor.bars("Why").values()]
    expected = sorted(answer["explanation"]["contributions"][0][0], key=abs, reverse=True)
    assert effects == pytest.approx(expected, rel=0.005)

    visitor.provoked = {422}
    visitor.field("size").fill("large")
    visitor.press("Predict")
    expect(page.get_by_role("alert")).to_contain_text("'size'")


def test_regression_shows_residuals_and_outlives_its_dataset(visitor, plain_api):
    table = tables.amounts()
    dataset_id = plain_api.upload(table)["id"]
    spec = {"method": "adaboost", "n_estimators": 5, "max_depth": 3}
    model = plain_api.train(dataset_id=dataset_id, target="y", **spec)
    page = visitor.open(f"/models/{model['id']}")
    assert visitor.plotted("Residuals")[1] == [it["median"] for it in model["residual_bands"]]
    visitor.follow("Rounds")
    expect(page.get_by_role("img", name="Training rows by")).to_be_visible()

    # A median of trees has no contributions, so the page tries a typical value in each column.
    visitor.follow("Predict")
    row = tables.records(table)[0]
    typical = plain_api.read(f"/v1/datasets/{dataset_id}/distributions")["items"][0]["typical"]
    own, other = plain_api.predict(model, [row, row | {"x0": typical}])["predictions"]
    [effect] = [text for label, text in visitor.bars("Why").items() if label.startswith("x0")]
    assert shown(effect) == pytest.approx(own - other, rel=0.005)

    visitor.follow("200 rows")
    visitor.press("Delete")
    visitor.press("Delete", page.get_by_role("dialog"))
    page.wait_for_url(re.compile("#/datasets$"))
    visitor.provoked = {404}
    visitor.open(f"/models/{model['id']}/rounds")
    expect(page.get_by_text("that dataset is not here")).to_be_visible()
    visitor.follow("Predict")
    expect(visitor.card("Prediction")).to_be_visible()
    expect(visitor.open(f"/datasets/{dataset_id}").locator("h1")).to_have_text("Not found")


def test_bagging_stacks_and_gradient_boosting_show_their_insides(visitor, plain_api, mixed, forest):
    visitor.open(f"/models/{forest['id']}/members?member=4")
    curve = [point["error"] for point in forest["out_of_bag"]["curve"]]
    assert visitor.plotted("Out-of-bag error")[1] == curve
    n_unseen = plain_api.read(f"/v1/models/{forest['id']}/members/4")["n_out_of_bag"]
    expect(visitor.card("One member")).to_contain_text(f"never saw {n_unseen}.")

    members = [{"method": "tree", "max_depth": 2}, {"method": "linear"}]
    stack = plain_api.train(**mixed, method="stacking", estimators=members)
    visitor.open(f"/models/{stack['id']}/members")
    assert list(visitor.bars("Weights").values()) == [f"{each:.1%}" for each in stack["weights"]]
    losses = [stack["comparison"][key] for key in ("stacked", "equal_weights", "best_member")]
    texts = visitor.bars("What the weights gain").values()
    assert [shown(text) for text in texts] == pytest.approx(losses, abs=1e-4)

    spec = {"dataset_id": "sample-iris", "target": "species", "n_estimators": 4}
    gradient = plain_api.train(**spec, method="gradient_boosting")
    visitor.open(f"/models/{gradient['id']}/rounds")
    visitor.field("Class").select_option("virginica")
    root = plain_api.read(f"/v1/models/{gradient['id']}/rounds/1")["trees"][2]["nodes"][0]
    expect(visitor.page.locator(".node").first).to_contain_text(f"{root['threshold']:g}")


def test_a_base_learner_takes_the_place_of_the_trees(visitor, plain_api, mixed):
    page = visitor.open(f"/datasets/{mixed['dataset_id']}?method=adaboost&target=y")
    visitor.field("n_estimators").fill("2")
    visitor.field("max_depth").fill("3")  # refused, if it were sent beside a linear model
    visitor.field("Base learner").select_option("linear")
    expect(visitor.field("max_depth")).to_be_hidden()
    visitor.unfold("More settings")
    visitor.field("alpha").fill("5")
    visitor.press("Train")
    model = visitor.model()
    expect(visitor.card("Settings")).to_contain_text("Linear (alpha 5)")

    visitor.follow("Rounds")
    error = plain_api.read(f"/v1/models/{model['id']}/rounds/1")["error"]
    expect(visitor.figure("Member error")).to_have_text(f"{error:.1%}")
    expect(page.get_by_role("img", name="Training rows by")).to_be_visible()
    expect(page.locator("main")).not_to_contain_text(re.compile("tree|splits", re.IGNORECASE))

    visitor.follow("Run again with changes")
    visitor.field("Method").select_option("bagging")
    expect(visitor.field("alpha")).to_have_value("5")
    visitor.field("n_estimators").fill("2")
    visitor.press("Train")
    path = f"/v1/models/{visitor.model()['id']}/members/1"
    visitor.follow("Members")
    n_unseen = plain_api.read(path)["n_out_of_bag"]
    expect(visitor.card("One member")).to_contain_text(f"never saw {n_unseen}.")


def test_both_analyses_run_from_the_dataset(visitor, plain_api, mixed):
    page = visitor.open(f"/datasets/{mixed['dataset_id']}")
    visitor.press("Bias, variance")
    visitor.press("Remove this estimator")
    page.locator("details:has([name=repeats]) > summary").click()
    visitor.field("repeats").fill("3")
    visitor.press("Analyse")
    expect(page.locator(".piece")).to_have_count(6)
    result = plain_api.read(f"/v1/jobs/{re.split('[/?]', page.url)[5]}")["result"]
    totals = {name: shown(text) for name, text in visitor.bars("Where the error").items()}
    expected = {each["name"]: each["mse"] for each in result["estimators"]}
    assert totals == pytest.approx(expected, rel=0.005)

    for table, verdict in ((tables.XOR, "No weak"), (tables.FIRST_EXAMPLE, "A weak")):
        visitor.open(f"/datasets/{plain_api.upload(table)['id']}?do=weak_learner")
        visitor.press("Test")
        expect(page.get_by_text(f"{verdict} learner exists")).to_be_visible()
    visitor.press("Train it")
    visitor.press("Train it", page.get_by_role("dialog"))
    page.wait_for_url("**/models/*")
    model = plain_api.read(f"/v1/models/{re.split('[/?]', page.url)[5]}")
    assert (model["n_estimators"], model["metrics"]["train"]["error"]) == (42, 0)


def test_models_are_compared_and_tested_on_one_dataset(visitor, plain_api, mixed):
    specs = {"Shallow": 1, "Deep": 3}
    models = [
        plain_api.train(**mixed, method="tree", name=n, max_depth=d) for n, d in specs.items()
    ]
    fresh = plain_api.upload(tables.mixed(120, seed=1))["id"]
    page = visitor.open("/models")
    for name in specs:
        visitor.field(f"Pick {name}").check()
    visitor.press("Compare 2")
    expect(visitor.card("Settings that differ").locator("td")).to_have_text(["max_depth", "1", "3"])
    least = min(model["metrics"]["validation"]["error"] for model in models)
    expect(page.locator(".best").first).to_contain_text(f"{least:.1%}")
    visitor.field("Dataset").select_option(fresh)
    visitor.press("Evaluate")
    expect(visitor.card("Scores on this dataset")).to_contain_text("Rows scored120120")
    expect(page.get_by_text("Best by Log loss")).to_have_count(1)

    other = plain_api.train(dataset_id=fresh, target="y", method="tree")
    visitor.open(f"/models/compare?model={models[0]['id']}&model={other['id']}")
    expect(page.locator(".notice")).to_contain_text("cannot be ranked")
    expect(page.locator(".best")).to_have_count(0)


def test_a_breaking_promotion_must_be_forced_and_can_be_rolled_back(visitor, plain_api, boosted):
    other = plain_api.train(dataset_id="sample-iris", target="species", method="tree")
    plain_api.put("/v1/aliases/shop", json={"model_id": boosted["id"]})
    visitor.provoked = {409}
    page = visitor.open(f"/models/{other['id']}/tree")
    visitor.press("Promote")
    visitor.field("Alias").fill("shop")
    visitor.press("Promote", page.get_by_role("dialog"))
    visitor.field("Move it anyway").check()
    assert plain_api.read("/v1/aliases/shop")["model_id"] == boosted["id"]
    visitor.press("Promote", page.get_by_role("dialog"))
    expect(page.locator("header.page .badge")).to_have_text("shop")

    visitor.open("/aliases")
    visitor.press("Roll back", visitor.card("shop"))
    visitor.press("Roll back", page.get_by_role("dialog"))
    expect(visitor.card("shop")).to_contain_text("Rolled back")
    assert plain_api.read("/v1/aliases/shop")["model_id"] == boosted["id"]


def test_a_failed_job_and_a_refused_spec_say_why(visitor, plain_api):
    dataset_id = plain_api.upload(tables.XOR)["id"]
    job_id = plain_api.submit(dataset_id=dataset_id, target="y", method="adaboost", max_depth=1)
    page = visitor.open(f"/jobs/{job_id}")
    detail = plain_api.read(f"/v1/jobs/{job_id}", wait=60)["error"]["detail"]
    expect(page.get_by_role("alert")).to_have_text(detail)
    visitor.follow("Run again with changes")
    visitor.provoked = {422}
    visitor.field("max_depth").fill("deep")
    visitor.press("Train")
    expect(page.get_by_role("alert")).to_contain_text("max_depth")
    expect(visitor.field("max_depth")).to_be_focused()


def test_views_fit_a_phone_and_follow_its_theme(browser, plain_api, boosted):
    phone = {"viewport": {"width": 360, "height": 700}, "color_scheme": "dark"}
    model = f"/models/{boosted['id']}"
    tabs = [f"{model}/{tab}" for tab in ("scores", "rounds", "columns", "predict")]
    with Visitor(browser, plain_api, **phone) as visitor:
        for path in ("/", "/jobs", "/models", f"/datasets/{boosted['dataset_id']}", *tabs):
            page = visitor.open(path)
            assert page.evaluate("document.documentElement.scrollWidth") == 360, path
        expect(page.locator("html")).to_have_css("color-scheme", "dark")
        visitor.press("Switch between light and dark")
        page.reload()
        expect(page.locator("html")).to_have_css("color-scheme", "light")


def test_an_uploaded_model_shows_what_needs_no_dataset(visitor, plain_api, boosted):
    content = plain_api.get(f"/v1/models/{boosted['id']}/file").content
    uploaded = plain_api.post("/v1/models", content=content).json()
    page = visitor.open(f"/models/{uploaded['id']}")
    for tab, text in {
        "Rounds": "that dataset is not here",
        "Columns": "No rows to average over",
        "Predict": "size = missing",
    }.items():
        expect(visitor.follow(tab).locator("main")).to_contain_text(text)
    expect(page.get_by_role("link", name="Run again")).to_have_count(0)
