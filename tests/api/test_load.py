"""Long calls keep to their lane, and answers to their limits."""

import io
import json
import re
import socket
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import numpy as np
import polars as pl
import pytest

from stumpwork import Client
from stumpwork.budget import AbandonedError, Budget, OverBudgetError, current_budget
from stumpwork.engine import threads
from stumpwork.server.predictions.partial_dependence import dependence_on_column
from stumpwork.server.resources import Resources
from stumpwork.server.settings import Settings
from stumpwork.server.storage.cache import Cache
from tests import tables
from tests.reading.files import workbook
from tests.server import Server, eventually, problem

NONE = {"kind": "none"}
FORMATS = ["application/json", "text/csv", "application/vnd.apache.parquet"]
ROW = {"x0": 0.5, "x1": -1.0}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    settings = {"max_heavy_calls": 1, "max_answer_values": 300_000, "drain_seconds": 1}
    with Server(tmp_path_factory.mktemp("load"), **settings) as server:
        yield server
        assert server.faults() == []


@pytest.fixture(scope="module")
def slow(server):
    """A model whose partial dependence takes many seconds."""
    dataset_id = server.upload(tables.classes(10_000, 2))["id"]
    spec = {"n_estimators": 1_500, "max_samples": 0.1, "validation": NONE}
    return server.train(dataset_id=dataset_id, target="y", method="bagging", **spec)


@pytest.fixture(scope="module")
def many_classes(server):
    cells = np.random.default_rng(0).normal(size=(600, 20))
    dataset = server.upload(tables.columns(cells, [f"c{row % 200}" for row in range(600)]))
    spec = {"method": "tree", "max_depth": 3, "validation": NONE}
    return server.train(dataset_id=dataset["id"], target="y", **spec)


def wide_rows(n_rows):
    cells = np.random.default_rng(1).normal(size=(n_rows, 20)).round(1)
    return pl.DataFrame(cells, [f"x{at}" for at in range(20)])


def heavy_calls(server):
    return float(re.search(r'lane_calls{lane="heavy"} (\S+)', server.get("/metrics").text)[1])


def dependence(model):
    return f"/v1/models/{model['id']}/partial-dependence?column=x0&rows=10000&points=100"


