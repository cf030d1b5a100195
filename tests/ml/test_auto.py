import time
from dataclasses import replace

import numpy as np
import pytest
from pydantic import ValidationError
from pytest import approx

from stumpwork.engine.grower import Grower
from stumpwork.errors import InvalidInputError
from stumpwork.execution.checkpoints import Checkpoints
from stumpwork.execution.progress import OutOfTimeError
from stumpwork.methods.auto import search
from stumpwork.methods.gradient_boosting import method as gradient_boosting
from stumpwork.methods.kernel import Kernel
from stumpwork.training import model_file
from tests import tables
from tests.ml.fitting import NONE, Trained, working

LINE, STUMP = {"method": "linear"}, {"method": "tree", "max_depth": 1}
FOREST = {"method": "random_forest", "n_estimators": 20}
AMPLE = 10_000  # seconds: no clock decides anything


@pytest.fixture
def short_search(monkeypatch):
    """The first choices, and a variation or two."""
    monkeypatch.setattr(search, "MAX_STACK_MEMBERS", 8)


def auto(table, **keys):
    return Trained(table, "auto", **keys)


def again(table, trained):
    return Trained(table, **trained.report.spec.model_dump(mode="json"))


@pytest.mark.parametrize(
    ("table", "seconds"),
    [(tables.mixed(120), AMPLE), (tables.amounts(600), 0.7), (tables.classes(6_000, 4, 3), 0.7)],
    ids=["ample", "tight", "holdout"],
)
def test_the_resolved_spec_gives_the_same_model_and_scores(short_search, table, seconds):
    first = auto(table, time_limit=seconds, seed=5)
    second = again(table, first)
    assert first.report.spec.time_limit is None
    assert model_file.dump(second.model) == model_file.dump(first.model)
    assert second.report.metrics == first.report.metrics
    assert first.report.validation.kind == ("holdout" if len(table["y"]) > 5_000 else "kfold")


def test_with_ample_time_it_stops_by_itself_and_keeps_only_some_of_what_it_tried():
    report = auto(tables.classes(150), time_limit=AMPLE).report
    scores = [entry.score for entry in report.leaderboard]
    kept = [entry for entry in report.leaderboard if entry.weight]
    assert report.stop_reason == "completed"
    assert {entry.spec.method for entry in report.leaderboard} == {
        "gradient_boosting",
        "kernel",
        "random_forest",
        "linear",
    }
    assert scores == sorted(scores)
    assert len(kept) == report.n_estimators == len(report.members) < len(scores) / 2
    assert sorted(entry.weight for entry in kept) == approx(sorted(report.weights))


def test_a_limit_that_has_already_passed_still_gives_a_model():
    report = auto(tables.classes(), time_limit=1e-6).report
    assert report.stop_reason == "time_limit"
    assert len(report.leaderboard) == 1
    assert report.metrics.validation["error"] < 0.4


def test_a_model_that_overruns_is_listed_without_a_score_and_left_out(short_search, monkeypatch):
    validate = Kernel.cross_validate

    def overrun(learner, context, splits, progress):
        return validate(learner, context, splits, replace(progress, deadline=0))

    monkeypatch.setattr(Kernel, "cross_validate", overrun)
    report = auto(tables.classes(60), time_limit=AMPLE).report
    assert [entry.spec.method for entry in report.leaderboard if entry.score is None] == [
        "kernel"
    ] * 2
    assert "kernel" not in {each.method for each in report.spec.estimators}
    assert report.stop_reason == "time_limit"


def test_a_deadline_passes_to_every_share_of_a_span():
    with working() as (_, progress), pytest.raises(OutOfTimeError):
        replace(progress, deadline=time.monotonic() - 1).split([1, 1])[0].advance(0)


def test_few_rounds_get_a_higher_learning_rate(short_search, monkeypatch):
    monkeypatch.setattr(gradient_boosting, "_time_a_round", lambda *_: 1.0)
    first = auto(tables.amounts(100, noise=3), time_limit=500).report.spec.estimators[0]
    # Five folds and a refit take 6.25 times one fold, and scoring a fifth more.
    assert first.n_estimators == approx(500 / 6.25 / 1.2, abs=1)
    assert first.learning_rate == approx(25 / first.n_estimators, abs=0.001)


def test_a_resumed_search_out_of_time_keeps_what_it_finished(short_search, monkeypatch):
    table, checkpoints = tables.amounts(40, noise=3), Checkpoints(seconds=0)
    first = auto(table, time_limit=AMPLE, checkpoints=checkpoints)
    monkeypatch.delattr(Grower, "grow")
    second = auto(table, time_limit=1e-6, checkpoints=Checkpoints([checkpoints.pack()]))
    assert model_file.dump(second.model) == model_file.dump(first.model)


def test_a_member_that_adds_nothing_is_not_kept():
    model = auto(tables.classes(2_000), estimators=[STUMP, LINE, LINE])
    assert [member.spec.method for member in model.report.members] == ["linear"]


def test_the_score_is_not_flattered_by_choosing_among_many():
    guesses = [{"method": "tree", "max_features": 1, "max_depth": 2, "seed": s} for s in range(12)]
    model = auto(tables.amounts(60, noise=9), estimators=guesses)
    assert model.validation["mse"] > model.report.comparison.stacked * 1.02


@pytest.mark.parametrize(
    ("metric", "winner"), [("rmse", "squared_error"), ("mae", "absolute_error")]
)
def test_the_metric_decides_what_is_kept(metric, winner):
    table = tables.amounts(1_500, noise=0.1)
    table["y"] += 10 * (np.random.default_rng(0).random(1_500) < 0.3)  # mean and median part ways
    boosting = {"method": "gradient_boosting", "n_estimators": 60, "max_depth": 2}
    members = [boosting | {"loss": loss} for loss in ("squared_error", "absolute_error")]
    best = auto(table, estimators=members, metric=metric).report.leaderboard[0]
    assert best.spec.loss == winner
    assert best.weight > 0.7


@pytest.mark.parametrize("metric", ["error", "auc"])
def test_a_leaderboard_is_in_the_metric_that_was_asked_for(metric):
    table = tables.classes(300, n_classes=3)
    best, worst = auto(table, estimators=[STUMP, LINE], metric=metric).report.leaderboard
    assert (best.spec.method, worst.spec.method) == ("linear", "tree")
    assert best.score == approx(Trained(table, **LINE).validation[metric])


def test_a_test_set_is_only_scored():
    table, keys = tables.classes(), {"estimators": [FOREST, LINE]}
    named = {"kind": "dataset", "dataset_id": "test"}
    tested = auto(table, test=tables.noise(n_columns=4), validation=named, **keys)
    assert np.array_equal(tested.outputs(), auto(table, **keys).outputs())
    assert tested.validation["error"] > 0.4


def test_a_table_too_small_to_split_gets_a_forest_and_a_warning():
    model = auto(tables.FIRST_EXAMPLE)
    assert "too_small_to_validate" in model.warnings
    assert list(model.predict()) == tables.FIRST_EXAMPLE["y"]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"metric": "rmse", "task": "classification"}, "does not suit classification"),
        ({"validation": NONE}, "chooses by validation"),
        ({"estimators": [LINE], "time_limit": 5}, "not both"),
    ],
)
def test_keys_that_make_no_sense_are_refused(keys, message):
    with pytest.raises((InvalidInputError, ValidationError), match=message):
        auto(tables.classes(), **keys)
