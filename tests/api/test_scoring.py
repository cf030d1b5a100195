import csv
import io
import json

import numpy as np
import polars as pl
import pytest
from pytest import approx

from stumpwork.reading.file_chunks import CHUNK_BYTES
from tests import tables
from tests.api.test_predictions import ROW
from tests.server import problem

CSV, PARQUET = {"accept": "text/csv"}, {"accept": "application/vnd.apache.parquet"}


@pytest.fixture(scope="module")
def new_rows():
    return pl.DataFrame(tables.mixed(40, seed=5)).with_columns(
        id=pl.int_range(40, 0, -1), code=pl.format("0{}", pl.int_range(40))
    )


def test_a_file_comes_back_in_each_format_with_its_ids(api, boosted, new_rows):
    def post(headers):
        path = f"/v1/models/{boosted['id']}/predict?$keep=code&$keep=id"
        return api.post(path, content=new_rows.write_csv(), headers=headers)

    answer, ids = post({}).json(), new_rows.select("code", "id")
    assert answer["kept"] == ids.to_dict(as_series=False) and answer["warnings"] == []
    leaves, stays = np.transpose(answer["probabilities"])
    expected = ids.with_columns(
        prediction=pl.Series(answer["predictions"]),
        probability_leaves=leaves,
        probability_stays=stays,
    )
    as_csv, as_parquet = post(CSV), post(PARQUET)
    assert pl.read_csv(as_csv.content, schema=expected.schema).equals(expected)
    assert pl.read_parquet(as_parquet.content).equals(expected)
    for response in (as_csv, as_parquet):
        assert response.headers["stumpwork-model-id"] == boosted["id"]
    assert api.predict(boosted, new_rows.to_dicts(), keep=["code", "id"]) == answer


def test_the_ids_of_a_typed_file_keep_their_types(api, boosted, new_rows):
    ids = {
        "id": pl.col("id").cast(pl.String),
        "long": pl.col("id") + 2**60,
        "day": pl.date(2027, 1, 2),
    }
    rows, path = new_rows.with_columns(**ids), f"/v1/models/{boosted['id']}/predict"
    rows.write_parquet(file := io.BytesIO())
    answer = api.post(path, params={"$keep": [*ids]}, content=file.getvalue(), headers=PARQUET)
    assert pl.read_parquet(answer.content).select(*ids).equals(rows.select(*ids))


@pytest.mark.parametrize(
    ("accept", "media_type"),
    [
        ("text/html, */*;q=0.8", "application/json"),
        ("*/*, text/csv", "text/csv"),
        ("text/csv;q=0.5, application/json", "application/json"),
        ("application/json;q=0, text/*", "text/csv"),
        ("application/xml", "application/problem+json"),
    ],
)
def test_accept_is_weighed(api, boosted, accept, media_type):
    path = f"/v1/models/{boosted['id']}/predict"
    response = api.post(path, json={"rows": [ROW]}, headers={"accept": accept})
    assert response.headers["content-type"].startswith(media_type)


def test_csv_runs_no_formula_and_leaves_numbers_bare(api):
    labels = {"x": [1, 2, 3, 4], "y": ["=1+1", "=1+1", "@b", "@b"]}
    model = api.train(dataset_id=api.upload(labels)["id"], target="y", method="tree")
    notes = ['=HYPERLINK("x")', "+1 555", "-2+3", "\t=1", " =1", 'a,"b"\nc', "-2", None]
    rows = [{"x": 1, "=note": note, "*": -1.5, "^.*$": -2} for note in notes]
    path, params = f"/v1/models/{model['id']}/predict", {"$keep": ["=note", "*", "^.*$"]}
    text = api.post(path, params=params, json={"rows": rows}, headers=CSV).text
    header, *lines = csv.reader(io.StringIO(text), quoting=csv.QUOTE_NONNUMERIC)
    assert header == ["'=note", "*", "^.*$", "prediction", "probability_=1+1", "probability_@b"]
    assert [line[0] for line in lines] == [*(f"'{note}" for note in notes[:5]), *notes[5:7], ""]
    assert {tuple(line[1:]) for line in lines} == {(-1.5, -2, "'=1+1", 1, 0)}
    unchanged = api.post(path, params=params, json={"rows": rows}, headers=PARQUET).content
    assert pl.read_parquet(unchanged).to_series().to_list() == notes


