import numpy as np
import pytest
from pytest import approx

from stumpwork.training.report import DETAILS
from tests import tables
from tests.server import problem


def follow(tree, row):
    """Predict from a readable tree, as a person would."""
    nodes = {node["id"]: node for node in tree["nodes"]}
    node = nodes[0]
    while "rule" in node:
        value = row[node["feature"]]
        if value is None:
            side = node["missing"]
        elif node["operator"] == "<=":
            side = "left" if value <= node["threshold"] else "right"
        else:
            listed = node["categories"] is None or value in node["categories"]
            side = "left" if listed != (node["operator"] == "not in") else "right"
        node = nodes[node[side]]
    return node["prediction"]


def test_a_model_describes_itself(api, boosted):
    assert (boosted["task"], boosted["classes"]) == ("classification", ["leaves", "stays"])
    assert boosted["features"] == ["size", "colour", "member", "joined"]
    assert (boosted["n_estimators"], boosted["stop_reason"]) == (25, "completed")
    assert set(boosted["metrics"]["validation"]) == {"error", "log_loss", "auc"}
    assert boosted["importance"][0]["feature"] == "size"
    summary = boosted | dict.fromkeys(DETAILS)
    assert summary in api.read_all("/v1/models", method="adaboost", limit=3)


def test_the_worked_example_over_http(api):
    dataset_id = api.upload(tables.FIRST_EXAMPLE)["id"]
    model = api.train(
        dataset_id=dataset_id,
        target="y",
        method="adaboost",
        n_estimators=3,
        max_depth=1,
        criterion="error",
    )
    path = f"/v1/models/{model['id']}"
    rounds = api.read_all(f"{path}/rounds", limit=2)
    assert [each["error"] for each in rounds] == approx([3 / 10, 3 / 14, 2 / 11])
    assert [each["bound"] for each in rounds] == approx([0.916515, 0.752140, 0.580193], abs=1e-6)
    assert api.read(f"{path}/rounds/1")["tree"]["text"] == [
        "if x <= 2.5:",
        "  predict 1",
        "else:",
        "  predict -1",
    ]
    weights = api.read_all(f"{path}/rounds/2/weights", limit=4)
    assert weights == [
        {"row": row, "weight": approx(1 / 6 if row in (6, 7, 8) else 1 / 14)} for row in range(10)
    ]
    margins = [api.read(f"{path}/rounds/{number}/margins") for number in (1, 3)]
    assert (margins[0]["share_negative"], margins[0]["cumulative"][0]) == approx((0.3, 0.3))
    assert margins[1]["min"] == approx(0.321252 / 1.825329, abs=1e-6)
    assert "3 rounds" in problem(api.get(f"{path}/rounds/4"), 404)
    problem(api.get(f"{path}/rounds/4/weights"), 404)


def test_rows_are_numbered_as_in_the_dataset_when_some_were_left_out(api):
    table = {
        "x": list(range(12)),
        "y": [None, "a", "a", "b", "a", "a", None, "b", "b", "b", "b", "b"],
    }
    model = api.train(
        dataset_id=api.upload(table)["id"],
        target="y",
        method="adaboost",
        n_estimators=1,
        max_depth=1,
    )
    path = f"/v1/models/{model['id']}"
    assert [item["row"] for item in api.read_all(f"{path}/rounds/1/weights")] == [
        1,
        2,
        3,
        4,
        5,
        7,
        8,
        9,
        10,
        11,
    ]
    hardest = api.read(f"{path}/hardest-rows", limit=1)["items"]
    assert hardest == [
        {
            "row": 3,
            "hardness": approx(3),
            "weight": approx(0.5),
            "margin": -1,
            "data": {"x": 3, "y": "b"},
        }
    ]


