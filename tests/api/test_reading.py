import gzip
import io
import json

import polars as pl
import pytest

from tests.reading.files import workbook
from tests.server import eventually, problem

EUROPEAN = "zip;day;price;y\n" + "".join(
    f"0{row % 3}0;{row % 28 + 1:02}/{row % 12 + 1:02}/2026;{1 + row % 5}.250,5;{row * 7 % 11},5\n"
    for row in range(60)
)


def rows_of(api, dataset):
    return api.read_all(f"/v1/datasets/{dataset['id']}/rows")


def types_of(dataset):
    return [column["type"] for column in dataset["columns"]]


@pytest.fixture(scope="session")
def european(api):
    dataset = api.upload(EUROPEAN)
    return dataset, api.train(dataset_id=dataset["id"], target="y", method="linear")


def test_every_guess_shows_under_reading(european):
    reading = european[0]["reading"]
    assert (reading["delimiter"], reading["encoding"], reading["header"]) == (";", "utf-8", True)
    assert reading["columns"]["day"] == {"date_order": "dmy"}
    assert reading["columns"]["price"] == {"decimal": ",", "thousands": "."}


def test_one_row_means_the_same_however_it_is_sent(api, european):
    path = f"/v1/models/{european[1]['id']}/predict"
    typed = {"zip": "020", "day": "2026-03-02", "price": 1250}
    parquet = io.BytesIO()
    pl.DataFrame([typed | {"zip": 20.0}]).write_parquet(parquet)
    files = [
        "zip;day;price\n020;02/03/2026;1.250\n",
        "PRICE,Day,zip,note\n1250.0,2026-03-02 00:00:00,20,\n",
        gzip.compress(json.dumps(typed).encode()),
        parquet.getvalue(),
        workbook(Sheet=[list(typed), [20, "02/03/2026", 1250]]),
    ]
    answers = [
        *(api.post(path, content=file).json() for file in files),
        api.post(path, json=[typed]).json(),
        api.post(path, json={"rows": [typed | {"zip": 20}]}).json(),
        api.read(path, zip="20.0", day="02/03/2026", price="1.250"),
    ]
    assert [answer["predictions"] for answer in answers] == [
        api.read(path, **typed)["predictions"]
    ] * 8


def test_odd_rows_predict_with_a_warning_that_names_them(api, european):
    path = f"/v1/models/{european[1]['id']}/predict"
    answer = api.post(path, content="zip,day,price\n999,,125000\n010,,1250\n").json()
    warnings = {warning["code"]: warning["message"] for warning in answer["warnings"]}
    assert len(answer["predictions"]) == 2
    assert "'zip' is '999' in 1 row" in warnings["unseen_category"]
    assert "'day' is missing in 2 rows" in warnings["unseen_missing"]
    assert "'price' is 125000" in warnings["out_of_range"]


def test_rows_that_could_be_misread_are_refused(api, european):
    path = f"/v1/models/{european[1]['id']}/predict"
    row = {"zip": "010", "day": "2026-03-02", "price": 1}
    assert "order dmy" in problem(api.get(path, params=row | {"day": "03/28/2026"}), 422)
    assert "Row 1 lacks 'price'" in problem(
        api.post(path, json=[row, {"zip": 1, "day": None, "prize": 1}]), 422
    )
    assert "no header" in problem(api.post(path, content="010,2026-03-02,1\n"), 422)


def test_options_come_in_the_query_or_the_form(api):
    content = "a,b,c\n1,x,2\n-9,-,3\n"
    by_query = api.upload(content, missing_values=["-9", "-"], types="c:category")
    form = {"missing_values": ["-9", "-"], "types": '{"c": "category"}'}
    by_form = api.post("/v1/datasets", files={"file": ("t.csv", content)}, data=form).json()
    assert (
        rows_of(api, by_query)
        == rows_of(api, by_form)
        == [{"a": 1, "b": "x", "c": "2"}, {"a": None, "b": None, "c": "3"}]
    )
    for query, cause in [
        ("sep=;", "'delimiter'"),
        ("encoding=rot13", "not an encoding"),
        ("types=z:number", "'z'"),
        ("like=none", "no dataset"),
    ]:
        assert cause in problem(api.post(f"/v1/datasets?{query}", content=content), 422)
    eventually(lambda: not list((api.folder / "data/uploads").iterdir()), 5)


def test_an_unsettled_column_stops_training_until_it_is_corrected(api):
    dataset = api.upload('day,amount,y\n02/03/2026,"1,250",a\n04/05/2026,7,b\n')
    spec = {"dataset_id": dataset["id"], "target": "y", "method": "tree"}
    assert [warning["code"] for warning in dataset["warnings"]] == ["ambiguous_column"] * 2
    assert "date_order" in problem(api.post("/v1/jobs", json=spec), 422, "ambiguous_column")

    api.patch(f"/v1/datasets/{dataset['id']}", json={"date_order": "mdy"})
    assert "decimal" in problem(api.post("/v1/jobs", json=spec), 422, "ambiguous_column")
    corrected = api.patch(f"/v1/datasets/{dataset['id']}", json={"decimal": "."}).json()
    assert (types_of(corrected), corrected["warnings"]) == (["datetime", "number", "category"], [])
    assert rows_of(api, dataset)[0] == {"day": "2026-02-03T00:00:00", "amount": 1250, "y": "a"}
    assert api.train(**spec)["features"] == ["day", "amount"]


