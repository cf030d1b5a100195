import json

import pytest

from stumpwork.errors import InvalidInputError
from tests.reading.files import Opened


def as_words(content, header):
    names = Opened(content, header=header).names
    opened = Opened(content, header=header, types=dict.fromkeys(names, "text"))
    return [
        dict(zip(names, row, strict=True)) for row in zip(*opened.columns.values(), strict=True)
    ]


def test_csv_spectrum(shared):
    folder = shared / "csv-tests/csv-spectrum"
    unusable = json.loads((folder / "manifest.json").read_text())["unusable"]
    paths = [path for path in (folder / "csvs").iterdir() if f"csvs/{path.name}" not in unusable]
    assert len(paths) == 11
    for path in paths:
        expected = json.loads((folder / f"json/{path.stem}.json").read_text())
        assert Opened(path.read_bytes()).names == list(expected[0]), path.name
        assert as_words(path.read_bytes(), True) == [
            {k: v or None for k, v in row.items()} for row in expected
        ], path.name


def test_csv_test_data(shared):
    folder = shared / "csv-tests/csv-test-data"
    paths = list((folder / "json").iterdir())
    assert len(paths) == 18
    for path in paths:
        content, has_header = (
            (folder / f"csv/{path.stem}.csv").read_bytes(),
            path.stem.startswith("header"),
        )
        rows = [row.values() if has_header else row for row in json.loads(path.read_text())]
        # Stray spaces and blank lines at the end are dropped by design.
        expected = [[cell.strip() or None for cell in row] for row in rows if any(row)]
        if expected:
            assert [list(row.values()) for row in as_words(content, has_header)] == expected, (
                path.name
            )
        else:
            with pytest.raises(InvalidInputError):
                Opened(content)
