import threading
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import pytest

from tests import tables
from tests.api.test_predictions import ROW
from tests.server import Server, eventually, problem


@pytest.fixture
def alias(api):
    name = f"churn-{uuid.uuid4().hex[:8]}"
    yield name
    api.delete(f"/v1/aliases/{name}")


def point(api, alias, model, **keys):
    return api.put(f"/v1/aliases/{alias}", json={"model_id": model["id"], **keys})


def answering(api, alias):
    return api.read(f"/v1/models/{alias}/predict", **ROW)["model_id"]


def quick(api, **spec):
    return api.train(**spec, method="tree", max_depth=2, validation={"kind": "none"})


def test_an_alias_works_wherever_an_id_does(api, alias, boosted):
    assert point(api, alias, boosted).json()["warnings"] == []
    for path in ("", "/rounds", "/rounds/2/margins", "/hardest-rows"):
        assert api.read(f"/v1/models/{alias}{path}") == api.read(
            f"/v1/models/{boosted['id']}{path}"
        )
    assert api.predict({"id": alias}, [ROW]) == api.predict(boosted, [ROW])
    assert [answering(api, alias) for _ in range(2)] == [boosted["id"]] * 2
    assert point(api, f"{alias}-too", {"id": alias}).json()["model_id"] == boosted["id"]
    listed = api.read_all("/v1/aliases", model_id=alias)
    assert [each["name"] for each in listed] == [f"{alias}-too", alias]
    assert api.delete(f"/v1/aliases/{alias}-too").status_code == 204
    problem(api.get(f"/v1/models/{alias}-too/predict", params=ROW), 404, "model_not_found")
    problem(api.get(f"/v1/aliases/{alias}-too/history"), 404, "alias_not_found")


def test_rollbacks_undo_moves_one_by_one_and_history_keeps_all(api, alias, mixed, boosted, forest):
    third, back = quick(api, **mixed), f"/v1/aliases/{alias}/rollback"
    for model in (boosted, forest, forest, third):
        assert point(api, alias, model).status_code == 200
        assert answering(api, alias) == model["id"]
    for _ in range(2):
        assert api.post(back, headers={"idempotency-key": alias}).json()["model_id"] == forest["id"]
    assert api.post(back).json()["model_id"] == answering(api, alias) == boosted["id"]
    problem(api.post(back), 409, "nothing_to_roll_back")
    moves = api.read_all(f"/v1/aliases/{alias}/history", limit=2)[::-1]
    assert [(each["action"], each["model_id"], each["undone"]) for each in moves] == [
        ("set", boosted["id"], False),
        ("set", forest["id"], True),
        ("set", third["id"], True),
        ("rollback", forest["id"], False),
        ("rollback", boosted["id"], False),
    ]


def test_a_model_cannot_be_deleted_while_it_serves(api, alias, mixed, boosted):
    model = quick(api, **mixed)
    point(api, alias, model)
    for name in (model["id"], alias):
        assert alias in problem(api.delete(f"/v1/models/{name}"), 409, "model_in_use")
    point(api, alias, boosted)
    assert api.delete(f"/v1/models/{model['id']}").status_code == 204
    problem(api.post(f"/v1/aliases/{alias}/rollback"), 409, "model_deleted")
    problem(point(api, alias, model), 422, "model_not_found")
    assert answering(api, alias) == boosted["id"]


@pytest.mark.parametrize(
    ("columns", "keys", "cause"),
    [
        ({"age": [1, 2] * 150}, {}, "need 'age'"),
        ({"colour": [1.5, 2.5] * 150}, {}, "from category to number"),
        ({"y": ["leaves", "waits"] * 150}, {}, "to 'leaves', 'waits'"),
        ({"y": [row / 7 for row in range(300)]}, {}, "to regression"),
        ({}, {"features": ["colour", "size", "member", "joined"]}, "to 'colour', 'size', 'm"),
        ({}, {"features": ["size", "colour"]}, "values without names"),
    ],
)
def test_a_breaking_move_needs_force_and_can_be_undone(api, alias, boosted, columns, keys, cause):
    other = quick(api, dataset_id=api.upload(tables.mixed() | columns)["id"], target="y", **keys)
    point(api, alias, boosted)
    assert cause in problem(point(api, alias, other), 409, "breaking_move")
    assert answering(api, alias) == boosted["id"]
    assert cause in point(api, alias, other, force=True).json()["warnings"][0]["message"]
    assert api.read(f"/v1/aliases/{alias}/history")["items"][0]["action"] == "forced"
    assert api.post(f"/v1/aliases/{alias}/rollback").json()["model_id"] == boosted["id"]


def codes(response):
    """Of a move's warnings, or of the causes that refused it."""
    notices = response.json()["warnings" if response.is_success else "errors"]
    return [each["code"] for each in notices]


