"""Typing neither merges nor invents values, and options are held against the cells."""

import random
from datetime import UTC, datetime

import numpy as np
import pytest

from stumpwork.errors import InvalidInputError
from stumpwork.features.encoders.base import fit_column
from stumpwork.reading import bulk, inference
from stumpwork.reading.dates import likely_year_max, to_datetime
from stumpwork.reading.numbers import to_number
from stumpwork.reading.table import Spelling
from tests.reading.files import Opened, column

READINGS = [round(315 + row / 8, 2) for row in range(150)]


def reads_cells_alone_alike(opened, cells):
    series = opened.table.series("x")
    feature = fit_column(opened.table.column("x"), series, np.zeros(len(series)), 0)
    return repr([*map(feature.encode_cell, cells)]) == repr(feature.encode(series).tolist())


@pytest.mark.parametrize(
    "years",
    [
        [1955, 1968, 1969, 1990],
        range(1920, 1971),
        range(1930, 2025),
        range(2015, 2036),
        [2029, 2031],
        [1950, 1995, 2005, 2020],
    ],
    ids=str,
)
def test_two_digits_mean_the_years_that_keep_a_column_together(years):
    last = likely_year_max([year % 100 for year in years], 2027)
    assert all(last - 100 < year <= last for year in years)


def test_birthdays_are_in_the_past_and_the_guess_can_be_overruled():
    year = datetime.now(UTC).year
    born = [year - age for age in (72, 59, 58, 37)]
    cells = [f"25/03/{each % 100:02}" for each in born]
    opened = column(*cells)
    assert [day.year for day in opened.columns["x"]] == born
    assert reads_cells_alone_alike(opened, cells)
    assert Opened(f"x\n{cells[0]}\n", like=opened).columns["x"][0].year == born[0]
    assert "two_digit_year_max=2055" in column("25-Mar-55").warnings["century_guessed"]
    assert column("25-Mar-55", two_digit_year_max=2055).columns["x"][0].year == 2055


def test_a_spelling_stored_without_a_century_or_flags_reads_as_it_did():
    stored = Spelling(date_order="dmy")
    assert to_datetime("25/03/55", stored) == datetime(2055, 3, 25)
    assert to_number("-99.99", stored) == -99.99
    with pytest.raises(ValueError, match="not a number"):
        to_number("12 p", stored)


@pytest.mark.parametrize(
    "cells",
    [
        ["1.1", "1.9", "1.10", "2.0"],
        [f"{major}.{minor}" for major in range(1, 30) for minor in range(25)],
        ["1E5", "2E3", "100000", "1234"],
        ["+4712345678", "+4787654321"],
        ["12345678901234567.0", "12345678901234568.0"],
        ["2008-09", "2009-10", "2010-11"],
        ["2010-11", "2011-12", "2012-13", "2013-14"],
        ["4010-01", "4010-02", "1200-03"],
        ["1234-5-6", "7781-1-2"],
        ["10-20-30", "20-10-05", "40-47-84", "60-83-71", "11-12-13"],
    ],
    ids=lambda cells: cells[-1],
)
def test_codes_that_look_like_numbers_or_dates_stay_as_written(cells, monkeypatch):
    monkeypatch.setattr(bulk, "MIN_BYTES", 0)
    opened = column(*cells)
    assert opened.columns["x"] == cells
    assert not opened.table.column("x").unsettled


def test_unix_times_in_nanoseconds_are_numbers_and_ids_of_their_size_are_not():
    days = [(1_640_995_200 + day * 86_400) * 10**9 for day in range(3)]
    assert column(*days).columns["x"] == days
    exact = "".join(f"{day + 17},{day + 17}\n" for day in days)
    assert Opened(f"event_ts,update_id\n{exact}").types == ["number", "category"]


def test_numbers_and_dates_are_not_taken_for_codes():
    assert column("1e5", "2E-3", "1.5E3").columns["x"] == [1e5, 0.002, 1500]
    assert column("1066-10-14", "9999-12-31").types[1] == "datetime"
    assert column("2010-11", "2010-12").types[1] == "datetime"
    amounts = column("1.5", "1.50", "2.75")
    assert amounts.columns["x"] == [1.5, 1.5, 2.75]
    assert "'1.5' and '1.50'" in amounts.warnings["spellings_merged"]


@pytest.mark.parametrize("codes", [["-99.99"], ["-999"], ["-9999", "-999.0"]], ids=str)
def test_negative_nines_far_from_the_rest_are_missing(codes):
    cells = [*map(str, READINGS), *codes]
    opened = column(*cells)
    assert opened.columns["x"] == READINGS + [None] * len(codes)
    assert codes[0] in opened.warnings["sentinel_missing"]
    assert reads_cells_alone_alike(opened, cells)
    assert column(*cells, types={"x": "number"}).columns["x"][-1] == float(codes[-1])


