from datetime import datetime

import numpy as np
import pytest

from stumpwork.errors import InvalidInputError
from stumpwork.features.encoders.base import fit_column
from tests.reading.files import Opened, column

NUMBERS = [
    (["1,234.5", "1,234", "7"], [1234.5, 1234, 7]),
    (["1.234,5", "1.234", "0,125"], [1234.5, 1234, 0.125]),
    (["1,234,567", "1,234"], [1234567, 1234]),
    (["1.234.567", "1.234"], [1234567, 1234]),
    (["1\u202f234,5", "1'234,5"], [1234.5, 1234.5]),
    (["12,34,567.5", "1"], [1234567.5, 1]),
    (["1,5", "1,234"], [1.5, 1.234]),
    (["1.234", "2.345"], [1.234, 2.345]),
    (["$1,200.50", "-$3", "($4.00)", "$ 5"], [1200.5, -3, -4, 5]),
    (["$1,234", "$12"], [1234, 12]),
    (["12,50 €", "3 €"], [12.5, 3]),
    (["12.5%", "7 %"], [12.5, 7]),
    (["1.5 kg", "2 kg"], [1.5, 2]),
    (
        ["\u22121.5", "2.5-", "\uff11\uff12", "1e3", "+4", ".5", "1,5E+03"],
        [-1.5, -2.5, 12, 1000, 4, 0.5, 1500],
    ),
    (["1", "NA", "?", "NULL", "#N/A", " ", "", "nan", "#DIV/0!"], [1] + [None] * 8),
    (["9007199254740992", "1"], [2**53, 1]),
]
NOON = datetime(2026, 1, 31, 12, 5)
DATES = [
    *(
        ([cell], [NOON.replace(hour=0, minute=0)])
        for cell in (
            "2026-01-31",
            "2026/1/31",
            "31/01/2026",
            "1/31/26",
            "31.01.2026",
            "31 Jan 2026",
            "31-Jan-26",
            "January 31st, 2026",
            "31JAN2026",
        )
    ),
    *(
        ([cell], [NOON])
        for cell in (
            "2026-01-31T12:05:00Z",
            "2026-01-31 13:05+01:00",
            "2026-01-31 17:35:00 +0530",
            "1/31/2026 12:05 PM",
            "Sat, 31 Jan 2026 12:05:00 GMT",
            "2026-01-31 07:05:00.000 EST",
            "2026-01-31 12:05:00 UTC",
        )
    ),
    (["02/01/2026", "13/01/2026", "NA"], [datetime(2026, 1, 2), datetime(2026, 1, 13), None]),
    (["02/01/2026", "01/13/2026"], [datetime(2026, 2, 1), datetime(2026, 1, 13)]),
    (["02.01.2026"], [datetime(2026, 1, 2)]),
]
BOOLEANS = [
    (["TRUE", "false", "True", "NA"], [True, False, True, None]),
    (["WAHR", "FALSCH"], [True, False]),
    (["true", "no", "T", "0"], [True, False, True, False]),
]


@pytest.mark.parametrize(("cells", "values"), NUMBERS + DATES + BOOLEANS, ids=repr)
def test_a_column_and_each_cell_alone_are_read_alike(cells, values):
    table = column(*cells).table
    assert table.series("x").to_list() == values
    feature = fit_column(table.column("x"), table.series("x"), np.zeros(len(table.frame)), 0)
    assert repr([feature.encode_cell(cell) for cell in cells]) == repr(
        feature.encode(table.series("x")).tolist()
    )


@pytest.mark.parametrize(
    "cells",
    [
        ["007", "12"],
        ["01.10", "01.1"],
        ["9007199254740993", "1"],
        ["NA", "ZA", "None", "?", "null"],
        ["NA", "None"],
        ["Yes", "No"],
        ["1.2.10", "1.3.11"],
        ["1,2,3", "1,2"],
        ["36 months", "60 months"],
        ["a", "A", "b", "B", "c", "C"],
        ["AA", "Aa", "aa"],
        ["aB3x", "Ab3X", "qq1z"],
        [*map(str, range(30_000)), "A12"],
        [*map(str, range(30_000)), "007"],
        [*[""] * 30_000, "word"],
    ],
    ids=lambda cells: repr(cells[-3:]),
)
def test_codes_and_words_are_never_altered(cells):
    opened = column(*cells)
    assert opened.columns["x"] == [cell or None for cell in cells]
    assert not opened.table.column("x").unsettled