def test_a_table_carries_its_warnings_and_mistakes_are_named(api, boosted):
    path, rows = f"/v1/models/{boosted['id']}/predict", {"rows": [ROW | {"colour": "m\u00e4uve"}]}
    response = api.post(path, json=rows, headers=PARQUET)
    warnings = api.post(path, json=rows).json()["warnings"]
    assert warnings and json.loads(response.headers["stumpwork-warnings"]) == warnings
    about = json.loads(pl.read_parquet_metadata(response.content)["stumpwork"])
    assert about == {"model_id": boosted["id"], "warnings": warnings}
    assert "no column 'id'" in problem(api.post(f"{path}?$keep=id", json=rows), 422)
    problem(api.post(f"{path}?$members=true", json=rows, headers=CSV), 422)
    clash = {"rows": [ROW | {"prediction": 1}]}
    problem(api.post(f"{path}?$keep=prediction", json=clash, headers=CSV), 422, "repeated_column")
    assert api.post(path, json={"rows": []}, headers=CSV).text.count("\n") == 1


def test_an_explanation_adds_up_to_the_vote_by_get_post_and_file(api, boosted, regression):
    path = f"/v1/models/{boosted['id']}/predict"
    for options in ({}, {"round": 3}):
        answer = api.predict(boosted, [ROW], explain=True, votes=True, **options)
        found = answer["explanation"]
        # It is toward the positive class, which here is the first, and `scores` the second.
        assert found["base"][0] + np.sum(found["contributions"]) == approx(-answer["scores"][0])
    assert (found["features"], found["classes"]) == (boosted["features"], ["leaves"])
    params = {"$explain": True, "$round": 3}
    assert api.read(path, **ROW | params)["explanation"] == found
    table = pl.read_csv(api.post(path, params=params, json={"rows": [ROW]}, headers=CSV).content)
    assert table.select("^contribution_.*$").row(0) == approx(found["contributions"][0][0])
    rows = {"rows": tables.records(tables.amounts(1))}
    refused = api.post(f"/v1/models/{regression['id']}/predict?$explain=true", json=rows)
    assert "weighted median" in problem(refused, 422, "not_a_sum")
    assert boosted["explainable"] and not regression["explainable"]


def score(api, model, **body):
    return api.finish(f"/v1/models/{model['id']}/scorings", body)


def test_a_job_keeps_what_a_posted_file_gives_until_it_is_deleted(api, boosted, new_rows):
    file = new_rows.drop("code").rename({"size": "SIZE"}).write_csv()
    dataset_id = api.upload(file)["id"]
    job = score(api, boosted, dataset_id=dataset_id, keep=["id"], explain=True, threshold=0.9)
    assert job["result"]["model_id"] == boosted["id"] and job["progress"]["done"] == 40
    assert api.delete(f"/v1/datasets/{dataset_id}").status_code == 204
    path, params = f"/v1/jobs/{job['id']}", {"$keep": "id", "$explain": True, "$threshold": 0.9}
    for headers in (CSV, PARQUET):
        posted = api.post(
            f"/v1/models/{boosted['id']}/predict", params=params, content=file, headers=headers
        )
        assert api.get(f"{path}/predictions", headers=headers).content == posted.content
    assert (
        api.read_all(f"{path}/predictions", limit=7) == pl.read_parquet(posted.content).to_dicts()
    )
    folder = api.settings["data_dir"] / "predictions"
    files = {*folder.iterdir()}
    assert api.delete(path).status_code == 204
    assert len(files - {*folder.iterdir()}) == 1


