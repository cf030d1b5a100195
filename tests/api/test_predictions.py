import numpy as np
import polars as pl
import pytest
from pytest import approx

from tests import tables
from tests.server import problem

ROW = {"size": 0.5, "colour": "red", "member": True, "joined": "2026-03-01"}


def test_a_row_predicts_the_same_by_get_json_and_file_in_any_column_order(api, boosted):
    path = f"/v1/models/{boosted['id']}/predict"
    frame = pl.DataFrame(tables.mixed()).select("y", "joined", "member", "colour", "size")
    answer = api.predict(boosted, frame.to_dicts())
    assert set(answer) == {"model_id", "predictions", "classes", "probabilities", "warnings"}
    assert answer["warnings"] == []
    assert np.mean(answer["predictions"] != frame["y"].to_numpy()) == approx(
        boosted["metrics"]["train"]["error"]
    )
    assert api.post(path, content=frame.write_csv()).json() == answer
    assert api.post(path, files={"file": frame.write_csv().encode()}).json() == answer
    for row in range(15):
        alone = [
            api.read(path, **frame.row(row, named=True)),
            api.post(path, content=frame[row].write_csv()).json(),
        ]
        assert [each["probabilities"] for each in alone] == [
            [approx(answer["probabilities"][row], rel=1e-12)]
        ] * 2


def test_null_blank_and_unseen_are_missing_and_a_code_survives_becoming_a_number(api, boosted):
    colours = [None, " ", "mauve", "007", 7, 7.0, "red", " Red "]
    answer = api.predict(boosted, [ROW | {"colour": colour} for colour in colours])
    chances = [row[0] for row in answer["probabilities"]]
    assert chances == [chances[0]] * 3 + [chances[3]] * 3 + [chances[6]] * 2
    assert len(set(chances)) == 3
    assert "'mauve' in 1 row, from row 2" in answer["warnings"][0]["message"]


@pytest.mark.parametrize(
    ("change", "column", "cause"),
    [
        ({"size": "big"}, "size", "'big' is not a number"),
        ({"size": True}, "size", "not a number"),
        ({"size": "1_0"}, "size", "not a number"),
        ({"colour": ["red"]}, "colour", "single value"),
        ({"member": "maybe"}, "member", "true or false"),
        ({"joined": "soon"}, "joined", "a date"),
        ({"colour": ..., "color": "red"}, "colour", "Is 'color' meant to be 'colour'?"),
        ({"size": ...}, "size", "lacks 'size'"),
    ],
)
def test_a_bad_row_is_a_422_that_names_row_and_column(api, boosted, change, column, cause):
    bad = {name: value for name, value in (ROW | change).items() if value is not ...}
    response = api.post(f"/v1/models/{boosted['id']}/predict", json={"rows": [ROW, bad]})
    detail = problem(response, 422)
    assert cause in detail and "Row 1" in detail
    assert response.json()["errors"] == [{"row": 1, "column": column}]


def test_a_bad_cell_is_offered_only_a_remedy_that_works(api, boosted):
    path = f"/v1/models/{boosted['id']}/predict"
    content = pl.DataFrame([ROW | {"size": "big"}]).write_csv()
    detail = problem(api.post(path, content=content), 422)
    assert "missing_values=big" in detail and "types=" not in detail
    assert api.post(f"{path}?missing_values=big", content=content).status_code == 200


def test_bad_files_and_queries_are_named_too(api, boosted):
    path = f"/v1/models/{boosted['id']}/predict"
    file = "size,colour,member,joined\n1,red,true,\nbig,red,true,\n"
    assert "Row 1 (line 3), column 'size'" in problem(api.post(path, content=file), 422)
    assert "lacks 'member'" in problem(api.post(path, content="size,colour,joined\n1,red,\n"), 422)
    assert "'size'" in problem(api.get(path, params=ROW | {"size": "big"}), 422)
    assert "repeats 'size'" in problem(api.get(path, params=ROW | {"size": [1, 2]}), 422)
    assert "rows: required" in problem(api.post(path, json=ROW), 422)
    assert api.read(path, **ROW, round=3)["warnings"][0]["code"] == "unknown_column"
    assert api.predict(boosted, [])["predictions"] == []


@pytest.mark.parametrize(
    "option", ["$round=26", "$round=0", "$rounds=1", "$interval=0.9", "$threshold=nan"]
)
def test_an_option_that_does_not_apply_is_refused(api, boosted, option):
    response = api.post(f"/v1/models/{boosted['id']}/predict?{option}", json={"rows": [ROW]})
    assert option.split("=")[0] in problem(response, 422)


def test_predicting_as_of_a_round_gives_that_rounds_training_error_and_vote(api, boosted):
    table, rounds = tables.mixed(), api.read_all(f"/v1/models/{boosted['id']}/rounds")
    for number in (1, 9, 24):
        answer = api.predict(boosted, tables.records(table), round=number, votes=True)
        assert np.mean(answer["predictions"] != table["y"]) == approx(
            rounds[number - 1]["train_error"]
        )
        assert np.sum(answer["votes"], axis=1) == approx(
            sum(each["alpha"] for each in rounds[:number])
        )
        assert np.array(answer["probabilities"])[:, 1] == approx(
            1 / (1 + np.exp(-2 * np.array(answer["scores"])))
        )
    assert api.predict(boosted, [ROW], round=25) == api.predict(boosted, [ROW])


def test_a_forest_is_the_mean_of_its_members(api, forest):
    answer = api.predict(forest, [ROW], members=True)
    assert np.sum(
        [np.multiply(m["weight"], m["values"]) for m in answer["members"]], axis=0
    ) == approx(np.array(answer["probabilities"]))


def test_a_threshold_can_be_given_per_call_or_kept(api, mixed):
    model = api.train(**mixed, method="linear", positive_class="leaves")
    rows, path = tables.records(tables.mixed(50, seed=2)), f"/v1/models/{model['id']}"
    usual, wary = api.predict(model, rows), api.predict(model, rows, threshold=0.1)
    assert [label == "leaves" for label in wary["predictions"]] == [
        p[0] >= 0.1 for p in usual["probabilities"]
    ]
    assert wary != usual
    assert api.patch(path, json={"threshold": 0.1}).json()["threshold"] == 0.1
    assert api.patch(path, json={"name": "wary"}).json()["threshold"] == 0.1
    assert api.predict(model, rows) == wary
    api.patch(path, json={"threshold": None})
    assert api.predict(model, rows) == usual


def test_regression_gives_values_and_intervals(api, regression):
    rows = tables.records(tables.amounts(500, seed=3))
    answer = api.predict(regression, rows, interval=0.8)
    assert answer["classes"] is answer["probabilities"] is None
    inside = [
        lower <= row["y"] <= upper
        for row, (lower, upper) in zip(rows, answer["intervals"], strict=True)
    ]
    assert np.mean(inside) == approx(0.8, abs=0.1)
    problem(api.patch(f"/v1/models/{regression['id']}", json={"threshold": 0.5}), 422)


def test_churn_in_three_calls(api, shared):
    with (shared / "data/telco-churn.csv").open("rb") as file:
        dataset = api.post("/v1/datasets", files={"file": file}).json()
    model = api.train(dataset_id=dataset["id"], target="Churn", method="adaboost")
    row = pl.read_csv(shared / "data/telco-churn.csv", infer_schema=False).row(488, named=True)
    assert row["TotalCharges"] == " "
    assert api.read(f"/v1/models/{model['id']}/predict", **row)["predictions"] == ["No"]
    assert model["metrics"]["validation"]["auc"] > 0.83
    assert "customerID" not in model["features"]
