"""On tables whose folds are unlike the whole, what validation learns must not ruin the model."""

import os

import numpy as np
import pytest
from pytest import approx
from sklearn.metrics import roc_auc_score

from stumpwork.training import scoring
from tests import tables
from tests.ml.fitting import NONE, Trained

START = np.datetime64("2024-01-01", "us")
FEW_ROUNDS = {"n_estimators": 40, "early_stopping": True}
MEMBERS = [{"method": "gradient_boosting", "max_depth": 6} | FEW_ROUNDS, {"method": "linear"}]
METHODS = {
    "adaboost": FEW_ROUNDS,
    "gradient_boosting": FEW_ROUNDS | {"n_estimators": 120},
    "bagging": {"n_estimators": 30},
    "random_forest": {"n_estimators": 30},
    "tree": {},
    "linear": {},
    "kernel": {"n_landmarks": 100},
    "stacking": {"estimators": MEMBERS},
    "auto": {"estimators": MEMBERS},
}


def days(numbers):
    return START + np.asarray(numbers).astype("m8[D]")


def told_by_x(random, labels, **columns):
    return {**columns, "x": random.normal(4.0 * labels), "y": labels}


def late_class(random):
    early, late = random.integers(2, size=220), random.integers(3, size=230)
    table = told_by_x(random, np.r_[early, late], day=days(np.arange(450).clip(max=250)))
    return *split(table, 250), {}


def classes_in_turn(random):
    n_classes = random.integers(2, 6)
    labels = np.r_[np.sort(random.integers(n_classes, size=250)), np.full(200, n_classes - 1)]
    return *split(told_by_x(random, labels, day=days(np.arange(450).clip(max=250))), 250), {}


def class_of_one_row(random):
    labels = 2 * random.integers(2, size=300)
    labels[0] = 1
    table = told_by_x(random, labels)
    table["x"][0] = 30
    keys = {"validation": {"kind": "kfold", "n_splits": 2}, "task": "classification"}
    return *split(table, 100), keys


def class_of_one_site(random):
    site = np.arange(450) % 10
    labels = np.where((site == 3) & (random.random(450) < 0.3), 2, random.integers(2, size=450))
    keys = {"validation": {"kind": "group", "column": "site"}, "features": ["x"]}
    return *split(told_by_x(random, labels, site=site), 250), keys


