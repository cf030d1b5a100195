import gzip
import io
import json
from datetime import datetime

import polars as pl
import pytest

from stumpwork.errors import InvalidInputError, TooLargeError
from tests.reading.files import Opened, workbook

CLEAN = """id,city,price,day,ok
1,Zürich,1234.5,2026-03-14,true
2,São Paulo,,2026-11-02,false
3,Oslo,-3.125,2026-01-25,true
4,Zürich,15.25,2026-06-30,false
"""
EXPECTED = {
    "id": [1, 2, 3, 4],
    "city": ["Zürich", "São Paulo", "Oslo", "Zürich"],
    "price": [1234.5, None, -3.125, 15.25],
    "day": [datetime(2026, *day) for day in ((3, 14), (11, 2), (1, 25), (6, 30))],
    "ok": [True, False, True, False],
}
HEADER, *ROWS = CLEAN.splitlines()
FRAME = pl.DataFrame(EXPECTED)
CELLS = [FRAME.columns, *FRAME.rows()]
RECORDS = json.loads(FRAME.write_json())


def lines(*parts):
    return "\n".join(parts) + "\n"


def as_parquet(frame):
    buffer = io.BytesIO()
    frame.write_parquet(buffer)
    return buffer.getvalue()


SAME = {
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "runs of spaces": CLEAN.replace(",,", ",NA,")
    .replace("São Paulo", '"São Paulo"')
    .replace(",", "   "),
    "sep line": "sep=:\n" + CLEAN.replace(",", ":"),
    "space after": CLEAN.replace("Oslo", '"Oslo"').replace(",", ", "),
    "all quoted": lines(*('"' + line.replace(",", '","') + '"' for line in (HEADER, *ROWS))),
    "padded quotes": CLEAN.replace("Oslo", ' "Oslo"  '),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "mixed ends": CLEAN.replace("\n", "\r\n", 2).replace("true\n", "true\r").rstrip(),
    **{
        name: CLEAN.encode(name)
        for name in ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")
    },
    "title": lines("Sales, by city", "", HEADER, *ROWS),
    "padded title": lines("Sales,,,,", "Exported:,2026-12-01,,,", ",,,,", HEADER, *ROWS),
    "comments": lines('# made by "a tool', "# id,a,b,c,d", HEADER, *ROWS),
    "totals": lines(HEADER, *ROWS, "Total,,1246.625,,"),
    "unlabelled totals": lines(HEADER, *ROWS, ",,1246.625,,", ""),
    "padded note": lines(HEADER, *ROWS, "Source: the tills,,,,"),
    "note": lines(HEADER, *ROWS, "", "From the tills"),
    "code fence": lines("```csv", HEADER, *ROWS, "```"),
    "empty rows": lines(
        "", HEADER, "", ROWS[0], "   ", ROWS[1], ",,,,", *ROWS[2:], ",,,,", "", " "
    ),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing in rows": lines(HEADER, *(f"{row}," for row in ROWS)),
    "trailing in header": lines(f"{HEADER},", *ROWS),
    "pandas index": lines(f",{HEADER}", *(f"{at},{row}" for at, row in enumerate(ROWS))),
    "R row names": lines(HEADER, *(f'"{at}",{row}' for at, row in enumerate(ROWS, 1))),
    "header again": lines(HEADER, *ROWS[:2], HEADER, *ROWS[2:]),
    "stray marks": CLEAN.replace("city", " city\xa0")
    .replace("Oslo", "Oslo\0")
    .replace("\n3", "\n\x113"),
    "decomposed": CLEAN.replace("ü", "u\u0308", 1),
    "letter case": CLEAN.replace("4,Zürich", "4,ZÜRICH"),
    "xlsx": workbook(Sheet=CELLS),
    "xlsx with title": workbook(
        Empty=[],
        Cover=[["Read me"], ["first"]],
        Sales=[["", "Sales"], [], *(["", *row] for row in CELLS)],
    ),
    "parquet": as_parquet(FRAME),
    "parquet narrow types": as_parquet(
        FRAME.cast({"id": pl.UInt8, "price": pl.Float32, "day": pl.Date, "city": pl.Categorical})
    ),
    "json": json.dumps(RECORDS, indent=1),
    "json wrapped": json.dumps({"rows": RECORDS, "count": 4}),
    "json lines": FRAME.write_ndjson(),
}


