import copy
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import stumpwork
from tests import tables
from tests.clients.conftest import SPEC


class OnlyAStream:
    def __init__(self, frame):
        self.reader = pa.RecordBatchReader.from_stream(frame)

    def __arrow_c_stream__(self, requested_schema=None):
        return self.reader.__arrow_c_stream__(requested_schema)


@pytest.mark.parametrize(
    "convert",
    [
        pl.DataFrame.to_arrow,
        lambda frame: frame.rechunk().to_arrow().to_batches()[0],
        lambda frame: pa.table(frame.to_pandas().set_axis(np.arange(len(frame)) ** 2)),
        OnlyAStream,
    ],
    ids=["table", "batch", "from pandas", "stream"],
)
def test_any_arrow_table_trains_and_predicts(client, frame, model, expected, convert):
    assert client.train(convert(frame), **SPEC).metrics == model.metrics
    answer = client.predict(model, convert(frame), keep="joined")
    assert answer["prediction"].to_list() == expected["predictions"]
    assert answer["joined"].cast(pl.Date).equals(frame["joined"])


def test_an_arrow_dictionary_is_a_category(client):
    table = pa.table({"zone": pa.array([10, None, 20]).dictionary_encode(), "n": [1, 2, 3]})
    assert [column.type for column in client.upload(table).columns] == ["category", "number"]
    with pytest.raises(TypeError, match="not ChunkedArray"):
        client.upload(table["n"])


def test_arrays_of_every_kind_upload(client):
    def sent(array):
        return client.rows(client.upload(array)).to_dict(as_series=False)

    gappy = {"x0": [1.5, None], "x1": [2, 3]}
    assert sent(np.array([[1.5, 2], [np.nan, 3]], np.float32)) == gappy
    assert sent(np.ma.masked_equal([[1.5, 2], [9, 3]], 9)) == gappy
    assert sent(np.array([[1.5, 2], [pd.NA, 3.0]], object)) == gappy
    records = np.array([(b"a", "2026-01-02")], [("word", "S1"), ("day", "M8[D]")])
    assert sent(records) == {"word": ["a"], "day": ["2026-01-02T00:00:00"]}
    with pytest.raises(stumpwork.StumpworkError, match="reshape"):
        client.upload(np.arange(3))


def test_an_array_is_a_models_features_in_order(client, frame, model, expected):
    rows = stumpwork.to_pandas(frame)[model.features].to_numpy()
    for answer in (client.predict(model.id, rows), client.score(model, rows)):
        assert answer["prediction"].to_list() == expected["predictions"]
    with pytest.raises(stumpwork.StumpworkError, match="3 columns, and the model takes 4: size"):
        client.predict(model, rows[:, 1:])


def test_the_target_may_be_given_as_values(client):
    table = tables.classes()
    features, spec = tables.matrix(table), SPEC | {"target": table["y"]}
    assert (
        client.train(features, **spec).metrics == client.train(pl.DataFrame(table), **SPEC).metrics
    )
    with pytest.raises(stumpwork.StumpworkError, match="199 rows, and the target 200"):
        client.train(features[1:], **spec)


@pytest.mark.filterwarnings("ignore::stumpwork.StumpworkWarning")
def test_values_may_stand_for_the_target_and_the_weight_anywhere(client, table):
    features = tables.matrix(tables.classes())
    y, weight = np.where(features[:, 0] > 0, "a", "A"), np.ones(len(features))
    for target in (y[:, None], pd.DataFrame({"y": y})):
        model = client.train(features, target=target, weight=weight, method="tree")
        assert sorted(model.classes) == ["A", "a"]
    assert model.predict(features[:2].tolist()).equals(model.predict(features[:2]))
    scores = client.evaluate([model], features, target=y, weight=weight)
    assert scores.select("n_rows", "error").row(0) == (200, 0)
    for data in (table, client.upload(features)):
        with pytest.raises(TypeError, match="target is the name of one of its columns"):
            client.train(data, target=y)


def test_a_model_record_predicts_and_is_still_a_plain_value(client, frame, model):
    [listed] = [each for each in client.models() if each.id == model.id]
    for record in (model, listed):
        assert record.predict(frame, threshold=0).equals(client.predict(model, frame, threshold=0))
    for other in (pickle.loads(pickle.dumps(model)), copy.deepcopy(model)):
        assert other == model
        with pytest.raises(TypeError, match=r"Use client\.predict"):
            other.predict(frame)
