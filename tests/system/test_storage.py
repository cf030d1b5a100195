from concurrent.futures import ThreadPoolExecutor

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from app.settings import Settings
from app.storage import queue
from app.storage.cache import Cache
from app.storage.database import Database
from app.storage.tables import Base, JobRow


@pytest.fixture
def database(tmp_path, database_url):
    database = Database(Settings(data_dir=tmp_path, database_url=database_url).database)
    database.migrate()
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
        claims = list(threads.map(lambda _: queue.claim_next(database, 60), range(45)))
    assert len({claim.job_id for claim in claims if claim}) == 40
    assert claims.count(None) == 5


def test_a_worker_whose_lease_ran_out_can_no_longer_write(database):
    add_jobs(database, 1)
    stale, fresh = queue.claim_next(database, -1), queue.claim_next(database, 60)
    assert (fresh.job_id, fresh.attempt) == (stale.job_id, 2)
    assert queue.claim_next(database, 60) is None
    with database.transaction() as session:
        assert not queue.succeed(session, stale)
        assert queue.succeed(session, fresh)


def test_the_cache_drops_what_was_used_longest_ago():
    cache = Cache(max_bytes=10)
    for key in "abac":
        cache.get(key, lambda key=key: (key.upper(), 4))
    assert [cache.peek(key) for key in "abc"] == ["A", None, "C"]
