import csv
import io
import json

import numpy as np
import polars as pl
import pytest
from pytest import approx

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
    notes = ['=HYPERLINK("x")', "+1 555", "-a", "\t=1", " =1", 'a,"b"\nc', "", None]
    rows = [{"x": 1, "=note": note, "*": -1.5, "^.*$": -2} for note in notes]
    path, params = f"/v1/models/{model['id']}/predict", {"$keep": ["=note", "*", "^.*$"]}
    text = api.post(path, params=params, json={"rows": rows}, headers=CSV).text
    header, *lines = csv.reader(io.StringIO(text), quoting=csv.QUOTE_NONNUMERIC)
    assert header == ["'=note", "*", "^.*$", "prediction", "probability_=1+1", "probability_@b"]
    assert [line[0] for line in lines] == [*(f"'{note}" for note in notes[:5]), notes[5], "", ""]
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
        assert found["base"][0] + np.sum(found["contributions"]) == approx(answer["scores"][0])
    assert (found["features"], found["classes"]) == (boosted["features"], ["stays"])
    params = {"$explain": True, "$round": 3}
    assert api.read(path, **ROW | params)["explanation"] == found
    table = pl.read_csv(api.post(path, params=params, json={"rows": [ROW]}, headers=CSV).content)
    assert table.select("^contribution_.*$").row(0) == approx(found["contributions"][0][0])
    rows = {"rows": tables.records(tables.amounts(1))}
    refused = api.post(f"/v1/models/{regression['id']}/predict?$explain=true", json=rows)
    assert "weighted median" in problem(refused, 422, "not_a_sum")
