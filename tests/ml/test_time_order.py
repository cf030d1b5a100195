import numpy as np
import pytest

from stumpwork.engine.arrays import all_rows
from stumpwork.features.time_order import find_timeline
from tests.ml.fitting import Trained, table_of

STEPS = np.arange(120)
DAYS = np.datetime64("2023-11-20") + STEPS
SECONDS = DAYS.astype("M8[s]").astype(np.int64)
DIGITS = np.array([int(str(day).replace("-", "")) for day in DAYS])


def followed(name, values, **others):
    found = find_timeline(table_of(others | {name: values}), all_rows(len(values)), never=set())
    return found and found.column


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("x", SECONDS),
        ("x", SECONDS[::-1] + 0.25),
        ("x", SECONDS * 10**3),
        ("x", SECONDS * 10**9),
        ("x", DIGITS),
        ("x", DIGITS * 10_000 + 930),
        ("x", 201_001 + STEPS // 12 * 100 + STEPS % 12),
        ("x", 1990 + STEPS // 4),
        ("fiscal year", 1990 + STEPS / 12),
        ("OrderDate", 45_000 + STEPS),
        ("week_number", STEPS),
        ("Time", STEPS * 0.5),
        ("x", 1990 + STEPS / 12),
        ("x", 202_201 + STEPS // 52 * 100 + STEPS % 52),
        ("x", 2_022_001 + STEPS),
        ("x", np.array([f"{2022 + step // 52}-W{step % 52 + 1}" for step in STEPS])),
        ("elapsed_seconds", STEPS),
        ("recorded_at", 45_000 + STEPS),
    ],
)
def test_times_held_as_numbers_are_found(name, values):
    assert followed(name, values) == name
    assert followed(name, np.random.default_rng(0).permutation(values)) is None


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("x", STEPS),
        ("price", 45_000 + STEPS),
        ("lead_time", STEPS),
        ("YearsExperience", STEPS / 10),
        ("customer_id", SECONDS),
        ("price", SECONDS),
        ("spend_to_date", STEPS),
        ("year_built", 1900 + STEPS),
        ("x", 1950 + STEPS),
        ("x", 20_240_101 + STEPS),
    ],
)
def test_other_sorted_numbers_are_not_times(name, values):
    assert followed(name, values) is None


def test_a_few_years_are_divided_by_their_months():
    years = 2019 + STEPS // 24
    assert followed("year", years) is None
    assert followed("year", years, month=STEPS // 2 % 12 + 1) == "year"


def test_a_walk_scores_the_same_by_unix_time_as_when_the_column_is_named():
    table = {"at": SECONDS, "y": np.random.default_rng(0).normal(size=len(STEPS)).cumsum()}
    found = Trained(table, "tree")
    named = Trained(table, "tree", validation={"kind": "time", "column": "at"})
    assert found.validation == named.validation
    assert "'at'" in found.warnings["validated_in_time"]


def test_a_sorted_target_is_never_the_time():
    assert Trained({"x": STEPS % 7, "y": SECONDS}, "tree").report.validation.kind == "kfold"