@pytest.mark.parametrize(("method", "trees"), [("adaboost", "rounds"), ("bagging", "members")])
def test_readable_trees_say_what_the_members_vote(api, mixed, method, trees):
    model = api.train(**mixed, method=method, n_estimators=4, max_depth=6, ignore=["joined"])
    rows = tables.records(tables.mixed(100, seed=1))
    for member in api.predict(model, rows, members=True)["members"]:
        tree = api.read(f"/v1/models/{model['id']}/{trees}/{member['member']}")["tree"]
        assert [follow(tree, row) for row in rows] == member["predictions"]


def test_a_members_sample_and_tree_can_be_read(api, forest):
    path = f"/v1/models/{forest['id']}"
    counts = np.array(
        [item["count"] for item in api.read_all(f"{path}/members/2/counts", limit=170)]
    )
    member = api.read(f"{path}/members/2", max_nodes=3)
    assert (counts.sum(), (counts == 0).sum()) == (member["n_drawn"], member["n_out_of_bag"])
    assert (len(member["tree"]["nodes"]), member["tree"]["truncated"]) == (3, True)
    assert api.read(f"{path}/members")["items"][1] == {"member": 2, "n_leaves": member["n_leaves"]}

    table = tables.mixed()
    said = np.array(
        api.predict(forest, tables.records(table), members=True)["members"][1]["predictions"]
    )
    assert (
        np.mean((said == table["y"])[counts > 0])
        > 0.99
        > np.mean((said == table["y"])[counts == 0])
    )
    problem(api.get(f"{path}/members/8"), 404)
    problem(api.get(f"{path}/rounds/1"), 409, "not_boosted")


def test_continuing_equals_one_longer_run_of_the_resolved_spec(api, mixed, forest):
    short = api.train(**mixed, method="adaboost", n_estimators=15)
    job = api.finish(f"/v1/models/{short['id']}/continue", {"more_rounds": 10})
    continued, long = (
        api.read(f"/v1/models/{job['model_id']}"),
        api.train(**short["spec"] | {"n_estimators": 25}),
    )
    rounds = [api.read_all(f"/v1/models/{model['id']}/rounds") for model in (continued, long)]
    assert [each["alpha"] for each in rounds[0]] == [each["alpha"] for each in rounds[1]]
    assert rounds[0] == [approx(each) for each in rounds[1]]
    assert continued["metrics"] == long["metrics"] != short["metrics"]
    assert api.read(f"/v1/models/{short['id']}") == short
    problem(api.post(f"/v1/models/{forest['id']}/continue", json={"more_rounds": 1}), 409)


def test_a_model_outlives_its_dataset_but_not_its_own_deletion(api):
    dataset_id = api.upload(tables.SECOND_EXAMPLE)["id"]
    model = api.train(dataset_id=dataset_id, target="y", method="adaboost", max_depth=1)
    path = f"/v1/models/{model['id']}"
    api.delete(f"/v1/datasets/{dataset_id}")
    assert api.predict(model, [{"x": 8}])["predictions"] == [1]
    problem(api.get(f"{path}/rounds/1/weights"), 409, "dataset_deleted")
    assert api.delete(path).status_code == 204
    problem(api.get(f"{path}/predict?x=8"), 404)
    assert api.read(f"/v1/jobs/{model['job_id']}")["model_id"] is None


@pytest.mark.parametrize(
    ("labels", "classes", "guessed"),
    [
        (["2", "4"], [2, 4], False),
        (["TRUE", "false"], [False, True], False),
        (["01", "02", "10"], ["01", "02", "10"], False),
        (["3", "1", "10"], [1, 3, 10], True),
        (["0.5", "1.5", "2.5"], None, False),
    ],
)
def test_the_task_is_inferred_and_labels_keep_their_type(api, labels, classes, guessed):
    dataset_id = api.upload({"x": list(range(len(labels))) * 4, "y": labels * 4})["id"]
    model = api.train(dataset_id=dataset_id, target="y", method="tree")
    assert (
        repr(model["classes"]) == repr(api.predict(model, [{"x": 0}])["classes"]) == repr(classes)
    )
    assert ("task_guessed" in [warning["code"] for warning in model["warnings"]]) == guessed


