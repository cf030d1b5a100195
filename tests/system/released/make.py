"""Have a release store things, and record what it answers about them.

    python -m tests.system.released.make RELEASE/.venv/bin/stumpwork NAME

writes NAME.tar.xz here: a data folder, a backup, a file of each model, and `answers.json`.
"""

import json
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

from tests import tables
from tests.server import Server, environment

SMALL = {"n_estimators": 6, "max_depth": 3}
METHODS = {
    "adaboost": SMALL,
    "gradient_boosting": SMALL,
    "bagging": SMALL,
    "random_forest": SMALL,
    "tree": {"max_depth": 3},
    "linear": {},
    "kernel": {"n_landmarks": 10},
    "stacking": {"estimators": [{"method": "linear"}, {"method": "adaboost", **SMALL}]},
    "auto": {"estimators": [{"method": "linear"}, {"method": "gradient_boosting", **SMALL}]},
}
# By name: the target, the method and further keys. In `y`, the last class is the commoner.
MODELS = {
    **{method: ("y", method, {}) for method in METHODS},
    **{f"{method}-amount": ("amount", method, {}) for method in METHODS},
    "three-real": ("grade", "adaboost", {"variant": "real"}),
    "three-gradient": ("grade", "gradient_boosting", {}),
    "poisson": ("visits", "gradient_boosting", {"loss": "poisson", "task": "regression"}),
    "guessed-task": ("visits", "adaboost", {}),
    "weighted": ("y", "adaboost", {"class_weight": "balanced", "weight": "visits"}),
    "stumps": ("y", "adaboost", {"max_depth": 1, "positive_class": "leaves", "threshold": 0.3}),
    "patched": ("y", "adaboost", {}),
}
FEATURES = ["size", "colour", "member", "joined", "income"]


def table(n_rows, seed):
    """`income` has a long tail and more values than there are bins."""
    columns, random = tables.mixed(n_rows, seed), np.random.default_rng(seed + 100)
    income, leaves = np.exp(random.normal(6, 1.5, n_rows)).round(2), columns["y"] == "leaves"
    return columns | {
        "income": income,
        "y": np.where(leaves & (income > 200), "leaves", "stays"),
        "amount": (np.sqrt(income) + 10 * leaves + random.normal(size=n_rows)).round(2),
        "grade": np.array(["a", "b", "c"])[(income > 400) + leaves.astype(int)],
        "visits": random.poisson(1 + 2 * leaves),
    }


ROWS = tables.records({name: table(14, seed=1)[name] for name in FEATURES})


def ask(server, path, body=None):
    response = server.get(path) if body is None else server.post(path, json=body)
    assert response.status_code == 200, response.text
    return {"path": path, "body": body, "answer": response.json()}


def about_model(server, model):
    """Calls that need only the model's file, and calls that need its dataset too."""
    method, path = model["method"], f"/v1/models/{model['id']}"
    options = ["$explain=true"] * model["explainable"]
    options += ["$interval=0.8"] * (model["task"] == "regression")
    alone = [ask(server, f"{path}/predict?{'&'.join(options)}", {"rows": ROWS})]
    views, replays = [""], ["/partial-dependence?column=income&points=4"]
    if method in ("adaboost", "gradient_boosting"):
        alone += [ask(server, f"{path}/predict?$round=2", {"rows": ROWS})]
        views += ["/rounds", "/rounds/2"]
    if method == "adaboost":
        replays += ["/rounds/3/weights?limit=20", "/hardest-rows?limit=3"]
        replays += ["/rounds/3/margins"] * bool(model["classes"])
    if method in ("bagging", "random_forest"):
        views += ["/members/2"]
        replays += ["/members/2/counts?limit=20"]
    alone += [ask(server, path + end) for end in views]
    return alone, [ask(server, path + end) for end in replays]


def continued(server, model):
    """What a model has after three more rounds. Its validation is redone, so that may change."""
    longer = server.finish(f"/v1/models/{model['id']}/continue", {"more_rounds": 3})["model_id"]
    path = f"/v1/models/{longer}"
    fields = "classes", "positive_class", "threshold", "n_estimators"
    found = {name: server.read(path)[name] for name in fields}
    found["alphas"] = [each["alpha"] for each in server.read_all(f"{path}/rounds")]
    plain = server.predict({"id": longer}, ROWS, round=found["n_estimators"] - 1)
    found["plain_answers"] = plain["probabilities"] or plain["predictions"]
    server.delete(path)
    return found


def store(server, folder):
    text = pl.DataFrame(table(300, seed=0)).write_csv()
    dataset_id = server.upload(text)["id"]
    local = server.upload("day;zip;price\n31.01.2026;01067;1.234,5\n01.02.2026;20095;n/a\n")["id"]
    server.patch(f"/v1/datasets/{local}", json={"types": {"day": "category"}}).raise_for_status()
    models = {
        name: server.train(
            dataset_id=dataset_id,
            name=name,
            target=target,
            features=FEATURES,
            method=method,
            **METHODS[method] | keys,
        )
        for name, (target, method, keys) in MODELS.items()
    }
    server.patch(f"/v1/models/{models['patched']['id']}", json={"threshold": 0.9})
    for name in "linear", "patched":
        server.put("/v1/aliases/churn", json={"model_id": models[name]["id"]}).raise_for_status()
    on_rows = {"dataset_id": dataset_id}
    jobs = [
        server.finish("/v1/models/churn/scorings", on_rows | {"keep": ["colour"]}),
        server.finish("/v1/evaluations", on_rows | {"model_ids": ["churn"]}),
        server.finish("/v1/analyses/weak-learner", {"mistakes": [[1, 0, 0], [0, 1, 0], [0, 0, 1]]}),
    ]
    paths = [f"/v1/datasets/{each}{end}" for each in (dataset_id, local) for end in ("", "/rows")]
    paths += [f"/v1/jobs/{job['id']}" for job in jobs] + [f"/v1/jobs/{jobs[0]['id']}/predictions"]
    paths += [f"/v1/jobs/{models['stumps']['job_id']}"]
    paths += ["/v1/aliases", "/v1/aliases/churn/history"]
    calls = [ask(server, path) for path in paths]
    calls += [ask(server, "/v1/models/churn/predict", {"rows": ROWS})]
    answers = {"calls": calls, "models": {}, "continued": {}}
    for name, model in models.items():
        alone, replays = about_model(server, model)
        calls += replays
        answers["models"][name] = {"id": model["id"], "calls": alone}
        (folder / f"{name}.stumpwork").write_bytes(
            server.get(f"/v1/models/{model['id']}/file").content
        )
        if model["method"] in ("adaboost", "gradient_boosting"):
            answers["continued"][name] = continued(server, model)
    return answers


def anonymous(member):
    return member.replace(uid=0, gid=0, uname="", gname="", mtime=0, deep=False)


def main(program, name):
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        with Server(folder, (program, "serve")) as server:
            (folder / "answers.json").write_text(json.dumps(store(server, folder)))
        settings = environment(**server.settings)
        subprocess.run([program, "backup", folder / "backup.zip"], env=settings, check=True)
        (folder / "log").unlink()
        with tarfile.open(Path(__file__).with_name(f"{name}.tar.xz"), "w:xz", preset=9) as archive:
            archive.add(folder, ".", filter=anonymous)


if __name__ == "__main__":
    main(*sys.argv[1:])
