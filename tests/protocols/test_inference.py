import gzip
import json
import random
import struct
import zlib

import numpy as np
import pytest

from tests import tables
from tests.server import Server

JSON_LENGTH = "Inference-Header-Content-Length"
STRUCT_CODES = {"UINT8": "B", "UINT16": "H", "UINT32": "I", "UINT64": "Q", "FP16": "e", "FP32": "f"}
STRUCT_CODES |= {"INT8": "b", "INT16": "h", "INT32": "i", "INT64": "q"}


def tensor(name="rows", shape=(1, 4), datatype="FP64", **rest):
    return {"name": name, "shape": shape, "datatype": datatype} | rest


def raw(size, **rest):
    return tensor(parameters={"binary_data_size": size}, **rest)


ROW = tensor(data=[0.5, -1, 2, 0])


def infer(server, model, inputs, binary=b"", headers=None, **request):
    text = json.dumps({"inputs": inputs} | request).encode()
    headers = {JSON_LENGTH: str(len(text))} | (headers or {})
    return server.post(f"/v2/models/{model['id']}/infer", content=text + binary, headers=headers)


def first_output(response):
    assert response.status_code == 200, response.text
    return response.json()["outputs"][0]["data"]


def error(response, status):
    assert response.status_code == status, response.text
    assert response.headers["content-type"] == "application/json"
    assert list(response.json()) == ["error"]
    return response.json()["error"]


def test_the_answer_has_the_shape_that_the_metadata_promises(plain_api, numbers):
    metadata = plain_api.read(f"/v2/models/{numbers['id']}")
    assert metadata["outputs"][:2] == [
        {"name": "predict", "datatype": "INT64", "shape": [-1, 1]},
        {"name": "predict_proba", "datatype": "FP64", "shape": [-1, 3]},
    ]
    outputs = [{"name": each["name"]} for each in metadata["outputs"]]
    answer = infer(plain_api, numbers, [ROW], id="", outputs=outputs).json()
    assert (answer["id"], answer["model_version"]) == ("", *metadata["versions"])
    assert [(each["name"], each["datatype"], each["shape"]) for each in answer["outputs"]] == [
        (each["name"], each["datatype"], [1, each["shape"][1]]) for each in metadata["outputs"]
    ]
    assert plain_api.read("/v2") == plain_api.read("/v2/")


