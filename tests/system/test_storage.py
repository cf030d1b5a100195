import os
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from stumpwork.methods.gradient_boosting.method import GradientBoostingSpec
from stumpwork.server.datasets import service as datasets
from stumpwork.server.housekeeping import clean_up
from stumpwork.server.resources import Resources
from stumpwork.server.settings import Settings
from stumpwork.server.storage import dataset_store, queue
from stumpwork.server.storage.cache import Cache
from stumpwork.server.storage.database import Database
from stumpwork.server.storage.files import new_file
from stumpwork.server.storage.migrate import migrate
from stumpwork.server.storage.tables import Base, JobRow, LooseFileRow
from stumpwork.training import model_file
from stumpwork.training.train import NullObserver, Sources, train
from tests.ml.fitting import working


@pytest.fixture
def database(tmp_path, database_url):
    database = Database(Settings(data_dir=tmp_path, database_url=database_url).database)
    migrate(database)
    yield database
    database.engine.dispose()


def add_jobs(database, count):
    with database.transaction() as session:
        session.add_all(JobRow(kind="training", spec={}, total=1) for _ in range(count))


def test_the_migrations_make_the_schema_that_the_code_expects(database):
    with database.engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), Base.metadata) == []


def test_each_job_is_claimed_once(database):
    add_jobs(database, 40)
    with ThreadPoolExecutor(4) as threads:
        claims = list(threads.map(lambda _: queue.claim_next(database, 60, 5), range(45)))
    assert len({claim.job_id for claim in claims if claim}) == 40
    assert claims.count(None) == 5


def test_a_worker_whose_lease_ran_out_can_no_longer_write(database):
    add_jobs(database, 1)
    stale, fresh = queue.claim_next(database, -1, 5), queue.claim_next(database, 60, 5)
    assert (fresh.job_id, fresh.attempt) == (stale.job_id, 2)
    assert queue.claim_next(database, 60, 5) is None
    with database.transaction() as session:
        assert not queue.succeed(session, stale)
        assert queue.succeed(session, fresh)


def test_the_cache_drops_what_was_used_longest_ago():
    cache = Cache(max_bytes=10)
    for key in "abac":
        cache.get(key, lambda key=key: (key.upper(), 4))
    assert [cache.peek(key) for key in "abc"] == ["A", None, "C"]


def test_a_value_that_was_loading_during_a_review_is_not_kept():
    cache = Cache(max_bytes=10)
    assert cache.get("a", lambda: (cache.invalidate(list) or "old", 1)) == "old"
    assert cache.peek("a") is None


def test_the_janitor_removes_what_a_crash_left_and_nothing_else(database, tmp_path, database_url):
    resources = Resources(Settings(data_dir=tmp_path, database_url=database_url))
    names = [
        "datasets/due",
        "datasets/due.partial",
        "checkpoints/gone-1",
        "scratch/gone-1/progress",
    ]
    kept = ["datasets/being-written", "datasets/of-another-database", "uploads/fresh/upload"]
    for name in (*names, *kept, "uploads/old/upload"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    for name in ("uploads/old/upload", "uploads/old"):
        os.utime(tmp_path / name, (0, 0))
    with database.transaction() as session:
        session.add(LooseFileRow(key="datasets/due", remove_after=0))
        session.add(LooseFileRow(key="datasets/being-written", remove_after=time.time() + 600))
    clean_up(resources)
    resources.database.engine.dispose()
    left = [path for path in tmp_path.glob("*/**/*") if path.is_file()]
    assert sorted(left) == [tmp_path / name for name in kept]


def test_a_file_is_synced_before_it_gets_its_name_and_its_folder_after(tmp_path, monkeypatch):
    synced, fsync, path = [], os.fsync, tmp_path / "file"

    def watched(descriptor):
        synced.append((os.fstat(descriptor).st_ino, path.exists()))
        fsync(descriptor)

    monkeypatch.setattr(os, "fsync", watched)
    with new_file(path) as file:
        file.write(b"rows")
    assert synced == [(path.stat().st_ino, False), (tmp_path.stat().st_ino, True)]


def test_a_table_left_in_its_file_trains_to_the_same_model(tmp_path, monkeypatch):
    resources = Resources(Settings(data_dir=tmp_path))
    migrate(resources.database)
    record = datasets.record(resources, datasets.load_sample(resources, "wine").id)
    spec = GradientBoostingSpec(
        method="gradient_boosting", dataset_id="", target="cultivar", n_estimators=3
    )

    def trained():
        table = resources.datasets.open(record, lambda read: read())
        with working() as (compute, progress):
            model, report = train(spec, Sources(table), compute, progress, NullObserver())
        return table.frame.width, model_file.dump(model), report

    whole = trained()
    monkeypatch.setattr(dataset_store, "_ROWS_LEFT_IN_FILE", 1)
    assert trained() == (0, *whole[1:])
