import json

import pytest

from tests.conftest import SHARED
from tests.server import problem

MANIFEST = SHARED / "data/manifest.json"
TABLES = json.loads(MANIFEST.read_text()) if MANIFEST.exists() else [{"file": "none"}]
TABLES = TABLES["files"] if isinstance(TABLES, dict) else TABLES


def name_of(column):
    return f"column_{column}" if isinstance(column, int) else column


@pytest.mark.parametrize("facts", TABLES, ids=lambda facts: facts["file"])
def test_a_public_table_uploads_and_predicts_the_same_every_way(plain_api, shared, facts):
    api, content = plain_api, (shared / "data" / facts["file"]).read_bytes()
    dataset = api.upload(content)
    assert (dataset["n_rows"], len(dataset["columns"])) == (facts["rows"], facts["columns"])
    assert dataset["reading"]["header"] == facts["header"]

    spec = {
        "target": name_of(facts["target"]),
        "task": facts["task"],
        "ignore": [*map(name_of, facts["ignore"])],
    }
    model = api.train(
        dataset_id=dataset["id"],
        method="random_forest",
        n_estimators=5,
        validation={"kind": "none"},
        **spec,
    )
    path, key = (
        f"/v1/models/{model['id']}/predict",
        "probabilities" if model["classes"] else "predictions",
    )
    whole = api.post(path, content=content).json()[key]
    rows = api.read(f"/v1/datasets/{dataset['id']}/rows", limit=200)["items"]
    assert len(whole) == facts["rows"]
    assert api.predict(model, rows)[key] == whole[:200]
    lines = content.splitlines(keepends=True)
    for row in range(0, 200, 20):
        assert api.read(path, **rows[row])[key] == [whole[row]]
        if facts["delimiter"]:
            alone = b"".join([*lines[: facts["header"]], lines[facts["header"] + row]])
            assert api.post(path, content=alone).json().get(key) == [whole[row]], api.post(
                path, content=alone
            ).text


def test_a_test_set_whose_labels_are_spelt_otherwise_says_so(plain_api, shared):
    train, test = (
        plain_api.upload((shared / f"data/adult-{part}.csv").read_bytes())["id"]
        for part in ("train", "test")
    )
    spec = {
        "dataset_id": train,
        "target": "column_15",
        "method": "tree",
        "validation": {"kind": "dataset", "dataset_id": test},
    }
    assert "'<=50K.'" in problem(plain_api.post("/v1/jobs", json=spec), 422, "unknown_class")


def test_the_count_of_riders_is_given_away_and_validated_in_time(plain_api, shared):
    dataset = plain_api.upload((shared / "data/bike-hour.csv").read_bytes())
    model = plain_api.train(dataset_id=dataset["id"], target="cnt", method="tree")
    warnings = {warning["code"]: warning["message"] for warning in model["warnings"]}
    assert "'casual', 'registered' together" in warnings["target_leak"]
    assert "'instant'" in warnings["id_as_feature"]
    assert "'dteday'" in warnings["validated_in_time"]
