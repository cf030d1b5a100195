"""Parquet's types, the files of statistics programs, and formats that are refused by name."""

import bz2
import gzip
import io
import lzma
import pickle
import sqlite3
import tarfile
import uuid
from contextlib import closing
from datetime import date, datetime, time
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest

from stumpwork.errors import InvalidInputError, TooLargeError
from tests.reading.files import Opened, archive, column


def saved(write):
    write(buffer := io.BytesIO())
    return buffer.getvalue()


def parquet(table, **settings):
    return saved(lambda file: pq.write_table(table, file, **settings))


MOMENT, ID = datetime(2001, 9, 9, 1, 46, 40), uuid.UUID(int=2**100 + 5)
ARROW = [
    (pa.timestamp("s", "+05:30"), 10**9, MOMENT),
    (pa.timestamp("ns", "Asia/Kolkata"), 10**18, MOMENT),
    (pa.date64(), date(2026, 1, 2), datetime(2026, 1, 2)),
    (pa.time64("us"), time(1, 2, 3, 500_000), "01:02:03.500"),
    (pa.json_(), '{"a": 1}', '{"a": 1}'),
    (pa.uuid(), ID.bytes, str(ID)),
    (pa.binary(), "é".encode(), "é"),
    (pa.string_view(), "a", "a"),
    (pa.dictionary(pa.int8(), pa.string()), "a", "a"),
    (pa.decimal32(5, 2), Decimal("1.5"), 1.5),
    (pa.decimal256(76, 38), Decimal("1.5"), 1.5),
    (pa.float16(), np.float16(1.5), 1.5),
    (pa.uint64(), 2**64 - 1, str(2**64 - 1)),
    (pa.null(), None, None),
]


@pytest.mark.parametrize("store_schema", [True, False], ids=["arrow", "plain"])
@pytest.mark.parametrize(("kind", "value", "expected"), ARROW, ids=[str(each[0]) for each in ARROW])
def test_each_arrow_type_is_read(kind, value, expected, store_schema):
    table = pa.table({"x": pa.array([value, None], kind)})
    assert Opened(parquet(table, store_schema=store_schema)).columns == {"x": [expected, None]}


@pytest.mark.parametrize(
    "cells",
    [
        pa.array([b"\xff"]),
        pa.array([[1]], pa.list_view(pa.int8())),
        pa.array([{"a": 1}]),
        pa.array([2**62], pa.timestamp("ms")),
        pa.array([10**8], pa.date32()),
    ],
    ids=lambda cells: str(cells.type),
)
def test_a_column_that_cannot_be_read_is_named(cells):
    with pytest.raises(InvalidInputError, match="column 'odd'"):
        Opened(parquet(pa.table({"n": [1], "odd": cells})))


def test_repeated_and_odd_names_and_sparks_far_dates():
    far = [datetime(9999, 12, 31)]
    table = pa.table([[1], ["x"], [2], [3], far], names=["a", "a", "*", "^a$", "end"])
    opened = Opened(parquet(table, use_deprecated_int96_timestamps=True))
    assert opened.columns == {"a": [1], "a_2": ["x"], "*": [2], "^a$": [3], "end": far}
    assert "repeated_names" in opened.warnings


def test_a_pandas_period_is_its_start_and_an_interval_its_text():
    frequencies = ["Y", "Y-JUN", "Q", "Q-MAR", "M", "2M", "W", "W-WED", "W-SAT", "D", "h", "min"]
    frame = pd.DataFrame(
        {
            each: pd.PeriodIndex(["1955-03-04", "2026-11-30", None], freq=each)
            for each in frequencies
        }
    )
    starts = {name: [*cells.dt.start_time[:2], None] for name, cells in frame.items()}
    frame["span"] = pd.interval_range(0, 3, closed="left")
    assert Opened(frame.to_parquet()).columns == starts | {"span": ["[0, 1)", "[1, 2)", "[2, 3)"]}