def test_types_are_corrected_from_the_original_cells_and_models_keep_theirs(api):
    dataset = api.upload("version,y\n" + "1.10,a\n1.10,b\n2.0,b\nNA,a\n0.5,a\n" * 3)
    path = f"/v1/datasets/{dataset['id']}"
    model = api.train(
        dataset_id=dataset["id"], target="y", method="adaboost", n_estimators=3, max_depth=1
    )

    def behaviour():
        return api.predict(model, [{"version": 7}]), api.read_all(
            f"/v1/models/{model['id']}/rounds/3/weights"
        )

    before, n_files = behaviour(), len(list((api.folder / "data/datasets").iterdir()))
    hardest_path = f"/v1/models/{model['id']}/hardest-rows"
    assert (
        types_of(api.patch(path, json={"types": {"version": "category"}}).json())
        == ["category"] * 2
    )
    assert [row["version"] for row in rows_of(api, dataset)[:4]] == ["1.10", "1.10", "2.0", "NA"]
    assert behaviour() == before
    assert api.read(hardest_path)["items"][0]["data"]["version"] == 1.1
    problem(api.post(f"/v1/models/{model['id']}/continue", json={"more_rounds": 1}), 409)
    assert "'a' is not a number" in problem(api.patch(path, json={"types": {"y": "number"}}), 422)
    assert api.patch(path, json={"types": {"version": "number"}}).json() == dataset
    assert len(list((api.folder / "data/datasets").iterdir())) == n_files


def codes_of(dataset):
    return [warning["code"] for warning in dataset["warnings"]]


def test_a_correction_answers_one_warning_and_leaves_the_others(plain_api):
    rows = (f"{'Oslo' if n else 'OSLO'};{n + 1}.200;{-999 if n == 3 else n};1" for n in range(9))
    dataset = plain_api.upload("\n".join(["town;amount;rain;y", *rows]))

    def correct(**options):
        return plain_api.patch(f"/v1/datasets/{dataset['id']}", json=options).json()

    assert codes_of(dataset) == ["letter_case", "decimal_guessed", "sentinel_missing"]
    assert correct(types={"y": "category"})["warnings"] == dataset["warnings"]
    assert correct(missing_values=["none"])["warnings"] == dataset["warnings"]
    assert codes_of(correct(decimal=",")) == ["letter_case", "sentinel_missing"]
    assert rows_of(plain_api, dataset)[3]["rain"] is None
    assert codes_of(correct(types={"rain": "number"})) == ["letter_case"]
    assert rows_of(plain_api, dataset)[3] == {
        "town": "Oslo",
        "amount": 4200,
        "rain": -999,
        "y": "1",
    }


def test_corrections_add_up_and_missing_values_can_be_cleared(plain_api):
    cells = ["1,250", "ask", "-1", "2", "3", "4"]
    dataset = plain_api.upload("x;y\n" + "".join(f"{x};-1\n" for x in cells))

    def correct(**options):
        answer = plain_api.patch(f"/v1/datasets/{dataset['id']}", json=options).json()
        first = rows_of(plain_api, dataset)[:3]
        return answer["reading"]["options"], [row["x"] for row in first], first[0]["y"]

    correct(decimal=".")
    assert correct(missing_values=["ask", "-1"])[1:] == ([1250, None, None], None)
    assert correct(missing_values=["ask"])[1:] == ([1250, None, -1], -1)
    assert correct(missing_values=[]) == ({"decimal": "."}, cells[:3], -1)


def test_next_months_file_is_read_like_the_last_and_joined_to_it(api):
    january = api.upload(
        "zip;day;kind;n\n;;;kg\n007;13/01/2026;Shop;1\n008;14/01/2026;Shop;2\n", second_row="units"
    )
    february = api.upload("n,kind,zip,day\nkg,,,\n2.5,SHOP,120,01/02/2026\n", like=january["id"])
    both = api.post(
        "/v1/datasets/join", json={"dataset_ids": [january["id"], february["id"]]}
    ).json()
    assert types_of(both) == types_of(january)
    assert rows_of(api, both)[1:] == [
        {"zip": "008", "day": "2026-01-14T00:00:00", "kind": "Shop", "n": 2},
        {"zip": "120", "day": "2026-02-01T00:00:00", "kind": "Shop", "n": 2.5},
    ]
    for other, cause in [
        ("zip,day,kind,n\n120,,,1\n", "'zip' is of type"),
        ("zip\n007\n", "'day', 'kind', 'n'"),
    ]:
        body = {"dataset_ids": [january["id"], api.upload(other)["id"]]}
        assert cause in problem(api.post("/v1/datasets/join", json=body), 422)
