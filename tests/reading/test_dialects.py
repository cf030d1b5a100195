"""Write random tables in random dialects, and read them back."""

import csv
import gzip
import io
import random
from datetime import datetime, timedelta

import pytest

from stumpwork.errors import StumpworkError
from stumpwork.reading import bulk, delimited
from tests.reading.files import Opened
from tests.reading.test_layout import SAME

WORDS = ["Zürich", "a,b", "x;y", 'say "hi"', "two\nlines", "NA", "p|q", "São Paulo", "plain"]
DATE_FORMS = ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d %b %Y", "%Y-%m-%dT%H:%M:%SZ"]


def random_column(chance, n_rows, decimal_comma):
    """Values, and how they are written. The first is never missing, and settles any doubt."""
    kind = chance.choice(["whole", "decimal", "word", "code", "date", "truth"])
    form, sign, grouping = (
        chance.choice(DATE_FORMS),
        chance.choice(["", "", "€"]),
        chance.choice(["", ","]),
    )
    marks = str.maketrans(",.", ".,") if decimal_comma else {}
    first, make, write = {
        "whole": (-7, lambda: chance.randint(-50, 900), str),
        "decimal": (
            0.5,
            lambda: round(chance.uniform(0, 9_000), 3),
            lambda x: sign + format(x, grouping).translate(marks),
        ),
        "word": ("plain", lambda: chance.choice(WORDS), str),
        "code": ("007", lambda: f"{chance.randrange(300):03}", str),
        "date": (
            datetime(2026, 1, 31),
            lambda: datetime(2026, 1, 1) + timedelta(chance.randrange(400)),
            lambda day: day.strftime(form),
        ),
        "truth": (
            True,
            lambda: chance.random() < 0.5,
            chance.choice([str, lambda x: str(x).upper()]),
        ),
    }[kind]
    gap = chance.choice(
        ["", " "] if kind in ("word", "code") else ["", " ", "NA", "?", "NULL", "#N/A"]
    )
    values = [first, *(None if chance.random() < 0.1 else make() for _ in range(n_rows - 1))]
    return values, [gap if value is None else write(value) for value in values]


def random_file(seed):
    chance = random.Random(seed)
    n_rows, delimiter = chance.choice([1, 2, 5, 40, 400]), chance.choice(",;\t|")
    decimal_comma = chance.random() < 0.4
    table = {"n": (list(range(10, 10 + n_rows)),) * 2}
    table |= {
        f"naïve {letter}": random_column(chance, n_rows, decimal_comma)
        for letter in "abcde"[: chance.randint(1, 5)]
    }
    text, end = io.StringIO(), chance.choice(["\n", "\r\n", "\r"])
    text.write(
        chance.choice(["", "", f"sep={delimiter}{end}", f"A title{end}{end}", f"# comment{end}"])
    )
    trailing = [""] * (chance.random() < 0.2)
    writer = csv.writer(
        text,
        delimiter=delimiter,
        lineterminator="\r\n",
        quoting=chance.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    )
    for row in [list(table), *zip(*(cells for _, cells in table.values()), strict=True)]:
        writer.writerow([*row, *trailing])
        if chance.random() < 0.3 / n_rows:
            text.write(chance.choice(["", "  ", delimiter * (len(table) - 1)]) + end)
    content = (
        text.getvalue()
        .replace("\r\n", end)
        .encode(chance.choice(["utf-8"] * 3 + ["utf-8-sig", "utf-16", "cp1252"]))
    )
    return gzip.compress(content) if chance.random() < 0.2 else content, {
        name: values for name, (values, _) in table.items()
    }


@pytest.mark.parametrize("in_bulk", [False, True], ids=["by record", "in bulk"])
@pytest.mark.parametrize("block", range(10))
def test_random_tables_come_back_as_they_were(monkeypatch, block, in_bulk):
    monkeypatch.setattr(bulk, "MIN_BYTES", 0 if in_bulk else 2**60)
    for seed in range(30 * block, 30 * block + 30):
        content, expected = random_file(seed)
        assert Opened(content).columns == expected, seed


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-be"])
def test_a_large_file_in_any_encoding_is_read_in_bulk(monkeypatch, encoding):
    text = "n,café\r\n" + "".join(f'{row},"Zoë, {row % 7} €"\r\n' for row in range(5_000))
    expected = Opened(text).columns
    monkeypatch.delattr(delimited, "collect")
    assert Opened(text.encode(encoding)).columns == expected


def damaged(content, chance):
    content = bytearray(content)
    for _ in range(chance.randint(1, 3)):
        at = chance.randrange(len(content))
        content[at : at + chance.choice([0, 1, 9])] = chance.choice(
            [b"", b'"', b",", b"\r", b"\n", b' "', b"x", b"\xe9", b"\n,,\n"]
        )
    return bytes(content)


def outcome(content):
    try:
        opened = Opened(content)
    except StumpworkError as error:
        return error.message
    return repr(opened.columns), opened.warnings


@pytest.mark.parametrize("block", range(10))
def test_the_bulk_reader_and_the_record_reader_agree_on_damaged_files(monkeypatch, block):
    rows = (
        f'{row},"a, {row % 3}",{row / 7:.5f},{"" if row % 9 == 0 else "b"}\n' for row in range(400)
    )
    head, body = (
        "".join(["n,words,x,last\n", *(next(rows) for _ in range(350))]).encode(),
        "".join(rows).encode(),
    )
    for seed in range(25 * block, 25 * block + 25):
        # polars passes over a carriage return before a separator, which loses nothing.
        content = head + damaged(body, random.Random(seed)).replace(b"\r,", b",")
        outcomes = []
        for least in (0, 2**60):
            monkeypatch.setattr(bulk, "MIN_BYTES", least)
            outcomes.append(outcome(content))
        assert outcomes[0] == outcomes[1], seed


@pytest.mark.parametrize("form", SAME)
def test_a_damaged_file_is_read_or_refused_and_never_crashes(form):
    content = SAME[form].encode() if isinstance(SAME[form], str) else SAME[form]
    outcomes = {repr(outcome(damaged(content, random.Random(seed)))) for seed in range(15)}
    assert outcomes - {repr(outcome(content))}