def test_digits_held_as_text_stay_codes_unless_numbers_are_wanted():
    content = pd.DataFrame({"x": ["10001", "94103", None], "price": ["1.5", "2", ""]}).to_parquet()
    opened = Opened(content)
    assert opened.columns == {"x": ["10001", "94103", None], "price": [1.5, 2, None]}
    assert opened.warnings == {}
    for settled in ({"types": {"x": "number"}}, {"like": column(1, 2)}):
        assert Opened(content, **settled).columns["x"] == [10001, 94103, None]
    uneven = Opened(pd.DataFrame({"x": ["7", "120"]}).to_parquet())
    assert "types=x:number" in uneven.warnings["digits_as_text"]


def test_the_levels_of_a_pandas_index_are_columns():
    frame = pd.DataFrame({"year": [2025, 2026], "shop": ["a", "b"], "sold": [0.5, 0.7]})
    for levels, drop in [(["year", "shop"], True), (["year", "shop"], False), ("year", True)]:
        assert Opened(frame.set_index(levels, drop=drop).to_parquet()).columns == frame.to_dict(
            "list"
        )
    content = frame.groupby("shop").agg({"sold": ["min", "max"]}).reset_index().to_parquet()
    assert Opened(content).names == ["shop", "sold min", "sold max"]
    earlier = Opened("('sold', 'min')\n1\n2\n", delimiter="tab")
    assert "('sold', 'min')" in Opened(content, like=earlier).names


@pytest.fixture(scope="module")
def survey(tmp_path_factory):
    path = tmp_path_factory.mktemp("spss") / "survey.sav"
    frame = {
        "sex": [1, 2, 9],
        "reason": [1, 2, 3],
        "score": [1, 3, 5],
        "zip": ["10001", "94103", "60601"],
        "born": [date(1955, 3, 25), None, date(2001, 1, 2)],
        "worked": [95_040.0, 60.0, None],
    }
    pyreadstat.write_sav(
        pl.DataFrame(frame),
        path,
        compress=True,
        variable_value_labels={
            "sex": {1: "male", 2: "female", 9: "refused"},
            "reason": {1: "price", 2: "other", 3: "other"},
            "score": {1: "poor", 5: "good"},
        },
        missing_ranges={"sex": [9]},
        variable_format={"worked": "TIME8"},
    )
    return path.read_bytes()


def test_spss_has_labels_declared_missing_values_dates_and_durations(survey):
    opened = Opened(survey)
    assert opened.columns == {
        "sex": ["male", "female", None],
        "reason": ["price", "other (2)", "other (3)"],
        "score": [1, 3, 5],
        "zip": ["10001", "94103", "60601"],
        "born": [datetime(1955, 3, 25), None, datetime(2001, 1, 2)],
        "worked": [95_040, 60, None],
    }
    assert "'score'" in opened.warnings["labels_unused"]
    assert "'sex'" in opened.warnings["user_missing"]


def test_a_known_type_decides_between_values_and_labels(survey):
    opened = Opened(survey, like=Opened("sex,y\n1,2\n3,4\n"), types={"score": "category"})
    assert (opened.columns["sex"], opened.columns["score"]) == ([1, 2, None], ["poor", "3", "good"])


def test_a_statistical_file_that_is_too_large_or_damaged_is_refused(survey):
    with pytest.raises(TooLargeError, match="MAX_ROWS"):
        Opened(survey, {"max_rows": 2})
    with pytest.raises(InvalidInputError, match="SPSS file is damaged"):
        Opened(survey[:300])


def test_stata():
    months = pd.to_datetime(["1955-03-01", "2026-11-01"])
    frame = pd.DataFrame({"day": months, "month": months, "moment": months + pd.Timedelta("1s")})
    expected = frame.to_dict("list") | {"kind": ["b", "a"], "share": [0.1, None]}
    frame = frame.assign(kind=pd.Categorical(["b", "a"]), share=np.float32([0.1, np.nan]))
    dates = {"day": "td", "month": "tm", "moment": "tc"}
    opened = Opened(
        saved(lambda file: frame.to_stata(file, convert_dates=dates, write_index=False))
    )
    assert (opened.reading, opened.columns) == ({"format": "stata"}, expected)


