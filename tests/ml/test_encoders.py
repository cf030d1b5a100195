"""An encoder that is defined here, and nowhere else, works throughout."""

import json
import math

import numpy as np
import pytest

from stumpwork.checksum import save_arrays
from stumpwork.errors import InvalidInputError
from stumpwork.features.encoders.base import Encoder
from stumpwork.features.inputs import Inputs
from stumpwork.inspection.partial_dependence import partial_dependence
from stumpwork.inspection.readable import readable_tree
from stumpwork.server.predictions.encoding import encode_records
from stumpwork.training import model_file
from tests import tables
from tests.ml.fitting import NONE, Trained
from tests.ml.test_model_export import with_text


class RemarkEncoder(Encoder):
    """A remark's length, and whether it has the word that goes most with a high target."""

    kind = "remark"
    types = ("category", "text")
    priority = 1

    word: str = ""

    @classmethod
    def takes(cls, column):
        return column.name == "toy remark"

    def fit(self, series, target, n_classes):
        words = sorted({word for cell in series.drop_nulls() for word in cell.split()})
        self.word = max(words, key=lambda word: target[self.has(word, series) == 1].mean())

    def encode_cell(self, cell):
        return math.nan if cell is None else float(len(cell))

    @property
    def parts(self):
        return [self.word]

    def encode_part(self, part, values, cells):
        return self.has(part, cells)

    @staticmethod
    def has(word, cells):
        return np.array(
            [math.nan if cell is None else word in cell.split() for cell in cells], float
        )


def remarks(n_rows, seed):
    random = np.random.default_rng(seed)
    words = ["good", "poor", "fair", "so", "rather", "quite"]
    cells = [" ".join(random.choice(words, random.integers(1, 5))) for _ in range(n_rows)]
    return {
        "toy remark": [None, *cells[1:]],
        "noise": random.random(n_rows),
        "y": ["no", *("yes" if "good" in cell else "no" for cell in cells[1:])],
    }


def trained_on_remarks(method, **keys):
    return Trained(remarks(300, 0), method, features=["toy remark", "noise"], **keys)


@pytest.mark.parametrize("method", ["adaboost", "linear"])
def test_a_new_encoder_trains_stores_loads_and_predicts(method):
    trained, new = trained_on_remarks(method), remarks(40, 1)
    assert trained.model.encoder.features[0].word == "good"
    assert trained.validation["error"] == 0
    assert trained.report.importance[0].feature == "toy remark"
    assert trained.predict(new).tolist() == new["y"]
    values, _ = encode_records(trained.model, tables.records(new))
    by_record = trained.model.estimator.predict(Inputs.from_values(values, trained.model.bins))
    assert np.array_equal(by_record, trained.outputs(new))


def test_a_new_encoders_outputs_are_explained_by_name():
    trained = trained_on_remarks("tree", validation=NONE)
    model = trained.model
    tree = readable_tree(trained.predictor.trees.tree(0), model.encoder, model.bins, [], 9)
    assert tree.nodes[0].rule == "good of toy remark <= 0.5"
    values, _ = encode_records(
        model, [{"toy remark": remark, "noise": 0.5} for remark in ("so", "so good")]
    )
    points = partial_dependence(model, 0, values, 9)
    assert [(each.value, round(each.mean[1])) for each in points[:2]] == [(2, 0), (7, 1)]


def test_a_file_that_names_no_encoder_has_one_for_each_type():
    model = Trained(tables.mixed(), "tree", validation=NONE).model
    arrays = with_text(
        model_file.to_arrays(model),
        "manifest",
        lambda it: [each.pop("encoder") for each in it["features"]],
    )
    assert model_file.from_arrays(arrays).encoder.features == model.encoder.features


def test_a_file_with_an_unknown_encoder_is_refused():
    arrays = model_file.to_arrays(trained_on_remarks("tree", validation=NONE).model)
    assert json.loads(arrays["manifest"].tobytes())["features"][0]["encoder"] == "remark"
    changed = with_text(arrays, "manifest", lambda it: it["features"][0].update(encoder="other"))
    with pytest.raises(InvalidInputError, match="manifest is invalid"):
        model_file.load(save_arrays(changed))


def test_two_encoders_cannot_share_a_kind():
    with pytest.raises(TypeError, match="'number' is taken"):

        class Another(RemarkEncoder):
            kind = "number"
