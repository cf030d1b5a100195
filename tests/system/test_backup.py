import os
import signal
import subprocess

import pytest
from sqlalchemy import text

from stumpwork.server.datasets import service as datasets
from stumpwork.server.resources import Resources
from stumpwork.server.settings import Settings
from stumpwork.server.storage.migrate import migrate
from tests import tables
from tests.server import STUMPWORK, Server, environment, eventually, problem, stumpwork
from tests.system.disturbing import LONG, under_way

ROWS = tables.records(tables.mixed(seed=1))[:20]


@pytest.fixture(scope="module")
def laptop(tmp_path_factory):
    """A server with a key and a model, backed up in the middle of a job."""
    with Server(tmp_path_factory.mktemp("laptop")) as server:
        dataset = server.upload(tables.mixed())
        model = server.train(dataset_id=dataset["id"], target="y", method="adaboost", max_depth=2)
        key = server.run("keys", "create").stdout.strip()
        server.headers["authorization"] = f"Bearer {key}"
        before = seen(server, model)
        job_id = server.submit(dataset_id=server.upload(tables.noise(20_000))["id"], **LONG)
        under_way(server, job_id)
        backup = server.folder / "backup.zip"
        assert server.run("backup", backup).returncode == 0
        yield server, backup, model, job_id, before


def seen(server, model):
    paths = [f"/v1/models/{model['id']}{end}" for end in ("", "/rounds", "/hardest-rows")]
    return [server.read(path) for path in paths], server.predict(model, ROWS)


def test_a_backup_is_private_and_never_overwritten(laptop):
    server, backup, *_ = laptop
    assert "exists" in server.run("backup", backup).stderr
    assert backup.stat().st_mode & 0o077 == 0


def test_a_running_install_is_restored_only_on_request_and_from_a_whole_backup(laptop, tmp_path):
    server, backup, model, job_id, before = laptop
    server.delete(f"/v1/models/{model['id']}")
    server.delete(f"/v1/datasets/{model['dataset_id']}")
    later = server.upload("a,b\n1,2\n")
    damaged = bytearray(backup.read_bytes())
    damaged[len(damaged) // 2] ^= 1
    (tmp_path / "damaged.zip").write_bytes(damaged)
    assert "damaged" in server.run("restore", "--replace", tmp_path / "damaged.zip").stderr
    assert "--replace" in server.run("restore", backup).stderr
    assert server.read(f"/v1/datasets/{later['id']}") == later

    assert server.run("restore", "--replace", backup).returncode == 0
    assert seen(server, model) == before
    problem(server.get(f"/v1/datasets/{later['id']}"), 404)
    assert len(list((server.folder / "data/datasets").iterdir())) == 2
    assert server.read(f"/v1/jobs/{job_id}")["attempt"] > 1
    server.post(f"/v1/jobs/{job_id}/cancel")


def test_a_backup_is_restored_elsewhere(laptop, tmp_path, database_url):
    server, backup, model, job_id, before = laptop
    with Server(tmp_path, database_url=database_url, workers=0) as moved:
        assert moved.run("restore", backup).returncode == 0
        eventually(lambda: moved.get("/v1/jobs").status_code == 401, 3)
        moved.headers = server.headers
        assert seen(moved, model) == before
        assert moved.read(f"/v1/jobs/{job_id}")["status"] == "queued"
        assert moved.upload("a,b\n1,2\n")["id"] == moved.read("/v1/datasets")["items"][0]["id"]


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
def test_a_killed_backup_leaves_nothing_behind(tmp_path, number):
    resources = Resources(Settings(data_dir=tmp_path / "data"))
    migrate(resources.database)
    datasets.load_sample(resources, "iris")
    # A pipe for its dataset's file holds the backup after it has copied the records.
    (stored,) = (tmp_path / "data/datasets").iterdir()
    stored.unlink()
    os.mkfifo(stored)
    (folder := tmp_path / "backups").mkdir()
    variables = environment(data_dir=tmp_path / "data") | {"TMPDIR": str(folder)}
    backup = subprocess.Popen([STUMPWORK, "backup", folder / "backup.zip"], env=variables)
    with stored.open("wb"):
        backup.send_signal(number)
        assert backup.wait(30) in (-signal.SIGKILL, 128 + signal.SIGTERM)
    assert list(folder.iterdir()) == []


def test_a_backup_of_a_mistyped_folder_is_refused(tmp_path):
    result = stumpwork("backup", tmp_path / "backup.zip", data_dir=tmp_path / "typo")
    assert "no Stumpwork data" in result.stderr
    assert list(tmp_path.iterdir()) == []


def test_many_processes_migrate_at_once_and_a_newer_database_is_refused(tmp_path, database_url):
    settings = {"data_dir": tmp_path, "database_url": database_url}
    starting = [
        subprocess.Popen([STUMPWORK, "keys", "create"], env=environment(**settings))
        for _ in range(4)
    ]
    assert [each.wait() for each in starting] == [0] * 4
    database = Resources(Settings(**settings)).database
    with database.transaction() as session:
        assert session.scalar(text("SELECT count(*) FROM keys")) == 4
        session.execute(text("UPDATE alembic_version SET version_num = '9999'"))
    database.engine.dispose()
    result = stumpwork("serve", **settings)
    assert result.returncode == 1
    assert "newer version" in result.stderr and "Traceback" not in result.stderr
