import numpy as np
import pytest
from pytest import approx

from stumpwork.engine.arrays import all_rows
from stumpwork.errors import InvalidInputError
from stumpwork.features.dataset import Dataset, fit_encoder
from stumpwork.methods.adaboost.method import AdaBoostSpec
from stumpwork.model_selection.context import TrainingContext
from stumpwork.model_selection.splits import Splitter
from stumpwork.training.plan import make_plan
from tests import tables
from tests.ml.fitting import NONE, Trained, boost, same_splits, table_of, working

SMALL_MEMBERS = [
    {"method": "tree"},
    {"method": "adaboost", "n_estimators": 10},
    {"method": "linear"},
]
METHODS = [
    {"method": "adaboost", "n_estimators": 30, "early_stopping": True},
    {
        "method": "gradient_boosting",
        "n_estimators": 30,
        "early_stopping": True,
        "learning_rate": 0.2,
    },
    {"method": "bagging", "n_estimators": 20},
    {"method": "random_forest", "n_estimators": 20},
    {"method": "tree"},
    {"method": "linear"},
    {"method": "stacking", "estimators": SMALL_MEMBERS},
    {"method": "stacking", "estimators": SMALL_MEMBERS, "scheme": "holdout"},
]
each_method = pytest.mark.parametrize("keys", METHODS, ids=lambda keys: keys["method"])


@pytest.mark.parametrize("seed", range(10))
def test_splits_are_stratified_and_keep_groups_and_time_in_order(seed):
    random = np.random.default_rng(seed)
    n_rows = int(random.integers(100, 400))
    rows, labels = all_rows(n_rows), random.choice(3, n_rows, p=[0.7, 0.2, 0.1])
    units = random.integers(40, size=n_rows)

    plain = Splitter(labels, np.arange(n_rows), False, seed)
    folds = plain.k_fold(rows, 5)
    assert sorted(np.concatenate([fold.test for fold in folds])) == list(rows)
    for split, share in [*((fold, 0.2) for fold in folds), (plain.holdout(rows, 0.3), 0.3)]:
        assert sorted([*split.train, *split.test]) == list(rows)
        assert (
            np.abs(np.bincount(labels[split.test], minlength=3) - share * np.bincount(labels)).max()
            <= 1
        )

    for forward in (False, True):
        splitter = Splitter(labels, units, forward, seed)
        for split in [*splitter.k_fold(rows, 5), splitter.holdout(rows, 0.3)]:
            groups = [set(units[each]) for each in (split.train, *split.folds)]
            assert sum(map(len, groups)) == len(set.union(*groups))
            assert not forward or units[split.train].max() < units[split.test].min()


@pytest.mark.parametrize(
    ("n_rows", "asked", "kind", "n_splits", "n_scored"),
    [
        (200, {}, "kfold", 5, 200),
        (20_005, {}, "holdout", 1, 4_001),
        (200, {"kind": "kfold", "n_splits": 3}, "kfold", 3, 200),
        (200, {"kind": "holdout", "test_size": 0.25}, "holdout", 1, 50),
    ],
)
def test_kinds_score_the_rows_they_should(n_rows, asked, kind, n_splits, n_scored):
    model = boost(tables.classes(n_rows), 5, validation=asked)
    used = model.report.validation
    assert (used.kind, used.n_splits, used.n_rows) == (kind, n_splits, n_scored)
    assert same_splits(model, boost(tables.classes(n_rows), 5))


def test_a_rounds_validation_error_is_the_mean_over_models_of_the_folds():
    table = tables.classes() | {"fold": np.arange(200) % 2}
    both = boost(table, 10, validation={"kind": "group", "column": "fold", "n_splits": 2})
    each = [
        boost(table, 10, validation={"kind": "column", "column": "fold", "test_value": v})
        for v in (0, 1)
    ]
    # Thresholds differ a little, since folds share their bins with the whole table.
    assert both.by_round("validation_error") == approx(
        np.mean([model.by_round("validation_error") for model in each], axis=0), abs=0.016
    )