def counts(random):
    shares = random.permutation(np.linspace(0.05, 0.95, 12))
    cell, sizes = np.arange(12), random.integers(30, 60, 12)

    def drawn():
        yes = random.binomial(sizes, shares)
        cells = {"a": np.tile(cell // 3, 2).astype(str), "b": np.tile(cell % 3, 2).astype(str)}
        return cells | {"y": np.repeat([1, 0], 12), "n": np.r_[yes, sizes - yes]}

    return drawn(), drawn(), {"weight": "n"}


def trend(random):
    step = np.arange(400)
    level = 500 + random.choice([-1, 1]) * step + random.normal(0, 5, 400)
    return *split({"day": days(step), "x": random.random(400), "y": level}, 365), {}


def rise_and_fall(random):
    step = np.arange(310)
    level = 300 - abs(step - random.integers(120, 170)) + random.normal(0, 5, 310)
    return *split({"day": days(step), "y": level}, 300), {}


def regimes(random):
    """The new rows follow at once, in the middle of a regime."""
    period = random.integers(15, 45)
    step = np.arange(period * (330 // period) + period - 1)
    table = {"day": days(step), "x": random.random(len(step)), "y": step // period % 2}
    return *split(table, len(step) - 5), {}


def levels(random):
    train, new, keys = regimes(random)
    for table in (train, new):
        table["y"] = 100 + 50 * table["y"] + random.normal(0, 3, len(table["y"]))
    return train, new, keys


def late_step(random):
    step, x = np.arange(410), random.random(410)
    level = 100 + 80 * (step > 370) + 5 * x + random.normal(0, 4, 410)
    return *split({"day": days(step), "x": x, "y": level}, 400), {}


def class_that_vanishes(random):
    labels = np.r_[random.integers(3, size=90), random.integers(2, size=410)]
    return *split(told_by_x(random, labels, day=days(np.arange(500).clip(max=300))), 300), {}


def counts_of_pure_groups(random):
    cell = np.arange(30)
    table = {"a": (cell // 5).astype(str), "b": (cell % 5).astype(str)}
    table |= {"y": random.permutation(cell % 2), "people": random.integers(10, 30, 30)}
    return table, table, {"weight": "people"}


def split(table, n_rows):
    return ({name: cells[at] for name, cells in table.items()} for at in np.s_[:n_rows, n_rows:])


def miss(model, table):
    """The share of mistakes, or the RMSE in standard deviations of the training target."""
    said, weight = model.predict(table), table.get(model.report.spec.weight)
    if model.report.classes:
        return np.average(said != table["y"], weights=weight)
    return np.mean((said - table["y"]) ** 2) ** 0.5 / model.table.series("y").std()


CLASSES = [late_class, classes_in_turn, class_that_vanishes, class_of_one_row, class_of_one_site]
COUNTS = [counts, counts_of_pure_groups]
AMOUNTS = [trend, rise_and_fall, levels, late_step]


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("make", [*CLASSES, regimes, *COUNTS, *AMOUNTS])
def test_the_default_is_never_much_worse_than_the_untuned_model(make, method):
    for seed in range(int(os.environ.get("TEST_FUZZ_CASES", 1))):
        train, new, keys = make(np.random.default_rng([seed, [*METHODS].index(method)]))
        default = Trained(train, method, **METHODS[method] | keys)
        plain = METHODS[method] | keys | {"validation": NONE, "calibration": "none"}
        plain.pop("early_stopping", None)
        untuned = Trained(train, "stacking" if method == "auto" else method, **plain)
        margin = 0.07 if default.report.classes else 0.15
        for table in (train, new):
            assert miss(default, table) <= 1.2 * miss(untuned, table) + margin, seed
        if default.report.classes and make is not regimes:  # whose folds look much further ahead
            assert default.validation["error"] == approx(miss(default, new), abs=0.15), seed
            assert default.validation["log_loss"] < 0.9, seed
        elif make is trend:
            assert 0.4 < default.validation["rmse"] / train["y"].std() / miss(default, new) < 2.5


@pytest.mark.parametrize("method", ["gradient_boosting", "random_forest", "adaboost"])
@pytest.mark.parametrize("n_days", [365, 800])
def test_a_trend_is_predicted_from_its_latest_level_and_not_from_last_year(method, n_days):
    sales = 100 + np.arange(n_days) + np.random.default_rng(0).normal(0, 5, n_days)
    model = Trained({"day": days(range(n_days)), "y": sales}, method, **METHODS[method])
    assert model.predict({"day": days([n_days + 5, n_days + 40])}).min() > 100 + n_days - 25


def test_a_season_is_still_learnt_from_one_year():
    sales = 100 + 50 * np.sin(np.arange(365) * 2 * np.pi / 365)
    model = Trained({"day": days(range(365)), "y": sales}, "tree")
    assert "month" in model.model.encoder.features[0].date_parts


def test_rows_of_a_class_that_came_late_are_named_and_not_scored():
    train, _, _ = late_class(np.random.default_rng(0))
    model = Trained(train, "tree")
    assert model.warnings["late_class"].startswith("2 first came late")
    assert model.report.validation.n_rows < 125


def test_a_class_that_no_fold_could_learn_counts_against_the_score():
    random = np.random.default_rng(0)
    fraud = (np.arange(600) >= 545) & (random.random(600) < 0.5)
    model = Trained({"day": days(range(600)), "x": random.random(600), "y": fraud}, "tree")
    assert model.validation["error"] == approx(fraud.sum() / 300)


@pytest.mark.parametrize("keys", [{}, {"scheme": "holdout"}])
def test_a_stack_of_stacks_needs_only_a_few_distinct_times(keys):
    inner = {"method": "stacking", "estimators": [{"method": "tree"}]}
    asked = {"kind": "time", "column": "t", "test_size": 0.3}
    table = tables.classes(140) | {"t": np.arange(140) // 20}
    model = Trained(table, "stacking", estimators=[inner], validation=asked, **keys)
    assert model.report.validation.n_rows == 40


@pytest.mark.parametrize("method", ["random_forest", "gradient_boosting", "linear"])
def test_a_table_of_counts_trains_as_the_rows_that_it_counts(method):
    table, _, keys = counts(np.random.default_rng(0))
    rows = {name: table[name].repeat(table["n"]) for name in "aby"}
    counted, listed = Trained(table, method, **keys), Trained(rows, method)
    assert counted.outputs(table) == approx(listed.outputs(table))
    assert counted.validation == approx(listed.validation)
    assert "'n'" in counted.warnings["weights_are_counts"]


@pytest.mark.parametrize("scale", [1e-4, 1e6])
def test_shares_and_huge_counts_are_counts_too(scale):
    table, _, keys = counts(np.random.default_rng(0))
    model = Trained(table | {"n": table["n"] * scale}, "tree", **keys)
    shares = table["n"][:12] / (table["n"][:12] + table["n"][12:])
    assert model.outputs(table)[:12, 1] == approx(shares, abs=0.03)
    assert model.report.n_rows < 10_100


def test_survey_weights_are_not_counts():
    random = np.random.default_rng(0)
    coarse = {name: random.integers(5, size=400) for name in "abc"}
    rounded = {name: cells.round(1) for name, cells in tables.noise(400).items()}
    for table in (tables.classes(400), rounded, coarse | {"y": random.integers(2, size=400)}):
        model = Trained(table | {"n": random.integers(50, 900, 400)}, "tree", weight="n")
        assert model.report.n_rows == 400


def test_class_weights_stop_gradient_boosting_as_they_fit_it():
    random = np.random.default_rng(0)
    table = {f"x{at}": random.normal(size=8_000) for at in range(6)}
    table["y"] = random.logistic(size=8_000) < table["x0"] + table["x1"] / 2 - 3
    train, new = split(table, 2_000)
    plain, balanced = (
        roc_auc_score(new["y"], Trained(train, "gradient_boosting", **keys).outputs(new)[:, 1])
        for keys in ({}, {"class_weight": "balanced"})
    )
    assert balanced > plain - 0.02


@pytest.mark.parametrize("method", ["adaboost", "gradient_boosting", "tree", "stacking", "auto"])
@pytest.mark.parametrize("asked", [{}, {"test_size": 0.5}])
def test_in_time_order_later_rows_have_no_say_in_a_rows_score(method, asked, monkeypatch):
    scored, assess = [], scoring.assess
    monkeypatch.setattr(
        scoring, "assess", lambda *given: scored.append(given[3].scored) or assess(*given)
    )
    table = tables.classes(200, noise=1.5) | {"t": np.arange(200)}
    flipped = table | {"y": np.where(table["t"] < 160, table["y"], 1 - table["y"])}
    for each in (table, flipped):
        keys = {"validation": {"kind": "time", "column": "t"} | asked, "ignore": ["t"]}
        Trained(each, method, **METHODS[method], **keys)
    before, after = (each.outputs for each in scored)
    assert len(before) == 100
    assert np.array_equal(before[:80], after[:80])
    # On a holdout, a stack's weights come from within its training rows.
    assert np.allclose(before[80:], after[80:]) == (method == "stacking" and bool(asked))


def visits(random, name, ids):
    """Six rows for each patient, whose outcome is a coin toss."""
    age, outcome = random.uniform(20, 80, len(ids)), random.integers(2, size=len(ids))
    table = {name: ids, "age": age, "y": outcome}
    return {key: cells.repeat(6) for key, cells in table.items()} | {
        "pressure": random.normal(size=6 * len(ids))
    }


@pytest.mark.parametrize(
    ("name", "form", "method", "keys"),
    [
        ("patient_id", int, "random_forest", {}),
        ("Subject", str, "gradient_boosting", {"ignore": ["Subject"]}),
        ("mrn", float, "auto", {}),
        ("dossier", str, "stacking", {"validation": {"kind": "holdout"}}),
    ],
)
def test_a_repeated_id_is_named_with_the_score_on_new_ones(name, form, method, keys):
    random = np.random.default_rng(0)
    table = visits(random, name, random.choice(10**6, 100, replace=False).astype(form))
    model = Trained(table, method, **METHODS[method], **keys)
    assert model.validation["auc"] > 0.85
    assert model.report.metrics.unseen_ids["auc"] == approx(0.5, abs=0.15)
    assert model.report.validation.id_column == name
    assert repr(name) in model.warnings["repeated_id"]


def test_a_repeated_id_is_named_for_a_rare_event_too():
    random = np.random.default_rng(0)
    is_prone = (random.random(5_000) < 0.008).repeat(6)
    table = {
        "patient_id": np.arange(5_000).repeat(6),
        "y": is_prone & (random.random(30_000) < 0.5),
    }
    assert "'patient_id'" in Trained(table, "tree").warnings["repeated_id"]


def test_an_amount_or_a_harmless_id_is_not_named():
    random = np.random.default_rng(0)
    age = random.integers(18, 80, 600)
    table = {
        "age": age,
        "uv_index": age // 7,
        "user_id": random.integers(100, size=600),
        "y": age + random.random(600),
    }
    assert Trained(table, "tree").report.metrics.unseen_ids is None


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("n_columns", "n_values"), [(2, 4), (5, 4), (9, 3), (2, 60)])
def test_rows_that_repeat_by_chance_are_not_called_duplicates(n_columns, n_values, seed):
    random = np.random.default_rng(seed)
    table = {f"x{at}": random.integers(n_values, size=1_000) for at in range(n_columns)}
    table |= {"twin": table["x0"] // 2, "y": table["x1"] + random.normal(size=1_000) > n_values / 2}
    assert "duplicate_rows" not in Trained(table, "tree").warnings


@pytest.mark.parametrize("copied", [np.arange(20), np.arange(500).repeat(11)], ids=["few", "many"])
def test_copied_rows_are_called_duplicates(copied):
    table = {name: np.r_[cells, cells[copied]] for name, cells in tables.classes(500).items()}
    assert "duplicate_rows" in Trained(table, "tree").warnings


def test_whole_numbers_that_may_be_codes_are_mentioned_unless_the_loss_settles_it():
    table = tables.amounts(200)
    codes, few = table | {"y": 100 + np.arange(200) % 26}, table | {"y": np.arange(200) % 3}
    assert '"classification"' in Trained(codes, "tree").warnings["task_guessed"]
    for method, keys in [
        ("gradient_boosting", {"loss": "poisson", "n_estimators": 2}),
        ("tree", {"criterion": "squared_error"}),
        ("auto", {"metric": "mae", "estimators": [{"method": "tree"}]}),
    ]:
        model = Trained(few, method, **keys)
        assert model.report.task == "regression" and "task_guessed" not in model.warnings
