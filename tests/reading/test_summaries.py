"""Rows of totals are found by their arithmetic, and rows of data are left alone."""

import random
import statistics

import numpy as np
import pandas as pd
import polars as pl
import pytest

from stumpwork.errors import InvalidInputError
from stumpwork.reading.grid import Grid
from stumpwork.reading.summary_rows import LIKELY, find_summary
from tests.reading.files import Opened

CHANCE = random.Random(0)
ROWS = [
    (f"Laden {row % 7}", CHANCE.randint(1, 90), CHANCE.randint(100, 999_999) / 100)
    for row in range(60)
]
STYLES = {
    "plain": "{:.2f}".format,
    "comma": lambda x: f"{x:,.2f} €".translate(str.maketrans(",.", ".,")),
    "dollars": "${:,.2f}".format,
}


def summed_up(label, how, rows=ROWS):
    return label, *(round(how([row[at] for row in rows]), 2) for at in (1, 2))


def text_of(rows, style="plain"):
    cells = ((label, f"{n:g}", STYLES[style](x)) for label, n, x in rows)
    marks = str.maketrans(".", ",") if style == "comma" else {}
    return "shop;n;sales\n" + "".join(f"{a};{b.translate(marks)};{c}\n" for a, b, c in cells)


@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize(
    "below",
    [
        {"Gesamtergebnis": sum},
        {"": sum},
        {"平均": statistics.mean},
        {"Summe": sum, "Durchschnitt": statistics.mean},
        {"Мин": min, "Макс": max, "Среднее": statistics.mean},
        {"Media": statistics.mean, "Mediana": statistics.median, "DE": statistics.stdev, "N": len},
    ],
    ids=" ".join,
)
def test_summary_rows_are_left_out_in_any_language(below, style):
    content = text_of([*ROWS, *(summed_up(*each) for each in below.items())], style)
    opened = Opened(content)
    assert opened.columns["sales"] == [row[2] for row in ROWS]
    assert "line 62" in opened.warnings["summary_skipped"]
    assert len(Opened(content, skip_footer=0).table.frame) == 60 + len(below)


@pytest.mark.parametrize("how", [sum, statistics.mean])
def test_they_are_found_below_a_long_table(how):
    rows = ROWS * 101
    assert len(Opened(text_of([*rows, summed_up("Yhteensä", how, rows)])).table.frame) == len(rows)


def test_a_column_of_zeros_does_not_hide_the_totals():
    rows = [(label, 0, sales) for label, _, sales in ROWS]
    assert len(Opened(text_of([*rows, summed_up("Razem", sum, rows)])).table.frame) == 60


def test_subtotals_go_with_their_grand_total():
    groups = [ROWS[:25], ROWS[25:26], ROWS[26:]]
    rows = [row for group in groups for row in (*group, summed_up("Somme", sum, group))]
    opened = Opened(text_of([*rows, summed_up("Total général", sum)]))
    assert opened.columns["sales"] == [row[2] for row in ROWS]
    assert "3 subtotals, from line 27" in opened.warnings["subtotals_skipped"]


@pytest.mark.parametrize(
    "below",
    [
        [summed_up("Summe", sum), ("Ziel", 45, 445.32)],
        [summed_up("Summe", sum), ROWS[3]],
        [summed_up("With those withheld", lambda cells: 1.1 * sum(cells))],
    ],
)
def test_what_is_only_likely_is_asked_about(below):
    with pytest.raises(InvalidInputError, match=f"line 62.* skip_footer={len(below)} "):
        Opened(text_of([*ROWS, *below]))


def test_totals_in_the_first_row_are_pointed_out():
    assert (
        "line 2 " in Opened(text_of([summed_up("Land", sum), *ROWS])).warnings["possible_summary"]
    )
    assert Opened(text_of(ROWS)).warnings == {}


def test_totals_above_the_end_that_was_given_are_pointed_out():
    opened = Opened(text_of([*ROWS, summed_up("Summe", sum)]) + "Quelle\n", skip_footer=1)
    assert "skip_footer=2" in opened.warnings["possible_summary"]