@pytest.mark.parametrize("zipped", [False, True], ids=["plain", "gzip"])
@pytest.mark.parametrize("content", SAME.values(), ids=SAME)
def test_with_no_options_each_form_gives_the_clean_table(content, zipped):
    content = content.encode() if isinstance(content, str) else content
    opened = Opened(gzip.compress(content) if zipped else content)
    assert repr(opened.columns) == repr(EXPECTED)
    assert opened.types == ["number", "category", "number", "datetime", "boolean"]


@pytest.mark.parametrize(
    ("form", "code"),
    [
        ("title", "lines_skipped"),
        ("empty rows", "empty_rows"),
        ("totals", "summary_skipped"),
        ("note", "notes_skipped"),
        ("pandas index", "index_dropped"),
        ("header again", "repeated_header"),
        ("letter case", "letter_case"),
        ("cp1252", "encoding_guessed"),
        ("xlsx with title", "sheet_chosen"),
    ],
)
def test_nothing_is_dropped_or_merged_without_a_word(form, code):
    assert code in Opened(SAME[form]).warnings
    assert Opened(CLEAN + "\n\n").warnings == {}
    assert "empty_rows" in Opened(CLEAN + ",,,,\n").warnings


def test_quoted_separators_and_line_breaks_are_kept():
    opened = Opened('a;b\r\n1;"x;y"\r\n2;"two\r\n\r\nlines, ""quoted"""\r\n3;5" nail\r\n')
    assert opened.columns["b"] == ["x;y", 'two\r\n\r\nlines, "quoted"', '5" nail']


@pytest.mark.parametrize(
    ("content", "names", "n_rows"),
    [
        (lines(*ROWS), [f"column_{number}" for number in range(1, 6)], 4),
        ("5,about 2,3\n4,5,6\n7,8,9\n", ["column_1", "column_2", "column_3"], 3),
        ("y,400.5,401\n1,0.2,0.1\n0,0.3,0.1\n", ["y", "400.5", "401"], 2),
        ("1 2 3\n4 5 6\n", ["column_1", "column_2", "column_3"], 2),
        ("1,5;2,5\n3,5;4\n", ["column_1", "column_2"], 2),
        ("red,big\nblue,big\nred,small\n", ["column_1", "column_2"], 3),
        ("colour,size\nblue,big\nred,small\n", ["colour", "size"], 2),
        ("country,2025,2026\nChad,1.5,2\nPeru,3,4\n", ["country", "2025", "2026"], 2),
        ("0,1,2,3\n7,3,2,1\n5,5,1,0\n", ["0", "1", "2", "3"], 2),
        ("a,a,A,,a_2\n1,2,3,4,5\n", ["a", "a_3", "A", "column_4", "a_2"], 1),
        (",mpg\nFiat,30\nFord,20\n", ["column_1", "mpg"], 2),
        ("# x,y\n1,2\n3,4\n", ["# x", "y"], 2),
        ("full name\nAda King\nAlan Turing\n", ["full name"], 2),
        ("price\n1,5\n2,25\n", ["price"], 2),
        ("when\n31 Jan 2026\n1 Feb 2026\n", ["when"], 2),
        ("x\n1\n\n3\n\n", ["x"], 3),
        ("tags,n\na;b,1\nc;d,2\ne;f,3\n", ["tags", "n"], 3),
        ("a,b\n1,2\n\nunknown,unknown\n3,4\n5,6\n", ["a", "b"], 4),
    ],
)
def test_headers_and_separators_are_told_from_data(content, names, n_rows):
    opened = Opened(content)
    assert (opened.names, len(opened.table.frame)) == (names, n_rows)
    assert ("no_header" in opened.warnings) == (names[-1].startswith("column_"))


