import json

import polars as pl
import pytest

COLUMNS = ["x0", "x1", "x2", "x3"]


def invoke(server, model, body, media_type="application/json"):
    content = body if isinstance(body, str) else json.dumps(body)
    path = f"/v1/models/{model['id']}/invocations"
    return server.post(path, content=content, headers={"content-type": media_type})


def error(response, status, code):
    assert response.status_code == status, response.text
    assert response.json().keys() == {"error_code", "message"}
    assert response.json()["error_code"] == code
    return response.json()["message"]


def test_every_form_gives_the_same_predictions(plain_api, words):
    frame = pl.DataFrame(words["rows"])
    backwards = frame.select(frame.columns[::-1])
    bodies = [
        {"dataframe_split": {"columns": backwards.columns, "data": backwards.rows()}},
        {"dataframe_split": {"data": frame.rows()}},
        {"dataframe_records": words["rows"], "other": "is dropped"},
        *({key: words["rows"]} for key in ("instances", "inputs")),
        *({key: frame.rows()} for key in ("instances", "inputs")),
        {"inputs": backwards.to_dict(as_series=False)},
        json.dumps({"inputs": words["rows"]}).replace("null", "NaN"),
    ]
    answers = [invoke(plain_api, words, body) for body in bodies]
    answers.append(invoke(plain_api, words, backwards.write_csv(), "text/csv; charset=UTF-8"))
    expected = {"predictions": words["predictions"], "model_id": words["id"], "warnings": []}
    assert [answer.json() for answer in answers] == [expected] * len(answers)


def test_one_row_or_none_will_do(plain_api, amounts):
    row = amounts["rows"][0]
    for inputs, n_rows in ((row, 1), ([*row.values()], 1), ([], 0)):
        answer = invoke(plain_api, amounts, {"inputs": inputs}).json()
        assert answer["predictions"] == amounts["predictions"][:n_rows]


def test_params_choose_the_output_and_unknown_ones_are_warned_of(plain_api, words):
    params = {"predict_method": "predict_proba", "round": 2, "treshold": 0.1}
    answer = invoke(plain_api, words, {"inputs": words["rows"], "params": params}).json()
    earlier = plain_api.predict(words, words["rows"], round=2)["probabilities"]
    assert answer["predictions"] == earlier != words["probabilities"]
    assert "'treshold'" in answer["warnings"][0]["message"]


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("{", "not valid JSON"),
        ("[" * 5_000, "not valid JSON"),
        ([[1, 2, 3, 4]], "object"),
        ({}, "exactly one of"),
        ({"inputs": [], "instances": []}, "exactly one of"),
        ({"dataframe_split": {"data": [], "names": []}}, "names"),
        ({"inputs": [[1, 2, 3, 4], [1, 2, "x", 4]]}, "Row 1, column 'x2'"),
    ],
)
def test_a_malformed_request_is_a_bad_request(plain_api, amounts, body, cause):
    assert cause in error(invoke(plain_api, amounts, body), 400, "BAD_REQUEST")


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ({"dataframe_records": [{"x0": 1}]}, "lacks 'x1'"),
        ({"inputs": {}}, "lacks 'x0'"),
        ({"inputs": [[1, 2, 3]]}, "3 values"),
        ({"inputs": [[1, 2, 3, 4], [1]]}, "differ in length"),
        ({"inputs": [[[1, 2, 3, 4]]]}, "nested too deeply"),
        ('{"inputs": ' + "[" * 100 + "]" * 100 + "}", "nested too deeply"),
        ({"dataframe_split": {"columns": COLUMNS, "data": [[1, 2]] * 2}}, "4 values"),
        ({"inputs": [], "params": {"predict_method": "predict_proba"}}, "model of classes"),
    ],
)
def test_a_request_that_does_not_fit_the_model_is_invalid(plain_api, amounts, body, cause):
    assert cause in error(invoke(plain_api, amounts, body), 400, "INVALID_PARAMETER_VALUE")


@pytest.mark.parametrize("media_type", ["", "text/csv; charset=latin-1", "application/json; v=1"])
def test_another_content_type_is_refused_in_plain_text(plain_api, amounts, media_type):
    response = invoke(plain_api, amounts, {"inputs": []}, media_type)
    assert response.status_code == 415
    assert response.headers["content-type"].startswith("text/plain")


@pytest.mark.parametrize("probe", ["ping", "health"])
def test_a_probe_says_whether_the_model_is_there(plain_api, amounts, probe):
    assert plain_api.get(f"/v1/models/{amounts['id']}/{probe}").text == "\n"
    error(plain_api.get(f"/v1/models/nothing/{probe}"), 404, "RESOURCE_DOES_NOT_EXIST")


@pytest.mark.parametrize("fixture", ["words", "numbers", "amounts"])
def test_a_row_predicts_alone_as_it_does_among_others(plain_api, request, fixture):
    model = request.getfixturevalue(fixture)
    columns = [*reversed(model["features"])]
    for row, expected in zip(model["rows"][:12], model["predictions"], strict=False):
        split = {"columns": columns, "data": [[row[name] for name in columns]]}
        for body in ({"dataframe_split": split}, {"inputs": [[*row.values()]]}):
            response = plain_api.post(f"/v1/models/{model['id']}/invocations", json=body)
            assert response.json()["predictions"] == [expected]
