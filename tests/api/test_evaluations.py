import numpy as np
import polars as pl
import pytest
from pytest import approx
from sklearn.metrics import log_loss, roc_auc_score

from tests import tables
from tests.server import problem


@pytest.fixture(scope="module")
def api(plain_api):
    return plain_api


@pytest.fixture(scope="module")
def models(api):
    keys = {"dataset_id": api.upload(tables.classes())["id"], "target": "y"}
    return [api.train(**keys, method="tree", max_depth=1), api.train(**keys, method="linear")]


def evaluate(api, models, table, **keys):
    dataset_id = table if isinstance(table, str) else api.upload(table)["id"]
    body = {"dataset_id": dataset_id, "model_ids": [model["id"] for model in models], **keys}
    return api.finish("/v1/evaluations", body)["result"]


def codes(scores):
    return [each["code"] for each in scores["warnings"]]


@pytest.mark.parametrize(("n_rows", "n_columns"), [(30, 1), (1, 1), (1, 3), (3, 3)])
def test_any_shape_of_table_is_scored_and_its_training_rows_are_known(api, n_rows, n_columns):
    table = tables.amounts(60, 3)
    features = ["x0", "x1", "x2"][:n_columns]
    model = api.train(
        dataset_id=api.upload(table)["id"], target="y", method="tree", features=features
    )
    few = {name: column[:n_rows] for name, column in table.items()}
    for rows, n_known in (few, n_rows), (few | {"x0": few["x0"] + 1e-6}, 0):
        [scores] = evaluate(api, [model], rows)["models"]
        misses = api.predict(model, tables.records(rows))["predictions"] - rows["y"]
        assert (scores["n_rows"], scores["n_training_rows"]) == (n_rows, n_known)
        assert scores["metrics"]["mse"] == approx(np.mean(misses**2))


def test_scores_match_scikit_learn_and_the_gap_is_paired(api, models):
    table = tables.classes(150, seed=1)
    truth, weight = table["y"], np.arange(1, 151)
    result = evaluate(api, models, table | {"w": weight}, weight="w")
    for model, scores in zip(models, result["models"], strict=True):
        said = api.predict(model, tables.records(table))
        chances = np.array(said["probabilities"])
        assert scores["metrics"] == approx(
            {
                "error": np.average(said["predictions"] != truth, weights=weight),
                "log_loss": log_loss(truth, chances, sample_weight=weight),
                "auc": roc_auc_score(truth, chances[:, 1], sample_weight=weight),
            }
        )
        assert (scores["model_id"], scores["n_training_rows"], codes(scores)) == (
            model["id"],
            0,
            [],
        )

    worse, better = (
        -np.log(
            np.array(api.predict(model, tables.records(table))["probabilities"])[range(150), truth]
        )
        for model in models
    )
    gaps = [scores["behind_best"] for scores in evaluate(api, models, table)["models"]]
    assert [gap["difference"] for gap in gaps] == approx([np.mean(worse - better), 0])
    assert gaps[0]["standard_error"] == approx(np.std(worse - better, ddof=1) / 150**0.5)


def test_training_rows_are_found_in_their_own_dataset_and_in_any_other(api, models):
    [own] = evaluate(api, models[:1], models[0]["dataset_id"])["models"]
    assert own["metrics"] == approx(models[0]["metrics"]["train"])
    assert (own["n_training_rows"], codes(own)) == (200, ["trained_on_these_rows"])
    some = pl.concat([pl.DataFrame(tables.classes(seed=2)), pl.DataFrame(tables.classes())[:3]])
    [mixed] = evaluate(api, models[:1], some.select(some.columns[::-1]))["models"]
    assert "3 of 203 rows" in mixed["warnings"][0]["message"]


def test_rows_that_repeat_by_chance_or_were_kept_for_testing_are_no_cause_for_alarm(api):
    def coarse(seed):
        return {name: np.round(cells) for name, cells in tables.amounts(seed=seed).items()}

    keys = {"target": "y", "task": "regression", "method": "tree"}
    model = api.train(dataset_id=api.upload(coarse(0))["id"], **keys)
    [scores] = evaluate(api, [model], coarse(1))["models"]
    assert scores["n_training_rows"] > 20 and codes(scores) == []

    flagged = api.upload(tables.amounts() | {"test": np.arange(200) < 50})["id"]
    split = {"kind": "column", "column": "test", "test_value": True}
    model = api.train(dataset_id=flagged, validation=split, **keys)
    assert evaluate(api, [model], flagged)["models"][0]["n_training_rows"] == 150
    api.delete(f"/v1/datasets/{flagged}")
    assert codes(evaluate(api, [model], tables.amounts())["models"][0]) == ["training_rows_unknown"]


def test_unlike_models_are_not_ranked_and_a_missing_target_is_named(api, models):
    other = api.train(dataset_id=models[0]["dataset_id"], target="x0", method="tree")
    result = evaluate(api, [models[0], other], tables.classes(seed=3))
    assert codes(result) == ["not_comparable"] and result["models"][1]["behind_best"] is None
    unlabelled = api.upload(pl.DataFrame(tables.classes()).drop("y"))["id"]
    body = {"dataset_id": unlabelled, "model_ids": [models[0]["id"]]}
    detail = problem(api.post("/v1/evaluations", json=body), 422)
    assert models[0]["id"] in detail and "'y' is not in the dataset" in detail
