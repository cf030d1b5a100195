import json
import sys
from unittest import TestCase

import pandas as pd
from mlflow.pyfunc.scoring_server.client import ScoringServerClient

case = json.load(sys.stdin)
words, numbers, amounts, alias = (case[key] for key in ("words", "numbers", "amounts", "alias"))


def client_of(name):
    return ScoringServerClient("127.0.0.1", f"{case['port']}/v1/models/{name}")


client = client_of(alias)
client.wait_server_ready()
assert client.get_version()[0].isdigit()
with TestCase().assertRaisesRegex(Exception, "404"):
    client_of("nothing").ping()

frame = pd.DataFrame(words["rows"], index=range(100, 140))
assert frame["size"].isna().any() and frame["colour"].isna().any()
frame["joined"] = pd.to_datetime(frame["joined"])
answer = client.invoke(frame[frame.columns[::-1]])
assert answer.get_predictions()[0].tolist() == words["predictions"]
assert answer["model_id"] == words["id"]
answer = client.invoke(frame, params={"predict_method": "predict_proba"})
assert answer.get_predictions("ndarray").tolist() == words["probabilities"]
with TestCase().assertRaisesRegex(Exception, "400.*INVALID_PARAMETER_VALUE.*lacks 'size'"):
    client.invoke(frame.drop(columns="size"))

for model in (numbers, amounts):
    frame = pd.DataFrame(model["rows"])
    by_column = {name: column.to_numpy() for name, column in frame.items()}
    for data in (frame, frame.to_numpy(), pd.DataFrame(frame.to_numpy()), by_column, model["rows"]):
        assert client_of(model["id"]).invoke(data)["predictions"] == model["predictions"]
