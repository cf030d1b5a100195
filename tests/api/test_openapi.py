import json
import re

import pytest
from playwright.sync_api import expect

from stumpwork.methods.registry import specs
from tests.browser import chromium


@pytest.fixture(scope="module")
def document(plain_api):
    return plain_api.read("/openapi.json")


def test_every_field_parameter_and_operation_is_described(document):
    bare = [
        f"{name}.{field}"
        for name, schema in document["components"]["schemas"].items()
        for field, details in schema.get("properties", {}).items()
        if not details.get("description")
    ]
    for path, operations in document["paths"].items():
        for operation in operations.values():
            described = [operation, *operation.get("parameters", [])]
            bare += [(path, each.get("name")) for each in described if not each.get("description")]
    assert bare == []


def test_every_schema_that_is_referred_to_is_there(document):
    named = {*re.findall(r'"\$ref": "([^"]*)"', json.dumps(document))}
    assert named <= {f"#/components/schemas/{name}" for name in document["components"]["schemas"]}


def test_every_method_has_an_example_and_every_example_works(plain_api, document):
    methods = set()
    for path in ("/v1/jobs", "/v1/analyses/weak-learner", "/v1/analyses/bias-variance"):
        body = document["paths"][path]["post"]["requestBody"]["content"]["application/json"]
        for example in body["examples"].values():
            methods.add(plain_api.finish(path, example["value"])["spec"].get("method"))
    assert methods == {*specs(), None}


def test_a_person_can_upload_train_and_predict_in_the_docs_with_no_other_host(plain_api, tmp_path):
    (table := tmp_path / "table.csv").write_text("x,y\n1,no\n2,yes\n")
    requested, errors = [], []
    with chromium() as browser:
        page = browser.new_page()
        page.on("request", lambda request: requested.append(request.url))
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(f"{plain_api.base_url}/docs")

        def opened(operation):
            section = page.locator(f"#operations-{operation}")
            section.locator(".opblock-summary-control").click()
            return section

        def execute(section):
            with page.expect_response(
                lambda response: "/v1/" in response.url, timeout=120_000
            ) as answer:
                section.get_by_role("button", name="Execute").click()
            return answer.value.json()

        upload = opened("Datasets-upload_dataset")
        upload.locator("input[type=file]").set_input_files(table)
        assert execute(upload)["n_rows"] == 2
        train = opened("Jobs-train")
        train.get_by_placeholder("wait").fill("120")
        model_id = execute(train)["model_id"]
        predict = opened("Predictions-predict_one_row")
        predict.get_by_placeholder("model_id").fill(model_id)
        assert execute(predict)["predictions"] == ["setosa"]
        expect(page.locator(".errors-wrapper")).to_have_count(0)
    assert errors == []
    assert [
        url for url in requested if not url.startswith((str(plain_api.base_url), "data:", "blob:"))
    ] == []
