from stumpwork.server.resources import Resources
from stumpwork.server.settings import Settings
from tests import tables


def test_a_change_drops_only_the_replays_of_what_was_deleted(plain_api):
    dataset_ids = [plain_api.upload(tables.XOR)["id"] for _ in range(2)]
    models = [
        plain_api.train(dataset_id=dataset_ids[0], target="y", method="tree") for _ in range(2)
    ]
    keys = [(model["id"], dataset_id) for model in models for dataset_id in dataset_ids]
    resources = Resources(Settings(data_dir=plain_api.settings["data_dir"]))
    for key in keys:
        resources.replays.get(key, lambda: ("held", 1))
    plain_api.delete(f"/v1/models/{models[1]['id']}")
    plain_api.delete(f"/v1/datasets/{dataset_ids[1]}")
    resources.refresh()
    resources.database.engine.dispose()
    assert [resources.replays.peek(key) for key in keys] == ["held", None, None, None]