def test_a_table_too_small_to_split_trains_with_a_warning():
    model = Trained(tables.SECOND_EXAMPLE, "adaboost", n_estimators=3, max_depth=1)
    assert model.validation is None
    assert "too_small_to_validate" in model.warnings


@each_method
@pytest.mark.parametrize("kind", ["auto", "holdout"])
@pytest.mark.parametrize("n_others", [1, 2])
def test_a_class_with_one_row_trains_and_is_named(keys, kind, n_others):
    table = tables.classes(60)
    table["y"] %= n_others
    table["y"][7] = 9
    model = Trained(table, **keys, validation={"kind": kind}, task="classification")
    assert model.report.classes == [*range(n_others), 9]
    assert model.outputs().sum(axis=1) == approx(1)
    assert np.isfinite(model.validation["log_loss"])
    assert "9" in model.warnings["rare_class"]


@each_method
def test_awkward_columns_give_finite_outputs(keys):
    table = tables.amounts(80) | {"constant": [1] * 80, "huge": np.arange(80) * 1e306}
    table["x2"][:3] = np.inf, -np.inf, np.nan
    table["y"] *= 1e-12
    model = Trained(table, **keys)
    assert np.isfinite(model.outputs()).all()
    assert model.validation["r2"] > 0.5


@each_method
def test_a_target_of_pure_noise_scores_at_chance(keys):
    scores = [Trained(tables.noise(300, seed=seed), **keys).validation for seed in range(3)]
    # 900 rows give the error a standard deviation of 0.017.
    assert np.mean([score["error"] for score in scores]) == approx(0.5, abs=0.05)
    assert np.mean([score["log_loss"] for score in scores]) == approx(np.log(2), abs=0.02)


@each_method
def test_duplicated_rows_score_at_chance_under_group(keys):
    scores = []
    for seed in range(4):
        table = {name: values.repeat(4) for name, values in tables.noise(200, seed=seed).items()}
        table["copy_of"] = np.arange(200).repeat(4)
        grouped = Trained(table, **keys, validation={"kind": "group", "column": "copy_of"})
        scores.append(grouped.validation)
    # 800 distinct rows give the error a standard deviation of 0.018.
    assert np.mean([score["error"] for score in scores]) == approx(0.5, abs=0.055)
    assert np.mean([score["log_loss"] for score in scores]) > np.log(2) - 0.015
    assert grouped.report.metrics.standard_error["error"] == approx(0.5 / 200**0.5, rel=0.1)
    assert "copy_of" not in grouped.report.features
    assert grouped.report.out_of_bag is None
    assert "duplicate_rows" not in grouped.warnings


@pytest.mark.parametrize("kind", ["auto", "kfold"])
def test_a_random_split_of_duplicated_rows_is_flattering_and_says_so(kind):
    table = {name: values.repeat(4) for name, values in tables.noise(200).items()}
    model = Trained(table, "random_forest", n_estimators=20, validation={"kind": kind})
    assert model.validation["error"] < 0.1
    assert "duplicate_rows" in model.warnings


def test_a_parts_own_labels_have_no_say_in_its_depth_rounds_or_calibration():
    table = table_of(tables.classes(300, noise=1.5))
    spec = AdaBoostSpec(
        dataset_id="", target="y", method="adaboost", n_estimators=120, early_stopping=True
    )
    plan = make_plan(spec, table)
    encoder = fit_encoder(table, plan.features, plan.train, plan.target)
    data = Dataset.of(encoder, table, plan.train, plan.class_costs, with_values=False)
    split = plan.scheme.splitter.holdout(all_rows(300), 0.5)

    def outputs():
        with working() as (compute, progress):
            context = TrainingContext(data, compute, plan.scheme.splitter, 5, True)
            return [each.outputs for each in spec.cross_validate(context, [split], progress).folds]

    before = outputs()
    data.target[split.folds[0]] = 1 - data.target[split.folds[0]]
    after = outputs()
    assert np.array_equal(before[0], after[0])
    assert not np.allclose(before[1], after[1])


