"""A file read in chunks gives what it gives when read whole."""

import io

import polars as pl
import pytest

from stumpwork.errors import InvalidInputError
from stumpwork.reading import bulk, delimited, file_chunks, grid
from stumpwork.reading.options import Limits, ReadOptions
from stumpwork.reading.reader import read_in_chunks, typed_like
from tests.reading.files import Opened

ROWS = [f"{row},{row / 8},w{row % 7}" for row in range(900)]
PLAIN = "id,x,word\n" + "\n".join(ROWS) + "\n"


@pytest.fixture
def chunks(tmp_path, monkeypatch):
    monkeypatch.setattr(file_chunks, "CHUNK_BYTES", 3_000)
    monkeypatch.setattr(bulk, "MIN_BYTES", 100)
    for module in (grid, delimited):
        monkeypatch.setattr(module, "CHUNK_CELLS", 500)

    def read(content, like, **options):
        path, columns = tmp_path / "file", like.table.columns
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        found = read_in_chunks(path, ReadOptions(**options), Limits(), columns, like.names, ())
        return [chunk.table for chunk in found]

    return read


def parquet(text):
    pl.read_csv(text.encode()).write_parquet(buffer := io.BytesIO())
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("content", "options"),
    [
        (PLAIN, {}),
        (PLAIN.replace("\n", "\r\n").rstrip(), {}),
        (PLAIN.replace("\n", "\r"), {}),
        ("A title\n\n" + PLAIN, {}),
        (PLAIN.replace("word", '"two\nlines"'), {}),
        (PLAIN.replace("w3", '"a\n1,2,b"'), {}),
        (PLAIN.replace("w3", '5" nail').replace("w4", '"a\n1,2,b"'), {}),
        (PLAIN.replace("\n600,", "\n\n600,"), {}),
        (PLAIN + "Total,1,\n", {"skip_footer": 1}),
        (PLAIN.encode("utf-16"), {}),
        (parquet(PLAIN), {}),
    ],
    ids=range(11),
)
def test_the_chunks_are_the_whole(chunks, content, options):
    whole = Opened(content, **options)
    tables = chunks(content, whole, **options)
    assert len(tables) > 3
    assert [row for table in tables for row in table.records()] == whole.table.records()


def test_a_mistake_is_placed_in_the_whole_file(chunks):
    with pytest.raises(InvalidInputError, match=r"Row 800 \(line 802\), column 'x'"):
        chunks(PLAIN.replace("800,100.0", "800,big"), Opened(PLAIN))
    with pytest.raises(InvalidInputError, match="above line 902"):
        chunks(PLAIN + "Total,50568.75,\n", Opened(PLAIN))


def test_a_date_order_holds_for_later_chunks_and_cannot_come_too_late(chunks):
    def dated(*dates):
        return "n,day\n" + "".join(f"{row},{date}\n" for row, date in enumerate(dates))

    american, unclear = Opened(dated("01/30/2026", "01/02/2026")), ["01/02/2026"] * 900
    tables = chunks(dated("30/01/2026", *unclear), american)
    assert tables[-1].series("day")[-1].month == 2
    with pytest.raises(InvalidInputError, match="Set date_order"):
        chunks(dated(*unclear, "30/01/2026"), american)


def test_an_empty_first_column_keeps_its_place_in_a_file_with_no_header():
    like = Opened("1,2,3\n4,5,6\n")
    assert Opened(",8,9\n", like=like).columns == {
        "column_1": [None],
        "column_2": [8],
        "column_3": [9],
    }


def test_a_stored_table_is_typed_like_another_and_keeps_what_it_settled():
    header = "zip,rate,n,day\n"
    like = Opened(
        f"{header}007,5%,-9,01/30/2026\n020,7%,1,01/02/2026\n",
        percent="fraction",
        missing_values=["-9"],
    )
    stored = Opened(f"{header}10,12%,-9,03/04/2026\n20,50%,-1,05/06/2026\n", date_order="dmy")
    first = typed_like(stored.table, like.table.columns).records()[0]
    assert (first["zip"], first["rate"], first["n"], first["day"].month) == ("10", 0.12, None, 4)