def test_gradient_boosting_shows_a_tree_per_class_and_predicts_as_of_any_round(api):
    keys = {"dataset_id": "sample-iris", "target": "species", "method": "gradient_boosting"}
    short, long = (api.train(**keys, n_estimators=n, validation={"kind": "none"}) for n in (3, 8))
    path, rows = f"/v1/models/{long['id']}", api.read("/v1/datasets/sample-iris/rows")["items"]
    detail = api.read(f"{path}/rounds/2")
    assert (detail["tree"], len(detail["trees"]), detail["error"]) == (None, 3, None)
    assert detail["train_loss"] > api.read(f"{path}/rounds/8")["train_loss"]
    assert (
        api.predict(long, rows, round=3)["probabilities"]
        == api.predict(short, rows)["probabilities"]
    )
    problem(api.get(f"{path}/rounds/2/weights"), 409)
    problem(api.post(f"{path}/predict?$members=true", json={"rows": rows}), 422)


def test_a_sample_has_the_true_weights_of_the_same_rows_at_every_round(api, boosted, regression):
    for model, column in ((boosted, "colour"), (regression, "x0")):
        path = f"/v1/models/{model['id']}/rounds"
        cells = api.read_all(f"/v1/datasets/{model['dataset_id']}/rows")
        samples = {t: api.read(f"{path}/{t}/sample", column=column, size=40) for t in (1, 9)}
        rows = [item["row"] for item in samples[1]["items"]]
        for number, sample in samples.items():
            weights = np.array(
                [each["weight"] for each in api.read_all(f"{path}/{number}/weights")]
            )
            assert sample["items"] == [
                {
                    "row": row,
                    "weight": approx(weights[row] / weights[rows].mean()),
                    "data": {name: cells[row][name] for name in (column, "y")},
                }
                for row in rows
            ]
    margins = f"/v1/models/{boosted['id']}/rounds/9/margins"
    assert api.read(margins, size=5_000) == api.read(margins) != api.read(margins, size=40)


def test_a_kept_threshold_shows_in_the_model_its_file_and_the_list(api):
    spec = {
        "dataset_id": api.upload(tables.classes(300, noise=1.5))["id"],
        "target": "y",
        "max_depth": 3,
    }
    model, wanted = (api.train(**spec, method="tree", threshold=each) for each in (None, 0.2))
    path = f"/v1/models/{model['id']}"
    api.patch(path, json={"threshold": 0.2})
    copy = api.post("/v1/models", files={"file": api.get(f"{path}/file").content}).json()
    [listed] = [each for each in api.get("/v1/models").json()["items"] if each["id"] == model["id"]]
    for each in (api.get(path).json(), copy, listed):
        assert each["threshold"] == each["spec"]["threshold"] == 0.2
        assert each["validation"] == wanted["validation"]
        for name in ("train", "validation", "standard_error", "baseline"):
            assert each["metrics"][name] == approx(wanted["metrics"][name])
    assert copy["confusion"] == wanted["confusion"] != model["confusion"]
    assert listed["confusion"] is listed["thresholds"] is listed["importance"] is None
    undone = api.patch(f"/v1/models/{copy['id']}", json={"threshold": None}).json()
    assert undone["confusion"] == model["confusion"]


def test_the_rows_of_a_table_of_counts_are_shown_as_they_were_uploaded(api):
    table = {"group": list("aabbcc"), "y": [0, 1] * 3, "n": [30, 5, 10, 10, 2, 23]}
    spec = {"dataset_id": api.upload(table)["id"], "target": "y", "weight": "n", "n_estimators": 3}
    forest = api.train(**spec, method="random_forest")
    drawn = api.get(f"/v1/models/{forest['id']}/members/1/counts").json()["items"]
    assert [each["row"] for each in drawn] == [*range(6)]
    assert sum(each["count"] for each in drawn) == forest["n_rows"] == 80
    boosted = api.train(**spec, method="adaboost", max_depth=1)
    weights = api.get(f"/v1/models/{boosted['id']}/rounds/1/weights").json()["items"]
    assert [80 * each["weight"] for each in weights] == approx(table["n"])
