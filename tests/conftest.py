"""Fixtures for real servers and databases."""

import os
import uuid
from contextlib import contextmanager
from pathlib import Path

import pytest
from sqlalchemy import create_engine

from stumpwork.server.settings import Settings
from stumpwork.server.startup import starting_up
from stumpwork.training.warm_up import load_kernels
from tests.server import Server

SHARED = Path(__file__).parents[2] / "shared"
DATABASES = ["sqlite", "postgres"]


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="Fail tests that would be skipped.")


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    with starting_up():
        return (yield)


@pytest.hookimpl(wrapper=True)
def pytest_collection_modifyitems(items):
    for item in items:
        item.add_marker(pytest.mark.xdist_group(_group(item)))
    yield
    # The longest tests come first. Short ones come last, to fill the gaps that the others leave.
    items.sort(key=lambda item: item.path.stem != "test_conformance")
    items.sort(key=lambda item: item.path.parent.name in ("ml", "reading"))


def _group(item):
    """Tests in one group run in one process, which starts the server that they share once."""
    folder = item.path.parent.name
    if hasattr(item, "callspec") and "api" in item.callspec.params:
        return item.callspec.params["api"]
    if "plain_api" in item.fixturenames:
        return folder if folder in ("dashboard", "system") else "plain"
    return f"{folder}-{item.path.stem}"


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and item.config.getoption("--no-skips"):
        report.outcome, report.longrepr = "failed", f"Not allowed to skip: {report.longrepr[2]}"
    return report


@pytest.fixture(scope="session", autouse=True)
def compiled():
    """Compile before any server starts, so that none of them has to."""
    load_kernels()


@contextmanager
def empty_database(kind):
    if kind == "sqlite":
        yield None
        return
    if not (url := os.environ.get("TEST_POSTGRES_URL")):
        pytest.skip("TEST_POSTGRES_URL is not set")
    name = f"test_{uuid.uuid4().hex}"
    admin = create_engine(Settings(database_url=url).database, isolation_level="AUTOCOMMIT")
    with admin.connect() as connection:
        connection.exec_driver_sql(f"CREATE DATABASE {name}")
        try:
            yield admin.url.set(database=name).render_as_string(hide_password=False)
        finally:
            connection.exec_driver_sql(f"DROP DATABASE {name} WITH (FORCE)")
    admin.dispose()


@pytest.fixture(params=DATABASES)
def database_url(request):
    with empty_database(request.param) as url:
        yield url


@pytest.fixture(scope="session", params=DATABASES)
def api(request, tmp_path_factory):
    """A server that many tests share, once on each database."""
    with (
        empty_database(request.param) as url,
        Server(tmp_path_factory.mktemp("api"), database_url=url, workers=2) as server,
    ):
        yield server
        assert server.faults() == []


@pytest.fixture(scope="session")
def plain_api(tmp_path_factory):
    """A shared server, for tests in which the database makes no difference."""
    with Server(tmp_path_factory.mktemp("plain"), workers=2) as server:
        yield server


@pytest.fixture
def shared():
    if not (SHARED / "data").is_dir():
        pytest.skip("the public tables are not beside the checkout")
    return SHARED