@pytest.mark.parametrize(
    ("content", "line", "options"),
    [
        (lines(HEADER, ",,EUR,,", *ROWS), 2, {"second_row": "units"}),
        (lines("Shop,,Sale,,", HEADER, *ROWS), 2, {"skip_rows": 1}),
        (lines("Shop,Shop,Sale,Sale,Sale", HEADER, *ROWS), 2, {"skip_rows": 1}),
        (lines(HEADER, *ROWS, "Total,,9000,,"), 6, {"skip_footer": 1}),
        (lines(HEADER, *ROWS, "All tills,,,,", "Source: us,,,,"), 6, {"skip_footer": 2}),
        (lines("Shop,A,B,C,D", "Size,large,7,new,old", HEADER, *ROWS), 1, {"skip_rows": 2}),
        (lines(HEADER, *ROWS, "9,Rome"), 6, {"skip_footer": 1}),
        (lines(HEADER, *ROWS[:2], "9,Rome", *ROWS[2:]), 4, {"ragged_rows": "drop"}),
        (lines(HEADER, "9,Rome,1,234.5,2026-01-01,true", *ROWS), 2, {"ragged_rows": "drop"}),
    ],
)
@pytest.mark.parametrize("as_workbook", [False, True], ids=["text", "xlsx"])
def test_an_ambiguous_file_names_the_line_and_the_option_that_settles_it(
    content, line, options, as_workbook
):
    if as_workbook and "9,Rome" in content:
        content = content.replace(",", ";")  # a sheet has no ragged rows, so try another separator
    elif as_workbook:
        content = workbook(Sheet=[row.split(",") for row in content.splitlines()])
    assert Opened(content, **options).columns == EXPECTED
    with pytest.raises(InvalidInputError, match=rf"(?i)(line|and) {line}\b") as refusal:
        Opened(content)
    assert next(iter(options)) in refusal.value.message


def test_each_guess_is_shown_and_can_be_overridden():
    guessed = Opened(("Title\n" + CLEAN.replace(",", ";")).encode("cp1252")).reading
    assert guessed == {
        "format": "delimited",
        "encoding": "cp1252",
        "delimiter": ";",
        "skip_rows": 1,
        "header": True,
    }
    assert Opened("x,y\n1,Київ\n".encode("cp1251"), encoding="cp1251").columns["y"] == ["Київ"]
    assert Opened("a;b,c\n1;2,3\n", delimiter="comma").names == ["a;b", "c"]
    assert Opened("5,9\n3,4\n", header=True).names == ["5", "9"]
    assert len(Opened(CLEAN, header=False, second_row="data").table.frame) == 5
    assert Opened(SAME["pandas index"], index_column="keep").names[0] == "column_1"
    assert Opened(
        "Shop,,Sale\nid,city,price\n1,a,2\n2,b,3\n", skip_rows=0, second_row="names"
    ).names == ["Shop id", "Shop city", "Sale price"]
    assert Opened("a,b\nx,1\ny,2\nTotal,3\n", skip_footer=0).columns["a"][-1] == "Total"
    assert Opened("a,b\n1,2\n3\n4,5\n", ragged_rows="fill").columns["b"] == [2, None, 5]
    book = workbook(One=[["a"], [1]], Two=[["b"], [2]])
    assert Opened(book, sheet="Two").names == Opened(book, sheet="2").names == ["b"]


def test_json_keeps_its_digits_and_names_inner_keys():
    opened = Opened(
        '{"id": 9007199254740993, "x": 1.234, "at": {"city": "Oslo"}}\n'
        '{"id": 1, "x": "1,5", "n": null}'
    )
    assert opened.columns == {
        "id": ["9007199254740993", "1"],
        "x": [1.234, 1.5],
        "at.city": ["Oslo", None],
        "n": [None, None],
    }
    assert "'at.city'" in opened.warnings["absent_keys"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (" \n\n", "empty"),
        ("a,b\n", "no rows"),
        ('a,b\n1,2\n3,"open\n4,5\n', "Line 3 has a quoted cell"),
        ("a,b,c\n1,2\n", "Line 2 has 2 cells"),
        ("a,b\n1,2,3\n4,5,6\n7,8,9\n", "Line 2 has 3 cells"),
        (bytes(range(256)) * 9, "text"),
        (b"%PDF-1.7", "a PDF"),
        ("<!DOCTYPE html><p>", "web page"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-9], "cut short"),
        (SAME["parquet"][:-20], "damaged"),
        (SAME["xlsx"][:-20], "damaged"),
        (workbook(Sheet={"A1": "a", "XFD1048576": 1}), "stray cells"),
        (as_parquet(pl.DataFrame({"a": [[1]]})), "'a' holds lists"),
        ('[{"a": 1},\n{"a": 2', "Line 2 is not valid JSON"),
        ('[{"a": 1}] [', "not valid JSON"),
        ('// exported\n[{"a": 1}]', "Line 1 is not valid JSON"),
        ("[[1, 2]]", "not an object"),
        ("[]", "no rows"),
        ('{"a": {"0": 1, "1": 2}}', "by column"),
        ('{"a": [1, 2]}', "holds a list"),
        ('{"a": 1, "a": 2}', "repeats"),
        ('{"a": "\\ud800"}', "surrogate"),
    ],
    ids=lambda value: repr(value)[:20],
)
def test_an_unreadable_file_is_refused_with_the_cause(content, cause):
    with pytest.raises(InvalidInputError, match=cause):
        Opened(content)


