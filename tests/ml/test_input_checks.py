"""Warnings about values unlike the training rows'."""

from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from stumpwork.server.predictions.encoding import encode_records
from tests.ml.fitting import NONE, Trained


def model_of(name, values):
    return Trained({name: values, "y": np.arange(len(values)) / 7}, "tree", validation=NONE).model


def warnings(model, name, value):
    return encode_records(model, [{name: value}])[1]


@pytest.mark.parametrize(
    ("name", "form"),
    [
        ("joined", lambda day: f"{day:%Y-%m-%d}"),
        ("when", lambda day: int(day.timestamp())),
        ("when", lambda day: int(day.timestamp() * 1_000)),
        ("when", lambda day: int(f"{day:%Y%m%d}")),
    ],
    ids=["date", "seconds", "milliseconds", "digits"],
)
def test_a_time_outside_the_training_period_gets_a_warning(name, form):
    days = [form(datetime(2024, 3, 1, tzinfo=UTC) + timedelta(each)) for each in range(102)]
    model = model_of(name, days[1:-1])
    assert [warnings(model, name, days[at]) for at in (1, 50, -2)] == [[], [], []]
    for outside in days[0], days[-1]:
        [warning] = warnings(model, name, outside)
        assert warning.code == "out_of_range" and "period" in warning.message
        assert str(days[1]) not in warning.message and str(days[-2]) not in warning.message


def test_neither_a_warning_nor_where_it_starts_gives_away_a_training_value():
    salaries = [30_011 + 100 * row for row in range(59)]
    one, other = (model_of("salary", [*salaries, top]) for top in (987_654, 991_234))
    assert warnings(one, "salary", 1_900_000) == []
    [far] = warnings(one, "salary", 2_200_000)
    assert far.code == "out_of_range" and "30011" not in far.message
    for value in np.linspace(-1.3e6, 2.3e6, 2_000).tolist():
        assert warnings(one, "salary", value) == warnings(other, "salary", value)


@pytest.mark.parametrize(
    "ends", [(0, 0), (5, 5), (0, 5e-324), (-1.7e308, 1.7e308), (1e308, 1.1e308)]
)
def test_training_values_of_any_size_are_usual(ends):
    model = model_of("x", [float(each) for each in ends * 5])
    assert [warnings(model, "x", float(each)) for each in ends] == [[], []]