def test_rows_may_be_flat_nested_alone_or_none(plain_api, amounts):
    rows, expected = [[*row.values()] for row in amounts["rows"][:2]], amounts["predictions"][:2]
    for shape, data in [([2, 4], rows), ([2, 4], rows[0] + rows[1]), ([4], rows[0]), ([0, 4], [])]:
        answer = first_output(infer(plain_api, amounts, [tensor(shape=shape, data=data)]))
        assert answer == expected[: np.size(data) // 4]


@pytest.mark.parametrize(("datatype", "code"), STRUCT_CODES.items())
def test_every_raw_datatype_means_its_numbers(plain_api, amounts, datatype, code):
    values = [1 if code.isupper() else -1, 2, 0, 1]
    binary = struct.pack(f"<4{code}", *values)
    answer = first_output(infer(plain_api, amounts, [raw(len(binary), datatype=datatype)], binary))
    row = dict(zip(amounts["features"], values, strict=True))
    assert answer == plain_api.predict(amounts, [row])["predictions"]


def test_cells_mean_what_they_did_in_training(plain_api):
    """A 32-bit 0.1 is the category 0.1, and a number that stood for a gap still does."""
    table = "dose,level,y\n" + "0.1,1,a\n0.2,1,b\n0.2,-999,c\n" * 10
    dataset = plain_api.upload(table, types="dose:category", missing_values="-999")
    model = plain_api.train(dataset_id=dataset["id"], target="y", method="tree")
    inputs = [raw(12, name=name, shape=[3], datatype="FP32") for name in ("dose", "Level")]
    response = infer(plain_api, model, inputs, struct.pack("<6f", 0.1, 0.2, 0.2, 1, 1, -999))
    assert first_output(response) == ["a", "b", "c"]
    assert "warnings" not in response.json()["parameters"]


def test_warnings_and_options_carry_over(plain_api, words):
    row = words["rows"][1] | {"colour": "mauve"}
    inputs = [tensor(name, [1], "BYTES", data=[str(cell)]) for name, cell in row.items()]
    for threshold, label in zip((1, 0), words["classes"], strict=True):
        response = infer(plain_api, words, inputs, parameters={"threshold": threshold})
        assert first_output(response) == [label]
    assert "'mauve'" in response.json()["parameters"]["warnings"]


def test_a_version_pins_an_alias_to_one_model(plain_api, numbers, amounts):
    pinned = {"id": f"pinned/versions/{numbers['id']}"}
    plain_api.put("/v1/aliases/pinned", json={"model_id": numbers["id"]})
    assert infer(plain_api, pinned, [ROW]).json()["model_name"] == "pinned"
    plain_api.put("/v1/aliases/pinned", json={"model_id": amounts["id"], "force": True})
    assert amounts["id"] in error(infer(plain_api, pinned, [ROW]), 404)


@pytest.mark.parametrize(
    ("inputs", "binary", "cause"),
    [
        ([], b"", "inputs"),
        ([tensor()], b"", "needs `data`"),
        ([tensor(datatype="BF16", data=[])], b"", "'FP64'"),
        ([tensor(shape=[1, 2, 2], data=[1] * 4)], b"", "shape"),
        ([tensor(shape=[-1, 4], data=[1] * 4)], b"", "shape"),
        ([tensor(shape=[2**31 - 1] * 2, data=[1])], b"", "Make them agree"),
        ([tensor(shape=[2**31 - 1, 0], data=[])], b"", "0 values"),
        ([tensor(shape=[2, 4], data=[[1, 2]] * 4)], b"", "Make them agree"),
        ([tensor(shape=[1, 3], data=[1] * 3)], b"", "in order: 'x0', 'x1', 'x2', 'x3'"),
        ([tensor(data=[1, 2, "three", 4])], b"", "Row 0, column 'x2': 'three' is not a number"),
        ([tensor(data=[1, True, 3, 4])], b"", "True is not a number"),
        ([tensor(data=[1, [2], 3, 4])], b"", "not a single value"),
        ([tensor("x0", [4], data=[1] * 4)], b"", "lacks 'x1'"),
        ([tensor("x0", [1], data=[1])] * 2, b"", "repeats 'x0'"),
        ([tensor(f"x{n}", [n + 1], data=[1] * (n + 1)) for n in range(4)], b"", "'x1' has the"),
        ([tensor(data=["{"] * 4, parameters={"content_type": "pd_json"})], b"", "a JSON text"),
        ([raw(32)], bytes(31), "that the body holds"),
        ([raw(32)], bytes(33), "1 byte more"),
        ([raw(31)], bytes(31), "whole FP64 values"),
        ([raw(5, datatype="BYTES")], b"\x09\0\0\0a", "whole BYTES values"),
        ([raw(5, datatype="BYTES")], b"\x01\0\0\0\xff", "UTF-8"),
    ],
)
def test_bad_tensors_are_refused_with_the_cause(plain_api, numbers, inputs, binary, cause):
    assert cause in error(infer(plain_api, numbers, inputs, binary), 400)


def test_every_other_error_has_the_protocols_shape(plain_api, amounts):
    def refused(status, **request):
        return error(infer(plain_api, amounts, [ROW], **request), status)

    assert "Ask for 'predict'" in refused(400, outputs=[{"name": "predict_proba"}])
    assert "two classes" in refused(400, parameters={"threshold": 0.5})
    assert JSON_LENGTH in refused(400, headers={JSON_LENGTH: "99999"})
    assert "not valid JSON" in refused(400, headers={JSON_LENGTH: "9"})
    assert "gzip" in refused(400, headers={"content-encoding": "gzip"})
    assert "gzip" in refused(415, headers={"content-encoding": "br"})
    assert "origin" in refused(403, headers={"origin": "https://elsewhere.example"})
    error(infer(plain_api, {"id": "nothing"}, [ROW]), 404)
    error(plain_api.get("/v2/repository/index"), 404)
    error(plain_api.get(f"/v2/models/{amounts['id']}/infer"), 405)


def test_no_damaged_request_is_a_fault(plain_api, numbers):
    chance = random.Random(0)
    odd = [
        None,
        True,
        -1,
        0,
        4,
        10**400,
        1e308,
        "",
        "FP32",
        "BYTES",
        [],
        [[]],
        [4, 1],
        {},
        [{}] * 4,
    ]
    statuses = set()
    for _ in range(300):
        given = ROW | {chance.choice([*ROW, "parameters"]): chance.choice(odd)}
        if chance.random() < 0.5:
            given |= {"data": chance.choices(odd, k=4)}
        statuses.add(infer(plain_api, numbers, [given]).status_code)
    assert statuses == {200, 400}


def test_keys_and_limits_hold_in_both_protocols_and_after_unpacking(tmp_path):
    with Server(tmp_path, api_key="key", max_json_bytes=10_000) as server:
        dataset_id = server.upload(tables.amounts())["id"]
        model = server.train(dataset_id=dataset_id, target="y", method="tree")
        paths = {
            f"/v2/models/{model['id']}/infer": ({"inputs": [ROW]}, "error"),
            f"/v1/models/{model['id']}/invocations": ({"inputs": [ROW["data"]]}, "message"),
        }
        server.headers["content-type"] = "application/json"
        for path, (body, field) in paths.items():
            keyless = server.post(path, json=body, headers={"authorization": ""})
            assert keyless.status_code == 401 and "API key" in keyless.json()[field]
            assert keyless.headers["www-authenticate"] == "Bearer"
            for encoding, pack in (
                ("identity", bytes),
                ("gzip", gzip.compress),
                ("deflate", zlib.compress),
            ):
                fits, too_long = (
                    server.post(
                        path,
                        content=pack(json.dumps(body).encode().ljust(size)),
                        headers={"content-encoding": encoding},
                    )
                    for size in (10_000, 10_001)
                )
                assert (fits.status_code, too_long.status_code) == (200, 413)
                assert "MAX_JSON_BYTES" in too_long.json()[field]
        assert keyless.json()["error_code"] == "UNAUTHENTICATED"
        many = infer(server, model, [raw(8_000, shape=[2_000, 4], datatype="INT8")], bytes(8_000))
        assert "at most 1,250 rows" in error(many, 413)
        for probe in ("live", "ready"):
            assert server.get(f"/v2/health/{probe}", headers={"authorization": ""}).json()[probe]
        assert server.faults() == []