def test_a_fraction_in_the_last_row_is_kept():
    assert column(*range(30_000), 0.5).columns["x"][-2:] == [29_999, 0.5]


def test_categories_that_differ_by_case_or_spaces_take_the_commonest_spelling():
    assert column("new york", "New York", "New  York", "New York", "Oslo").columns["x"] == [
        "New York"
    ] * 4 + ["Oslo"]
    assert column("M", "m", "F", "f").columns["x"] == ["M", "M", "F", "F"]
    assert column("M", "m", letter_case="keep").columns["x"] == ["M", "m"]
    assert column("AA", "Aa", "aa", letter_case="merge").columns["x"] == ["AA"] * 3


@pytest.mark.parametrize(
    ("cells", "line", "options", "values"),
    [
        (
            ["01/01/2026", "02/03/2026"],
            3,
            {"date_order": "dmy"},
            [datetime(2026, 1, 1), datetime(2026, 3, 2)],
        ),
        (["7", "1,234"], 3, {"decimal": "."}, [7, 1234]),
        (["7", "1,234"], 3, {"decimal": ","}, [7, 1.234]),
        (
            ["1.5", "2.5", "unknown", "3.5"],
            4,
            {"missing_values": ["unknown"]},
            [1.5, 2.5, None, 3.5],
        ),
        ([*range(50), "ask"], 52, {"missing_values": ["ask"]}, [*range(50), None]),
        (["$1.50", "$2", "$3", "€4"], 5, {"types": {"x": "category"}}, ["$1.50", "$2", "$3", "€4"]),
    ],
)
def test_an_ambiguous_column_is_kept_as_text_and_names_the_line_and_option(
    cells, line, options, values
):
    opened = column(*cells)
    assert opened.columns["x"] == list(map(str, cells))
    assert opened.table.column("x").unsettled
    assert f"line {line}" in opened.warnings["ambiguous_column"]
    assert f"{next(iter(options))}=" in opened.warnings["ambiguous_column"]
    assert column(*cells, **options).columns["x"] == values


def test_dates_in_both_orders_are_not_read():
    assert "does not fit" in column("13/01/2026", "01/14/2026").warnings["ambiguous_column"]


def test_a_spreadsheets_day_counts_are_pointed_out_and_read_on_request():
    assert "types=date:datetime" in Opened("date\n46053\n").warnings["serial_dates"]
    assert Opened("date\n46053.5\n", types={"date": "datetime"}).columns == {
        "date": [datetime(2026, 1, 31, 12)]
    }


def test_one_column_settles_another():
    opened = Opened("a;b;from;to\n1,5;1.234;02/01/2026;13/01/2026\n")
    assert (opened.columns["b"], opened.columns["from"]) == ([1234], [datetime(2026, 1, 2)])
    assert Opened('a,b\n1.5,"1,234"\n').columns["b"] == [1234]
    assert "decimal=," in Opened("a;b\n1;1.234\n").warnings["decimal_guessed"]


def test_options_say_what_cells_mean():
    assert column("12.3%", "5%", percent="fraction").columns["x"] == [0.123, 0.05]
    assert column("-999", "-999.0", "1.5", missing_values=["-999"]).columns["x"] == [
        None,
        None,
        1.5,
    ]
    assert column("?", "a", missing_values=["?"]).columns["x"] == [None, "a"]
    assert column("007", types={"x": "number"}).columns["x"] == [7]
    assert column("20260131", types={"x": "datetime"}).columns["x"] == [datetime(2026, 1, 31)]
    assert column("yes", "no", types={"x": "boolean"}).columns["x"] == [True, False]
    with pytest.raises(
        InvalidInputError, match=r"Row 1 \(line 3\), column 'x': 'big' is not a number"
    ):
        column("1", "big", types={"x": "number"})


def test_a_file_read_like_another_keeps_its_types_and_spellings():
    earlier = Opened("zip;day;price;note\n007;13/01/2026;1.234,5;a\n")
    later = Opened("ZIP;day;price;note\n120;02/03/2026;1.234;\n", like=earlier)
    assert later.columns == {
        "zip": ["120"],
        "day": [datetime(2026, 3, 2)],
        "price": [1234],
        "note": [None],
    }
    assert later.types == earlier.types
    american = Opened("day\n02/03/2026\n02/28/2026\n", like=earlier)
    assert american.columns["day"][0] == datetime(2026, 2, 3)
