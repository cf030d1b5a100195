import asyncio

import httpx
import pytest
from fastapi import routing

from stumpwork.server.http import request_logging
from stumpwork.server.http.fast_path import FastPath
from stumpwork.server.main import create_app
from stumpwork.server.resources import Resources
from stumpwork.server.settings import Settings
from tests import tables

ROW = {"size": 0.5, "colour": "red", "member": True, "joined": "2026-03-01"}
BAD_ROW = ROW | {"size": "big"}
PREDICT, INVOKE, INFER = "/v1/models/{}/predict", "/v1/models/{}/invocations", "/v2/models/{}/infer"
JSON = {"content-type": "application/json"}
TOO_LONG = {"content": b" " * 20_000, "headers": JSON}


def call(app, method, path, **given):
    async def respond():
        transport, headers = httpx.ASGITransport(app), {"x-request-id": "same"}
        async with httpx.AsyncClient(transport=transport, headers=headers) as client:
            return await client.request(method, f"http://localhost{path}", **given)

    return asyncio.run(respond())


def tensors(row):
    return {
        "inputs": [
            {"name": name, "shape": [1], "datatype": "BYTES", "data": [cell]}
            for name, cell in row.items()
        ]
    }


@pytest.fixture(scope="module")
def model_id(plain_api):
    dataset_id = plain_api.upload(tables.mixed())["id"]
    model = plain_api.train(dataset_id=dataset_id, target="y", method="adaboost", n_estimators=5)
    return model["id"]


@pytest.fixture(scope="module")
def apps(plain_api):
    """The application with its fast path, and without."""
    resources = Resources(Settings(data_dir=plain_api.settings["data_dir"], max_json_bytes=10_000))
    fast, ordinary = create_app(resources, None), create_app(resources, None)
    ordinary.user_middleware = [each for each in fast.user_middleware if each.cls is not FastPath]
    yield fast, ordinary
    resources.database.engine.dispose()


@pytest.mark.parametrize(
    ("status", "method", "path", "given"),
    [
        (200, "GET", PREDICT, {"params": ROW}),
        (200, "GET", PREDICT, {"params": ROW | {"$threshold": 0.1, "$votes": True}}),
        (200, "GET", PREDICT, {"params": ROW | {"$explain": True}}),
        (422, "GET", PREDICT, {"params": BAD_ROW}),
        (422, "GET", PREDICT, {"params": ROW | {"$threshold": 2}}),
        (404, "GET", PREDICT.format("nothing"), {"params": ROW}),
        (200, "POST", PREDICT, {"json": {"rows": [ROW]}}),
        (200, "POST", PREDICT, {"json": {"rows": [ROW]}, "headers": {"accept": "text/csv"}}),
        (200, "POST", PREDICT, {"content": "size,colour,member,joined\n1,red,true,2026-03-01\n"}),
        (406, "POST", PREDICT, {"json": {"rows": [ROW]}, "headers": {"accept": "image/png"}}),
        (422, "POST", PREDICT, {"json": {"row": [ROW]}}),
        (413, "POST", PREDICT, TOO_LONG),
        (200, "POST", INFER, {"json": tensors(ROW)}),
        (400, "POST", INFER, {"json": tensors(BAD_ROW)}),
        (400, "POST", INFER, {"content": "{"}),
        (404, "POST", "/v2/models/{}/versions/1/infer", {"json": tensors(ROW)}),
        (413, "POST", INFER, TOO_LONG),
        (200, "POST", INVOKE, {"json": {"dataframe_records": [ROW]}}),
        (400, "POST", INVOKE, {"json": {"dataframe_records": [BAD_ROW]}}),
        (415, "POST", INVOKE, {"content": "{}"}),
        (404, "POST", INVOKE.format("nothing"), {"json": {"dataframe_records": [ROW]}}),
        (413, "POST", INVOKE, TOO_LONG),
    ],
)
def test_the_fast_path_answers_and_logs_as_fastapi_does(
    apps, model_id, monkeypatch, status, method, path, given
):
    logged, solved, solve = [], [], routing.solve_dependencies
    monkeypatch.setattr(request_logging, "log_info_fast", lambda _, **line: logged.append(line))
    monkeypatch.setattr(
        routing, "solve_dependencies", lambda **named: solved.append(1) or solve(**named)
    )
    fast = call(apps[0], method, path.format(model_id), **given)
    assert not solved
    ordinary = call(apps[1], method, path.format(model_id), **given)
    assert solved
    assert fast.status_code == ordinary.status_code == status
    assert (fast.headers, fast.content) == (ordinary.headers, ordinary.content)
    assert logged[0] | {"ms": 0} == logged[1] | {"ms": 0}