def test_a_scoring_is_checked_at_once_and_holds_what_it_needs(api, mixed, large, endless):
    model = api.train(**mixed, method="tree")
    path, dataset_id = f"/v1/models/{model['id']}", api.upload(tables.mixed(5))["id"]
    for body, cause in [
        ({"dataset_id": large["dataset_id"]}, "The dataset lacks 'size'"),
        ({"dataset_id": dataset_id, "keep": ["id"]}, "no column 'id'"),
        ({"dataset_id": dataset_id, "interval": 0.9}, "regression"),
    ]:
        assert cause in problem(api.post(f"{path}/scorings", json=body), 422)
    endless(**large)
    job_id = api.post(f"{path}/scorings", json={"dataset_id": dataset_id}).json()["id"]
    assert "queued" in problem(api.get(f"/v1/jobs/{job_id}/predictions"), 409)
    for needed in (path, f"/v1/datasets/{dataset_id}"):
        assert job_id in problem(api.delete(needed), 409)
    api.post(f"/v1/jobs/{job_id}/cancel")
    assert api.delete(path).status_code == 204


def test_many_batches_keep_their_order_one_type_of_id_and_one_count_of_warnings(plain_api):
    table = {"x": [0, 1, 2, 3], "y": [0.5, 1.5, 2.5, 3.5]}
    model = plain_api.train(dataset_id=plain_api.upload(table)["id"], target="y", method="tree")
    row = pl.int_range(300_000)
    rows = pl.select(
        id=pl.when(row < 299_999).then(row.cast(pl.String)).otherwise(pl.lit("A1")),
        x=pl.when(row % 100_000 == 7).then(99).otherwise(row % 4),
        y=pl.lit("-" * 50),
    )
    expected, file = (rows["x"].clip(0, 3) + 0.5).to_list(), rows.write_csv()
    assert len(file) > CHUNK_BYTES
    path = f"/v1/models/{model['id']}/predict?$keep=id"
    answer = plain_api.post(path, content=file).json()
    assert answer["predictions"] == expected and answer["kept"]["id"] == rows["id"].to_list()
    assert ["in 3 rows, from row 7" in each["message"] for each in answer["warnings"]] == [True]
    job = score(plain_api, model, dataset_id=plain_api.upload(file)["id"], keep=["id"])
    assert job["result"]["warnings"] == answer["warnings"]
    for response in (
        plain_api.post(path, content=file, headers=PARQUET),
        plain_api.get(f"/v1/jobs/{job['id']}/predictions", headers=PARQUET),
    ):
        assert pl.read_parquet(response.content).equals(
            rows.select("id", prediction=pl.Series(expected))
        )


@pytest.mark.parametrize("column", ["size", "colour", "member", "joined"])
def test_partial_dependence_is_the_mean_prediction_with_the_column_set(api, boosted, column):
    path, rows = f"/v1/models/{boosted['id']}/partial-dependence", tables.records(tables.mixed())
    points = api.read(path, column=column, points=4)["points"]
    assert sum(point["share"] for point in points) == approx(1)
    assert (points[-1]["value"] is None) == (column in ("size", "colour"))
    for point in points:
        said = api.predict(boosted, [row | {column: point["value"]} for row in rows])
        assert point["mean"] == approx(np.mean(said["probabilities"], axis=0))
        assert point["high"] == approx(np.quantile(said["probabilities"], 0.9, axis=0))


def test_partial_dependence_finds_the_slope_of_a_model_that_is_not_a_sum(api, regression):
    path = f"/v1/models/{regression['id']}/partial-dependence"
    found = api.read(path, column="x0", rows=50)
    values, means = np.transpose([(each["value"], *each["mean"]) for each in found["points"]])
    assert found["n_rows"] == 50 and np.polyfit(values, means, 1)[0] == approx(2, abs=0.4)
    assert "does not use 'y'" in problem(api.get(path, params={"column": "y"}), 422)


def test_fractions_scored_by_a_model_of_percentages_get_a_warning(plain_api):
    shown = plain_api.upload({"cut": [f"{each}%" for each in range(1, 41)], "y": range(40)})
    model = plain_api.train(dataset_id=shown["id"], target="y", method="tree")
    for dataset, codes in (
        (shown, []),
        (plain_api.upload({"cut": [0.1, 0.3]}), ["percent_format"]),
    ):
        result = score(plain_api, model, dataset_id=dataset["id"])["result"]
        assert [each["code"] for each in result["warnings"] if "percent" in each["code"]] == codes