def test_sas(tmp_path):
    frame = pl.DataFrame({"day": [date(1955, 3, 25)], "at": [MOMENT], "zip": [501], "x": [1.5]})
    pyreadstat.write_xport(frame, tmp_path / "a.xpt", variable_format={"zip": "Z5."})
    assert Opened((tmp_path / "a.xpt").read_bytes()).columns == {
        "day": [datetime(1955, 3, 25)],
        "at": [MOMENT],
        "zip": ["00501"],
        "x": [1.5],
    }


def test_a_zip_of_one_table_is_unpacked_within_the_limits():
    opened = Opened(archive({"data/": "", "data/a.csv": "a,b\n1,2\n", "__MACOSX/._a.csv": "\0"}))
    assert (opened.columns, opened.reading["compression"]) == ({"a": [1], "b": [2]}, "zip")
    with pytest.raises(TooLargeError, match="MAX_UPLOAD_BYTES"):
        Opened(archive({"a.csv": "1,2\n" * 10**5}), {"max_upload_bytes": 10**5})


def database():
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.execute("create table a (b)")
        return connection.serialize()


def tar(file):
    with tarfile.open(fileobj=file, mode="w") as bundle:
        bundle.addfile(tarfile.TarInfo("a.csv"))


FRAME = pl.DataFrame({"a": [1]})
OTHERS = {
    "ARFF": "% A long note\n" * 500 + "\n@relation plants\n@attribute a real\n@data\n1\n",
    "Feather": saved(FRAME.write_ipc),
    "Arrow stream": saved(FRAME.write_ipc_stream),
    "Avro": saved(FRAME.write_avro),
    "HDF5": b"\x89HDF\r\n\x1a\n" + bytes(99),
    "SQLite": database(),
    "pickle": pickle.dumps({"a": [1]}),
    "NumPy array": saved(lambda file: np.save(file, np.ones(2))),
    "NumPy archive": saved(lambda file: np.savez(file, np.ones(2), np.ones(2))),
    "RDS": gzip.compress(b"X\n\0\0\0\x03\0\x04\x02\x02"),
    "Numbers": archive({"Index/Document.iwa": "", "preview.jpg": ""}),
    "xlsb": archive({"xl/workbook.bin": "", "[Content_Types].xml": ""}),
    "Word": archive({"word/document.xml": "", "[Content_Types].xml": ""}),
    "zip archive": archive({"a.csv": "", "b.csv": ""}),
    "tar": gzip.compress(saved(tar)),
    "bzip2": bz2.compress(b"a,b\n", 1),
    "xz": lzma.compress(b"a,b\n"),
    "HTML": pd.DataFrame({"a": [1]}).to_html().encode("utf-16"),
    "XML": "<rows>\n<row><a>1</a></row>\n</rows>",
    "SQL script": "-- dump\nCREATE TABLE t (a int);\nINSERT INTO t VALUES (1);\n",
    "YAML": "- a: 1\n  b: 2\n- a: 3\n  b: 4\n",
    "GIF": b"GIF89a\x01\0\x01\0",
    "LIBSVM": "+1 1:0.5 3:-1\n-1 2:0.25 3:1\n",
}


@pytest.mark.parametrize("name", OTHERS)
def test_another_format_is_refused_by_its_name(name):
    with pytest.raises(InvalidInputError, match=f"The file is [^.]*{name}"):
        Opened(OTHERS[name])


@pytest.mark.parametrize(
    "name", ["BMI", "ORC", "PAR1", "PARENT", "ARROW1", "ID3", "<50", "<id>", "X"]
)
def test_a_header_that_starts_like_a_signature_is_a_header(name):
    assert Opened(f"{name},y\n1,2\n3,4\n").names == [name, "y"]