@each_method
def test_a_named_test_set_is_only_ever_scored(keys):
    train, test = tables.classes(150), tables.classes(100, seed=1)
    named = {"kind": "dataset", "dataset_id": "test"}
    model = Trained(train, **keys, test=test, validation=named)
    wrong = Trained(train, **keys, test=test | {"y": 1 - test["y"]}, validation=named)
    joined = {name: np.r_[train[name], test[name]] for name in train} | {
        "part": ["a"] * 150 + ["b"] * 100
    }
    flagged = Trained(
        joined, **keys, validation={"kind": "column", "column": "part", "test_value": "b"}
    )

    assert np.array_equal(model.outputs(test), wrong.outputs(test))
    assert np.array_equal(model.outputs(test), flagged.outputs(test))
    assert model.validation == flagged.validation
    assert model.validation["error"] == approx(np.mean(model.predict(test) != test["y"]))
    assert model.report.calibrated


def test_test_labels_that_training_never_saw_are_errors_or_a_refusal():
    train, test = tables.classes(), tables.classes(100, seed=1)
    keys = {"validation": {"kind": "dataset", "dataset_id": "test"}}
    test["y"][0] = 5
    model = Trained(train, "tree", test=test, **keys)
    assert model.validation["error"] == approx(np.mean(model.predict(test) != test["y"]))
    assert "unknown_test_label" in model.warnings
    with pytest.raises(InvalidInputError, match="Spell them the same"):
        Trained(train, "tree", test=test | {"y": [f"{y}x" for y in test["y"]]}, **keys)


def test_rows_in_date_order_are_validated_forward_in_time():
    days = np.datetime64("2025-01-01", "us") + np.arange(600).astype("m8[D]")
    days[[100, 101]], days[300] = days[[101, 100]], np.datetime64("NaT")
    table = {"day": days, "y": np.random.default_rng(0).normal(size=600).cumsum()}
    forward = Trained(table, "random_forest", n_estimators=20)
    random = Trained(table, "random_forest", n_estimators=20, validation={"kind": "kfold"})
    assert (forward.report.validation.kind, forward.report.validation.column) == ("time", "day")
    assert "'day'" in forward.warnings["validated_in_time"]
    assert forward.validation["mse"] > 4 * random.validation["mse"]

    order = np.random.default_rng(0).permutation(np.delete(np.arange(600), 300))
    shuffled = {name: values[order] for name, values in table.items()}
    assert Trained(shuffled, "tree").report.validation.kind == "kfold"
    assert (
        Trained(shuffled, "tree", validation={"kind": "time", "column": "day"}).validation["mse"]
        > 4 * random.validation["mse"]
    )


@pytest.mark.parametrize(
    "keys", [{"method": "adaboost", "max_depth": 4}, {"method": "random_forest"}]
)
def test_probabilities_are_calibrated_by_default(keys):
    train, test = tables.classes(3_000, noise=2), tables.classes(20_000, noise=2, seed=1)

    def gap(model):
        chance = model.outputs(test)[:, 1]
        tenths = np.array_split(np.argsort(chance), 10)
        return np.mean([abs(chance[rows].mean() - test["y"][rows].mean()) for rows in tenths])

    calibrated, raw = (
        Trained(train, **keys, n_estimators=60, calibration=c) for c in ("auto", "none")
    )
    assert (calibrated.report.calibrated, raw.report.calibrated) == (True, False)
    assert gap(calibrated) < min(0.04, gap(raw))


@pytest.mark.parametrize("validation", [{}, NONE])
def test_class_weight_moves_predictions_toward_the_costly_class(validation):
    table = tables.classes(1_500, n_classes=10, noise=1.5)
    table["y"] = (table["y"] == 9).astype(int)
    plain, balanced = (
        boost(table, 30, validation=validation, class_weight=w) for w in (None, "balanced")
    )
    assert (
        balanced.predict()[table["y"] == 1].mean()
        > 0.7
        > 0.4
        > plain.predict()[table["y"] == 1].mean()
    )
    if balanced.report.calibrated:
        assert balanced.outputs()[:, 1].mean() == approx(0.1, abs=0.02)
