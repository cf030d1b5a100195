import json
import sys
from unittest import TestCase

import numpy as np
import tritonclient.http as triton
from tritonclient.utils import InferenceServerException, np_to_triton_dtype, triton_to_np_dtype

case = json.load(sys.stdin)
words, numbers, amounts, alias = (case[key] for key in ("words", "numbers", "amounts", "alias"))
client = triton.InferenceServerClient(f"127.0.0.1:{case['port']}")


def tensor(name, values, **how):
    made = triton.InferInput(name, values.shape, np_to_triton_dtype(values.dtype))
    return made.set_data_from_numpy(values, **how)


def matrix(model, dtype=np.float64):
    return [tensor("input", np.array([[*row.values()] for row in model["rows"]], dtype))]


assert client.is_server_live() and client.is_server_ready()
assert "binary_tensor_data" in client.get_server_metadata()["extensions"]
assert client.is_model_ready(alias) and client.is_model_ready(alias, words["id"])
assert not client.is_model_ready("nothing") and not client.is_model_ready(alias, "1")
assert [each["name"] for each in client.get_model_config(alias)["input"]] == words["features"]

# A caller that knows only the metadata. Text has no null, so a gap is empty.
inputs = []
for each in client.get_model_metadata(alias)["inputs"]:
    gap = "" if each["datatype"] == "BYTES" else np.nan
    cells = [[gap if row[each["name"]] is None else row[each["name"]]] for row in words["rows"]]
    values = np.array(cells, triton_to_np_dtype(each["datatype"]))
    inputs.append(tensor(each["name"], values, binary_data=each["name"] != "member"))
result = client.infer(alias, inputs, request_id="first")
assert [label.decode() for label in result.as_numpy("predict")[:, 0]] == words["predictions"]
assert result.get_response()["id"] == "first"
assert result.get_response()["model_version"] == words["id"]

outputs = [
    triton.InferRequestedOutput("predict", binary_data=False),
    triton.InferRequestedOutput("predict_proba"),
]
for compression in (None, "gzip", "deflate"):
    result = client.infer(
        numbers["id"],
        matrix(numbers),
        outputs=outputs,
        request_compression_algorithm=compression,
        response_compression_algorithm=compression,
    )
    assert result.as_numpy("predict")[:, 0].tolist() == numbers["predictions"]
    assert result.as_numpy("predict_proba").tolist() == numbers["probabilities"]

result = client.async_infer(amounts["id"], matrix(amounts, np.float32)).get_result()
assert result.as_numpy("predict")[:, 0].tolist() == amounts["predictions"]

with TestCase().assertRaisesRegex(InferenceServerException, r"^\[400\] .* lacks 'joined'"):
    client.infer(alias, inputs[:-1])
