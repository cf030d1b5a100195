import pytest
from playwright.sync_api import expect

from tests import tables
from tests.browser import chromium
from tests.dashboard.visitor import Visitor


# Not for the whole session: while Playwright runs, other tests could not start it or asyncio.
@pytest.fixture(scope="package")
def browser():
    expect.set_options(timeout=60_000)
    with chromium() as started:
        yield started


@pytest.fixture(scope="package")
def regular(browser, plain_api):
    return Visitor(browser, plain_api)


@pytest.fixture
def visitor(regular):
    """One tab for most tests, since loading the page afresh is a large part of a short one."""
    with regular:
        yield regular


@pytest.fixture(scope="package")
def mixed(plain_api):
    return {"dataset_id": plain_api.upload(tables.mixed(), name="mixed")["id"], "target": "y"}


@pytest.fixture(scope="package")
def boosted(plain_api, mixed):
    return plain_api.train(**mixed, method="adaboost", n_estimators=12, max_depth=2)


@pytest.fixture(scope="package")
def forest(plain_api, mixed):
    return plain_api.train(**mixed, method="random_forest", n_estimators=9)
