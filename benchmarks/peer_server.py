"""A minimal FastAPI app around XGBoost, which takes one row in each way that Stumpwork does."""

import numpy as np
import xgboost
from fastapi import FastAPI, Request
from pydantic import BaseModel

app, booster = FastAPI(), xgboost.Booster({"nthread": 1}, model_file="model.json")


class Rows(BaseModel):
    rows: list[dict[str, float]]


class Tensor(BaseModel):
    name: str
    shape: list[int]
    datatype: str
    data: list[float]


class InferenceRequest(BaseModel):
    inputs: list[Tensor]


class InferenceResponse(BaseModel):
    model_name: str
    outputs: list[Tensor]


class Split(BaseModel):
    columns: list[str]
    data: list[list[float]]


class Invocation(BaseModel):
    dataframe_split: Split


def probabilities(rows: object) -> list[float]:
    return booster.inplace_predict(np.array(rows, np.float32)).tolist()


@app.get("/v1/models/{model_id}/predict")
async def predict_one_row(request: Request) -> dict[str, float]:
    query = dict(request.query_params.multi_items())
    threshold = float(query.pop("$threshold", 0.5))
    [probability] = probabilities([[float(value) for value in query.values()]])
    return {"prediction": probability >= threshold, "probability": probability}


@app.post("/v1/models/{model_id}/predict")
async def predict(body: Rows) -> dict[str, list[float]]:
    return {"probabilities": probabilities([list(row.values()) for row in body.rows])}


@app.post("/v2/models/{model_id}/infer")
async def infer(model_id: str, body: InferenceRequest) -> InferenceResponse:
    [tensor] = body.inputs
    data = probabilities(np.reshape(tensor.data, tensor.shape))
    output = Tensor(name="predict", shape=[len(data), 1], datatype="FP32", data=data)
    return InferenceResponse(model_name=model_id, outputs=[output])


@app.post("/v1/models/{model_id}/invocations")
async def invoke(body: Invocation) -> dict[str, list[float]]:
    return {"predictions": probabilities(body.dataframe_split.data)}
