import pickle
import threading
from datetime import date
from uuid import UUID

import numpy as np
import pandas as pd
import polars as pl
import pytest

import stumpwork
from stumpwork.client._files import saving
from tests import tables
from tests.clients.conftest import SPEC
from tests.reading.test_workbooks import xlsx
from tests.server import Server, free_port


def test_a_path_and_both_kinds_of_frame_give_one_model(client, frame, model):
    for data in (frame, stumpwork.to_pandas(frame)):
        assert client.train(data, **SPEC).metrics == model.metrics
    assert client.dataset(model.dataset_id).name == "customers.csv"
    assert client.rounds(model)["round"].to_list() == list(range(1, 9))


def test_predictions_come_as_the_kind_of_frame_that_was_sent(client, frame, table, model, expected):
    for data in (table, str(table), frame, frame.to_dicts()):
        answer = client.predict(model, data)
        assert answer.columns == [
            "prediction",
            "probability_leaves",
            "probability_stays",
            "model_id",
        ]
        assert answer["prediction"].to_list() == expected["predictions"]
    shuffled = stumpwork.to_pandas(frame).sample(frac=1, random_state=0)
    answer = client.predict(model, shuffled)
    assert answer.index.equals(shuffled.index)
    assert answer.sort_index().iloc[:, 1:3].to_numpy().tolist() == expected["probabilities"]


def test_kept_columns_keep_their_type_and_contributions_add_up(client, frame, model):
    ids = frame.with_columns(id=pl.int_range(pl.len()).cast(pl.String))
    answer = client.predict(model, ids, keep=["id", "joined"], explain=True, threshold=0)
    assert answer.select("id", "joined").equals(ids.select("id", "joined"))
    in_pandas = stumpwork.to_pandas(ids).astype({"id": "category"})[::-1]
    assert client.predict(model, in_pandas, keep="id")["id"].equals(in_pandas["id"])
    assert set(answer["prediction"]) == {"leaves"}  # the rarer class is the positive one
    total = answer.select(pl.sum_horizontal("base", pl.col("^contribution_.*$"))).to_series()
    assert total.to_list() == pytest.approx(answer["raw_score"].to_list())


def test_every_pandas_type_arrives_as_it_was_meant(client):
    frame = pd.DataFrame(
        {
            "count": pd.array([1, None, 3], "Int64"),
            "long": pd.array([2**60 + 1, None, 5], "Int64"),
            "flag": pd.array([True, None, False], "boolean"),
            "share": np.array([0.1, np.nan, 2], np.float32),
            "word": ["a", None, "NA"],
            "mixed": ["a", 1, np.nan],
            "zone": pd.Categorical([10, None, 20]),
            "when": pd.to_datetime(["2026-01-01 01:00", None, "2026-06-01 02:00"]).tz_localize(
                "CET"
            ),
            "day": [date(2026, 1, 2), None, date(2026, 1, 3)],
            7: pd.to_timedelta([1, None, 2], unit="m"),
        }
    )
    dataset = client.upload(frame)
    assert client.rows(dataset).to_dict(as_series=False) == {
        "count": [1, None, 3],
        "long": [str(2**60 + 1), None, "5"],
        "flag": [True, None, False],
        "share": [0.1, None, 2],
        "word": ["a", None, "NA"],
        "mixed": ["a", "1", None],
        "zone": ["10", None, "20"],
        "when": ["2026-01-01T00:00:00", None, "2026-06-01T00:00:00"],
        "day": ["2026-01-02T00:00:00", None, "2026-01-03T00:00:00"],
        "7": [60, None, 120],
    }
    assert client.correct(dataset, types={"zone": "number"}).columns[6].type == "number"
    with pytest.raises(stumpwork.StumpworkError, match="one name"):
        client.upload(frame[["word", "word"]])
    with pytest.raises(TypeError, match="not Series"):
        client.upload(frame["word"])


def test_codes_periods_and_other_objects_of_pandas_arrive(client):
    frame = pd.DataFrame(
        {
            "zip": ["10001", "94103"],
            "month": pd.period_range("2026-01", periods=2, freq="M"),
            "band": pd.cut([1, 7], [0, 5, 10]),
            "id": [UUID(int=10), None],
            "when": pd.array(pd.to_datetime(["2026-01-01 05:30+05:30", None])),
        }
    )
    assert client.rows(client.upload(frame)).rows() == [
        ("10001", "2026-01-01T00:00:00", "(0, 5]", str(UUID(int=10)), "2026-01-01T00:00:00"),
        ("94103", "2026-02-01T00:00:00", "(5, 10]", None, None),
    ]


