import gzip
import io
import json
import pickle

import polars as pl
import pytest

from stumpwork.reading.options import ReadOptions
from stumpwork.server.predictions.offline import predict_offline
from stumpwork.server.predictions.schemas import Options
from tests import tables
from tests.server import problem

ROWS = tables.records(tables.mixed(30, seed=7))


def test_a_model_predicts_and_shows_the_same_in_another_install(api, plain_api, mixed):
    model = plain_api.train(
        dataset_id=plain_api.upload(tables.mixed())["id"],
        target="y",
        method="adaboost",
        n_estimators=5,
        max_depth=2,
    )
    path = f"/v1/models/{model['id']}"
    model = plain_api.patch(path, json={"threshold": 0.2, "name": "churn"}).json()
    content = plain_api.get(f"{path}/file").content
    copy = api.post("/v1/models", files={"file": content}).json()
    own = {name: copy[name] for name in ("id", "created_at")}
    assert copy == model | own | {"job_id": None, "dataset_id": None}
    answer = api.predict(copy, ROWS, explain=True)
    assert answer == plain_api.predict(model, ROWS, explain=True) | {"model_id": copy["id"]}

    moved = f"/v1/models/{copy['id']}"
    assert api.read(f"{moved}/rounds/5") == plain_api.read(f"{path}/rounds/5")
    assert "uploaded" in problem(api.get(f"{moved}/hardest-rows"), 409)
    assert "uploaded" in problem(api.post(f"{moved}/continue", json={"more_rounds": 1}), 409)
    assert "dataset_id" in problem(api.get(f"{moved}/partial-dependence?column=size"), 409)
    curve = api.read(f"{moved}/partial-dependence", column="size", dataset_id=mixed["dataset_id"])
    assert curve["points"] == plain_api.read(f"{path}/partial-dependence", column="size")["points"]
    assert api.delete(moved).status_code == 204


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda content: content[:-9], "cut off"),
        (lambda content: content[:-1] + bytes([content[-1] ^ 1]), "checksum"),
        (pickle.dumps, "not a safetensors file"),
        (lambda content: b"", "not a safetensors file"),
    ],
)
def test_a_damaged_file_is_refused_with_the_cause(api, forest, damage, cause):
    content = damage(api.get(f"/v1/models/{forest['id']}/file").content)
    assert cause in problem(api.post("/v1/models", content=content), 422, "damaged_model")


def test_a_model_file_predicts_a_data_file_with_no_server(api, forest, tmp_path):
    model, data = tmp_path / "forest.stumpwork", tmp_path / "rows.csv.gz"
    model.write_bytes(api.get(f"/v1/models/{forest['id']}/file").content)
    data.write_bytes(gzip.compress(pl.DataFrame(ROWS).write_csv().encode()))
    touched, options = tmp_path.stat().st_mtime_ns, Options.model_validate({"$keep": ["y"]})
    predict_offline(model, data, output := io.BytesIO(), "json", options, ReadOptions())
    served = api.predict(forest, ROWS, keep="y")
    assert json.loads(output.getvalue()) == served | {"model_id": "forest"}
    assert tmp_path.stat().st_mtime_ns == touched