def test_unnamed_values_stay_right_when_the_columns_come_in_another_order(api, alias):
    table = tables.amounts()
    old = quick(api, dataset_id=api.upload(table)["id"], target="y")
    keys = {"dataset_id": api.upload(dict(reversed(table.items())))["id"], "target": "y"}
    point(api, alias, old)
    refused = point(api, alias, quick(api, **keys))
    assert (refused.status_code, codes(refused)) == (409, ["other_positions"])
    new = quick(api, **keys, features=old["features"])
    assert point(api, alias, new).json()["warnings"] == []
    tensor = {"name": "rows", "shape": [1, 4], "datatype": "FP64", "data": [2, 0, 0, -2]}
    answer = api.post(f"/v2/models/{alias}/infer", json={"inputs": [tensor]}).json()
    assert (answer["model_version"], answer["outputs"][0]["data"][0] > 2) == (new["id"], True)


def test_a_kept_threshold_and_its_class_must_be_carried_over(api, alias, mixed):
    old, other = (quick(api, **mixed, positive_class=each) for each in ("stays", "leaves"))
    point(api, alias, old)
    assert '"positive_class": "stays"' in problem(point(api, alias, other), 409, "breaking_move")
    new = quick(api, **mixed, positive_class="stays")
    api.patch(f"/v1/models/{alias}", json={"threshold": 0.15})
    assert '{"threshold": 0.15}' in problem(point(api, alias, new), 409, "breaking_move")
    api.patch(f"/v1/models/{new['id']}", json={"threshold": 0.15})
    assert point(api, alias, new).json()["warnings"] == []
    api.patch(f"/v1/models/{old['id']}", json={"threshold": None})
    assert codes(api.post(f"/v1/aliases/{alias}/rollback")) == ["threshold_dropped"]


BALANCED = {"class_weight": "balanced"}


@pytest.mark.parametrize(
    ("before", "after", "status", "found"),
    [
        ({"threshold": 0.2}, BALANCED, 409, ["threshold_dropped"]),
        (BALANCED, {}, 409, ["class_weight_dropped"]),
        ({"threshold": 0.2}, {"threshold": 0.3}, 200, ["other_decision"]),
        ({"threshold": 0.2}, {"threshold": 0.5}, 200, ["other_decision"]),
        ({}, {"threshold": 0.3}, 200, ["other_decision"]),
        (BALANCED, {"threshold": 0.3}, 200, ["other_decision"]),
        ({"threshold": 0.5}, {}, 200, []),
        (BALANCED, BALANCED, 200, []),
    ],
)
def test_losing_a_decision_rule_is_refused_and_choosing_another_warns(
    api, alias, mixed, before, after, status, found
):
    point(api, alias, quick(api, **mixed, **before))
    moved = point(api, alias, quick(api, **mixed, **after))
    assert (moved.status_code, codes(moved)) == (status, found)


def test_a_quantile_is_not_swapped_for_a_mean(api, alias, regression):
    keys = {"dataset_id": regression["dataset_id"], "target": "y", "n_estimators": 2}
    high = api.train(**keys, method="gradient_boosting", max_depth=1, loss="quantile", quantile=0.9)
    point(api, alias, high)
    assert "from the 0.9 quantile" in problem(point(api, alias, regression), 409, "breaking_move")


def test_a_name_cannot_hide_a_model(api, boosted, forest):
    for name in (forest["id"], "Churn", "a%00", "x" * 65):
        problem(point(api, name, boosted), 422, "invalid_name")


def test_moves_at_once_leave_an_unbroken_history(api, alias, boosted, forest):
    with ThreadPoolExecutor(6) as threads:
        answers = threads.map(lambda model: point(api, alias, model), [boosted, forest] * 6)
    assert {each.status_code for each in answers} == {200}
    moves = api.read_all(f"/v1/aliases/{alias}/history")
    reached = [each["model_id"] for each in moves]
    assert [each["previous_model_id"] for each in moves] == [*reached[1:], None]
    assert answering(api, alias) == reached[0]


def test_a_move_reaches_another_process_with_no_failed_request(api, alias, mixed, tmp_path):
    models, seen, done = [quick(api, **mixed) for _ in range(3)], [], threading.Event()
    settings = {name: api.settings[name] for name in ("data_dir", "database_url")}
    with Server(tmp_path, workers=0, **settings) as other, ThreadPoolExecutor(1) as thread:

        def keep_asking():
            while not done.wait(0.002):
                seen.append(answering(other, alias))

        point(api, alias, models[0])
        asking = thread.submit(keep_asking)
        try:
            eventually(lambda: seen)
            for old, new in pairwise(models):
                point(api, alias, new)
                moved = time.monotonic()
                assert api.delete(f"/v1/models/{old['id']}").status_code == 204
                time.sleep(max(0, moved + 1 - time.monotonic()))
                assert answering(other, alias) == new["id"]
        finally:
            done.set()
        asking.result()
    order = [model["id"] for model in models]
    assert seen == sorted(seen, key=order.index) and {*seen} == {*order}