@pytest.mark.parametrize("names", [["shop", "year"], ["shop", None], [None, None]])
def test_levels_of_rows_and_columns_arrive_as_in_the_frames_own_parquet(client, tmp_path, names):
    rows = pd.MultiIndex.from_tuples([("a", 2025), ("a", 2026), ("b", 2025)], names=names)
    levels = pd.MultiIndex.from_tuples([("sold", "min"), ("sold", "max"), ("y", "")])
    frame = pd.DataFrame(np.arange(9).reshape(3, 3), rows, levels)
    frame.to_parquet(tmp_path / "frame")
    sent = client.rows(client.upload(frame))
    assert sent.equals(client.rows(client.upload(tmp_path / "frame")))
    assert (sent.columns[:3], sent.row(1)) == (["sold min", "sold max", "y"], (3, 4, 5, "a", 2026))


def test_a_level_of_the_index_is_a_feature_and_can_be_kept(client, frame, model, expected):
    indexed = stumpwork.to_pandas(frame).set_index(["colour", "size"])
    answer = client.predict(model, indexed, keep=["colour"])
    assert answer["prediction"].to_list() == expected["predictions"]
    assert answer["colour"].array.equals(indexed.index.get_level_values(0).array)


@pytest.mark.filterwarnings("ignore::stumpwork.StumpworkWarning")
@pytest.mark.parametrize("spelt", ["{}%".format, lambda x: x / 100], ids=["signs", "fractions"])
def test_a_workbook_of_percentages_suits_a_model_of_either_spelling(client, tmp_path, spelt):
    rows = pl.DataFrame({"x": [*map(spelt, range(1, 61))], "y": [1.5] * 30 + [9.5] * 30})
    model = client.train(rows, target="y", method="tree")
    (book := tmp_path / "book").write_bytes(xlsx("0%", [0.1, 0.5]))
    for answer in (client.predict(model, book), client.score(model, client.upload(book))):
        assert answer["prediction"].to_list() == pytest.approx([1.5, 9.5])


def test_rows_from_pandas_keep_their_gaps(client, frame, model):
    rows = stumpwork.to_pandas(frame).assign(joined=pd.NaT).to_dict("records")
    with pytest.warns(stumpwork.StumpworkWarning, match="'joined' is missing in 300 rows"):
        client.predict(model, rows)


def test_a_categorical_target_of_numbers_keeps_its_labels(client):
    frame = pd.DataFrame(tables.classes()).astype({"y": "category"})
    assert client.train(frame, target="y", method="tree", max_depth=np.int64(2)).classes == [0, 1]


def test_the_services_warnings_are_pythons_and_point_at_the_caller(client, frame, model):
    with pytest.warns(stumpwork.StumpworkWarning, match="'mauve'") as caught:
        client.predict(model, frame.with_columns(colour=pl.lit("mauve")))
    assert caught[0].filename == __file__


def test_a_refusal_has_the_services_message_and_leaves_no_dataset(client, table):
    before = client.datasets(limit=1)
    with pytest.raises(stumpwork.ApiError, match=r"^The target 'yy' .* Did you mean 'y'") as caught:
        client.train(table, **SPEC | {"target": "yy"})
    error = pickle.loads(pickle.dumps(caught.value))
    assert (error.status, error.code, error.errors) == (422, "unknown_column", [{"column": "yy"}])
    assert client.datasets(limit=1) == before


def test_a_wait_ends_with_the_timeout_or_with_the_job(client, endless):
    with pytest.raises(TimeoutError):
        client.wait(endless, timeout=0.1)
    assert client.jobs(["queued", "running"])[0].id == endless.id
    assert client.cancel(endless).status == "cancelled"
    with pytest.raises(stumpwork.JobError, match="was cancelled"):
        client.wait(endless.id)
    failing = endless.spec | {"time_limit": 0.2}
    with pytest.raises(stumpwork.JobError) as caught:
        client.train(**failing)
    assert caught.value.code == "time_limit_exceeded"


def test_the_key_comes_from_the_environment_and_a_wait_outlives_a_restart(tmp_path, monkeypatch):
    with Server(tmp_path, api_key="key", workers=0) as server:
        monkeypatch.setenv("STUMPWORK_URL", f"localhost:{server.port}")
        monkeypatch.setenv("STUMPWORK_API_KEY", "key")
        with pytest.raises(stumpwork.ApiError, match="unknown or revoked"):
            stumpwork.Client(api_key="other").jobs()
        client = stumpwork.Client()
        job = client.submit(dataset_id="sample-iris", target="species", method="tree")
        server.stop()
        with pytest.raises(stumpwork.UnreachableError, match="stumpwork serve"):
            client.jobs()
        restart = threading.Thread(target=lambda: (server.start(), client.cancel(job)))
        restart.start()
        with pytest.raises(stumpwork.JobError, match="was cancelled"):
            client.wait(job)
        restart.join()