@pytest.mark.parametrize(
    "content",
    [
        text_of([*ROWS, ("Total", 17, 120.5)]),
        text_of([*ROWS, ("Laden 1", *summed_up("", statistics.mean)[1:])]),
        text_of([*ROWS, ("Neu", 0, 0)]),
        "name,size\n" + "".join(f"item {n},{2**n}\n" for n in range(20)),
        "name,x,y\nAda,1,2\nBo,,\nCy,3,4\nDee,5,7\nNew Zealand,,\n",
        "text,a,b\n" + "Re: hello,1,2\nbye,3,4\n" * 3 + "Fwd: this,,2\n",
        "title,year,score\nUp,2009,8.2\nHeat,1995,8.3\nJaws,1975,8.1\nTron: Legacy,,\nBig,1988,\n",
        "colour,size,y\nred,S,1\nblue,M,0\nred,L,1\n#ff0000,M,\nblue,S,\n",
        "a,b,y\n100,1000,61.5\n100,2000,70.1\n200,1000,66.2\n200,2000,79.9\n"
        + "".join(f"150,1500,{y}\n" for y in (64.8, 73.3, 71.6)),
        ",a,b,c\na,1,0.2,0.1\nb,0.2,1,0.4\nc,0.15,0.4,0.3\n",
        "a,b,fraud\n1,20,no\n9,75,no\n4,31,no\n6,48,no\n2,60,fraud\n",
    ],
    ids=range(11),
)
def test_data_is_kept_whatever_it_is_called(content):
    assert len(Opened(content).table.frame) == content.count("\n") - 1


def test_short_last_rows_with_no_target_are_not_dropped_as_notes():
    assert len(Opened("colour,size,y\nred,S,1\nblue,M,0\n\ngreen,M,\nblue,S,\n").table.frame) == 4
    for rows in ("Tron: Legacy,\nBig,\n", "\nCars,\nBig,\n"):
        with pytest.raises(InvalidInputError, match="skip_footer=2"):
            Opened(f"title,score\nUp,8.2\nHeat,8.3\nJaws,8.1\n{rows}")


def test_the_margin_of_a_pivot_table_of_means_is_left_out():
    chance = np.random.default_rng(0)
    keys = {"g": chance.choice([*"ABCDEFGH"], 200), "h": chance.choice([*"xyz"], 200)}
    frame = pd.DataFrame(keys | {"v": chance.normal(50, 9, 200)})
    pivot = frame.pivot_table("v", "g", "h", margins=True, margins_name="Alle")
    assert Opened(pivot.to_csv()).columns["g"] == [*"ABCDEFGH"]


def random_grid(seed):
    """With what makes data look like totals: few rows, long tails, sorting, like columns."""
    chance = np.random.default_rng(seed)
    n_rows = chance.choice([4, 6, 10, 30, 200])
    draw = [
        lambda: chance.integers(0, 6, n_rows),
        lambda: chance.integers(1, 100, n_rows),
        lambda: chance.normal(0, 3, n_rows).round(),
        lambda: chance.normal(50, 10, n_rows).round(1),
        lambda: (chance.pareto(1.2, n_rows) * 100).round(),
        lambda: chance.lognormal(3, 1, n_rows).round(2),
    ][chance.integers(6)]
    columns = [draw() for _ in range(chance.choice([1, 2, 3, 8]))]
    if chance.random() < 0.2:
        columns = [columns[0] * (at + 1) for at in range(len(columns))]
    order = np.argsort(columns[0]) if chance.random() < 0.3 else np.arange(n_rows)
    labels = [
        [f"item {row}" for row in range(n_rows)],
        [f"kind {kind}" for kind in chance.geometric(0.4, n_rows)],
        list(range(n_rows)),
    ][chance.integers(3)]
    cells = [pl.Series(labels), *(pl.Series(column[order]) for column in columns)]
    return Grid([""] * len(cells), [column.cast(pl.String) for column in cells], str)


def test_random_tables_are_neither_cut_nor_refused():
    found = filter(None, (find_summary(random_grid(seed)) for seed in range(400)))
    assert [each for each in found if each.chance < LIKELY] == []
