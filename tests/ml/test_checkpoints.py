from dataclasses import make_dataclass

import pytest

from stumpwork.engine.grower import Grower
from stumpwork.execution.checkpoints import Checkpoints
from stumpwork.training import model_file
from tests import tables
from tests.ml.fitting import Trained

SPECS = {
    "adaboost": {"n_estimators": 30, "max_depth": 2},
    "gradient_boosting": {"n_estimators": 30, "subsample": 0.7, "max_features": 0.5},
    "random_forest": {"n_estimators": 5},
    "stacking": {"estimators": [{"method": "linear"}, {"method": "adaboost", "n_estimators": 9}]},
}


@pytest.fixture
def grown(monkeypatch):
    trees, grow = [], Grower.grow
    monkeypatch.setattr(Grower, "grow", lambda *given: trees.append(1) or grow(*given))
    return trees


def attempt(table, method, *earlier, **keys):
    checkpoints = Checkpoints(earlier, seconds=0)
    trained = Trained(table, method, checkpoints=checkpoints, **SPECS[method] | keys)
    return (
        model_file.dump(trained.model),
        trained.report.metrics,
        trained.rounds,
    ), checkpoints.pack()


@pytest.mark.parametrize("table", [tables.mixed(), tables.amounts()], ids=["classes", "amounts"])
@pytest.mark.parametrize("method", SPECS)
def test_a_resumed_job_grows_no_tree_again_and_gives_the_same_model(grown, table, method):
    first, checkpoint = attempt(table, method)
    n_grown = len(grown)
    assert attempt(table, method, checkpoint)[0] == first
    # A round no better than chance ends boosting, and is not among its trees.
    assert len(grown) - n_grown <= (method == "adaboost") < n_grown


def test_a_checkpoint_that_is_damaged_or_of_other_work_is_not_used():
    first, checkpoint = attempt(tables.mixed(), "random_forest")
    _, foreign = attempt(tables.mixed(), "random_forest", seed=1)
    zeroed = checkpoint[:-5_000] + bytes(5_000)
    assert attempt(tables.mixed(), "random_forest", foreign, zeroed, checkpoint[:99])[0] == first


def test_tuples_come_back_and_a_piece_of_an_unknown_class_is_computed_again():
    checkpoints = Checkpoints(seconds=0)
    checkpoints.keep("plain", {"shape": (2, [3])})
    checkpoints.keep("unknown", make_dataclass("Fit", ["size"])(1))
    resumed = Checkpoints([checkpoints.pack()])
    assert resumed.recall("plain") == {"shape": (2, [3])}
    assert resumed.recall("unknown") is None


@pytest.mark.parametrize("method", ["linear", "kernel", "tree", "stacking"])
def test_a_checkpoint_can_be_written_after_the_final_fit_of_any_method(method):
    checkpoints, table = Checkpoints(seconds=0), tables.classes(60)
    first = Trained(table, method, checkpoints=checkpoints)
    resumed = Trained(table, method, checkpoints=Checkpoints([checkpoints.pack()]))
    assert model_file.dump(resumed.model) == model_file.dump(first.model)