def test_the_default_address_is_where_the_service_listens(monkeypatch):
    monkeypatch.delenv("STUMPWORK_URL", raising=False)
    assert stumpwork.Client().url == "http://127.0.0.1:8000"
    assert stumpwork.Client("https://me:secret@ml.example/a/").url == "https://ml.example/a"


def test_a_proxy_in_the_environment_is_not_used_for_this_machine(plain_api, monkeypatch):
    monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{free_port()}")
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    assert stumpwork.Client(str(plain_api.base_url)).request("GET", "/health")["status"] == "ok"


@pytest.mark.parametrize("name", ["", "..", "a/../../jobs", "a?limit=1", "a#b"])
def test_a_name_cannot_lead_to_another_call(client, name):
    with pytest.raises(stumpwork.StumpworkError) as caught:
        client.model(name)
    assert repr(name) in str(caught.value)


def test_a_call_keeps_its_query_and_stays_on_the_service(client, model):
    assert client.items("/v1/models") and not client.items("/v1/models?dataset_id=none")
    with pytest.raises(stumpwork.StumpworkError, match="Give a path"):
        client.request("GET", f"{client.url}/health")


def test_lists_run_over_pages(client):
    dataset = client.upload(pl.DataFrame({"x": range(2_100), "y": 1}))
    assert client.rows(dataset, limit=None)["x"].to_list() == list(range(2_100))
    assert len(client.rows(dataset, limit=1_001)) == 1_001
    client.delete(dataset)
    assert dataset not in client.datasets()


@pytest.mark.filterwarnings("ignore::stumpwork.StumpworkWarning")
def test_an_alias_is_moved_refused_forced_and_rolled_back(client, frame, model):
    other = client.train(frame, target="size", method="tree")
    alias = client.set_alias("from-python", model)
    with pytest.raises(stumpwork.ApiError) as caught:
        client.set_alias(alias.name, other)
    assert caught.value.status == 409
    with pytest.warns(stumpwork.StumpworkWarning):
        assert client.set_alias(alias.name, other, force=True).model_id == other.id
    assert client.rollback(alias.name).model_id == client.model(alias.name).id == model.id
    assert set(client.predict(alias.name, frame)["model_id"]) == {model.id}
    assert client.alias_history(alias.name)["action"].to_list() == ["rollback", "forced", "set"]
    assert client.alias(alias.name) in client.aliases()
    client.delete(alias)
    assert alias.name not in [each.name for each in client.aliases()]


def test_a_scoring_job_gives_what_a_request_does(client, frame, model):
    options = {"keep": ["y"], "explain": True}
    scored = client.score(model, client.dataset(model.dataset_id), **options)
    assert scored.equals(client.predict(model, frame, **options))
    assert client.predictions(client.jobs(limit=1)[0].id).equals(scored)


def test_models_are_compared_with_a_warning_of_their_training_rows(client, frame, model, tmp_path):
    client.download_model(model, tmp_path / "model.stumpwork")
    copy = client.upload_model(tmp_path / "model.stumpwork", name="copy")
    with pytest.warns(stumpwork.StumpworkWarning) as caught:
        scores = client.evaluate([model, copy.id], frame)
    assert any(str(each.message).startswith(f"Model {model.id}: ") for each in caught)
    assert scores.select("name", "n_training_rows").rows() == [(None, 300), ("copy", None)]
    assert scores["behind_best"].to_list() == [0, 0]
    assert scores["log_loss"].to_list() == pytest.approx([model.metrics.train["log_loss"]] * 2)


def test_partial_dependence_has_a_row_for_each_value_and_class(client, frame, model):
    points = client.partial_dependence(model, "colour")
    mean = points.filter(value="red").filter(pl.col("class") == "leaves")["mean"].item()
    all_red = client.predict(model, frame.with_columns(colour=pl.lit("red")))
    assert mean == pytest.approx(all_red["probability_leaves"].mean())
    amounts = client.train(pl.DataFrame(tables.amounts()), target="y", method="tree")
    points = client.partial_dependence(amounts, "x0", points=5)
    assert points.columns == ["value", "share", "mean", "low", "high"]
    assert points["mean"].is_sorted()


def test_an_analysis_gives_its_result(client):
    result = client.analyse("weak-learner", pl.DataFrame(tables.FIRST_EXAMPLE), target="y")
    assert result["edge"] == pytest.approx(1 / 6)


def test_a_failed_save_leaves_the_old_file(tmp_path):
    (path := tmp_path / "kept").write_text("old")
    path.chmod(0o600)
    with pytest.raises(KeyboardInterrupt), saving(path) as file:
        file.write(b"half")
        raise KeyboardInterrupt
    assert (path.read_text(), [*tmp_path.iterdir()]) == ("old", [path])
    with saving(path) as file:
        file.write(b"new")
    assert (path.read_text(), path.stat().st_mode & 0o777) == ("new", 0o600)