@contextmanager
def full_lane(server, model):
    """One call runs and eight wait. Their clients hang up when the block ends."""
    eventually(lambda: heavy_calls(server) == 0)
    with ExitStack() as closing:
        address = "127.0.0.1", server.port
        callers = [closing.enter_context(socket.create_connection(address)) for _ in range(9)]
        for caller in callers:
            caller.sendall(f"GET {dependence(model)} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode())
        eventually(lambda: heavy_calls(server) == 9)
        yield callers


def test_a_full_lane_refuses_heavy_calls_and_holds_up_no_others(server, slow):
    path, n_logged = f"/v1/models/{slow['id']}", len(server.logged("Request answered."))
    many = {"rows": [ROW] * 90_000}
    with full_lane(server, slow):
        refused = server.get(dependence(slow))
        problem(refused, 429, "busy")
        assert refused.headers["retry-after"] == "2"
        problem(server.post(f"{path}/predict", json=many), 429, "busy")
        mlflow = server.post(f"{path}/invocations", json={"dataframe_records": many["rows"]})
        assert (mlflow.status_code, mlflow.headers["retry-after"]) == (429, "2")

        assert server.read("/ready")["status"] == "ok"
        assert server.read(f"{path}/partial-dependence", column="x0", rows=100)["n_rows"] == 100
        with ThreadPoolExecutor(40) as clients:
            answers = clients.map(lambda _: server.predict(slow, [ROW] * 200), range(40))
            assert [len(each["predictions"]) for each in answers] == [200] * 40
        assert heavy_calls(server) == 9
    eventually(lambda: heavy_calls(server) == 0)
    logged = server.logged("Request answered.")[n_logged:]
    statuses = [each["status"] for each in logged if each["route"].endswith("dependence")]
    assert statuses.count(200) == 1  # the small one: none of the nine was finished


def test_a_workbook_is_heavy_at_a_size_where_text_is_not(server, slow):
    padding = np.random.default_rng(0).bytes(2 * 10**6)
    with zipfile.ZipFile(book := io.BytesIO(workbook(rows=[[*ROW], [1, 2]])), "a") as members:
        members.writestr("padding", padding)
    with full_lane(server, slow):
        for path in ("/v1/datasets", f"/v1/models/{slow['id']}/predict"):
            problem(server.post(path, files={"file": book.getvalue()}), 429, "busy")
        assert server.upload("x0,x1\n" + "0.25,1.75\n" * 200_000)["n_rows"] == 200_000


def test_the_client_sends_its_file_again_when_there_is_room(server, slow):
    def refusals():
        return sum(each["status"] == 429 for each in server.logged("Request answered."))

    rows = pl.DataFrame([ROW] * 60_000)
    with Client(str(server.base_url)) as client, ThreadPoolExecutor(1) as thread:
        with full_lane(server, slow):
            before = refusals()
            call = thread.submit(client.predict, slow["id"], rows)
            eventually(lambda: refusals() > before)
        assert len(call.result()) == 60_000


@pytest.mark.parametrize("accept", FORMATS)
@pytest.mark.parametrize(("query", "most"), [("", 1_492), ("?$explain=true", 65)])
def test_an_answer_has_a_limit_in_every_format(server, many_classes, accept, query, most):
    def post(n_rows):
        path = f"/v1/models/{many_classes['id']}/predict{query}"
        return server.post(path, content=wide_rows(n_rows).write_csv(), headers={"accept": accept})

    assert post(most).status_code == 200
    assert f"that is {most:,} rows" in problem(post(most + 1), 413, "too_large")


def test_the_protocols_count_the_outputs_that_are_asked_for(server, many_classes):
    def ask(n_rows, output):
        rows = wide_rows(n_rows).rows()
        tensor = {"name": "rows", "shape": [n_rows, 20], "datatype": "FP64", "data": rows}
        bodies = {
            "/v1/models/{}/invocations": {"inputs": rows, "params": {"predict_method": output}},
            "/v2/models/{}/infer": {"inputs": [tensor], "outputs": [{"name": output}]},
        }
        return [server.post(p.format(many_classes["id"]), json=b) for p, b in bodies.items()]

    assert [each.status_code for each in ask(1_501, "predict_proba")] == [413, 413]
    assert [each.status_code for each in ask(1_501, "predict")] == [200, 200]
    mlflow, inference = (each.json() for each in ask(1_400, "predict_proba"))
    expected = server.predict(many_classes, wide_rows(1_400).to_dicts())["probabilities"]
    assert mlflow["predictions"] == expected
    assert inference["outputs"][0]["data"] == np.ravel(expected).tolist()


def test_a_very_wide_answer_is_the_same_in_every_format(server, many_classes):
    path = f"/v1/models/{many_classes['id']}/predict?$explain=true&$keep=id"
    rows = wide_rows(3).with_columns(id=pl.Series(["a\nb", 'c",', "d"]))
    document, csv, parquet = (
        server.post(path, json={"rows": rows.to_dicts()}, headers={"accept": each}).content
        for each in FORMATS
    )
    table, document = pl.read_parquet(io.BytesIO(parquet)), json.loads(document)
    assert pl.read_csv(csv, schema=table.schema).equals(table)
    assert table.shape == (3, 2 + 200 + 200 * 22)
    last = document["classes"][-1]
    found = table.select(f"contribution_x{at}_for_{last}" for at in range(20)).rows()
    assert [*map(list, found)] == [row[-1] for row in document["explanation"]["contributions"]]


def test_a_scoring_job_of_many_columns_has_short_pages_and_a_limit(server, many_classes):
    path = f"/v1/models/{many_classes['id']}/scorings"
    job = server.finish(path, {"dataset_id": server.upload(wide_rows(70))["id"], "explain": True})
    page = server.read(f"/v1/jobs/{job['id']}/predictions")
    assert (len(page["items"]), page["next_cursor"]) == (56, "56")
    zeros = {f"x{at}": np.zeros(210_000, np.int8) for at in range(20)}
    asked = {"dataset_id": server.upload(zeros)["id"], "explain": True}
    assert "4,601 columns" in problem(server.post(path, json=asked), 413)


def test_a_long_json_body_gives_what_its_file_does(server, many_classes):
    dataset_id = server.upload(tables.classes(100, 20))["id"]
    model = server.train(dataset_id=dataset_id, target="y", method="tree", validation=NONE)
    rows = wide_rows(4_000)
    from_file = server.post(f"/v1/models/{model['id']}/predict", content=rows.write_csv())
    assert server.predict(model, rows.to_dicts()) == from_file.json()


def test_dependence_leaves_a_short_lane_before_it_waits_for_a_sample(server, many_classes):
    resources = Resources(Settings(data_dir=server.settings["data_dir"]))
    resources.replays.get = lambda *_: pytest.fail("Another call may hold this for long.")
    token = current_budget.set(Budget(max_seconds=0.003))  # enough to predict, but not to read
    try:
        with pytest.raises(OverBudgetError):
            dependence_on_column(resources, many_classes["id"], "x0", None, n_rows=1, n_points=2)
    finally:
        current_budget.reset(token)
        resources.database.engine.dispose()


def test_calls_that_outlast_the_drain_time_get_a_503(server, slow):
    with full_lane(server, slow) as callers:
        assert server.stop() == 0
        assert [caller.recv(12) for caller in callers] == [b"HTTP/1.1 503"] * 9
    server.start()


def test_rows_are_not_held_up_by_a_full_pool_and_stop_when_abandoned(monkeypatch):
    done, budget, release = [], Budget(), threading.Event()

    def work(start, end):
        done.extend(range(start, end))
        budget.is_abandoned = True

    with ThreadPoolExecutor(1) as pool:
        monkeypatch.setattr(threads, "pool", pool)
        monkeypatch.setattr(threads, "N_THREADS", 3)
        pool.submit(release.wait, 30)
        threads.map_row_ranges(work, 3_000, 1)
        release.set()
    assert done == [*range(3_000)]

    done.clear()
    monkeypatch.setattr(threads, "N_THREADS", 1)
    token = current_budget.set(budget := Budget())
    with pytest.raises(AbandonedError):
        threads.map_row_ranges(work, 3_000, 1)
    current_budget.reset(token)
    assert 0 < len(done) < 3_000


def test_loading_one_value_does_not_hold_up_another():
    cache = Cache(100)
    with ThreadPoolExecutor(1) as thread:

        def load():
            return thread.submit(cache.get, "small", lambda: (1, 1)).result(30) + 1, 1

        assert cache.get("large", load) == 2
