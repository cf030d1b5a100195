import polars as pl
import pytest

import stumpwork
from tests import tables

SPEC = {"target": "y", "method": "adaboost", "n_estimators": 8, "max_depth": 2}
ENDLESS = {"n_estimators": 50_000, "max_depth": 3, "validation": {"kind": "none"}}


@pytest.fixture(scope="session")
def client(plain_api):
    with stumpwork.Client(str(plain_api.base_url), progress=False) as client:
        yield client


@pytest.fixture(scope="session")
def frame():
    return pl.DataFrame(tables.mixed()).with_columns(pl.col("joined").str.to_date())


@pytest.fixture(scope="session")
def table(frame, tmp_path_factory):
    frame.write_csv(path := tmp_path_factory.mktemp("tables") / "customers.csv")
    return path


@pytest.fixture(scope="session")
def model(client, table):
    return client.train(table, **SPEC)


@pytest.fixture(scope="session")
def expected(plain_api, model):
    """What the API itself says of the table's rows."""
    return plain_api.predict({"id": model.id}, tables.records(tables.mixed()))


@pytest.fixture
def endless(client):
    job = client.submit(pl.DataFrame(tables.classes(20_000, 10)), **SPEC | ENDLESS)
    yield job
    if client.job(job.id).finished_at is None:
        client.cancel(job)
