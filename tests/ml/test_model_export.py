"""A model file from elsewhere, whose checksum is true and whose contents are not."""

import json

import numpy as np
import pytest

from stumpwork.checksum import load_arrays, save_arrays
from stumpwork.errors import InvalidInputError
from stumpwork.inspection.readable import readable_tree
from stumpwork.server.predictions.encoding import encode_records
from stumpwork.server.predictions.results import predict
from stumpwork.server.predictions.schemas import Options
from stumpwork.training import model_export, model_file
from tests import tables
from tests.ml.fitting import NONE, Trained
from tests.ml.test_model_file import mutated

ROWS = tables.records(tables.mixed(12, seed=1))


@pytest.fixture(scope="module")
def arrays():
    trained = Trained(tables.mixed(), "adaboost", n_estimators=3, max_depth=3)
    metadata = model_export.Metadata(
        name="a", threshold=0.4, report=trained.report, rounds=trained.rounds
    )
    return model_export.pack(model_file.dump(trained.model), metadata)


def with_text(arrays, name, change):
    change(document := json.loads(arrays[name].tobytes()))
    return arrays | {name: np.frombuffer(json.dumps(document).encode(), np.uint8)}


def test_nodes_with_two_parents_are_refused(arrays):
    child = arrays["model.child"].copy()
    first, second = np.flatnonzero(arrays["model.column"] >= 0)[1:3]
    child[first] = child[second]
    for read in model_file.load, model_export.unpack:
        with pytest.raises(InvalidInputError, match="invalid children"):
            read(save_arrays(arrays | {"model.child": child}))


@pytest.mark.parametrize(
    "change",
    [
        lambda codes: [*codes[:-1], 200],
        lambda codes: [0, *codes[1:]],
        lambda codes: codes[::-1],
        lambda codes: [codes[0]] * len(codes),
    ],
    ids=["past the last", "zero", "descending", "repeated"],
)
def test_a_split_must_list_its_columns_own_categories_in_order(change):
    table = {"kind": list("abcdef" * 10), "y": list("pq" * 30)}
    arrays = load_arrays(model_file.dump(Trained(table, "tree", validation=NONE).model))
    count, *codes = arrays["model.categories"]
    assert count == len(codes) == 3
    arrays["model.categories"] = np.array([count, *change(codes)], np.uint16)
    with pytest.raises(InvalidInputError, match="invalid categories"):
        model_file.load(save_arrays(arrays))


@pytest.mark.parametrize(
    ("name", "change", "cause"),
    [
        ("manifest", lambda it: it.update(format=3), "later version"),
        ("manifest", lambda it: it["target"].update(classes=["a", 1]), "classes"),
        ("manifest", lambda it: it["features"][1].update(type="number"), "features"),
        (
            "manifest",
            lambda it: it["decision"].update(positive=1 - it["target"]["positive"]),
            "classes",
        ),
        ("papers", lambda it: it["report"].update(classes=["a", "b"]), "its report"),
        ("papers", lambda it: it["rounds"].pop(0), "rounds"),
        ("papers", lambda it: it["rounds"][0].update(alpha=float("nan")), "description"),
    ],
)
def test_a_description_that_does_not_fit_is_refused(arrays, name, change, cause):
    with pytest.raises(InvalidInputError, match=cause):
        model_export.unpack(save_arrays(with_text(arrays, name, change)))


def test_a_split_that_could_not_be_shown_is_refused(arrays):
    edges = arrays["edges"].copy()
    edges[3, edges[3] < 1e300] *= 1e6  # dates past the year 9999
    with pytest.raises(InvalidInputError, match="invalid bins"):
        model_export.unpack(save_arrays(arrays | {"edges": edges}))
    emptied = with_text(arrays, "manifest", lambda it: it["features"][1].update(categories=[]))
    emptied["model.categories"] = np.ones_like(arrays["model.categories"])
    with pytest.raises(InvalidInputError, match="invalid categories"):
        model_export.unpack(save_arrays(emptied))


def test_a_fuzzed_file_is_refused_or_predicts_explains_and_shows_its_trees(arrays):
    random, n_refused = np.random.default_rng(0), 0
    for name in random.choice(sorted(arrays), 1_000):
        try:
            model, _ = model_export.unpack(
                save_arrays(arrays | {name: mutated(arrays[name], random)})
            )
            values, _ = encode_records(model, [dict(row) for row in ROWS])
        except InvalidInputError:
            n_refused += 1
            continue
        for index in range((trees := model.estimator.predictor.trees).n_trees):
            readable_tree(trees.tree(index), model.encoder, model.bins, model.target.classes, 99)
        answer = predict(model, values, Options.model_validate({"$explain": True}))
        found = answer.extras["explanation"]
        assert np.isfinite(answer.outputs).all()
        assert found["base"] + found["contributions"].sum(axis=2) == pytest.approx(
            found["raw_scores"], abs=1e-4
        )
    assert 300 < n_refused < 950
