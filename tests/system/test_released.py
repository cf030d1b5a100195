"""What a release stored opens whole, and answers as that release did. See `released/make.py`."""

import json
import tarfile
from pathlib import Path

import pytest

from tests.server import Server, eventually
from tests.system.released.make import METHODS, ask, continued

ARCHIVES = sorted(Path(__file__).with_name("released").glob("*.tar.xz"))


@pytest.fixture(params=ARCHIVES, ids=lambda path: path.name.partition(".")[0])
def answers(request, tmp_path):
    """Unpacks the release's files into `tmp_path`."""
    with tarfile.open(request.param) as archive:
        archive.extractall(tmp_path, filter="data")
    return json.loads((tmp_path / "answers.json").read_text())


def changes(then, now, where=""):
    """An answer may gain fields. Another processor may round its last digits differently."""
    if isinstance(then, dict) and isinstance(now, dict):
        for key, value in then.items():
            yield from changes(value, now.get(key, "absent"), f"{where}.{key}")
    elif isinstance(then, list) and isinstance(now, list) and len(then) == len(now):
        for index, pair in enumerate(zip(then, now, strict=True)):
            yield from changes(*pair, f"{where}[{index}]")
    elif now != (pytest.approx(then, rel=1e-7, abs=1e-9) if isinstance(then, float) else then):
        yield f"{where} was {then!r:.200} and is {now!r:.200}"


def without(answer, *fields):
    return {name: value for name, value in answer.items() if name not in fields}


def model_changes(server, name, model, uploaded_id=None):
    for call in model["calls"]:
        then, path = call["answer"], call["path"].replace(model["id"], uploaded_id or model["id"])
        if uploaded_id:
            then = without(then, "id", "model_id", "job_id", "dataset_id", "created_at")
        if "predictions" in then:
            then = without(then, "warnings")
        if "spec" in then and then["spec"]["positive_class"] is None:
            # The default has changed, so the spec now names the class that it had.
            then = then | {"spec": then["spec"] | {"positive_class": then["positive_class"]}}
        if name == "patched":  # these may describe the threshold that was kept later
            then = without(then, "spec", "metrics", "confusion", "validation")
        yield from changes(then, ask(server, path, call["body"])["answer"], f"{name} {path} ")


def install_changes(server, answers):
    for call in answers["calls"]:
        now = ask(server, call["path"], call["body"])["answer"]
        then = without(call["answer"], "warnings") if call["body"] else call["answer"]
        yield from changes(then, now, f"{call['path']} ")
    for name, model in answers["models"].items():
        yield from model_changes(server, name, model)


def test_a_data_folder_answers_the_same_and_its_models_continue(tmp_path, answers):
    with Server(tmp_path) as server:
        assert list(install_changes(server, answers)) == []
        patched = server.read(f"/v1/models/{answers['models']['patched']['id']}")
        threshold, classes = patched["threshold"], patched["classes"]
        assert patched["spec"]["threshold"] == patched["validation"]["threshold"] == threshold
        [row] = [each for each in patched["thresholds"] if each["threshold"] == threshold]
        positive = patched["confusion"]["classes"][classes.index(patched["positive_class"])]
        assert positive["recall"] == pytest.approx(row["recall"])
        now = {name: continued(server, answers["models"][name]) for name in answers["continued"]}
        assert list(changes(answers["continued"], now)) == []
        rolled_back = server.post("/v1/aliases/churn/rollback").json()
        assert rolled_back["model_id"] == answers["models"]["linear"]["id"]
    assert server.faults() == []


def test_a_backup_is_restored_and_answers_the_same(tmp_path, answers, database_url):
    with Server(tmp_path / "new", database_url=database_url, workers=0) as server:
        restored = server.run("restore", tmp_path / "backup.zip")
        assert restored.returncode == 0, restored.stderr
        eventually(lambda: server.get("/v1/models/churn").is_success, 3)
        assert list(install_changes(server, answers)) == []


def test_a_model_file_of_each_method_answers_the_same(tmp_path, answers, plain_api):
    methods = set()
    for name, model in answers["models"].items():
        content = (tmp_path / f"{name}.stumpwork").read_bytes()
        uploaded = plain_api.post("/v1/models", files={"file": content})
        assert uploaded.status_code == 201, uploaded.text
        assert list(model_changes(plain_api, name, model, uploaded.json()["id"])) == []
        plain_api.delete(f"/v1/models/{uploaded.json()['id']}")
        methods.add(uploaded.json()["method"])
    assert methods == set(METHODS)