@pytest.mark.parametrize("form", ["tabs", "xlsx", "parquet", "json"])
@pytest.mark.parametrize(
    ("limit", "fits"), [("max_rows", 4), ("max_columns", 5), ("max_cells", 20)]
)
def test_limits_on_shape_hold_in_every_format(form, limit, fits):
    assert Opened(SAME[form], {limit: fits}).columns == EXPECTED
    with pytest.raises(TooLargeError, match=limit.upper()):
        Opened(SAME[form], {limit: fits - 1})


@pytest.mark.parametrize(
    ("content", "limits"),
    [
        (gzip.compress(b"1,2\n" * 10**6, mtime=0), {"max_upload_bytes": 10**5}),
        (SAME["xlsx"], {"max_upload_bytes": 6_000}),
        ("a,b\n1," + "x" * 101, {"max_cell_length": 100}),
        ("a" * 2_000_000, {"max_cell_length": 100}),
        ("a,b\n" + "1,2\n" * 50_000, {"max_rows": 1_000}),
        ('{"a":' * 4 + "1" + "}" * 4, {"max_json_depth": 3}),
        ("[" * 100_000, {"max_json_depth": 16}),
    ],
    ids=lambda value: repr(value)[:20],
)
def test_other_limits_name_their_setting(content, limits):
    with pytest.raises(TooLargeError, match=f"STUMPWORK_{next(iter(limits)).upper()}"):
        Opened(content, limits)


def test_small_files_that_would_fill_the_memory_are_refused_under_the_default_limits():
    with pytest.raises(TooLargeError, match="200 times its size"):
        Opened(gzip.compress(b"1,2\n" * 2**18) * 4_000)
    with pytest.raises(InvalidInputError, match="nearly all empty"):
        Opened("".join(f'{{"key {number}": 1}}\n' for number in range(9_000)))


ANSWERS = "agree,yes,north\ndisagree,no,south\nagree,no,north\n" * 8


def test_header_rows_above_nothing_but_words_are_skipped_or_asked_about():
    opened = Opened(f"Q1,Q2,Q3\nHow do you feel?,Would you buy it?,Where are you?\n{ANSWERS}")
    assert (opened.names, len(opened.table.frame)) == (["Q1", "Q2", "Q3"], 24)
    with pytest.raises(InvalidInputError, match="second_row=units"):
        Opened(f"Feeling,Would buy,Region\nResponse,Response,Response\n{ANSWERS}")
    assert len(Opened(f"Q1,Q2,Q3\nunsure,yes,east\n{ANSWERS}").table.frame) == 25


def test_a_first_row_of_data_with_one_odd_cell_is_not_skipped_as_a_header():
    rows = "1,m,4\n2,f,7\n3,m,3\n4,f,2\n5,m,9\n6,m,1\n" * 2
    assert Opened(f"id,sex,age\n,other,\n{rows}").names == ["id", "sex", "age"]
    with pytest.raises(InvalidInputError, match="second_row=data"):
        Opened("id,text,age\na,A rather long text,unknown\nb,Rome,4\nc,Bern,7\nd,Pau,3\ne,Ulm,2\n")


def test_a_rule_under_the_names_and_a_wider_line_above_them_are_skipped():
    assert Opened("| a | b |\n|---|--:|\n| 1 | 2 |\n| 3 | 5 |\n").columns == {
        "a": [1, 3],
        "b": [2, 5],
    }
    logged = "LOG,Hill,4711,OS\nstep,heat,damp\nn,degC,pct\n" + "1,4.5,60\n2,5.5,71\n" * 4
    assert Opened(logged, second_row="units").names == ["step", "heat", "damp"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "cp1252"])
def test_the_only_accent_may_come_at_the_end_of_a_large_file(encoding):
    rows = f"1,{'a' * 100}\n" * 30_000
    opened = Opened(f"n,name\n{rows}2,José\n".encode(encoding))
    assert opened.reading["encoding"] == encoding
    assert opened.columns["name"][-1] == "José"