def test_other_far_values_are_kept_and_pointed_out():
    for code in (9999, -32768):
        opened = column(*READINGS, code, code)
        assert opened.columns["x"][-1] == code
        assert f"missing_values={code}." in opened.warnings["sentinel_suspected"]
    for cells in (
        [*range(-99, 50)],
        [-99, -70, -20, 15, 60],
        [-9.99, 9.99, 4.5, 30, 12],
        [*READINGS, 0, 0],
        [*READINGS, 1e6],
    ):
        opened = column(*cells)
        assert (opened.columns["x"], opened.warnings) == (cells, {})


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["12.5 p", ":", "7", ": c", "8 bep"], [12.5, None, 7, None, 8]),
        (["1,200.5 [r]", "[x]", "7", ".."], [1200.5, None, 7, None]),
        (["1.5 p", "2.5 p", "3 e", "4"], [1.5, 2.5, 3, 4]),
        (["79.1p", "80.25e", "7", "1.5r"], [79.1, 80.25, 7, 1.5]),
        (["15*", "(X)", "7", "9 (p)"], [15, None, 7, 9]),
    ],
)
def test_flags_come_off_numbers(cells, values):
    opened = column(*cells)
    assert opened.columns["x"] == column(*cells, types={"x": "number"}).columns["x"] == values
    assert repr(cells[0]) in opened.warnings["flags_removed"]
    assert reads_cells_alone_alike(opened, cells)


@pytest.mark.parametrize(
    ("cells", "seconds"),
    [
        (["26:30", "1:15", "-0:30"], [95_400, 4_500, -1_800]),
        (["26:30:05", "NA", "0:01:00"], [95_405, None, 60]),
        (["59:30", "1:02:10"], [3_570, 3_730]),
        (["1:21.5", "1:19.25"], [81.5, 79.25]),
    ],
)
def test_durations_are_seconds(cells, seconds):
    opened = column(*cells)
    assert opened.columns["x"] == column(*cells, types={"x": "number"}).columns["x"] == seconds
    assert "durations_read" in opened.warnings
    assert reads_cells_alone_alike(opened, cells)


@pytest.mark.parametrize(
    "cells",
    [
        [12.5, 30, 45.99, 120, -9.99, 60],
        [12_000, 30_000, 1_999, -999, 60_000, 0],
        [-80.1, -81.3, -75.2, -71.0, -99.9, -84.3],
    ],
)
def test_negative_nines_that_could_be_real_are_kept_and_pointed_out(cells):
    opened = column(*cells)
    assert (opened.columns["x"], [*opened.warnings]) == (cells, ["sentinel_suspected"])


def test_nines_that_repeat_where_nothing_else_is_negative_are_missing():
    assert column(-99, 0, 250, -99, 900, 7).columns["x"] == [None, 0, 250, None, 900, 7]


@pytest.mark.parametrize(
    "cells",
    [
        ["30 s", "2 d", "45 s", ".."],
        ["5 k", "900", "12"],
        ["12 a", "12 b", "3", "4"],
        ["401(k)", "403(b)", "401(a)"],
        ["4111****", "5500****"],
        ["720p", "1080p", "480"],
        ["60:40", "50:50"],
        ["8:30", "24:00"],
    ],
    ids=str,
)
def test_units_and_codes_are_not_flags_or_durations(cells):
    assert column(*cells).columns["x"] == cells


@pytest.mark.parametrize(
    ("content", "options"),
    [
        ("x;y\n27.9;1\n22.705;0\n", {"decimal": ","}),
        ("x;y\n27.9;1,5\n22.705;0\n", {"decimal": ","}),
        ("x;y\n" + "".join(f"{row}.5;1\n" for row in range(20_000)), {"decimal": ","}),
        ("x;y\n27,9;1\n22,705;0\n", {"decimal": "."}),
        ("x;y\n1.234.567;1\n", {"decimal": "."}),
        ("x;y\n31/01/2026;1\n01/02/2026;0\n", {"date_order": "mdy"}),
        ("x;y\n1;2\n3;4\n", {"delimiter": "comma"}),
        ("x;y\n9;2\n3;4\n5;6\n", {"second_row": "units"}),
    ],
    ids=range(8),
)
def test_an_option_that_the_cells_contradict_is_refused(content, options):
    with pytest.raises(InvalidInputError, match=next(iter(options))) as refusal:
        Opened(content, **options)
    assert refusal.value.code == "option_contradicted"


def test_an_option_may_be_meant_for_some_columns_only():
    opened = Opened("a;b;c\n1,5;2.5;1,234\n", decimal=",")
    assert opened.columns == {"a": [1.5], "b": [2.5], "c": [1.234]}
    assert Opened("b;c\n2.5;1,234\n", decimal=",").columns == {"b": [2.5], "c": [1.234]}
    days = Opened("a,b,c\n13/01/2026,01/13/2026,02/01/2026\n", date_order="dmy").columns
    assert [cells[0].day for cells in days.values()] == [13, 13, 2]


def test_the_shortcut_for_short_columns_changes_nothing(monkeypatch):
    spellings = ["1", "-0", "0", "07", "1.5", "1.50", "1.234", "-2.0", "", " 3", "1e3", "9" * 14]
    for seed in range(60):
        cells, outcomes = random.Random(seed).choices(spellings, k=3), []
        for few_rows in (0, 100):
            monkeypatch.setattr(inference, "FEW_ROWS", few_rows)
            opened = column(*cells)
            outcomes.append((repr(opened.columns), opened.table.columns))
        assert outcomes[0] == outcomes[1], cells
