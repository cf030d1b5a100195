import numpy as np
import pytest

from tests import tables


def trained(server, table, **spec):
    """A model, some rows for it, and what our own API says of them."""
    dataset_id = server.upload(table)["id"]
    model = server.train(dataset_id=dataset_id, target="y", n_estimators=8, max_depth=3, **spec)
    rows = [{name: row[name] for name in model["features"]} for row in tables.records(table)[:40]]
    return model | {"rows": rows} | server.predict(model, rows)


@pytest.fixture(scope="session")
def words(plain_api):
    """Every type of column, with gaps, and labels that are not ASCII."""
    table = tables.mixed()
    table["y"] = np.where(table["y"] == "stays", "bleibt", "kündigt")
    return trained(plain_api, table, method="adaboost")


@pytest.fixture(scope="session")
def numbers(plain_api):
    """Four columns of numbers, and three classes that are integers."""
    return trained(plain_api, tables.classes(n_classes=3), method="random_forest")


@pytest.fixture(scope="session")
def amounts(plain_api):
    return trained(plain_api, tables.amounts(), method="gradient_boosting")
