import json
import sys

import numpy as np
import pandas as pd
import requests
from mlserver.codecs import NumpyCodec, NumpyRequestCodec, PandasCodec, StringCodec
from mlserver.types import InferenceResponse, MetadataModelResponse, RequestOutput

case = json.load(sys.stdin)
words, numbers, amounts, alias = (case[key] for key in ("words", "numbers", "amounts", "alias"))
models = f"http://127.0.0.1:{case['port']}/v2/models"


def infer(name, request, *outputs):
    request.outputs = [RequestOutput(name=output) for output in outputs] or None
    response = requests.post(f"{models}/{name}/infer", data=request.model_dump_json())
    assert response.status_code == 200, response.text
    return InferenceResponse.model_validate_json(response.text)


metadata = MetadataModelResponse(**requests.get(f"{models}/{alias}").json())
assert [each.name for each in metadata.inputs] == words["features"]

# The codec cannot encode a gap in a column of text, or the string type of pandas 3.
frame = pd.DataFrame(words["rows"]).fillna({"colour": ""})
frame = frame.astype({"colour": object, "joined": object})
request = PandasCodec.encode_request(frame[frame.columns[::-1]])
response = infer(alias, request)
assert PandasCodec.decode_response(response)["predict"].tolist() == words["predictions"]
assert StringCodec.decode_output(response.outputs[0]) == words["predictions"]
assert NumpyRequestCodec.decode_response(response)[:, 0].tolist() == words["predictions"]

request = PandasCodec.encode_request(frame.astype({"member": object}), use_bytes=False)
assert request.inputs[2].parameters.content_type == "pd_json"
response = infer(alias, request, *(f"probability_{label}" for label in words["classes"]))
assert PandasCodec.decode_response(response).to_numpy().tolist() == words["probabilities"]

for model in (numbers, amounts):
    frame = pd.DataFrame(model["rows"])
    response = infer(model["id"], PandasCodec.encode_request(frame))
    assert PandasCodec.decode_response(response)["predict"].tolist() == model["predictions"]
    for dtype in (np.float64, np.float32):
        response = infer(model["id"], NumpyRequestCodec.encode_request(frame.to_numpy(dtype)))
        assert NumpyRequestCodec.decode_response(response)[:, 0].tolist() == model["predictions"]

request = NumpyRequestCodec.encode_request(pd.DataFrame(numbers["rows"]).to_numpy())
response = infer(numbers["id"], request, "predict_proba")
assert NumpyCodec.decode_output(response.outputs[0]).tolist() == numbers["probabilities"]
