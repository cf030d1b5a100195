from tests import tables
from tests.server import Server


def test_aliases_and_kept_predictions_survive_a_restore(plain_api, tmp_path, database_url):
    keys = {"dataset_id": plain_api.upload(tables.mixed())["id"]}
    old, new = (plain_api.train(**keys, target="y", method="tree", seed=seed) for seed in (0, 1))
    for model in (old, new):
        plain_api.put("/v1/aliases/kept", json={"model_id": model["id"]})
    job = plain_api.finish("/v1/models/kept/scorings", keys)
    paths = [f"/v1/jobs/{job['id']}/predictions", "/v1/aliases/kept/history", "/v1/models/kept"]
    assert plain_api.run("backup", backup := tmp_path / "backup.zip").returncode == 0

    with Server(tmp_path, database_url=database_url, workers=0) as moved:
        folder = tmp_path / "data/predictions"
        assert moved.run("restore", backup).returncode == 0
        first = {*folder.iterdir()}
        assert moved.run("restore", "--replace", backup).returncode == 0
        assert first.isdisjoint(folder.iterdir())
        assert [moved.read(path) for path in paths] == [plain_api.read(path) for path in paths]
        assert moved.post("/v1/aliases/kept/rollback").json()["model_id"] == old["id"]
